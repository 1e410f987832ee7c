// Only taintkeeper takes its taints off again, so none of them may evict its last replica, or leave it no node to start on.
import type { PodSpec, Taint } from '../scheduling/objects.ts';
import { obstacleTo } from '../scheduling/obstacles.ts';
import { firstUntolerated, toleratesForGood } from '../scheduling/tolerations.ts';
import { CLOSING_TAINT, EVICTING_TAINT, lastingTaints } from './known-taints.ts';
import { rulesBehind } from './ownership.ts';
import { hasDrain } from './record.ts';
import { sameTaint } from '../scheduling/taints.ts';
import { BEING_TAINTED, OWN_REPLICAS } from './slots.ts';
import type { ClusterView } from './view.ts';
import { isReady as isNodeReady, type NodeView } from './node.ts';
import type { Replica } from './pods.ts';
import type { PlanFinding } from './outcomes.ts';

function evicts(taint: Taint, { tolerations }: PodSpec): boolean {
  return taint.effect === 'NoExecute' && !toleratesForGood(tolerations ?? [], taint);
}

function keepsOff(taint: Taint, spec: PodSpec): boolean {
  return !!firstUntolerated(spec.tolerations ?? [], [taint]) || evicts(taint, spec);
}

export function evictedBy(taint: Taint, node: NodeView, replicas: readonly Replica[]): Replica[] {
  return replicas.filter((each) => each.node === node.name && evicts(taint, each.spec));
}

export function isBeingDrained({ record, taints }: NodeView): boolean {
  return hasDrain(record) && taints.some((taint) => sameTaint(taint, CLOSING_TAINT));
}

function stays({ spec }: Replica, host: NodeView | undefined): boolean {
  if (!host || (isBeingDrained(host) && evicts(EVICTING_TAINT, spec))) return false;
  return !host.taints.some((taint) => evicts(taint, spec));
}

/** Whether a new pod with this spec could go to the node and stay there, if the node had these taints. */
function fits(spec: PodSpec, node: NodeView, taints: readonly Taint[]): boolean {
  return (
    !node.isDeleting &&
    !obstacleTo({ ...spec, nodeName: undefined }, node, taints) &&
    !taints.some((taint) => evicts(taint, spec))
  );
}

export function canStartOn(spec: PodSpec, node: NodeView): boolean {
  return isNodeReady(node) && fits(spec, node, node.taints);
}

/** Why a taint that is not on the node yet must wait, if it must. */
export function takesLastReplica(
  policy: string,
  taint: Taint,
  node: NodeView,
  cluster: ClusterView,
  now: number,
): PlanFinding | undefined {
  const replicas = cluster.replicas();
  if (!replicas)
    return taint.effect === 'NoExecute' ? { policy, type: 'would-evict', taint, pod: undefined } : undefined;
  const evicted = evictedBy(taint, node, replicas);
  const [first] = evicted;
  if (!first) return undefined;
  const beingEmptied = cluster.budgets.usedBy(OWN_REPLICAS, now).add(node.name);
  const others = replicas.filter(
    (each) => !beingEmptied.has(each.node) && stays(each, cluster.node(each.node)),
  );
  if (others.some(({ isReady }) => isReady)) return undefined;
  // A replica that is not Ready serves nobody, so it is enough that one can start elsewhere.
  const isServing = evicted.some(({ isReady }) => isReady);
  const hasRoom = (): boolean =>
    cluster.nodes().some((other) => !beingEmptied.has(other.name) && canStartOn(first.spec, other));
  if (!isServing && (others.length > 0 || hasRoom())) return undefined;
  return { policy, type: 'last-replica', taint, pod: { namespace: first.namespace, name: first.name } };
}

/** While no replica is on a node, taintkeeper's own pod stands for them. */
function replicaSpecs(cluster: ClusterView): PodSpec[] {
  const specs = cluster.replicas()?.map(({ spec }) => spec) ?? [];
  return specs.length === 0 && cluster.ownSpec ? [cluster.ownSpec] : specs;
}

/**
 * Whether a taint that is not on the node yet would leave a replica no node to start on. Another node counts only if it
 * is usable now. This one counts even while it is cordoned or not Ready, since the taint would outlast that.
 */
export function takesLastUsableNode(
  taint: Taint,
  node: NodeView,
  cluster: ClusterView,
  now: number,
): boolean {
  return replicaSpecs(cluster).some((spec) => {
    if (!keepsOff(taint, spec) || !fits(spec, node, lastingTaints(node.taints, cluster.policies)))
      return false;
    const taken = cluster.budgets.usedBy(BEING_TAINTED, now).add(node.name);
    for (const name of cluster.budgets.nodesUsableBy(spec)) if (!taken.has(name)) return false;
    return true;
  });
}

/** Where no node is left for a replica: a taint of this rule on a node that only rules' taints make unusable. */
export function taintLockingOut(policy: string, cluster: ClusterView): Taint | undefined {
  for (const spec of replicaSpecs(cluster)) {
    if (cluster.budgets.nodesUsableBy(spec).size > 0) continue;
    for (const node of cluster.nodes()) {
      const taint = node.taints.find(
        (each) => rulesBehind(node, each).includes(policy) && keepsOff(each, spec),
      );
      if (!taint) continue;
      const taints = node.taints.filter((each) => rulesBehind(node, each).length === 0);
      if (canStartOn(spec, { ...node, taints })) return taint;
    }
  }
  return undefined;
}
