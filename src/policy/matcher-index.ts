import type { Labels, LabelSelector } from '../scheduling/objects.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import type { PodMatcher } from './fields.ts';
import { matches, type Subject } from './matcher.ts';

interface Entry<T> {
  order: number;
  matcher: PodMatcher;
  value: T;
}

type Scope = 'namespace' | 'namespaceLabels' | 'labels';

/** Something that every match has: this key with one of these values, or with ANY. */
interface Anchor {
  scope: Scope;
  key: string;
  values: readonly string[];
}

/** No label can have this value. */
const ANY = '*';

function anchorsOf({ namespace, namespaceSelector, podSelector }: PodMatcher): Anchor[] {
  const from = (scope: Scope, selector: LabelSelector | undefined): Anchor[] =>
    requirementsOf(selector)
      .filter(({ operator }) => operator === 'In' || operator === 'Exists')
      .map(({ key, values }) => ({ scope, key, values: values?.length ? [...new Set(values)] : [ANY] }));
  const anchors = [...from('labels', podSelector), ...from('namespaceLabels', namespaceSelector)];
  return namespace === undefined
    ? anchors
    : [{ scope: 'namespace', key: 'name', values: [namespace] }, ...anchors];
}

/**
 * Finds the matchers that pick a pod without trying them all. Each is filed under the anchor that the fewest
 * others share, so the cost of a lookup depends on the pod's labels, and not on the number of policies.
 */
export class MatcherIndex<T> {
  readonly #filed: Record<Scope, Map<string, Map<string, Entry<T>[]>>> = {
    namespace: new Map(),
    namespaceLabels: new Map(),
    labels: new Map(),
  };
  /** Matchers with only negative requirements. */
  readonly #unanchored: Entry<T>[] = [];

  constructor(pairs: readonly (readonly [PodMatcher, T])[]) {
    const uses = new Map<string, number>();
    for (const anchor of pairs.flatMap(([matcher]) => anchorsOf(matcher))) {
      const id = JSON.stringify(anchor);
      uses.set(id, (uses.get(id) ?? 0) + 1);
    }
    const usesOf = (anchor: Anchor): number => uses.get(JSON.stringify(anchor)) ?? 0;
    for (const [order, [matcher, value]] of pairs.entries()) {
      const [rarest] = anchorsOf(matcher).toSorted((a, b) => usesOf(a) - usesOf(b));
      if (rarest) this.#file(rarest, { order, matcher, value });
      else this.#unanchored.push({ order, matcher, value });
    }
  }

  /** The values of all matchers that pick the subject, in the order given. */
  lookup(subject: Subject, counts: (matcher: PodMatcher) => boolean = () => true): T[] {
    const found = this.#unanchored.filter(({ matcher }) => matches(matcher, subject));
    const collect = (entries: Entry<T>[] | undefined): void => {
      if (entries) for (const entry of entries) if (matches(entry.matcher, subject)) found.push(entry);
    };
    const search = (scope: Scope, labels: Labels | undefined): void => {
      for (const key in labels) {
        const byValue = this.#filed[scope].get(key);
        if (!byValue) continue;
        collect(byValue.get(labels[key] ?? ''));
        if (labels[key] !== ANY) collect(byValue.get(ANY));
      }
    };
    search('namespace', { name: subject.namespace });
    search('namespaceLabels', subject.namespaceLabels);
    search('labels', subject.labels);
    return found
      .filter(({ matcher }) => counts(matcher))
      .toSorted((a, b) => a.order - b.order)
      .map(({ value }) => value);
  }

  #file({ scope, key, values }: Anchor, entry: Entry<T>): void {
    const byValue = this.#filed[scope].get(key) ?? new Map<string, Entry<T>[]>();
    this.#filed[scope].set(key, byValue);
    for (const value of values) byValue.set(value, [...(byValue.get(value) ?? []), entry]);
  }
}
