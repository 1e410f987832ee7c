// What the NodeRemediations of one node want for it.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { resolveLimit } from '../policy/node-limit.ts';
import { own } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { CONTROL_PLANE, isControlPlane, REMEDIATIONS } from '../model/slots.ts';
import { OUT_OF_SERVICE } from '../model/known-taints.ts';
import { carriesTaintOf, foreignTaint, type DesiredTaints } from '../model/ownership.ts';
import { takesLastReplica } from '../model/own-replicas.ts';
import { ownerIn } from '../model/record.ts';
import { bootIdOf, type NodeView } from '../model/node.ts';
import type { Remediation, ClusterView } from '../model/view.ts';

/** Whether this is the Node that the request meant. Until one is pinned, that is one that existed by then. */
export function isMeant({ nodeUid, createdAt }: Remediation, node: NodeView): boolean {
  return nodeUid ? nodeUid === node.uid : node.createdAt <= createdAt;
}

/** The Node that it pinned is gone, whether or not another has taken the name. */
export function isFinished({ nodeUid }: Remediation, node: NodeView | undefined): boolean {
  return !!nodeUid && nodeUid !== node?.uid;
}

export function isLive(request: Remediation, node: NodeView): boolean {
  return !request.isDeleting && !request.spec.dryRun && isMeant(request, node);
}

/** `fenced` vouches for one outage. Once the node has come back, someone must confirm the next one afresh. */
function fencing(
  { id, spec, bootId }: Remediation,
  node: NodeView,
): 'fenced' | 'fenced-but-ready' | 'fenced-but-returned' | undefined {
  if (!spec.fenced) return undefined;
  const hasRebooted = bootId !== undefined && bootId !== bootIdOf(node);
  const recorded = node.record?.taints.flatMap((entry) => ownerIn(entry, id) ?? [])[0];
  if (hasRebooted || recorded?.returned) return 'fenced-but-returned';
  if (own(node.conditions, 'Ready') !== 'True') return 'fenced';
  return recorded?.fenced ? 'fenced-but-returned' : 'fenced-but-ready';
}

/** Hands out the free slots, oldest request first, and gives the limit that leaves this node none. */
function limitReached(
  node: NodeView,
  cluster: ClusterView,
  now: number,
): number | 'control-plane' | undefined {
  if (node.record?.taints.some(({ key }) => key === REMEDIATION_TAINT)) return undefined;
  const limit = resolveLimit(cluster.settings.maxRemediations, cluster.nodeCount);
  const used = cluster.budgets.usedBy(REMEDIATIONS, now);
  const usedByControlPlane = cluster.budgets.usedBy(CONTROL_PLANE, now);
  for (const slots of [used, usedByControlPlane]) slots.delete(node.name);
  for (const request of cluster.remediations) {
    if (used.size >= limit) break;
    const other = cluster.node(request.nodeName);
    if (!other || !isLive(request, other)) continue;
    const isBlocked = isControlPlane(other.labels) && usedByControlPlane.size > 0;
    if (other.name === node.name) return isBlocked ? 'control-plane' : undefined;
    const needsNoSlot =
      fencing(request, other) === 'fenced' || other.taints.some(({ key }) => key === REMEDIATION_TAINT);
    const isHeldBack = takesLastReplica(
      request.id,
      { key: REMEDIATION_TAINT, effect: request.spec.effect },
      other,
      cluster,
      now,
    );
    if (isBlocked || needsNoSlot || isHeldBack) continue;
    used.add(other.name);
    if (isControlPlane(other.labels)) usedByControlPlane.add(other.name);
  }
  return limit;
}

export function planRemediations(node: NodeView, cluster: ClusterView, now: number): DesiredTaints {
  const desired: DesiredTaints = { claims: [], findings: [] };
  for (const request of cluster.remediationsOf(node.name).filter((each) => isLive(each, node))) {
    const { id: policy, spec } = request;
    const taint = { key: REMEDIATION_TAINT, effect: spec.effect };
    const state = fencing(request, node);
    const limit = state === 'fenced' ? undefined : limitReached(node, cluster, now);
    const foreign = foreignTaint(node, taint);
    const isNew = state !== 'fenced' && !node.taints.some((each) => sameIdentity(each, taint));
    const lastReplica = isNew ? takesLastReplica(policy, taint, node, cluster, now) : undefined;
    // The finalizer and the pin come first, so that no taint outlives its request or lands on the wrong Node.
    const keepOnly =
      !request.hasFinalizer || !request.nodeUid || limit !== undefined || !!foreign || !!lastReplica;
    const owner = {
      policy,
      fenced: state === 'fenced' || undefined,
      returned: state === 'fenced-but-returned' || undefined,
    };
    desired.claims.push({ taint, owner, keepOnly });
    if (state === 'fenced') desired.claims.push({ taint: OUT_OF_SERVICE, owner, keepOnly });

    if (lastReplica) desired.findings.push(lastReplica);
    if (foreign) desired.findings.push({ policy, type: 'remediation-conflict', taint: foreign });
    if (carriesTaintOf(node, policy)) desired.findings.push({ policy, type: 'tainted' });
    if (limit !== undefined) desired.findings.push({ policy, type: 'remediation-queued', limit });
    if (state) desired.findings.push({ policy, type: state });
  }
  return desired;
}
