// The step of an open node: whether it has the gate's agents.
import { isBehindGate, lastingTaints, hasRemediationTaint } from '../model/known-taints.ts';
import { isReady } from '../model/node.ts';
import { rulesBehind } from '../model/ownership.ts';
import type { UncoveredCause } from '../model/record.ts';
import { STABLE_MS, type Time } from '../model/time.ts';
import { durationMs } from '../policy/duration.ts';
import { taintFor } from '../policy/shared-taint.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { allReadySince, isCrashLooping, unready, type Check } from './checks/check.ts';
import { awaitsNothing } from './checks/checks.ts';
import { soonest, stay, type Situation, type Transition } from './situation.ts';
import { afterTimeout, recovered, type OpenPhase, type OpenState } from './state.ts';
import { blockerOf, judgePause, tick } from './timeouts.ts';

/** How long an agent is missing or failing before that is worth a write. */
export const RECORD_AFTER_MS = 30_000;

/** The node opened without its agents, which holds until they are Ready. */
const OPENED_WITHOUT: readonly UncoveredCause[] = ['timeout', 'hand', 'held-open', 'missed'];

type Uncovered = Extract<OpenState, { phase: 'Uncovered' }>;
export type OpenTransition = Transition & { current: OpenState };

function remain(state: OpenState, requeueAt?: Time): OpenTransition {
  return { ...stay(state, requeueAt), current: state };
}

export function hasFailingPod({ pod }: Check): boolean {
  return !!pod?.hasStarted && !pod.isTerminating;
}

/** Where only some pools carry the taint, a node that skips every agent owes no evidence: it has no GPU, say. */
export function isForOtherPools({ phase, history }: OpenState, { gate, checks = [] }: Situation): boolean {
  if (phase === 'Uncovered' || history.wasReady || gate.spec.taintNewNodes) return false;
  const daemons = checks.filter(({ evidence }) => !evidence);
  return daemons.length > 0 && daemons.every(({ isSkipped }) => isSkipped);
}

function isKeptOffByRule({ excluded = [] }: Check, { node, cluster }: Situation): boolean {
  if (excluded.length === 0) return false;
  const others = lastingTaints(node.taints, cluster.policies).filter(
    (taint) => rulesBehind(node, taint).length === 0,
  );
  return excluded.some(({ daemonSet }) => !daemonObstacle(daemonSet.spec, node, others));
}

function whileReady(previous: OpenState, checks: readonly Check[], { now }: Situation): OpenTransition {
  const { history } = previous;
  if (checks.every(({ isSkipped }) => isSkipped)) {
    const forgotten = { ...history, wasReady: false, holdsSlot: false, timeout: 'None' } as const;
    return remain({ phase: 'NotApplicable', why: 'Skipped', history: forgotten });
  }
  // Or an agent that is Ready now and then would start its clock again each time.
  const mustLast =
    previous.phase === 'AgentUnready' || (previous.phase === 'Uncovered' && previous.isCrashLooping);
  const recoversAt = allReadySince(checks) + (mustLast ? STABLE_MS : 0);
  return recoversAt <= now
    ? remain({ phase: 'Open', history: recovered(history) })
    : remain(previous, recoversAt);
}

/** The second chance after a reboot runs out as the first wait did. */
function runRetry(state: Uncovered, situation: Situation): OpenTransition {
  if (!state.retry) return remain(state);
  const { gate, now } = situation;
  const { clock, deadline, requeueAt } = tick(state.retry, situation);
  if (!deadline || deadline.at > now) return { ...remain({ ...state, retry: clock }, requeueAt), deadline };
  return {
    ...remain({ ...state, retry: undefined, history: afterTimeout(state.history) }),
    deadline,
    events: [{ type: 'gate-timed-out', policy: gate.id, taint: taintFor(gate, situation.node) }],
  };
}

function uncover(
  { history }: OpenState,
  cause: UncoveredCause,
  since: Time,
  situation: Situation,
): OpenTransition {
  const isLooping = isCrashLooping(situation.checks);
  return {
    ...remain({ phase: 'Uncovered', cause, since, isCrashLooping: isLooping, history }),
    events: [{ type: 'uncovered', policy: situation.gate.id }],
  };
}

/** Why the agents that are not Ready were never expected on this node, if they were not. */
function notExpected(lacking: readonly Check[], { gate, cluster }: Situation): OpenPhase | undefined {
  if (lacking.every(({ excluded }) => excluded?.length)) return { phase: 'NotApplicable', why: 'NoAgent' };
  const isUnused = !gate.spec.taintNewNodes && awaitsNothing(gate, cluster);
  return isUnused ? { phase: 'NotApplicable', why: 'NotInstalled' } : undefined;
}

