// The codec between a gate's state and the Node's record. It reads all that any release has written.
import {
  isOpen,
  NO_HISTORY,
  type Clock,
  type GateState,
  type History,
  type OpenPhase,
} from '../gates/state.ts';
import type { NodeView } from '../model/node.ts';
import { ownerIn, type GateNote, type Owner, type StoredClock, type Uncovered } from '../model/record.ts';
import { isoTime, type Time } from '../model/time.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';

/** The parts of the record that hold one gate's state. */
export interface StoredGate {
  /** On the taint's entry, while the gate is closed. */
  owner?: Owner;
  uncovered?: Uncovered;
  note?: GateNote;
}

/** A time in the future, from a leader whose clock was wrong, would hold the node until then. */
function readTime(text: string, now: Time): Time {
  return Math.min(Date.parse(text), now);
}

function readClock(stored: StoredClock, since: Time, now: Time): Clock {
  const { started, pausedMs = 0, resumed, pause, scheduled, neverReady } = stored;
  return {
    startedAt: started ? readTime(started, now) : since,
    pausedMs,
    resumedAt: resumed ? readTime(resumed, now) : undefined,
    pause: pause && { on: pause.on, since: readTime(pause.since, now) },
    wasScheduled: !!scheduled,
    awaitsFirstReady: !!neverReady,
  };
}

function writeClock(
  { startedAt, pausedMs, resumedAt, pause, wasScheduled, awaitsFirstReady }: Clock,
  since?: Time,
): StoredClock {
  return {
    started: startedAt === since ? undefined : isoTime(startedAt),
    pausedMs: pausedMs || undefined,
    resumed: resumedAt === undefined ? undefined : isoTime(resumedAt),
    pause: pause && { on: pause.on, since: isoTime(pause.since) },
    scheduled: wasScheduled || undefined,
    neverReady: awaitsFirstReady || undefined,
  };
}

/** Where there is no note, as in the records of 0.1.0, the other parts say some of the same. */
function readHistory({ owner, uncovered, note }: StoredGate): History {
  const hasFired = owner?.timedOut ?? uncovered?.cause === 'timeout';
  return {
    hasJoined: !!(owner ?? uncovered ?? note),
    wasReady: !!note?.wasReady || uncovered?.cause === 'lost',
    holdsSlot: !!note?.holdsSlot || owner?.closedFor === 'AgentUnready',
    timeout: note?.timeout ?? (hasFired ? 'Fired' : 'None'),
    isLiftedWhileDown: !!note?.liftedWhileDown,
  };
}

function readOpenPhase({ uncovered, note }: StoredGate, now: Time): OpenPhase {
  const since = note?.unreadySince ? readTime(note.unreadySince, now) : undefined;
  const pausedAt = note?.pausedAt ? readTime(note.pausedAt, now) : undefined;
  if (!uncovered) return since === undefined ? { phase: 'Open' } : { phase: 'AgentUnready', since, pausedAt };
  return {
    phase: 'Uncovered',
    cause: uncovered.cause,
    since: since ?? now,
    isCrashLooping: !!note?.crashLoop,
    retry: note?.retry && readClock(note.retry, now, now),
  };
}

function decode(stored: StoredGate, now: Time): GateState {
  const { owner } = stored;
  const history = readHistory(stored);
  if (!owner) return { ...readOpenPhase(stored, now), history };
  if (!owner.since) return { phase: 'Registered', isQueued: !!owner.held, history };
  const since = readTime(owner.since, now);
  const { closedFor: cause = 'Join' } = owner;
  if (cause === 'NodeDown')
    return { phase: 'ClosedWhileDown', since, returnsTo: readOpenPhase(stored, now), history };
  if (owner.held) return { phase: 'Queued', cause, since, history };
  const phase = owner.timedOut ? 'TimedOut' : owner.pause ? 'Blocked' : 'Waiting';
  return { phase, cause, since, history, clock: readClock(owner, since, now) };
}

export function readGateState(gate: Gate, node: NodeView, now: Time): GateState {
  const { record } = node;
  if (!record) return { phase: 'Open', history: NO_HISTORY };
  const isIts = ({ policy }: { policy: string }): boolean => policy === gate.id;
  // The wait goes on if someone gives the taint another value, so any entry of the gate's taint counts.
  const entries = record.taints.filter((entry) => isTaintOf(gate, entry));
  const owner = entries.flatMap((entry) => ownerIn(entry, gate.id) ?? [])[0];
  return decode({ owner, uncovered: record.uncovered?.find(isIts), note: record.gates?.find(isIts) }, now);
}

function writeOwner({ id: policy, spec }: Gate, state: GateState): Owner | undefined {
  if (isOpen(state) || state.phase === 'Registered') return undefined;
  const owner = { policy, since: isoTime(state.since), external: spec.removal === 'External' || undefined };
  if (state.phase === 'ClosedWhileDown') return { ...owner, closedFor: 'NodeDown' };
  const closedFor = state.cause === 'Join' ? undefined : state.cause;
  if (state.phase === 'Queued') return { ...owner, closedFor, held: true };
  const timedOut = state.phase === 'TimedOut' || undefined;
  return { ...owner, closedFor, timedOut, ...writeClock(state.clock, state.since) };
}

export function writeGateState(gate: Gate, state: GateState): StoredGate {
  const { id: policy } = gate;
  const { hasJoined, wasReady, holdsSlot, timeout, isLiftedWhileDown } = state.history;
  const open = state.phase === 'ClosedWhileDown' ? state.returnsTo : isOpen(state) ? state : undefined;
  const uncovered = open?.phase === 'Uncovered' ? open : undefined;
  const facts: Omit<GateNote, 'policy'> = {
    wasReady: wasReady || undefined,
    holdsSlot: holdsSlot || undefined,
    timeout: timeout === 'None' ? undefined : timeout,
    liftedWhileDown: isLiftedWhileDown || undefined,
    unreadySince: open && 'since' in open ? isoTime(open.since) : undefined,
    pausedAt: open?.phase === 'AgentUnready' && open.pausedAt ? isoTime(open.pausedAt) : undefined,
    crashLoop: uncovered?.isCrashLooping || undefined,
    retry: uncovered?.retry && writeClock(uncovered.retry),
  };
  const owner = writeOwner(gate, state);
  // An empty note says that the join is over, which only a gate that may catch up needs to know.
  const isNeeded = Object.values(facts).some(Boolean) || (hasJoined && gate.spec.taintNewNodes && !owner);
  return {
    owner,
    uncovered: uncovered && { policy, cause: uncovered.cause },
    note: isNeeded ? { policy, ...facts } : undefined,
  };
}
