// How a gate's agents stand on one node.
import type { PodMatcher } from '../policy/fields.ts';
import type { Gate } from '../policy/gate-order.ts';
import { describeMatcher } from '../policy/matcher.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { Obstacle } from '../scheduling/obstacles.ts';
import { lastingTaints } from './known-taints.ts';
import type { AgentPod, DaemonSetView, NodeView, ClusterView } from './cluster-view.ts';

export interface Exclusion {
  daemonSet: DaemonSetView;
  obstacle: Obstacle;
}

export interface Agent {
  /** The DaemonSet's `namespace/name`, or the matcher when none targets the node. */
  name: string;
  daemonSet?: DaemonSetView;
  /** Of several, the one that is furthest along. */
  pod?: AgentPod;
  /** Undefined unless it has a Ready pod that is not terminating. */
  readySince?: number;
  /** When none targets the node: the DaemonSets that match, and what keeps each off. */
  excluded?: Exclusion[];
}

export function nameOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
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
    const excluded: Exclusion[] = [];
    for (const daemonSet of daemonSets) {
      const pods = cluster
        .agentPods(daemonSet, node.name)
        ?.filter(({ ownerUid }) => ownerUid === daemonSet.uid);
      if (!pods) return undefined;
      const [pod] = pods.toSorted((a, b) => progress(b) - progress(a));
      // The DaemonSet controller leaves a pod where it is when a NoSchedule taint comes after it.
      const isSettled = pod?.isBound && !pod.isTerminating;
      const obstacle = daemonObstacle(daemonSet.spec, node, isSettled ? evicting : lasting);
      if (obstacle) excluded.push({ daemonSet, obstacle });
      else
        agents.set(daemonSet.uid, {
          name: nameOf(daemonSet),
          daemonSet,
          pod,
          readySince: readyTime(pod, node),
        });
    }
    if (excluded.length === daemonSets.length)
      agents.set(describeMatcher(matcher), { name: describeMatcher(matcher), excluded });
  }
  return [...agents.values()];
}

/** The entries of `agents` that no DaemonSet in the cluster matches. */
export function absentAgents({ spec }: Gate, cluster: ClusterView): PodMatcher[] {
  return spec.agents.filter((matcher) => cluster.daemonSets(matcher)?.length === 0);
}

export function unready(agents: readonly Agent[] = []): Agent[] {
  return agents.filter(({ readySince }) => readySince === undefined);
}