/** The time in which no agent could start does not count against one that had failed before. */
function skipBlockedTime(state: OpenState, situation: Situation): OpenState {
  if (state.phase !== 'AgentUnready') return state;
  const { node, startsAt } = situation;
  const { since, pausedAt, history } = state;
  const blocker = blockerOf(situation);
  if (blocker) {
    const began = blocker === 'NodeDown' ? node.readyChangedAt : startsAt;
    return { ...state, pausedAt: pausedAt ?? Math.max(began, since) };
  }
  return { phase: 'AgentUnready', since: since + Math.max(0, startsAt - (pausedAt ?? startsAt)), history };
}

/** No clock starts while no agent could, nor while another gate keeps workloads off the node. */
function whileHeldUp(previous: OpenState, situation: Situation): OpenTransition {
  const { node, now } = situation;
  const held = remain(
    previous.phase === 'AgentUnready' ? previous : { phase: 'Open', history: previous.history },
  );
  const on = blockerOf(situation);
  if (!on) return held;
  const since = on === 'NodeDown' ? node.readyChangedAt : (node.taintedBy ?? now);
  return { ...held, ...judgePause({ on, since }, situation) };
}

/** Times agents that are not Ready. A rollout costs no write: only a missing or failing agent is recorded. */
function whileUnready(previous: OpenState, lacking: readonly Check[], situation: Situation): OpenTransition {
  const { gate, node, now, unrecorded } = situation;
  const { history } = previous;
  const couldStartAt = Math.max(node.createdAt, isReady(node) ? node.readyChangedAt : 0);
  const earliest = (seen: Time | undefined, checks: readonly Check[]): Time =>
    Math.max(couldStartAt, Math.min(seen ?? now, ...checks.map(({ unreadySince = now }) => unreadySince)));
  const since =
    previous.phase === 'AgentUnready' ? previous.since : earliest(unrecorded.unreadySince, lacking);
  // While a pod or the node is starting, whatever else is missing may be waiting for it.
  const isStarting = !isReady(node) || lacking.some((check) => check.pod && !hasFailingPod(check));
  const failing = isStarting ? lacking.filter(hasFailingPod) : lacking;
  const failingSince = failing.length > 0 ? earliest(unrecorded.failingSince, failing) : undefined;
  // These are kept until the record has them, in case the write fails.
  const times = {
    unrecorded: previous.phase === 'AgentUnready' ? undefined : { unreadySince: since, failingSince },
  };

  const uncoveredAt = since + durationMs(gate.spec.readinessTimeout);
  if (uncoveredAt <= now || isCrashLooping(lacking))
    return { ...uncover(previous, history.wasReady ? 'lost' : 'unready', since, situation), ...times };
  const recordAt = (failingSince ?? Infinity) + RECORD_AFTER_MS;
  if (previous.phase === 'AgentUnready' || recordAt <= now)
    return { ...remain({ phase: 'AgentUnready', since, history }, uncoveredAt), ...times };
  return { ...remain({ phase: 'Open', history }, soonest(now, uncoveredAt, recordAt)), ...times };
}

export function stepCoverage(stored: OpenState, situation: Situation): OpenTransition {
  const { checks, node, cluster, now } = situation;
  const previous = skipBlockedTime(stored, situation);
  const { history } = previous;
  if (!checks) return remain(previous);
  if (isForOtherPools(previous, situation))
    return remain({ phase: 'NotApplicable', why: 'Skipped', history });
  const lacking = unready(checks);
  if (lacking.length === 0) return whileReady(previous, checks, situation);

  const known = previous.phase === 'Uncovered' && {
    ...previous,
    isCrashLooping: previous.isCrashLooping || isCrashLooping(lacking),
  };
  if (known && OPENED_WITHOUT.includes(known.cause)) return runRetry(known, situation);
  if (hasRemediationTaint(node.taints)) return remain(previous);
  if (lacking.some((check) => isKeptOffByRule(check, situation)))
    return known ? remain({ ...known, cause: 'rule' }) : uncover(previous, 'rule', now, situation);
  const unexpected = !history.wasReady && notExpected(lacking, situation);
  if (unexpected) return remain({ ...unexpected, history });
  if (known) return remain({ ...known, cause: history.wasReady ? 'lost' : 'unready' });
  const others = node.taints.filter((taint) => taint !== situation.taint);
  // A crash loop needs no clock, and workloads may still run under a remediator's taint.
  const isBlocked = node.isDown || (!!blockerOf(situation) && !isCrashLooping(lacking));
  const isHeldUp = isBlocked || isBehindGate(others, cluster.policies);
  return isHeldUp ? whileHeldUp(previous, situation) : whileUnready(previous, lacking, situation);
}
