// What is wrong between one gate and one node, whether the node waits or is open.
import { blockingTaint, missedBy } from '../admission/repair.ts';
import { earlierTaintIn } from '../policy/gate-order.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { unready, type Check, type Exclusion } from '../gates/checks/check.ts';
import { rulesBehind } from '../model/ownership.ts';
import type { GateOutcome, WaitingGate } from '../taints/plan-gates.ts';
import {
  hasRemediationTaint,
  initializingTaint,
  lastingTaints,
  remediatorTaint,
} from '../model/known-taints.ts';
import { named, type KeptOff, type NodeFinding, type NodeState } from './findings.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import type { Observed } from '../model/observed.ts';
import { describeLacks, describeWaits } from './wording/waits.ts';
import { verdictOn } from '../gates/replace.ts';

/** Kubernetes drops repeats of an Event, so an old refusal still explains a pod that has been missing for this long. */
export const POD_CREATION_MS = 10_000;

function keptOff({ daemonSet, obstacle }: Exclusion): KeptOff {
  return { daemonSet: named(daemonSet), obstacle };
}

/**
 * The taints that a DaemonSet must tolerate to start while gates are closed. Lifecycle taints go away by
 * themselves.
 */
function taintsWhileClosed(node: NodeView, { policies }: Observed) {
  const lasting = lastingTaints(node.taints, policies);
  return { lasting, all: [...lasting, ...node.taints.filter(({ key }) => policies.gatesByKey.has(key))] };
}

/** Where an agent lacks a label, whatever would set it may itself be behind the gate. */
function heldBack({ excluded = [] }: Check, node: NodeView, cluster: Observed): string[] {
  if (!excluded.some(({ obstacle }) => obstacle.type !== 'taint')) return [];
  const isWrongValue = ({ obstacle }: Exclusion): boolean =>
    obstacle.type === 'nodeSelector' && Object.hasOwn(node.labels, obstacle.key);
  if (excluded.every(isWrongValue)) return [];
  const { lasting, all } = taintsWhileClosed(node, cluster);
  return (cluster.daemonSets(EVERYTHING) ?? [])
    .filter(({ spec }) => !daemonObstacle(spec, node, lasting) && daemonObstacle(spec, node, all))
    .map(nameOf)
    .toSorted();
}

/** Whether the leader will repair the DaemonSet for this node. A repair that fails has a finding of its own. */
export function awaitsRepair(daemonSet: DaemonSetView, node: NodeView, cluster: Observed): boolean {
  if (!cluster.settings.repair || daemonSet.isIgnored || daemonSet.refusesRepair || node.isDown) return false;
  const missed = missedBy(daemonSet, cluster);
  return !!missed && !!blockingTaint(missed, node, [], cluster.policies);
}

function keptOffByTaints(
  { gate, checks = [] }: GateOutcome,
  node: NodeView,
  cluster: Observed,
): NodeFinding[] {
  const { lasting, all } = taintsWhileClosed(node, cluster);
  const toPass = all.filter((taint) => !earlierTaintIn([taint], gate));
  const isAccountedFor = (daemonSet: DaemonSetView): boolean =>
    checks.some(({ excluded }) => excluded?.some((each) => each.daemonSet === daemonSet)) ||
    !!cluster.agentPods(daemonSet, node.name)?.length;
  const daemonSets = new Set(
    [...gate.agents, ...gate.spec.tolerate].flatMap((each) => cluster.daemonSets(each) ?? []),
  );
  return [...daemonSets].flatMap((daemonSet) => {
    const obstacle = daemonObstacle(daemonSet.spec, node, toPass);
    if (obstacle?.type !== 'taint' || isAccountedFor(daemonSet)) return [];
    const finding = { node: node.name, policy: gate.id, ...keptOff({ daemonSet, obstacle }) };
    if (awaitsRepair(daemonSet, node, cluster)) return { type: 'awaits-repair', ...finding };
    // A pool's taint is there to keep DaemonSets off, so it is a problem only if a DaemonSet has a toleration
    // that nearly matches.
    const isAwaited = checks.some((check) => check.daemonSet === daemonSet);
    const type =
      lasting.includes(obstacle.taint) && !obstacle.nearest && !isAwaited ? 'kept-off-by-pool' : 'kept-off';
    return { type, ...finding };
  });
}

