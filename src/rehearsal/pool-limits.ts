// What a pool's provider makes of a gate's taint.
import { karpenterDisregards } from '../autoscaler/recognised-taints.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { own, type Taint } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import type { Join } from './join.ts';
import { runningNodes, type NewNode } from './new-node.ts';

const EKS_MAX_KEY_LENGTH = 63;

/** Whether the group is an EKS managed node group that cannot list the key. A kubelet's own flags can still set it. */
export function refusesKey({ group, labels }: NewNode, key: string): boolean {
  return (
    key.length > EKS_MAX_KEY_LENGTH &&
    own(labels, 'eks.amazonaws.com/nodegroup') !== undefined &&
    !runningNodes(group).some(({ spec }) => spec?.taints?.some((each) => each.key === key))
  );
}

/** The taints that `taintNewNodes` gives a NodePool's node, and that the pool does not list. */
function unlistedTaints({ newNode, startupTaints, waits }: Join): Taint[] {
  return (newNode.group.pool ? startupTaints : []).filter(
    (taint) =>
      taint.effect !== 'PreferNoSchedule' &&
      [...waits.keys()].some((gate) => isTaintOf(gate, taint)) &&
      !newNode.startupTaints.some((each) => sameIdentity(each, taint)),
  );
}

/** Karpenter takes these as permanent, so it launches another node for the pod that the last one was for. */
export function loopingTaints(join: Join): Taint[] {
  const { karpenterVersion } = join.model.inventory;
  return unlistedTaints(join).filter(({ key }) => karpenterDisregards(key, karpenterVersion) === 'no');
}

export function needsRecentKarpenter(join: Join): boolean {
  const { karpenterVersion } = join.model.inventory;
  return unlistedTaints(join).some(({ key }) => karpenterDisregards(key, karpenterVersion) === 'if-recent');
}
