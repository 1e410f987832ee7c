// The step of a node that has the gate's taint: it waits, times out, or opens.
import { initializingTaint } from '../model/known-taints.ts';
import type { CloseCause } from '../model/record.ts';
import { STABLE_MS, type Time } from '../model/time.ts';
import { durationMs } from '../policy/duration.ts';
import { earlierTaintIn } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import { allReadySince, isCrashLooping } from './checks/check.ts';
import { appliesTo } from './membership.ts';
import { soonest, type Situation, type Transition } from './situation.ts';
import {
  afterTimeout,
  recovered,
  type Clock,
  type ClosedState,
  type History,
  type OpenState,
} from './state.ts';
import { bothTimeoutsMs, firstReadyAt, judgePause, startClock, tick } from './timeouts.ts';

export function freshClock({ cause, history }: { cause: CloseCause; history: History }, at: Time): Clock {
  return startClock(at, (cause === 'Join' || cause === 'CatchUp') && !history.wasReady);
}

/** When the agents open the node, if they stay as they are. Undefined unless they are all Ready. */
function settledAtOf({ cause, history }: ClosedState, { gate, checks }: Situation): Time | undefined {
  const readySince = checks ? allReadySince(checks) : Infinity;
  if (readySince === Infinity) return undefined;
  // An agent with no readiness probe is Ready for a moment in each turn of its crash loop. At a join, a few
  // crashes are usual, as while the network comes up, and must not cost every node a minute.
  const isFirstWait = (cause === 'Join' || cause === 'CatchUp') && history.timeout === 'None';
  const mayCrashAgain = !isFirstWait && checks?.some(({ pod }) => pod?.keepsCrashing);
  return readySince + Math.max(durationMs(gate.spec.settleTime), mayCrashAgain ? STABLE_MS : 0);
}

type Timed = Pick<Transition, 'requeueAt' | 'deadline' | 'blockedTooLong' | 'unrecorded'> & {
  state: ClosedState;
};

/** `isNew`: this step writes the state anyway. */
export function runClock(
  previous: ClosedState,
  situation: Situation,
  { isNew, mayTimeOut }: { isNew: boolean; mayTimeOut: boolean },
): Timed {
  const { cause, since, history } = previous;
  const base = { cause, since, history };
  if (earlierTaintIn(situation.plannedTaints, situation.gate))
    return { state: { ...base, phase: 'Queued' }, requeueAt: Infinity };
  const stored = previous.phase === 'Queued' ? freshClock(previous, situation.startsAt) : previous.clock;
  const { clock, isNews, deadline, requeueAt } = tick(stored, situation);
  // This is kept until the record has it, in case the write fails.
  const unrecorded = { firstReadyAt: firstReadyAt(stored, situation) };
  if (previous.phase === 'TimedOut' || (mayTimeOut && deadline && deadline.at <= situation.now)) {
    const state = previous.phase === 'TimedOut' ? previous : { ...base, phase: 'TimedOut' as const, clock };
    return { state: { ...state, history: afterTimeout(history) }, deadline, requeueAt: Infinity, unrecorded };
  }
  if (clock.pause)
    return { state: { ...base, phase: 'Blocked', clock }, ...judgePause(clock.pause, situation), unrecorded };
  const isWritten = isNew || isNews || previous.phase === 'Queued';
  return {
    state: { ...base, phase: 'Waiting', clock: isWritten ? clock : stored },
    deadline: mayTimeOut ? deadline : undefined,
    requeueAt,
    unrecorded,
  };
}

function opened({ history }: ClosedState, isReady: boolean, { gate, checks, now }: Situation): OpenState {
  if (isReady) return { phase: 'Open', history };
  const uncovered = { phase: 'Uncovered', since: now, isCrashLooping: isCrashLooping(checks) } as const;
  return gate.spec.holdOpen
    ? { ...uncovered, cause: 'held-open', history: { ...history, timeout: 'None' } }
    : { ...uncovered, cause: 'timeout', history };
}

/** `isNew`: no leader has seen the taint before. */
export function stepWaiting(
  previous: ClosedState,
  taint: Taint,
  isNew: boolean,
  situation: Situation,
): Transition {
  const { gate, checks, node, now, mayOpen } = situation;
  const { holdOpen, removal, onTimeout } = gate.spec;
  const isOurs = removal === 'WhenReady';
  const settledAt = settledAtOf(previous, situation);
  const areSettling = isOurs && settledAt !== undefined && !initializingTaint(node.taints);
  // A held gate runs no clock, but must not keep a node for longer than its timeouts would have.
  const wouldOpenOnTimeout = holdOpen && onTimeout === 'Remove' && appliesTo(gate.spec, node);
  const overdueAt = wouldOpenOnTimeout ? previous.since + bothTimeoutsMs(gate) : Infinity;
  const { state, ...timing }: Timed = holdOpen
    ? { state: previous, requeueAt: overdueAt }
    : runClock(previous, situation, { isNew, mayTimeOut: !areSettling });

  // The last report of a node that is down says nothing of its agents now.
  const isStale = node.isDown && state.phase === 'Blocked';
  const areReady = holdOpen ? settledAt !== undefined : areSettling && settledAt <= now && !isStale;
  const isReady = areReady && state.phase !== 'Queued';
  const isAnyAwaited = !!checks?.some(({ isSkipped }) => !isSkipped);
  const agrees = holdOpen || isReady || (isOurs && state.phase === 'TimedOut' && onTimeout === 'Remove');
  const opens = agrees && mayOpen;
  const isOverdue = state.phase === 'TimedOut' || overdueAt <= now;
  // While another gate holds the node, the write that opens it is soon enough to note that these agents are Ready.
  const wasReady = state.history.wasReady || (opens && isAnyAwaited);
  const current = areReady ? { ...state, history: { ...recovered(state.history), wasReady } } : state;

  const timesOut = state.phase === 'TimedOut' && previous.phase !== 'TimedOut';
  const type = timesOut ? 'gate-timed-out' : opens ? 'gate-opened' : 'gate-closed';
  return {
    ...timing,
    current,
    next: opens ? opened(current, areReady, situation) : current,
    events: timesOut || opens || isNew ? [{ type, policy: gate.id, taint }] : [],
    requeueAt: soonest(now, timing.requeueAt, settledAt),
    wait: { taint, settledAt, isReady: isReady && !holdOpen, agrees, isOverdue },
  };
}
