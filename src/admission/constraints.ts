// Inheriting a nodeSelector and required node affinity.
import type { Placement } from '../policy/placement.ts';
import {
  andTerms,
  MAX_MERGED_BYTES,
  MAX_MERGED_TERMS,
  sameTerms,
  TERM_FIELDS,
  type NodeConstraints,
} from '../scheduling/affinity.ts';
import { compareText, own, type Term } from '../scheduling/objects.ts';
import { isSatisfiable, OpenTerms } from '../scheduling/satisfiability.ts';
import type { InheritedNote } from './inherited-note.ts';
import type { Patch, Path } from './patch.ts';

export interface Inheritance {
  result: NodeConstraints;
  taken: Pick<InheritedNote, 'nodeSelector' | 'nodeAffinity'>;
  /** What was not inherited because the author wrote otherwise. */
  overruled: string[];
  /** Nothing was merged, so what an earlier admission gave must stay. */
  isUndecided?: boolean;
}

/** As JSON. With a merged affinity, the source's part fits the 256 KiB of an object's annotations. */
const MAX_SOURCE_KIB = 64;
const MAX_OWN_AFFINITY_KIB = 512;
/** The API server cuts warnings off at 4,096 characters in all. */
const MAX_REASONS = 10;

function isOver(kibibytes: number, value: unknown): boolean {
  return JSON.stringify(value).length > kibibytes * 1024;
}

function overLimit(authors: NodeConstraints, reason: string): Inheritance {
  const overruled = [`nodeSelector and node affinity are not inherited: ${reason}`];
  return { result: authors, taken: {}, overruled, isUndecided: true };
}

/** Who sets a key, if not the workload itself. */
type SetBy = (key: string) => string | undefined;

function inheritSelector(
  authors: NodeConstraints,
  selector: Placement['nodeSelector'],
  setBy?: SetBy,
): Inheritance {
  const entries: [string, string][] = [];
  const reasons: string[] = [];
  let open: OpenTerms | undefined;
  for (const [key, value] of Object.entries(selector ?? {}).toSorted(([a], [b]) => compareText(a, b))) {
    const written = own(authors.nodeSelector, key);
    if (written === value) continue;
    if (written === undefined && (open ??= new OpenTerms(authors)).select(key, value)) {
      entries.push([key, value]);
      continue;
    }
    const cause =
      written === undefined
        ? "the workload's node affinity contradicts it"
        : `${setBy?.(key) ?? 'the workload'} sets ${JSON.stringify(written)}`;
    reasons.push(`nodeSelector ${key}=${value} is not inherited: ${cause}`);
  }
  const overruled = reasons.slice(0, MAX_REASONS);
  if (reasons.length > MAX_REASONS)
    overruled.push(`${reasons.length - MAX_REASONS} more nodeSelector keys are not inherited`);
  if (entries.length === 0) return { result: { ...authors }, taken: {}, overruled };
  const nodeSelector = Object.fromEntries(entries);
  const result = { ...authors, nodeSelector: { ...authors.nodeSelector, ...nodeSelector } };
  return { result, taken: { nodeSelector }, overruled };
}

export function inheritConstraints(
  authors: NodeConstraints,
  { nodeSelector, nodeAffinity }: Placement,
  setBy?: SetBy,
): Inheritance {
  if (isOver(MAX_SOURCE_KIB, [nodeSelector, nodeAffinity]))
    return overLimit(authors, `those of the source pod are over the limit of ${MAX_SOURCE_KIB} KiB`);
  if (nodeSelector && authors.terms && isOver(MAX_OWN_AFFINITY_KIB, authors.terms))
    return overLimit(authors, `the workload's affinity is over the limit of ${MAX_OWN_AFFINITY_KIB} KiB`);
  if (!nodeAffinity) return inheritSelector(authors, nodeSelector, setBy);
  const terms = andTerms(authors.terms, nodeAffinity);
  if (!terms) {
    const limit = `${MAX_MERGED_TERMS} terms or ${MAX_MERGED_BYTES / 1024} KiB`;
    return overLimit(authors, `the merged affinity would be over the limit of ${limit}`);
  }
  const { result, taken, overruled } = inheritSelector(authors, nodeSelector, setBy);
  if (!isSatisfiable({ nodeSelector: result.nodeSelector, terms })) {
    overruled.push("node affinity is not inherited: the workload's own placement contradicts it");
  } else if (!sameTerms(terms, authors.terms)) {
    result.terms = terms;
    taken.nodeAffinity = { own: authors.terms, inherited: nodeAffinity };
  }
  return { result, taken, overruled };
}

function extendTerms(patch: Patch, path: Path, before: Term[], after: Term[]): void {
  for (const [index, term] of before.entries()) {
    for (const field of TERM_FIELDS) {
      const present = term[field] ?? [];
      const gained = after[index]?.[field]?.slice(present.length) ?? [];
      patch.grow([...path, index, field], term[field], [...present, ...gained]);
    }
  }
  patch.grow(path, before, [...before, ...after.slice(before.length)]);
}

/** Takes a pod spec from `current` to `result`. Only what an earlier admission put there is ever replaced. */
export function patchConstraints(
  patch: Patch,
  specPath: Path,
  { current, authors, result }: Record<'current' | 'authors' | 'result', NodeConstraints>,
): void {
  const selectorPath = [...specPath, 'nodeSelector'];
  for (const key in current.nodeSelector) {
    if (own(result.nodeSelector, key) === undefined) patch.remove([...selectorPath, key]);
  }
  patch.setKeys(
    selectorPath,
    Object.entries(result.nodeSelector ?? {}).filter(
      ([key, value]) => own(current.nodeSelector, key) !== value,
    ),
  );

  if (current.terms === result.terms || sameTerms(current.terms, result.terms)) return;
  const requiredPath = [
    ...specPath,
    'affinity',
    'nodeAffinity',
    'requiredDuringSchedulingIgnoredDuringExecution',
  ];
  const termsPath = [...requiredPath, 'nodeSelectorTerms'];
  if (!result.terms) patch.remove(requiredPath);
  else if (current.terms && current.terms === authors.terms)
    extendTerms(patch, termsPath, current.terms, result.terms);
  else patch.set(termsPath, result.terms);
}
