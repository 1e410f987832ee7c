// How a gate's agents stand on one node.
import type { PodMatcher } from '../policy/fields.ts';
import type { Gate } from '../policy/gate-order.ts';
import { describeMatcher } from '../policy/matcher.ts';
import { daemonTolerations, whyDaemonDoesNotFit } from '../scheduling/daemon-fit.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { lastingTaints } from './known-taints.ts';
import type { AgentPod, DaemonSetView, NodeView, ClusterView } from './cluster-view.ts';

export interface Agent {
  /** The DaemonSet's `namespace/name`, or the matcher when none targets the node. */
  name: string;
  daemonSet?: DaemonSetView;
  /** Of several, the one that is furthest along. */
  pod?: AgentPod;
  /** Undefined unless it has a Ready pod that is not terminating. */
  readySince?: number;
}

function progress({ isTerminating, isBound, readySince }: AgentPod): number {
  return isTerminating ? 1 : 2 * Number(isBound) + Number(readySince !== undefined);
}

/** Long enough for a new kubelet to have reported on the pods that it finds bound to its name. */
const INHERITED_STATUS_MS = 60_000;

function readyTime(pod: AgentPod | undefined, node: NodeView): number | undefined {
  if (!pod?.isBound || pod.isTerminating || pod.readySince === undefined) return undefined;
  // A Node that reuses a name also finds the last machine's pods, which are Ready until someone says otherwise.
  const isInherited = pod.readySince <= node.createdAt && pod.startedAt <= node.createdAt;
  return isInherited ? node.createdAt + INHERITED_STATUS_MS : pod.readySince;
}

/** Undefined while a cache is cold. */
export function agentsOn(node: NodeView, gate: Gate, cluster: ClusterView): Agent[] | undefined {
  const lasting = lastingTaints(node.taints, cluster.policies);
  const evicting = lasting.filter(({ effect }) => effect === 'NoExecute');
  const agents = new Map<string, Agent>();
  for (const matcher of gate.spec.agents) {
    const daemonSets = cluster.daemonSets(matcher);
    if (!daemonSets) return undefined;
    let isTargeted = false;
    for (const daemonSet of daemonSets) {
      const pods = cluster
        .agentPods(daemonSet, node.name)
        ?.filter(({ ownerUid }) => ownerUid === daemonSet.uid);
      if (!pods) return undefined;
      const [pod] = pods.toSorted((a, b) => progress(b) - progress(a));
      // The DaemonSet controller leaves a pod where it is when a NoSchedule taint comes after it.
      const isSettled = pod?.isBound && !pod.isTerminating;
      if (whyDaemonDoesNotFit(daemonSet.spec, node, isSettled ? evicting : lasting)) continue;
      isTargeted = true;
      const name = `${daemonSet.namespace}/${daemonSet.name}`;
      agents.set(daemonSet.uid, { name, daemonSet, pod, readySince: readyTime(pod, node) });
    }
    if (!isTargeted) agents.set(describeMatcher(matcher), { name: describeMatcher(matcher) });
  }
  return [...agents.values()];
}

/** The entries of `agents` that no DaemonSet in the cluster matches. */
export function absentAgents({ spec }: Gate, cluster: ClusterView): PodMatcher[] {
  return spec.agents.filter((matcher) => cluster.daemonSets(matcher)?.length === 0);
}

export function describeAgent({ name, daemonSet, pod, readySince }: Agent, node: NodeView): string {
  if (!daemonSet) return `no DaemonSet of ${name} targets this node`;
  if (!pod) {
    const taint = firstUntolerated(daemonTolerations(daemonSet.spec), node.taints);
    return `${name} has no pod here${taint ? `, and does not tolerate ${formatTaint(taint)}` : ''}`;
  }
  if (pod.isTerminating) return `${name}: pod ${pod.name} is terminating`;
  if (readySince !== undefined) return `${name}: pod ${pod.name} is Ready`;
  const state = pod.isBound ? 'not Ready' : 'not scheduled';
  return `${name}: pod ${pod.name} is ${state}${pod.problem ? ` (${pod.problem})` : ''}`;
}
