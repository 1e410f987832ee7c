// Whether a rule matches a node's features, in three-valued logic: an unknown term matters only if the others
// leave the result open.
import { own } from '../scheduling/objects.ts';
import { compileExpression, type Verdict } from './feature-expression.ts';
import type { FeatureTerm, RuleEntry } from './node-taint-rule.ts';

export type Elements = Readonly<Record<string, string | null>>;

export interface Feature {
  /** One must satisfy all of a term's expressions. Flags and attributes are one candidate; each instance is one. */
  candidates: readonly Elements[];
  isQuantity?: boolean;
}

/** By lower-case name. A feature that is not there gives the verdict of any term that names it. */
export type Features = (name: string) => Feature | Verdict;

export type FeatureTest = (features: Features) => Verdict;

function fold<T>(decisive: boolean, items: readonly T[], test: (item: T) => Verdict): Verdict {
  let result: Verdict = !decisive;
  for (const item of items) {
    const verdict = test(item);
    if (verdict === decisive) return decisive;
    if (typeof result === 'boolean') result = verdict;
  }
  return result;
}

const all = <T>(items: readonly T[], test: (item: T) => Verdict): Verdict => fold(false, items, test);
const some = <T>(items: readonly T[], test: (item: T) => Verdict): Verdict => fold(true, items, test);

function compileTerm({ feature: written, matchExpressions, matchName }: FeatureTerm): FeatureTest {
  const name = written.toLowerCase();
  const tests = Object.entries(matchExpressions ?? {}).map(([key, each]) => ({
    key,
    test: compileExpression(each),
  }));
  const nameTest = matchName && compileExpression(matchName);
  return (features) => {
    const feature = features(name);
    if (typeof feature === 'boolean' || 'unknown' in feature) return feature;
    const { candidates, isQuantity } = feature;
    const satisfiesAll = (elements: Elements): Verdict =>
      all(tests, ({ key, test }) => test(own(elements, key), isQuantity));
    const parts = [
      !matchExpressions || some(candidates, satisfiesAll),
      !nameTest || some(candidates, (elements) => some(Object.keys(elements), (key) => nameTest(key))),
    ];
    const verdict = all(parts, (part) => part);
    return typeof verdict === 'boolean' ? verdict : { unknown: `${name}: ${verdict.unknown}` };
  };
}

export function compileMatch({ matchFeatures = [], matchAny = [] }: RuleEntry): FeatureTest {
  const allOf = (terms: readonly FeatureTerm[]): FeatureTest => {
    const tests = terms.map(compileTerm);
    return (features) => all(tests, (test) => test(features));
  };
  const alternatives = matchAny.map((each) => allOf(each.matchFeatures));
  const parts = [allOf(matchFeatures)];
  if (alternatives.length > 0) parts.push((features) => some(alternatives, (test) => test(features)));
  return (features) => all(parts, (test) => test(features));
}

export function termsOf({ matchFeatures = [], matchAny = [] }: RuleEntry): FeatureTerm[] {
  return [...matchFeatures, ...matchAny.flatMap((each) => each.matchFeatures)];
}

export function featuresNamedBy(entry: RuleEntry): string[] {
  return termsOf(entry).map(({ feature }) => feature.toLowerCase());
}
