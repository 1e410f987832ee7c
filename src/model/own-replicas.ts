// Only taintkeeper takes its taints off again, so none of them may evict its last replica.
import { own, type Taint } from '../scheduling/objects.ts';
import { obstacleTo } from '../scheduling/obstacles.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { OWN_REPLICAS } from './slots.ts';
import type { ClusterView } from './view.ts';
import type { NodeView } from './node.ts';
import type { Replica } from './pods.ts';
import type { PlanFinding } from './outcomes.ts';

export function evictedBy(taint: Taint, node: NodeView, replicas: readonly Replica[]): Replica[] {
  if (taint.effect !== 'NoExecute') return [];
  return replicas.filter(
    (each) => each.node === node.name && !toleratesForGood(each.spec.tolerations ?? [], taint),
  );
}

function stays({ spec }: Replica, host: NodeView | undefined): boolean {
  const evicts = (taint: Taint): boolean =>
    taint.effect === 'NoExecute' && !toleratesForGood(spec.tolerations ?? [], taint);
  return !!host && !host.taints.some(evicts);
}

function couldMoveTo(replica: Replica, node: NodeView): boolean {
  const spec = { ...replica.spec, nodeName: undefined };
  return (
    own(node.conditions, 'Ready') === 'True' && !obstacleTo(spec, node, node.taints) && stays(replica, node)
  );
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
    cluster.nodes().some((other) => !beingEmptied.has(other.name) && couldMoveTo(first, other));
  if (!isServing && (others.length > 0 || hasRoom())) return undefined;
  return { policy, type: 'last-replica', taint, pod: { namespace: first.namespace, name: first.name } };
}
