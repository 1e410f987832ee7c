// A cluster at one moment, from plain lists. The commands plan with it as the leader does with its caches.
import { picked } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Labels } from '../scheduling/objects.ts';
import { Budgets } from '../taints/budgets.ts';
import type { DaemonSetView, NodeFeature, NodeView, Settings, ClusterView } from '../taints/cluster-view.ts';
import { MultiMap } from './multi-map.ts';
import { RemediationList } from './remediation-list.ts';
import { compileStored, type StoredPolicy } from './stored-policy.ts';
import { trimAgentPod, trimBoundPod, type RawPod } from './trim-workload.ts';

export interface Lists {
  policies: readonly StoredPolicy[];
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

export function snapshotOf(lists: Lists, settings: Settings, now: number): ClusterView {
  const policies: PolicySet = compileStored(lists.policies, settings);
  const budgets = new Budgets(settings.budgetRestMs);
  for (const node of lists.nodes) budgets.observe(undefined, node, now);
  const nodes = new Map(lists.nodes.map((node) => [node.name, node]));
  const remediations = new RemediationList(lists.policies);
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
    daemonSets: (matcher) => picked(matcher, lists.daemonSets, lists),
    agentPods: (_, node) => agentsOn(node),
    boundPods: (matcher, node) => picked(matcher, boundPodsOn(node), lists),
    nodeFeatures: byNode(lists.nodeFeatures),
  };
}
