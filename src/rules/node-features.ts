// A node's features, from the Node itself and from Node Feature Discovery.
import type { Verdict } from '../policy/feature-expression.ts';
import { termsOf, type Feature, type Features, type FeatureTest } from '../policy/feature-match.ts';
import { readsOf, type FeatureReads } from '../policy/feature-reads.ts';
import type { NODE_FEATURES } from '../policy/node-taint-rule.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { compareText, own } from '../scheduling/objects.ts';
import type { NodeFeature } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';

const BUILT_IN: Record<string, (node: NodeView) => Feature> = {
  'node.label': ({ labels }) => ({ candidates: [labels] }),
  'node.condition': ({ conditions }) => ({ candidates: [conditions] }),
  'node.info': ({ info }) => ({ candidates: [info] }),
  'node.allocatable': ({ allocatable }) => ({ candidates: [allocatable], isQuantity: true }),
} satisfies Record<(typeof NODE_FEATURES)[number], (node: NodeView) => Feature>;

/** What rules read from NodeFeatures. A dry run can put a rule out of force, so neither set of rules holds all. */
export function discoveredFeatures(policies: PolicySet): FeatureReads {
  const terms = [...policies.rules, ...(policies.dryRuns?.switchedOn.rules ?? [])]
    .flatMap(({ spec }) => spec.rules.flatMap(termsOf))
    .filter(({ feature }) => !own(BUILT_IN, feature.toLowerCase()));
  return readsOf(terms);
}

/** NFD's own namespace first, then by name, then by namespace. Its own is where the worker's object is. */
function inMergeOrder(objects: readonly NodeFeature[]): NodeFeature[] {
  const placed = objects
    .map((object) => {
      const [namespace = '', name = ''] = object.source.split('/');
      return { object, namespace, name };
    })
    .toSorted((a, b) => compareText(a.name, b.name) || compareText(a.namespace, b.namespace));
  const named = placed.filter(({ object, name }) => name === object.node);
  const home = (named.find(({ object }) => object.isFromWorker) ?? named[0])?.namespace;
  return placed
    .toSorted((a, b) => Number(b.namespace === home) - Number(a.namespace === home))
    .map(({ object }) => object);
}

/** As NFD merges a node's objects: instances are appended, and of two values the later wins. A flag hides no value. */
function merged(objects: readonly NodeFeature[], name: string): Feature | undefined {
  const parts = inMergeOrder(objects).flatMap(({ features }) => features.get(name) ?? []);
  if (parts.length === 0) return undefined;
  const maps = parts.flatMap((part) => part.maps);
  const flagsFirst = (): [string, string | null][] =>
    maps
      .flatMap((map) => Object.entries(map))
      .toSorted(([, a], [, b]) => Number(a !== null) - Number(b !== null));
  const elements = maps.length > 1 ? [Object.fromEntries(flagsFirst())] : maps;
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
