// A node's features, from the Node itself and from Node Feature Discovery.
import type { Verdict } from '../policy/feature-expression.ts';
import type { Feature, Features, FeatureTest } from '../policy/feature-match.ts';
import type { NODE_FEATURES } from '../policy/node-taint-rule.ts';
import { withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import { compareText, own } from '../scheduling/objects.ts';
import type { NodeFeature, NodeView } from './cluster-view.ts';

const BUILT_IN: Record<string, (node: NodeView) => Feature> = {
  'node.label': ({ labels }) => ({ candidates: [labels] }),
  'node.condition': ({ conditions }) => ({ candidates: [conditions] }),
  'node.info': ({ info }) => ({ candidates: [info] }),
  'node.allocatable': ({ allocatable }) => ({ candidates: [allocatable], isQuantity: true }),
} satisfies Record<(typeof NODE_FEATURES)[number], (node: NodeView) => Feature>;

/** The features that rules need from NodeFeatures. */
export function discoveredFeatures(policies: PolicySet): Set<string> {
  const { rules } = withDryRuns(policies);
  return new Set(rules.flatMap(({ features }) => features).filter((name) => !own(BUILT_IN, name)));
}

/** As NFD merges a node's objects, in the order of their names: flags and attributes by element, instances by appending. */
function merged(objects: readonly NodeFeature[], name: string): Feature | undefined {
  const parts = objects
    .toSorted((a, b) => compareText(a.source, b.source))
    .flatMap(({ features }) => features.get(name) ?? []);
  if (parts.length === 0) return undefined;
  const maps = parts.flatMap((part) => part.maps);
  const elements = maps.length > 1 ? [Object.fromEntries(maps.flatMap((map) => Object.entries(map)))] : maps;
  return { candidates: [...elements, ...parts.flatMap(({ instances }) => instances)] };
}

/** `expected` names the NodeFeatures that the rule matched on before. With one of them gone, the rest cannot say no. */
export function judgeFeatures(
  test: FeatureTest,
  node: NodeView,
  objects: readonly NodeFeature[],
  expected: readonly string[],
): Verdict {
  const withDiscovered = (discovered: Features): Verdict =>
    test((name) => own(BUILT_IN, name)?.(node) ?? discovered(name));
  if (objects.length === 0)
    return withDiscovered((name) => ({ unknown: `${name}: the node has no NodeFeature` }));
  const verdict = withDiscovered((name) => merged(objects, name) ?? false);
  const vanished = expected.find((source) => !objects.some((each) => each.source === source));
  if (verdict !== false || !vanished) return verdict;
  return withDiscovered((name) => ({ unknown: `${name}: the NodeFeature ${vanished} is gone` }));
}
