// Whether any node at all could meet a pod's constraints, in time linear in their size.
import { isEmptyTerm, type NodeConstraints } from './affinity.ts';
import { own, type Requirement } from './objects.ts';
import { parseInt64, satisfies } from './selectors.ts';

/** What is left of a label's possible values. */
interface Range {
  listed?: Set<string>;
  excluded: Set<string>;
  /** The tightest requirement for each operator but In and NotIn. */
  tightest: Map<string, Requirement>;
}

function boundOf(requirement: Requirement | undefined): bigint | undefined {
  return requirement?.values?.length === 1 ? parseInt64(requirement.values[0]) : undefined;
}

/** Undefined when one requirement matches nothing by itself. */
function rangeOf(requirements: readonly Requirement[]): Range | undefined {
  const range: Range = { excluded: new Set(), tightest: new Map() };
  for (const each of requirements) {
    const { operator } = each;
    const values = each.values ?? [];
    if (operator === 'In') range.listed = new Set(values.filter((value) => range.listed?.has(value) ?? true));
    else if (operator === 'NotIn') for (const value of values) range.excluded.add(value);
    else if (operator === 'Exists' || operator === 'DoesNotExist') range.tightest.set(operator, each);
    else if ((operator !== 'Gt' && operator !== 'Lt') || boundOf(each) === undefined) return undefined;
    else if (satisfies(values[0], range.tightest.get(operator) ?? { ...each, operator: 'Exists' }))
      range.tightest.set(operator, each);
  }
  return range;
}

/** The integer nearest to a bound that is not excluded. */
function nextToBound({ excluded, tightest }: Range): string[] {
  const step = tightest.has('Gt') ? 1n : -1n;
  let value = boundOf(tightest.get('Gt') ?? tightest.get('Lt'));
  if (value === undefined) return [];
  do value += step;
  while (excluded.has(String(value)));
  return [String(value)];
}

/** Requirements on one label can be met if a named value, absence, an unnamed value or a neighbour of a bound meets them. */
function canAllHold(requirements: readonly Requirement[]): boolean {
  const range = rangeOf(requirements);
  if (!range) return false;
  const rest = [...range.tightest.values()];
  return [...(range.listed ?? [undefined, '\0', ...nextToBound(range)])].some(
    (value) =>
      (value === undefined || !range.excluded.has(value)) && rest.every((each) => satisfies(value, each)),
  );
}

function allHold(value: string, requirements: readonly Requirement[]): boolean {
  return requirements.every((each) => satisfies(value, each));
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}

/** The terms that some node could still meet, as keys are added to the nodeSelector. */
export class OpenTerms {
  readonly #open = new Set<number>();
  readonly #byKey = new Map<string, { term: number; requirements: Requirement[] }[]>();

  constructor({ nodeSelector, terms }: NodeConstraints) {
    // No affinity is as one term that asks for nothing.
    if (!terms) this.#open.add(0);
    for (const [index, term] of terms?.entries() ?? []) {
      if (isEmptyTerm(term)) continue;
      const byKey = new Map<string, Requirement[]>();
      for (const each of term.matchExpressions ?? []) append(byKey, each.key, each);
      const isOpen = [...byKey].every(([key, requirements]) => {
        const value = own(nodeSelector, key);
        return value === undefined ? canAllHold(requirements) : allHold(value, requirements);
      });
      if (!isOpen) continue;
      this.#open.add(index);
      for (const [key, requirements] of byKey) append(this.#byKey, key, { term: index, requirements });
    }
  }

  get size(): number {
    return this.#open.size;
  }

  /** Selects on a new key, unless that would leave no term. */
  select(key: string, value: string): boolean {
    const closing = (this.#byKey.get(key) ?? []).filter(
      ({ term, requirements }) => this.#open.has(term) && !allHold(value, requirements),
    );
    if (closing.length === this.#open.size) return false;
    for (const { term } of closing) this.#open.delete(term);
    return true;
  }
}

export function isSatisfiable(constraints: NodeConstraints): boolean {
  return new OpenTerms(constraints).size > 0;
}
