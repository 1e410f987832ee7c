// What the NodeRemediations of one node want for it.
import { resolveLimit } from '../policy/node-limit.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { CONTROL_PLANE, isControlPlane, REMEDIATIONS } from '../model/slots.ts';
import { CLOSING_TAINT, EVICTING_TAINT, hasRemediationTaint, OUT_OF_SERVICE } from '../model/known-taints.ts';
import { carriesTaintOf, foreignTaint, type Claim, type DesiredTaints } from '../model/ownership.ts';
import { takesLastReplica } from '../model/own-replicas.ts';
import { ownerIn } from '../model/record.ts';
import { bootIdOf, isReady, type NodeView } from '../model/node.ts';
import type { Remediation, ClusterView } from '../model/view.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { forceAtOf, readDrain, writeDrain } from './drain-record.ts';
import { recheckDrainAt, stepDrain, wouldDrain, type Drain } from './drain.ts';
import { budgetObstacles, obstaclesTo, recheckBudgetsAt } from './obstacles.ts';
import { isEvicting, isLive, wouldEvict } from './requests.ts';

/** `fenced` vouches for one outage. Once the node has come back, someone must confirm the next one afresh. */
function fencing(
  { id, spec, bootId }: Remediation,
  node: NodeView,
): 'fenced' | 'fenced-but-ready' | 'fenced-but-returned' | undefined {
  if (!spec.fenced) return undefined;
  const hasRebooted = bootId !== undefined && bootId !== bootIdOf(node);
  const recorded = node.record?.taints.flatMap((entry) => ownerIn(entry, id) ?? [])[0];
  if (hasRebooted || recorded?.returned) return 'fenced-but-returned';
  if (!isReady(node)) return 'fenced';
  return recorded?.fenced ? 'fenced-but-returned' : 'fenced-but-ready';
}

/** Hands out the free slots, oldest request first, and gives the limit that leaves this node none. */
function limitReached(
  node: NodeView,
  cluster: ClusterView,
  now: number,
): number | 'control-plane' | undefined {
  if (hasRemediationTaint(node.record?.taints ?? [])) return undefined;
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
    const needsNoSlot = fencing(request, other) === 'fenced' || hasRemediationTaint(other.taints);
    const isHeldBack = guardsReplica(request, other, cluster, now);
    if (isBlocked || needsNoSlot || isHeldBack) continue;
    used.add(other.name);
    if (isControlPlane(other.labels)) usedByControlPlane.add(other.name);
  }
  return limit;
}

/** Why the NoExecute taint may not go on yet, or a drain towards it begin. */
function guardsReplica(request: Remediation, node: NodeView, cluster: ClusterView, now: number) {
  const isSettled =
    fencing(request, node) === 'fenced' || node.taints.some((each) => sameIdentity(each, EVICTING_TAINT));
  return isSettled || request.spec.effect !== 'NoExecute'
    ? undefined
    : takesLastReplica(request.id, EVICTING_TAINT, node, cluster, now);
}

/** The finalizer and the pin come first, so that no taint outlives its request or lands on the wrong Node. */
function isPinned({ hasFinalizer, nodeUid }: Remediation): boolean {
  return hasFinalizer && !!nodeUid;
}

/** The node's one drain, as it is recorded and as it is to be. */
function planDrain(requests: readonly Remediation[], node: NodeView, cluster: ClusterView, now: number) {
  const acting = requests.filter(isPinned);
  const forceAt = Math.min(...acting.map((each) => forceAtOf(each, node, now)));
  const input = { node, contents: cluster.contentsOf(node.name), forceAt, now };
  const recorded = readDrain(requests, node, now);
  const isFenced = acting.some((each) => fencing(each, node) === 'fenced');
  const wanted: Drain = isFenced ? { stage: 'NoExecute' } : stepDrain(recorded, input);
  // NoSchedule comes off only in a write that puts NoExecute on.
  const isHeldBack =
    !!foreignTaint(node, EVICTING_TAINT) ||
    acting.every((each) => guardsReplica(each, node, cluster, now)) ||
    cluster
      .writeConflicts(node.name)
      .some(({ taint, retryAt }) => sameIdentity(taint, EVICTING_TAINT) && retryAt > now);
  const drain = wanted.stage === 'NoExecute' && 'since' in recorded && isHeldBack ? recorded : wanted;
  return {
    drain,
    obstacles: obstaclesTo(drain, input.contents, now),
    recheckAt: Math.min(recheckDrainAt(drain, input), recheckBudgetsAt(drain, input.contents, now)),
  };
}

