// Which elements of which features decide a set of terms. Without the others, each term gives the same verdict.
import { compileExpression, type ValueTest } from './feature-expression.ts';
import type { FeatureTerm } from './node-taint-rule.ts';

export interface FeatureRead {
  /** The elements that `matchExpressions` name. */
  elements: Set<string>;
  /** The tests of `matchName`, by their JSON. */
  nameTests: Map<string, ValueTest>;
}

/** By the feature's name, in lower case. */
export type FeatureReads = ReadonlyMap<string, FeatureRead>;

export function readsOf(terms: readonly FeatureTerm[]): FeatureReads {
  const reads = new Map<string, FeatureRead>();
  for (const { feature, matchExpressions = {}, matchName } of terms) {
    const read: FeatureRead = reads.get(feature.toLowerCase()) ?? {
      elements: new Set(),
      nameTests: new Map(),
    };
    reads.set(feature.toLowerCase(), read);
    for (const element of Object.keys(matchExpressions)) read.elements.add(element);
    if (matchName) read.nameTests.set(JSON.stringify(matchName), compileExpression(matchName));
  }
  return reads;
}

/** Whether what was kept for `kept` also decides `wanted`. */
export function covers(kept: FeatureReads, wanted: FeatureReads): boolean {
  return [...wanted].every(([feature, { elements, nameTests }]) => {
    const read = kept.get(feature);
    return (
      !!read &&
      [...elements].every((element) => read.elements.has(element)) &&
      [...nameTests.keys()].every((test) => read.nameTests.has(test))
    );
  });
}

/**
 * `matchName` asks for some name, so it is enough to keep one: the first that passes, or else the first that
 * is unknown.
 */
function decidingName(test: ValueTest, names: readonly string[]): string[] {
  let unknown: string | undefined;
  for (const name of names) {
    const verdict = test(name);
    if (verdict === true) return [name];
    if (verdict !== false) unknown ??= name;
  }
  return unknown === undefined ? [] : [unknown];
}

/** The names to keep of one set of elements. Those whose value is not valid count as absent. */
export function namesRead(
  { elements, nameTests }: FeatureRead,
  all: Readonly<Record<string, unknown>>,
  isValid: (value: unknown) => boolean,
): string[] {
  const isThere = (name: string): boolean => Object.hasOwn(all, name) && isValid(all[name]);
  const names = nameTests.size > 0 ? Object.keys(all).filter(isThere) : [];
  return [
    ...[...nameTests.values()].flatMap((test) => decidingName(test, names)),
    ...[...elements].filter(isThere),
  ];
}