function findingsOnAgent(
  agent: Check,
  outcome: WaitingGate,
  node: NodeView,
  cluster: Observed,
  now: number,
): NodeFinding[] {
  const { name: matcher, daemonSet, pod, excluded } = agent;
  const subject = { node: node.name, policy: outcome.gate.id };
  if (excluded) {
    const details = { matcher, excluded: excluded.map(keptOff), heldBack: heldBack(agent, node, cluster) };
    return [{ type: 'no-agent', ...subject, taint: outcome.taint, ...details }];
  }
  if (!daemonSet || pod || daemonObstacle(daemonSet.spec, node, node.taints)) return [];
  const refusal = cluster.podRefusal(daemonSet);
  if (!refusal || (refusal.at < node.createdAt && now < outcome.current.since + POD_CREATION_MS)) return [];
  return [{ type: 'pod-refused', ...subject, daemonSet: named(daemonSet), refusal: refusal.message }];
}

/** `isRefused`: the write that the plan asks for fails, so the node stays as it is. */
export function statesBehindGate(
  outcome: WaitingGate,
  { node, cluster, now, isRefused }: { node: NodeView; cluster: Observed; now: number; isRefused: boolean },
): NodeState[] {
  const { gate, taint, current, checks = [], opens, isReady, deadline } = outcome;
  const subject = { node: node.name, policy: gate.id };
  const states: NodeState[] = [{ type: 'waiting', ...subject }];
  // If the taint stays, it is not this gate that keeps it.
  if (gate.spec.holdOpen) return opens ? states : [];
  if (isReady) return [...states, { type: 'would-open', ...subject }];
  if (current.phase === 'TimedOut' && (!opens || isRefused)) {
    const waitsFor = describeWaits(outcome, node, cluster);
    const verdict = verdictOn(outcome, node, cluster);
    if (verdict === 'Paused' && node.karpenter && !node.isDeleting)
      states.push({ type: 'replacements-paused', ...subject, pool: node.karpenter.pool });
    const timeout = { ...subject, taint, phase: deadline?.phase ?? 'scheduling', waitsFor, verdict };
    const hasAgent = !checks.some(({ excluded }) => excluded);
    states.push(
      gate.spec.removal === 'External'
        ? { type: 'overdue', ...timeout, hasAgent }
        : { type: 'timed-out', ...timeout },
    );
  }
  if (current.phase === 'Queued' || current.phase === 'Blocked' || initializingTaint(node.taints))
    return states;
  return [
    ...states,
    ...checks.flatMap((check) => findingsOnAgent(check, outcome, node, cluster, now)),
    ...keptOffByTaints(outcome, node, cluster),
  ];
}

/** That an open node lacks a gate's agents. A node in remediation takes no workloads, so it does not count. */
export function coverageFindings(
  { gate, current, checks }: GateOutcome,
  node: NodeView,
  cluster: Observed,
): NodeFinding[] {
  const isLeftOut = current.phase === 'NotApplicable' && current.why === 'NoAgent';
  if (!(isLeftOut || current.phase === 'Uncovered') || hasRemediationTaint(node.taints)) return [];
  const subject = { node: node.name, policy: gate.id, lacks: describeLacks(checks, node, cluster) };
  const excluded = unready(checks)
    .flatMap((check) => check.excluded ?? [])
    .map(keptOff);
  if (current.phase !== 'Uncovered') return [{ type: 'not-covered', ...subject, excluded }];
  const rules = excluded.flatMap(({ obstacle }) =>
    obstacle.type === 'taint' ? rulesBehind(node, obstacle.taint) : [],
  );
  const isTargeted = unready(checks).length === 0 || unready(checks).some((check) => !check.excluded);
  const { cause, isCrashLooping } = current;
  return [
    {
      type: 'uncovered',
      ...subject,
      cause,
      isCrashLooping,
      rules: [...new Set(rules)],
      excluded: isTargeted ? undefined : excluded,
    },
  ];
}

/** All that follows from a gate's state, apart from the details of a wait. */
export function statesOfGate(outcome: GateOutcome, node: NodeView, cluster: Observed): NodeState[] {
  const { gate, current, checks, blockedTooLong, overBudget } = outcome;
  const subject = { node: node.name, policy: gate.id };
  const states: NodeState[] = coverageFindings(outcome, node, cluster);
  if (current.phase === 'ClosedWhileDown') states.push({ type: 'waiting', ...subject });
  if (checks?.some(({ isSkipped }) => isSkipped)) states.push({ type: 'skipped', ...subject });
  if (blockedTooLong) states.push({ type: 'blocked', ...subject, remediator: remediatorTaint(node.taints) });
  if (overBudget !== undefined) states.push({ type: 'closing-over-budget', ...subject, limit: overBudget });
  return states;
}
