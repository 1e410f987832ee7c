// The one function that moves a node through a gate's life. It reads no record and writes no taint.
import { hasRebooted } from '../model/node.ts';
import type { GateEvent } from '../model/outcomes.ts';
import { endOfSecond } from '../model/time.ts';
import { earlierTaintIn, isTaintOf } from '../policy/gate-order.ts';
import { hasKeyOf, taintFor } from '../policy/shared-taint.ts';
import type { Taint } from '../scheduling/objects.ts';
import { noteJoin } from './catch-up.ts';
import { appliesTo, isJoinBehind } from './membership.ts';
import { stepOpen } from './open.ts';
import { soonest, stay, type Situation, type Transition } from './situation.ts';
import { isOpen, isWaiting, NO_HISTORY, type ClosedState, type GateState, type OpenState } from './state.ts';
import { firstReadyAt, judgePause, startClock } from './timeouts.ts';
import { freshClock, stepWaiting } from './waiting.ts';

type Down = Extract<GateState, { phase: 'ClosedWhileDown' }>;

/** A reboot gives a timed-out node one more chance. Undefined where that is not due. */
function secondChance(state: GateState, { node, startsAt }: Situation): GateState | undefined {
  if (state.history.timeout !== 'Fired' || !hasRebooted(node)) return undefined;
  const history = { ...state.history, timeout: 'Retrying' } as const;
  if (state.phase === 'Uncovered') return { ...state, history, retry: startClock(startsAt) };
  if ('clock' in state)
    return { ...state, history, phase: 'Waiting', clock: startClock(startsAt, state.clock.awaitsFirstReady) };
  return { ...state, history };
}

/** A node that timed out before it was ever Ready gets its timeouts when it is. */
function afterLateReady(state: GateState, situation: Situation): GateState {
  if (state.phase !== 'TimedOut' || firstReadyAt(state.clock, situation) === undefined) return state;
  const timeout = state.history.timeout === 'FiredAgain' ? 'Retrying' : 'None';
  return {
    ...state,
    phase: 'Waiting',
    clock: startClock(situation.startsAt),
    history: { ...state.history, timeout },
  };
}

/** The wait that begins with a taint which no leader has seen before. */
function newWait(previous: GateState, { gate, node, now, startsAt }: Situation): ClosedState {
  const isRegistered = previous.phase === 'Registered';
  const since = endOfSecond(isRegistered ? node.createdAt : (node.taintedBy ?? now), now);
  const base = { cause: 'Join', since, history: { ...previous.history, hasJoined: true } } as const;
  if ((isRegistered && previous.isQueued) || earlierTaintIn(node.taints, gate))
    return { ...base, phase: 'Queued' };
  // A taint that came while nobody led has had nobody to repair its agents, so its clock starts only now.
  const startedAt = isRegistered || gate.spec.removal === 'External' ? since : startsAt;
  return { ...base, phase: 'Waiting', clock: freshClock(base, startedAt) };
}

function stepDown(previous: Down, taint: Taint, situation: Situation): Transition {
  const { gate, node, now, mayOpen } = situation;
  const { since, returnsTo, history } = previous;
  const open = stepOpen({ ...returnsTo, history }, situation);
  const wantsToOpen = isOpen(open.next);
  if (wantsToOpen && mayOpen)
    return {
      ...open,
      current: previous,
      events: [...open.events, { type: 'taint-removed', taint, owners: [gate.id] }],
    };
  if (wantsToOpen && !node.isDown) {
    // A new wait is a join, which would bring in every gate on the taint, even those with no `closeAgain`.
    if (!isJoinBehind(taint, node)) return open;
    return stepWaiting(newWait(previous, situation), taint, true, situation);
  }
  if (isWaiting(open.next)) return { ...open, current: previous };
  const next = open.next.phase === 'ClosedWhileDown' ? { ...open.next, since } : previous;
  const { blockedTooLong, requeueAt } = judgePause({ on: 'NodeDown', since }, situation);
  return { ...stay(next, soonest(now, requeueAt, open.requeueAt)), blockedTooLong };
}

/** The taint has gone, and taintkeeper did not lift it. */
function stepLifted(previous: GateState, situation: Situation): Transition {
  const { gate, node, now } = situation;
  const history = {
    ...previous.history,
    hasJoined: true,
    timeout: 'None',
    isLiftedWhileDown: node.isDown,
  } as const;
  if (gate.spec.removal === 'External') return stepOpen({ phase: 'Open', history }, situation);
  const open = stepOpen(
    { phase: 'Uncovered', cause: 'hand', since: now, isCrashLooping: false, history },
    situation,
  );
  const taint = taintFor(gate, { labels: node.labels, taints: node.record?.taints ?? [] });
  const byHand: GateEvent = { type: 'gate-opened-by-hand', policy: gate.id, taint };
  return { ...open, events: [byHand, ...open.events] };
}

function notSelected({ history }: GateState, situation: Situation): OpenState {
  const { hasJoined } = noteJoin(history, situation);
  return { phase: 'NotApplicable', why: 'NotSelected', history: { ...NO_HISTORY, hasJoined } };
}

function stepPhase(previous: GateState, situation: Situation): Transition {
  const { gate, node, taint } = situation;
  if (taint) {
    if (previous.phase === 'ClosedWhileDown') return stepDown(previous, taint, situation);
    const isNew = !isWaiting(previous);
    const waited = stepWaiting(isNew ? newWait(previous, situation) : previous, taint, isNew, situation);
    const isLetGo = isOpen(waited.next) && !appliesTo(gate.spec, node);
    return isLetGo ? { ...waited, next: notSelected(waited.next, situation) } : waited;
  }
  if (!appliesTo(gate.spec, node)) return stay(notSelected(previous, situation));
  if (node.taints.some((each) => hasKeyOf(gate, each) && !isTaintOf(gate, each)))
    return stay({
      phase: 'NotApplicable',
      why: 'OtherTaint',
      history: { ...previous.history, timeout: 'None' },
    });
  return isOpen(previous) ? stepOpen(previous, situation) : stepLifted(previous, situation);
}

export function step(stored: GateState, situation: Situation): Transition {
  const { gate, node } = situation;
  const isLiftedWhileDown = stored.history.isLiftedWhileDown && node.isDown;
  const previous = { ...stored, history: { ...stored.history, isLiftedWhileDown } };
  const retried = secondChance(previous, situation);
  const transition = stepPhase(retried ?? afterLateReady(previous, situation), situation);
  if (!retried || transition.next.history.timeout !== 'Retrying') return transition;
  return { ...transition, events: [{ type: 'gate-retried', policy: gate.id }, ...transition.events] };
}
