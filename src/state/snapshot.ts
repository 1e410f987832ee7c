// A cluster at one moment, from plain lists. The commands plan with it as the leader does with its caches.
import { byNode, viewOf } from '../model/cluster.ts';
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import type { Namespaces, Observed } from '../model/observed.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { Budgets } from '../taints/budgets.ts';
import type { DaemonSetView, NodeFeature, ResourceSlice, Settings } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { Replica } from '../model/pods.ts';
import { latestRefusals, refusalKey, type RefusalEvent } from './pod-refusals.ts';
import { remediationsIn } from './remediation-list.ts';
import type { StoredPolicy } from './stored-policy.ts';
import type { CsiNodeView } from './trim-node.ts';
import { trimAgentPod, trimBoundPod, type RawPod } from './trim-pod.ts';

export interface Lists extends Namespaces {
  policies: readonly StoredPolicy[];
  csiNodes?: readonly CsiNodeView[];
  resourceSlices?: readonly ResourceSlice[];
  replicas?: readonly Replica[];
  refusals?: readonly RefusalEvent[];
  contentsOf?: Observed['contentsOf'];
  nodes: readonly NodeView[];
  daemonSets: readonly DaemonSetView[];
  pods: readonly RawPod[];
  nodeFeatures: readonly NodeFeature[];
}

const nodeOf = ({ node }: { node: string }): string => node;

export function observe(lists: Lists, policies: PolicySet, settings: Settings, now: number): Observed {
  const budgets = new Budgets(settings.budgetRestMs);
  for (const node of lists.nodes) budgets.observe(undefined, node, now);
  const nodes = new Map(lists.nodes.map((node) => [node.name, node]));
  const agentPods = lists.pods.flatMap((pod) => trimAgentPod(pod, undefined, now) ?? []);
  const boundPods = lists.pods.flatMap((pod) => trimBoundPod(pod) ?? []);
  const [agentPodsOn, boundPodsOn] = [byNode(agentPods, nodeOf), byNode(boundPods, nodeOf)];
  const drivers = new Map(lists.csiNodes?.map((each) => [each.node, each.drivers]));
  const refusals = latestRefusals(lists.refusals ?? []);
  return viewOf({
    policies,
    settings,
    budgets,
    namespaces: lists,
    nodes: { size: nodes.size, get: (name) => nodes.get(name), values: () => lists.nodes },
    daemonSets: new DaemonSetIndex(() => lists.daemonSets, lists).pickedBy,
    remediations: remediationsIn(lists.policies),
    contentsOf: lists.contentsOf,
    agentPods: (_, node) => agentPodsOn(node),
    boundPods: (_, node) => boundPodsOn(node),
    replicas: () => lists.replicas ?? [],
    csiDrivers: (node) => drivers.get(node) ?? {},
    resourceSlices: byNode(lists.resourceSlices ?? [], nodeOf),
    nodeFeatures: byNode(lists.nodeFeatures, nodeOf),
    podRefusal: (daemonSet) => refusals.get(refusalKey(daemonSet)),
  });
}
