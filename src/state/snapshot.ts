// A cluster at one moment, from plain lists. The commands plan with it as the leader does with its caches.
import type { Observed } from '../diagnosis/observed.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { picked } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Labels } from '../scheduling/objects.ts';
import { Budgets } from '../taints/budgets.ts';
import type { DaemonSetView, NodeFeature, Settings } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { Replica } from '../model/pods.ts';
import { MultiMap } from '../policy/multi-map.ts';
import { latestRefusals, type RefusalEvent } from './pod-refusals.ts';
import { RemediationList } from './remediation-list.ts';
import type { StoredPolicy } from './stored-policy.ts';
import type { CsiNodeView } from './trim-node.ts';
import { trimAgentPod, trimBoundPod, type RawPod } from './trim-pod.ts';

export interface Lists {
  policies: readonly StoredPolicy[];
  csiNodes?: readonly CsiNodeView[];
  replicas?: readonly Replica[];
  refusals?: readonly RefusalEvent[];
  nodes: readonly NodeView[];
  daemonSets: readonly DaemonSetView[];
  pods: readonly RawPod[];
  nodeFeatures: readonly NodeFeature[];
  namespaceLabels(name: string): Labels | undefined;
}

function byNode<T extends { node: string }>(items: readonly (T | undefined)[]): (node: string) => T[] {
  const index = new MultiMap<string, T>();
  for (const item of items) if (item) index.add(item.node, item);
  return (node) => [...index.get(node)];
}

/** What only a leader knows is left empty. */
export function observe(lists: Lists, policies: PolicySet, settings: Settings, now: number): Observed {
  const refusals = latestRefusals(lists.refusals ?? []);
  const matched = new Map<PodMatcher, DaemonSetView[]>();
  const budgets = new Budgets(settings.budgetRestMs);
  for (const node of lists.nodes) budgets.observe(undefined, node, now);
  const nodes = new Map(lists.nodes.map((node) => [node.name, node]));
  const remediations = new RemediationList(lists.policies);
  const csiNodesOn = byNode(lists.csiNodes ?? []);
  const agentsOn = byNode(lists.pods.map((pod) => trimAgentPod(pod, undefined, now)));
  const boundPodsOn = byNode(lists.pods.map(trimBoundPod));
  return {
    policies,
    settings,
    budgets,
    nodeCount: nodes.size,
    remediations: remediations.all,
    remediationsOf: (node) => remediations.of(node),
    node: (name) => nodes.get(name),
    daemonSets(matcher) {
      if (!matched.has(matcher)) matched.set(matcher, picked(matcher, lists.daemonSets, lists));
      return matched.get(matcher);
    },
    agentPods: (_, node) => agentsOn(node),
    boundPods: (matcher, node) => picked(matcher, boundPodsOn(node), lists),
    nodeFeatures: byNode(lists.nodeFeatures),
    podRefusal: ({ uid }) => refusals.get(uid),
    awaitedPods: (matcher, node) => picked(matcher, agentsOn(node), lists),
    csiDrivers: (node) => csiNodesOn(node)[0]?.drivers ?? {},
    ledUntil: Infinity,
    warmBy: Infinity,
    nodes: () => lists.nodes,
    replicas: () => lists.replicas ?? [],
    writeConflicts: () => [],
    knownGates: [],
    agentMemory: () => undefined,
    writeRefusal: () => undefined,
  };
}
