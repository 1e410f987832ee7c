// Which gates a node, or one of its taints, belongs to.
import { isVirtual } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import { entryFor } from '../model/ownership.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { StartupGateSpec } from '../policy/startup-gate.ts';
import type { Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';

type Node = Pick<NodeView, 'labels' | 'taints'>;

export function appliesTo({ nodeSelector }: StartupGateSpec, node: Node): boolean {
  return selects(nodeSelector, node.labels) && !isVirtual(node);
}

export function taintsAtRegistration(spec: StartupGateSpec, node: Node): boolean {
  return spec.taintNewNodes && !spec.holdOpen && appliesTo(spec, node);
}

/** The gates that a taint belongs to and that select the node. One that is held open speaks for every node. */
export function gatesFor(taint: Taint, { labels }: Pick<NodeView, 'labels'>, policies: PolicySet): Gate[] {
  return (policies.gatesByKey.get(taint.key) ?? []).filter(
    (gate) => isTaintOf(gate, taint) && (gate.spec.holdOpen || selects(gate.spec.nodeSelector, labels)),
  );
}

/** False where only `closeAgain` has put the taint on the node. */
export function isJoinBehind(taint: Taint, node: NodeView): boolean {
  const owners = entryFor(node, taint)?.owners ?? [];
  return owners.length === 0 || owners.some(({ closedFor }) => !closedFor || closedFor === 'CatchUp');
}

/**
 * The gates that wait behind one of a node's taints. `closeAgain` is each gate's own, so where some gates have closed
 * an open node, the others that share their taint stay open.
 */
export function gatesBehind(taint: Taint, node: NodeView, policies: PolicySet): Gate[] {
  const owners = entryFor(node, taint)?.owners ?? [];
  const isJoin = isJoinBehind(taint, node);
  return gatesFor(taint, node, policies).filter(
    ({ id }) => isJoin || owners.some(({ policy }) => policy === id),
  );
}
