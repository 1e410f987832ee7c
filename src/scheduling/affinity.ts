// Required node affinity: a list of terms of which one must hold, each a list of requirements that all must.
import { HOSTNAME_LABEL, own, type Labels, type PodSpec, type Requirement, type Term } from './objects.ts';
import { asRequirements, hasLabels, meetsAll } from './selectors.ts';

export const TERM_FIELDS = ['matchExpressions', 'matchFields'] as const;

export function requiredTerms(spec: PodSpec): Term[] | undefined {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return required ? (required.nodeSelectorTerms ?? []) : undefined;
}

/** An empty term matches no node. */
export function isEmptyTerm(term: Term): boolean {
  return !term.matchExpressions?.length && !term.matchFields?.length;
}

/** Where a pod may run, taints aside. */
export interface NodeConstraints {
  nodeSelector?: Labels | null;
  terms?: Term[];
}

/** All that is asked of a node's labels, in any term. */
export function requirementsIn({ nodeSelector, terms = [] }: NodeConstraints): Requirement[] {
  return [...asRequirements(nodeSelector), ...terms.flatMap((term) => term.matchExpressions ?? [])];
}

export function requirementsOfPod(spec: PodSpec): Requirement[] {
  return requirementsIn({ nodeSelector: spec.nodeSelector, terms: requiredTerms(spec) });
}

export function whyNotSelected(
  { nodeSelector, terms }: NodeConstraints,
  node: { name: string; labels: Labels },
): 'nodeSelector' | 'node affinity' | undefined {
  if (!hasLabels(node.labels, nodeSelector)) return 'nodeSelector';
  const holds = (term: Term): boolean =>
    !isEmptyTerm(term) &&
    meetsAll(node.labels, term.matchExpressions) &&
    meetsAll({ 'metadata.name': node.name }, term.matchFields);
  return terms && !terms.some(holds) ? 'node affinity' : undefined;
}

export function isTiedToOneNode({ nodeSelector, terms }: NodeConstraints): boolean {
  const namesNode = (term: Term): boolean =>
    !!term.matchFields?.some(({ key, operator }) => key === 'metadata.name' && operator === 'In') ||
    !!term.matchExpressions?.some(
      ({ key, operator, values }) => key === HOSTNAME_LABEL && operator === 'In' && values?.length === 1,
    );
  return own(nodeSelector, HOSTNAME_LABEL) !== undefined || (!!terms?.length && terms.every(namesNode));
}

function identify({ key, operator, values }: Requirement): string {
  return JSON.stringify([key, operator, values ?? []]);
}

/** Equality that survives a trip through the API server, which drops empty lists. */
export function sameTerms(a: readonly Term[] | undefined, b: readonly Term[] | undefined): boolean {
  const canonical = (terms: readonly Term[] | undefined): string =>
    JSON.stringify(terms?.map((term) => TERM_FIELDS.map((field) => (term[field] ?? []).map(identify))));
  return canonical(a) === canonical(b);
}

/** Two affinities multiply. These keep a merged one, and the annotation that notes it, well within what can be stored. */
export const MAX_MERGED_TERMS = 1000;
export const MAX_MERGED_BYTES = 128 * 1024;

function fits(terms: readonly Term[]): boolean {
  return terms.length <= MAX_MERGED_TERMS && JSON.stringify(terms).length <= MAX_MERGED_BYTES;
}

function identified(term: Term) {
  return TERM_FIELDS.flatMap((field) =>
    (term[field] ?? []).map((requirement) => ({ field, requirement, id: field + identify(requirement) })),
  );
}

/** The terms that stand for `term` AND one of `others`, made only as they are asked for. */
function* variantsOf(term: Term, others: readonly ReturnType<typeof identified>[]): Generator<Term> {
  const present = new Set(identified(term).map(({ id }) => id));
  if (isEmptyTerm(term) || others.some((other) => other.every(({ id }) => present.has(id)))) {
    yield term;
    return;
  }
  for (const other of others) {
    const variant = { ...term };
    for (const field of TERM_FIELDS) {
      const missing = other.filter((each) => each.field === field && !present.has(each.id));
      if (missing.length > 0)
        variant[field] = [...(term[field] ?? []), ...missing.map((each) => each.requirement)];
    }
    yield variant;
  }
}

/**
 * ANDs two affinities, or gives undefined past the limits. Each of `terms` keeps its position and only gains
 * requirements at its end; further combinations follow. A term that already implies `others` stays as it is, so doing
 * this twice changes nothing.
 */
export function andTerms(terms: readonly Term[] | undefined, others: readonly Term[]): Term[] | undefined {
  if (!fits(others) || !fits(terms ?? [])) return undefined;
  if (!terms) return [...others];
  const wanted = others.map(identified);
  const inPlace: Term[] = [];
  const further: Term[] = [];
  let bytes = 1;
  for (const term of terms) {
    let list = inPlace;
    for (const variant of variantsOf(term, wanted)) {
      list.push(variant);
      list = further;
      bytes += JSON.stringify(variant).length + 1;
      if (bytes > MAX_MERGED_BYTES || inPlace.length + further.length > MAX_MERGED_TERMS) return undefined;
    }
  }
  return [...inPlace, ...further];
}

/** Such a pod is scheduled on Windows nodes too, whatever its image is for. */
export function selectsNoOs(spec: PodSpec): boolean {
  return !requirementsOfPod(spec).some(({ key }) => /kubernetes\.io\/(os|windows-build)$/.test(key));
}
