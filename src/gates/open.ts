// The step of a node that is open, or closed only for its downtime: it stays open, or closes.
import { hasRemediationTaint } from '../model/known-taints.ts';
import type { CloseCause } from '../model/record.ts';
import { endOfSecond } from '../model/time.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { hasKeyOf, taintFor } from '../policy/shared-taint.ts';
import { hasMissedTaint, noteJoin } from './catch-up.ts';
import { closingOf, type Closing } from './close-again.ts';
import { stepCoverage, type OpenTransition } from './coverage.ts';
import { soonest, stay, type Situation, type Transition } from './situation.ts';
import type { ClosedState, OpenState } from './state.ts';
import { freshClock, runClock } from './waiting.ts';

/** Not during a remediation, which keeps the agents off, nor if another gate has just given the key another value. */
function mayClose({ gate, plannedTaints }: Situation): boolean {
  const isKeyTaken = plannedTaints.some((taint) => hasKeyOf(gate, taint) && !isTaintOf(gate, taint));
  return !isKeyTaken && !hasRemediationTaint(plannedTaints);
}

function close(
  { current, unrecorded }: OpenTransition,
  cause: Exclude<CloseCause, 'Join'>,
  situation: Situation,
): Transition {
  const { gate, node, now } = situation;
  const holdsSlot = current.history.holdsSlot || cause === 'AgentUnready';
  const history = { ...current.history, hasJoined: true, holdsSlot };
  const since = cause === 'CatchUp' ? endOfSecond(node.createdAt, now) : now;
  const closed: ClosedState = {
    phase: 'Waiting',
    cause,
    since,
    history,
    clock: freshClock({ cause, history }, since),
  };
  const { state } = runClock(closed, situation, { isNew: true, mayTimeOut: false });
  return {
    ...stay(current),
    next: state,
    unrecorded,
    events: [{ type: 'gate-closed-again', policy: gate.id, taint: taintFor(gate, node), closedFor: cause }],
  };
}

function apply(closing: Closing, coverage: OpenTransition, situation: Situation): Transition {
  const { gate, node, now } = situation;
  const { history, ...phase } = coverage.current;
  switch (closing.type) {
    case 'Close':
      return close(coverage, closing.cause, situation);
    case 'CloseWhileDown':
      return {
        ...coverage,
        next: { phase: 'ClosedWhileDown', since: now, returnsTo: phase, history },
        events: [
          { type: 'gate-closed-again', policy: gate.id, taint: taintFor(gate, node), closedFor: 'NodeDown' },
        ],
      };
    case 'OverBudget': {
      // It is recorded however short a time it has lasted, so that the commands see it too.
      const state =
        phase.phase === 'Open'
          ? ({ phase: 'AgentUnready', since: closing.since, history } as const)
          : coverage.current;
      return { ...coverage, current: state, next: state, overBudget: closing.limit };
    }
    case 'StayOpen':
      return {
        ...coverage,
        requeueAt: soonest(now, coverage.requeueAt, closing.until),
        isRebootPending: closing.isRebootPending,
      };
  }
}

export function stepOpen(previous: OpenState, situation: Situation): Transition {
  const { gate, checks, now } = situation;
  if (!mayClose(situation)) return stepCoverage(previous, situation);
  if (hasMissedTaint(previous.history, situation)) {
    if (gate.spec.taint.effect !== 'NoExecute')
      return close(stepCoverage(previous, situation), 'CatchUp', situation);
    // That taint would evict the pods that were bound meanwhile.
    const missed = {
      ...previous,
      phase: 'Uncovered',
      cause: 'missed',
      since: now,
      isCrashLooping: false,
    } as const;
    return { ...stepCoverage(missed, situation), events: [{ type: 'uncovered', policy: gate.id }] };
  }
  const history = checks ? noteJoin(previous.history, situation) : previous.history;
  const coverage = stepCoverage({ ...previous, history }, situation);
  return apply(closingOf(coverage, situation), coverage, situation);
}
