// What a pool's provider makes of a gate's taint.
import { karpenterDisregards } from '../autoscaler/recognised-taints.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { own, type Taint } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import type { Join } from './join.ts';
import { runningNodes, type NewNode } from './new-node.ts';
import type { Found } from './report.ts';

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
function unlistedTaints(
  { newNode, startupTaints, waits, model }: Join,
  isDisregarded: 'no' | 'if-recent',
): Taint[] {
  return (newNode.group.pool ? startupTaints : []).filter(
    (taint) =>
      taint.effect !== 'PreferNoSchedule' &&
      [...waits.keys()].some((gate) => isTaintOf(gate, taint)) &&
      !newNode.startupTaints.some((each) => sameIdentity(each, taint)) &&
      karpenterDisregards(taint.key, model.inventory.karpenterVersion) === isDisregarded,
  );
}

/** Karpenter takes these as permanent, so it launches another node for the pod that the last one was for. */
export function loopingTaints(join: Join): Taint[] {
  return unlistedTaints(join, 'no');
}

export function needsRecentKarpenter(join: Join): boolean {
  return unlistedTaints(join, 'if-recent').length > 0;
}

/** A pool's patch fails the plan if it would end a launch loop. A loop that no patch ends is a finding of its own. */
export function withLaunchLoops(advice: readonly Finding[], joins: readonly Join[]): Found[] {
  const cures = new Set<Finding>();
  const loops = joins.flatMap((join): Found[] => {
    const { name } = join.newNode.group;
    const patch = advice.filter((each) => each.type === 'pool-taints').find(({ pool }) => pool === name);
    const looping = loopingTaints(join);
    const taints = looping.filter(
      (taint) => !patch?.lists.startupTaints?.some((each) => sameIdentity(each, taint)),
    );
    if (patch && taints.length < looping.length) cures.add(patch);
    return taints.length > 0
      ? [{ finding: { type: 'launch-loop', groups: [name], taints }, isFailure: true }]
      : [];
  });
  return [...loops, ...advice.map((finding) => ({ finding, isFailure: cures.has(finding) }))];
}