/** `drain` is undefined under `effect: NoSchedule`. */
function planRequest(
  request: Remediation,
  drain: Drain | undefined,
  node: NodeView,
  cluster: ClusterView,
  now: number,
): DesiredTaints {
  const { id: policy } = request;
  const taint = drain?.stage === 'NoExecute' ? EVICTING_TAINT : CLOSING_TAINT;
  const state = fencing(request, node);
  const limit = state === 'fenced' ? undefined : limitReached(node, cluster, now);
  const foreign = foreignTaint(node, taint) ?? (drain && foreignTaint(node, EVICTING_TAINT));
  const lastReplica = guardsReplica(request, node, cluster, now);
  const isTainted = carriesTaintOf(node, policy);
  const isUnderWay = isTainted && taint === CLOSING_TAINT;
  const keepOnly = !isPinned(request) || limit !== undefined || !!foreign || (!!lastReplica && !isUnderWay);
  const owner = {
    policy,
    fenced: state === 'fenced' || undefined,
    returned: state === 'fenced-but-returned' || undefined,
    drain: drain && 'since' in drain ? writeDrain(drain, request, node, now) : undefined,
  };
  const claims: Claim[] = [
    { taint, owner, keepOnly, forcedBy: drain?.stage === 'NoExecute' ? drain.forcedBy : undefined },
  ];
  if (keepOnly && taint === EVICTING_TAINT) claims.push({ taint: CLOSING_TAINT, owner, keepOnly });
  if (state === 'fenced') claims.push({ taint: OUT_OF_SERVICE, owner, keepOnly });

  const findings: PlanFinding[] = lastReplica ? [lastReplica] : [];
  if (foreign) findings.push({ policy, type: 'remediation-conflict', taint: foreign });
  if (isTainted) findings.push({ policy, type: 'tainted' });
  if (limit !== undefined) findings.push({ policy, type: 'remediation-queued', limit });
  if (state) findings.push({ policy, type: state });
  if (request.refusal && drain?.stage === 'Evicting')
    findings.push({ policy, type: 'eviction-refused', ...request.refusal });
  return { claims, findings };
}

export function planRemediations(
  node: NodeView,
  cluster: ClusterView,
  now: number,
): DesiredTaints & { recheckAt: number } {
  const requests = cluster.remediationsOf(node.name);
  const evicting = requests.filter((each) => isEvicting(each, node));
  const {
    drain,
    obstacles = [],
    recheckAt = Infinity,
  } = evicting.length > 0 ? planDrain(evicting, node, cluster, now) : {};
  const plans = requests
    .filter((each) => isLive(each, node))
    .map((each) => planRequest(each, evicting.includes(each) ? drain : undefined, node, cluster, now));
  const inTheWay = evicting
    .filter(({ id }) => carriesTaintOf(node, id))
    .flatMap(({ id: policy }) => obstacles.map((each) => ({ ...each, policy })));
  const wouldBe = requests
    .filter((each) => wouldEvict(each, node) && wouldDrain(node, forceAtOf(each, node, now), now))
    .flatMap(({ id: policy }) =>
      budgetObstacles(cluster.contentsOf(node.name), Infinity, now).map((each) => ({
        ...each,
        policy,
        dryRun: true as const,
      })),
    );
  return {
    claims: plans.flatMap(({ claims }) => claims),
    findings: [...plans.flatMap(({ findings }) => findings), ...inTheWay, ...wouldBe],
    recheckAt,
  };
}
