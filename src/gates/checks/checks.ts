// How a gate's agents stand on one node.
import type { PodMatcher } from '../../policy/fields.ts';
import type { Gate } from '../../policy/gate-order.ts';
import { describeMatcher } from '../../policy/matcher.ts';
import type { Evidence } from '../../policy/startup-gate.ts';
import { daemonObstacle } from '../../scheduling/daemon-fit.ts';
import { own } from '../../scheduling/objects.ts';
import type { Obstacle } from '../../scheduling/obstacles.ts';
import { lastingTaints } from '../../model/known-taints.ts';
import { nameOf, type ClusterView, type DaemonSetView } from '../../model/view.ts';
import type { AgentPod } from '../../model/pods.ts';
import type { NodeView, Times } from '../../model/node.ts';

export interface Exclusion {
  daemonSet: DaemonSetView;
  obstacle: Obstacle;
}

export interface Check {
  /** The DaemonSet's `namespace/name`, or the matcher when none targets the node. */
  name: string;
  daemonSet?: DaemonSetView;
  /** Of several, the one that is furthest along. */
  pod?: AgentPod;
  /** Undefined unless it has a Ready pod that is not terminating. */
  readySince?: number;
  /** When none targets the node: the DaemonSets that match, and what keeps each off. */
  excluded?: Exclusion[];
  /** `whenNoAgent: Skip` passes over it, so it counts as Ready. */
  isSkipped?: boolean;
  /** Set for an entry of `waitFor`, which is awaited like an agent. */
  evidence?: Evidence;
}

function progress({ isTerminating, isBound, readySince }: AgentPod): number {
  return isTerminating ? 1 : 2 * Number(isBound) + Number(readySince !== undefined);
}

/** Long enough for a new kubelet to have reported on the pods that it finds bound to its name. */
export const INHERITED_STATUS_MS = 60_000;

function readyTime(pod: AgentPod | undefined, { createdAt, reboot }: NodeView): number | undefined {
  if (!pod?.isBound || pod.isTerminating || pod.readySince === undefined) return undefined;
  // A kubelet reports its new boot before it corrects its pods. Where nobody saw when, it is given time to.
  if (reboot && pod.readySince - pod.slackMs < reboot.by)
    return pod.readySince > reboot.after ? reboot.by + INHERITED_STATUS_MS : undefined;
  // A Node that reuses a name also finds the last machine's pods, which are Ready until someone says otherwise.
  const isInherited = pod.readySince <= createdAt && pod.startedAt <= createdAt;
  return isInherited ? createdAt + INHERITED_STATUS_MS : pod.readySince;
}

function furthest(pods: readonly AgentPod[], node: NodeView): Pick<Check, 'pod' | 'readySince'> {
  const rank = (pod: AgentPod): number => progress(pod) + Number(readyTime(pod, node) !== undefined);
  const [pod] = pods.toSorted((a, b) => rank(b) - rank(a));
  return { pod, readySince: readyTime(pod, node) };
}

/** Undefined while a cache is cold. */
function evidenceOn(node: NodeView, evidence: Evidence, cluster: ClusterView): Check | undefined {
  const { nodeCondition, csiDriver, resource = '', pod } = evidence;
  if (pod) {
    const pods = cluster.awaitedPods(pod, node.name);
    return pods && { name: describeMatcher(pod), evidence, ...furthest(pods, node) };
  }
  const sinceJoin = (times: Times, key: string): number | undefined =>
    Object.hasOwn(times, key) ? Math.max(times[key] ?? 0, node.createdAt) : undefined;
  if (csiDriver) {
    const drivers = cluster.csiDrivers(node.name);
    return (
      drivers && { name: `the CSI driver ${csiDriver}`, evidence, readySince: sinceJoin(drivers, csiDriver) }
    );
  }
  if (!nodeCondition)
    return {
      name: `the resource ${resource}`,
      evidence,
      readySince: sinceJoin(node.resourcesSince, resource),
    };
  const { type, status } = nodeCondition;
  const readySince =
    own(node.conditions, type) === status ? sinceJoin(node.conditionsSince, type) : undefined;
  return { name: `the condition ${type}=${status}`, evidence, readySince };
}

function withoutDaemonSet(name: string, excluded: Exclusion[], { spec }: Gate): Check {
  const isSkipped =
    spec.whenNoAgent === 'Skip' &&
    excluded.length > 0 &&
    excluded.every(({ obstacle }) => obstacle.type !== 'taint');
  return isSkipped ? { name, isSkipped, readySince: 0 } : { name, excluded };
}

/** Undefined while a cache is cold. */
export function checksOn(node: NodeView, gate: Gate, cluster: ClusterView): Check[] | undefined {
  const lasting = lastingTaints(node.taints, cluster.policies);
  const evicting = lasting.filter(({ effect }) => effect === 'NoExecute');
  const agents = new Map<string, Check>();
  for (const matcher of gate.agents) {
    const daemonSets = cluster.daemonSets(matcher);
    if (!daemonSets) return undefined;
    const excluded: Exclusion[] = [];
    for (const daemonSet of daemonSets) {
      const pods = cluster
        .agentPods(daemonSet, node.name)
        ?.filter(({ ownerUid }) => ownerUid === daemonSet.uid);
      if (!pods) return undefined;
      const { pod, readySince } = furthest(pods, node);
      // The DaemonSet controller leaves a pod where it is when a NoSchedule taint comes after it.
      const isSettled = pod?.isBound && !pod.isTerminating;
      const obstacle = daemonObstacle(daemonSet.spec, node, isSettled ? evicting : lasting);
      if (obstacle) excluded.push({ daemonSet, obstacle });
      else
        agents.set(daemonSet.uid, {
          name: nameOf(daemonSet),
          daemonSet,
          pod,
          readySince,
        });
    }
    if (excluded.length === daemonSets.length)
      agents.set(describeMatcher(matcher), withoutDaemonSet(describeMatcher(matcher), excluded, gate));
  }
  const evidence = gate.spec.waitFor.map((each) => evidenceOn(node, each, cluster));
  return evidence.every((each) => each !== undefined) ? [...agents.values(), ...evidence] : undefined;
}

/** The entries of `agents` that no DaemonSet in the cluster matches. */
export function absentAgents({ agents }: Gate, cluster: ClusterView): PodMatcher[] {
  return agents.filter((matcher) => cluster.daemonSets(matcher)?.length === 0);
}

export function unready(agents: readonly Check[] = []): Check[] {
  return agents.filter(({ readySince }) => readySince === undefined);
}

/** Whether every DaemonSet that is awaited has a pod on the node. The rest is a matter of readiness. */
export function areScheduled(agents: readonly Check[]): boolean {
  return agents.every(({ pod, evidence, isSkipped }) => pod?.isBound || evidence || isSkipped);
}

/** A gate that has no agent anywhere, and waits for nothing else, has nothing to cover a node with. */
export function awaitsNothing(gate: Gate, cluster: ClusterView): boolean {
  return gate.spec.waitFor.length === 0 && absentAgents(gate, cluster).length === gate.agents.length;
}
