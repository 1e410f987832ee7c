// What `audit` needs of a gate's past on a node. It follows from each step, and decides nothing.
import { isReady } from '../model/node.ts';
import type { GateLog } from '../model/record.ts';
import { unixTime, type Time } from '../model/time.ts';
import { readyAgents } from './checks/check.ts';
import { isOngoing, MAX_AGENTS, stepPeriods, type Timing } from './periods.ts';
import type { Step } from './situation.ts';
import { isOpen, isWaiting } from './state.ts';

/** A gate that first deals with a node later than this has not seen its start. */
const JOIN_MS = 30 * 60_000;

export interface LogUpdate extends Timing {
  log: GateLog | undefined;
  /** An uncovered period has changed, which is worth a write. All else waits for a write that is made anyway. */
  isDue: boolean;
}

/** When the taint came, if the node has it at any point of the step. */
function taintedAt({ previous, current, next, node, now }: Step): Time | undefined {
  if (previous.phase === 'Registered') return node.createdAt;
  const state = [previous, current, next].find((each) => !isOpen(each));
  if (!state || !('since' in state)) return undefined;
  if (isOpen(previous) && isOpen(current)) return now;
  // The clock of a join starts at the end of the second in which the taint came.
  return isWaiting(state) && state.cause === 'Join' ? Math.max(node.createdAt, state.since - 1) : state.since;
}

/** A new log starts at the Node's creation if the gate sees the node join, and otherwise now. */
function startOfLog(step: Step): Time {
  const { previous, gate, node, now } = step;
  const { hasJoined, wasReady } = previous.history;
  if (wasReady || (isOpen(previous) && hasJoined)) return now;
  const isNewerThanGate = node.joinedAt > (gate.changedAt ?? -Infinity);
  const seenAt = taintedAt(step) ?? (isNewerThanGate ? now : Infinity);
  return seenAt < node.createdAt + JOIN_MS ? node.createdAt : now;
}

/** The times at which agents turned Ready. If there are too many, the latest are kept. */
function readyTimes(agents: [string, number][]): GateLog['ready'] {
  const kept = agents.length > MAX_AGENTS ? agents.toSorted((a, b) => b[1] - a[1]) : agents;
  return kept.length > 0 ? Object.fromEntries(kept.slice(0, MAX_AGENTS)) : undefined;
}

/** Adds the agents that are Ready for the first time. Once all have been, a pod's time may be that of a rollout. */
function firstReady(log: GateLog, { previous, checks, node, now }: Step): GateLog['ready'] {
  if (log.since > unixTime(node.createdAt) || previous.history.wasReady) return log.ready;
  const added = [...readyAgents(checks, now)].filter(([name]) => log.ready?.[name] === undefined);
  return readyTimes([...Object.entries(log.ready ?? {}), ...added]);
}

/** Whether the node's present wait is the one at its start. */
function isJoinWait(log: GateLog, since: Time, { previous, node }: Step): boolean {
  const isFirst = !log.join && !log.closed && !previous.history.wasReady;
  const isAtStart = log.since <= unixTime(node.createdAt) && since < node.createdAt + JOIN_MS;
  return isOngoing(log.join) || (isFirst && isAtStart);
}

/** Begins, continues or ends the span in which the node has the taint. */
function closedSpan(log: GateLog, step: Step): Pick<GateLog, 'join' | 'closed'> {
  const { next, checks, node, now } = step;
  const since = taintedAt(step) ?? ([log.join, log.closed].some(isOngoing) ? now : undefined);
  if (since === undefined) return {};
  const to = isOpen(next) ? unixTime(now) : undefined;
  if (isJoinWait(log, since, step)) {
    const nodeReady = isReady(node) ? unixTime(Math.min(node.readyChangedAt, now)) : undefined;
    // The times that are already logged win.
    return { join: { from: unixTime(since), nodeReady, ...log.join, to } };
  }
  const from = log.closed && isOngoing(log.closed) ? log.closed.from : unixTime(since);
  const readyMeanwhile = [...readyAgents(checks, now)].filter(([, readyAt]) => readyAt > from);
  return { closed: { from, to, ready: isOpen(next) ? readyTimes(readyMeanwhile) : undefined } };
}

export function stepLog(step: Step): LogUpdate {
  const { gate, previous, next, node } = step;
  const stored = node.record?.logs?.find(({ policy }) => policy === gate.id);
  const needsNoLog =
    next.phase === 'NotApplicable' && (next.why === 'NotSelected' || (!stored && isOpen(previous)));
  if (needsNoLog) return { log: undefined, isDue: false, requeueAt: Infinity };
  // A log from before the Node's creation was copied from another Node.
  const isOwn = stored && stored.since >= unixTime(node.createdAt);
  const before: GateLog = isOwn ? stored : { policy: gate.id, since: unixTime(startOfLog(step)) };
  const { log, ...timing } = stepPeriods(before, step);
  return {
    log: { ...log, ...closedSpan(before, step), ready: firstReady(before, step) },
    isDue: JSON.stringify(log.periods) !== JSON.stringify(before.periods),
    ...timing,
  };
}
