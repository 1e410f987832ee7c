// The kinds of node that one group can make, as far as the gates can tell them apart.
import type { SampleNode } from '../autoscaler/inputs.ts';
import { poolListsValues, possibleLabels, UNNAMED, type NodePoolView } from '../autoscaler/node-pools.ts';
import { withLabelsSeen } from '../diagnosis/pool-fit.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import { allGates } from '../policy/policy-set.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { HOSTNAME_LABEL, own, type Labels, type PodSpec, type Requirement } from '../scheduling/objects.ts';
import { requirementsOf, satisfies, selects } from '../scheduling/selectors.ts';
import type { ClusterModel } from './cluster-model.ts';

/** Every kubelet sets these. */
const PLATFORM_KEYS = ['kubernetes.io', 'beta.kubernetes.io'].flatMap((each) => [
  `${each}/os`,
  `${each}/arch`,
]);

/** The labels in which the machines of one node group can differ. */
const MACHINE_LABEL =
  /^((beta\.)?kubernetes\.io\/(os|arch)|topology\.kubernetes\.io\/.+|(node|beta)\.kubernetes\.io\/instance-type)$/;

/** The pods that must find a node, and all that they and the gates ask of its labels. */
function demandsIn(placed: readonly PodSpec[], model: ClusterModel) {
  const gates = allGates(model.policies);
  const agents = gates.flatMap((gate) => agentDaemonSets(gate, model));
  const specs = [...new Set(agents.map(({ spec }) => spec)), ...placed];
  const decisive = [
    ...gates.flatMap(({ spec }) => requirementsOf(spec.nodeSelector)),
    ...specs.flatMap(requirementsOfPod),
  ];
  return { gates, specs, decisive };
}

/** A Node that was written by hand may leave out what every kubelet sets. */
function withKubeletLabels({ name, labels }: SampleNode['metadata']): Labels {
  const platform = Object.entries({ os: 'linux', arch: 'amd64' }).flatMap(([part, usual]) => {
    const keys = PLATFORM_KEYS.filter((key) => key.endsWith(part));
    const value = keys.map((key) => own(labels, key)).find(Boolean) ?? usual;
    return keys.map((key): [string, string] => [key, value]);
  });
  return { [HOSTNAME_LABEL]: name, ...Object.fromEntries(platform), ...labels };
}

/** The sample's labels, and those of a Node for each other way in which the group's machines bear on the gates. */
export function kindsAmong(nodes: readonly SampleNode[], placed: readonly PodSpec[], model: ClusterModel) {
  const asked = demandsIn(placed, model).decisive.filter(({ key }) => MACHINE_LABEL.test(key));
  const kinds = new Map<string, Labels>();
  for (const { metadata } of nodes) {
    const labels = withKubeletLabels(metadata);
    const way = asked.map((each) => satisfies(own(labels, each.key), each)).join();
    if (!kinds.has(way)) kinds.set(way, labels);
  }
  const all = [...kinds.values()];
  const varying = varyingIn(all, asked);
  return all.map((labels) => ({ labels, kind: kindOf(labels, varying) }));
}

function varyingIn(sets: readonly Labels[], asked: readonly Requirement[]): string[] {
  const keys = [...new Set(asked.map(({ key }) => key))];
  return keys.filter((key) => new Set(sets.map((each) => own(each, key))).size > 1);
}

function kindOf(labels: Labels, keys: readonly string[]): string[] {
  return keys.map((key) => `${key}=${own(labels, key) ?? ''}`);
}

/**
 * A set of labels for each way in which the values that a pool lists bear on the gates. Labels that it leaves to the
 * provider are assumed to be the best for the gates, as `doctor` takes them.
 */
export function kindsOf(pool: NodePoolView, seen: Labels[], placed: readonly PodSpec[], model: ClusterModel) {
  const { gates, specs, decisive } = demandsIn(placed, model);
  const others = [
    ...PLATFORM_KEYS,
    ...pool.requirements.map(({ key }) => key),
    ...Object.keys(seen[0] ?? {}),
  ];
  const known = withLabelsSeen(pool, seen, [
    ...decisive,
    ...others.map((key) => ({ key, operator: 'Exists' })),
  ]);
  const certain = others.filter((key) => PLATFORM_KEYS.includes(key) || poolListsValues(pool, key));
  const possible = possibleLabels(known, [
    ...decisive,
    ...certain.map((key) => ({ key, operator: 'Exists' })),
  ]);

  const varying = varyingIn(possible, decisive).filter((key) => poolListsValues(pool, key));
  const best = new Map<string, { labels: Labels; kind: string[]; score: number }>();
  for (const labels of possible) {
    const kind = kindOf(labels, varying);
    const score =
      specs.filter((spec) => !daemonObstacle(spec, { name: UNNAMED, labels }, [])).length +
      gates.filter(({ spec }) => selects(spec.nodeSelector, labels)).length;
    if (score > (best.get(kind.join())?.score ?? -1)) best.set(kind.join(), { labels, kind, score });
  }
  // Requirements that contradict each other make no node, and Karpenter refuses them.
  return best.size > 0 ? [...best.values()] : [{ labels: pool.labels, kind: [] }];
}
