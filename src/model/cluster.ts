// The one model of a cluster. The leader fills it from its caches, the commands from lists, and `plan` from a simulated node.
import type { PodMatcher } from '../policy/fields.ts';
import { picked } from '../policy/matcher.ts';
import { MultiMap } from '../policy/multi-map.ts';
import { compareText } from '../scheduling/objects.ts';
import { NO_CONTENTS } from './contents.ts';
import type { NodeView } from './node.ts';
import type { Namespaces, Observed } from './observed.ts';
import type { AgentPod, BoundPod } from './pods.ts';
import type { Remediation } from './view.ts';

/** Indexes a list by node. */
export function byNode<T>(items: readonly T[], nodeOf: (item: T) => string): (node: string) => T[] {
  const index = new MultiMap<string, T>();
  for (const item of items) index.add(nodeOf(item), item);
  return (node) => [...index.get(node)];
}

/** The NodeRemediations at one moment, oldest first. */
export class RemediationIndex {
  readonly all: readonly Remediation[];
  readonly on: (node: string) => Remediation[];

  constructor(remediations: readonly Remediation[]) {
    this.all = remediations.toSorted((a, b) => a.createdAt - b.createdAt || compareText(a.name, b.name));
    this.on = byNode(this.all, ({ nodeName }) => nodeName);
  }
}

/** The pods on a node that a matcher may pick. There may be others among them. Undefined while the cache is cold. */
type PodLookup<T> = (matcher: PodMatcher, node: string) => readonly T[] | undefined;

/** Where a view gets its objects. Whatever a source leaves out, the cluster has none of. */
export interface ClusterSource
  extends
    Pick<Observed, 'policies' | 'settings' | 'budgets' | 'daemonSets'>,
    Partial<Pick<Observed, 'warmBy' | 'ownTolerations' | 'replicas' | 'csiDrivers' | 'nodeFeatures'>>,
    Partial<Pick<Observed, 'podRefusal' | 'ownSpec' | 'contentsOf' | 'resourceSlices'>> {
  namespaces: Namespaces;
  nodes: { size: number; get(name: string): NodeView | undefined; values(): readonly NodeView[] };
  remediations?: RemediationIndex;
  agentPods: PodLookup<AgentPod>;
  boundPods?: PodLookup<BoundPod>;
}

const NO_REMEDIATIONS = new RemediationIndex([]);
const none = () => [];
const nothing = () => undefined;

/** It copies no objects, so the leader can call it for each plan. What only a leader knows starts empty. */
export function viewOf(source: ClusterSource): Observed {
  const { nodes, namespaces, agentPods, boundPods = none, remediations = NO_REMEDIATIONS } = source;
  function pick<T extends AgentPod | BoundPod>(matcher: PodMatcher, pods: readonly T[] | undefined) {
    return pods && picked(matcher, pods, namespaces);
  }
  return {
    policies: source.policies,
    settings: source.settings,
    budgets: source.budgets,
    warmBy: source.warmBy ?? Infinity,
    ownTolerations: source.ownTolerations,
    ownSpec: source.ownSpec,
    namespaceLabels: (name) => namespaces.namespaceLabels(name),
    whitelistOf: (name) => namespaces.whitelistOf?.(name),
    nodeCount: nodes.size,
    node: (name) => nodes.get(name),
    nodes: () => nodes.values(),
    remediations: remediations.all,
    remediationsOf: remediations.on,
    contentsOf: source.contentsOf ?? (() => NO_CONTENTS),
    daemonSets: source.daemonSets,
    // A pod's author can name any owner, but an owner is always in the pod's namespace.
    agentPods: ({ pods, uid, namespace }, node) =>
      agentPods(pods, node)?.filter((pod) => pod.ownerUid === uid && pod.namespace === namespace),
    awaitedPods: (matcher, node) => pick(matcher, agentPods(matcher, node)),
    boundPods: (matcher, node) => pick(matcher, boundPods(matcher, node)),
    replicas: source.replicas ?? none,
    csiDrivers: source.csiDrivers ?? (() => ({})),
    resourceSlices: source.resourceSlices ?? none,
    nodeFeatures: source.nodeFeatures ?? none,
    podRefusal: source.podRefusal ?? nothing,
    knownGates: [],
    writeConflicts: none,
    writeRefusal: nothing,
  };
}
