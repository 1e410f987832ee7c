// What `audit` needs of a gate's past on a node. It follows from each step, and decides nothing.
import { isReady } from '../model/node.ts';
import type { GateLog, Span } from '../model/record.ts';
import { unixTime, type Time } from '../model/time.ts';
import { readyAgents } from './checks/check.ts';
import { MAX_AGENTS, stepPeriods } from './periods.ts';
import type { Step } from './situation.ts';
import { isOpen, isWaiting } from './state.ts';

/** A gate that first deals with a node later than this has not seen its start. */
const JOIN_MS = 30 * 60_000;

export interface LogUpdate {
  log: GateLog | undefined;
  /** An uncovered period has changed, which is worth a write. All else waits for a write that is made anyway. */
  isDue: boolean;
  requeueAt: Time;
  /** As in Unrecorded. */
  missingSince?: Time;
}

/** When the taint came, if the node has it at any point of the step. */
function closedAt({ previous, current, next, node, now }: Step): Time | undefined {
  if (previous.phase === 'Registered') return node.createdAt;
  const state = [previous, current, next].find((each) => !isOpen(each));
  if (!state || !('since' in state)) return undefined;
  if (isOpen(previous) && isOpen(current)) return now;
  // The clock of a join starts at the end of the second in which the taint came.
  return isWaiting(state) && state.cause === 'Join' ? Math.max(node.createdAt, state.since - 1) : state.since;
}

function seesJoin(step: Step): boolean {
  const { previous, gate, node, now } = step;
  const { hasJoined, wasReady } = previous.history;
  if (wasReady || (isOpen(previous) && hasJoined)) return false;
  const seenAt = closedAt(step) ?? (node.joinedAt > (gate.changedAt ?? -Infinity) ? now : Infinity);
  return seenAt < node.createdAt + JOIN_MS;
}

function slowest(agents: [string, number][]): Record<string, number> | undefined {
  const kept = agents.length > MAX_AGENTS ? agents.toSorted((a, b) => b[1] - a[1]) : agents;
  return kept.length > 0 ? Object.fromEntries(kept.slice(0, MAX_AGENTS)) : undefined;
}

/** Once all the agents have been Ready, a pod's time may be that of a rollout. */
function firstReady(log: GateLog, { previous, checks, node, now }: Step): GateLog['ready'] {
  if (log.since > unixTime(node.createdAt) || previous.history.wasReady) return log.ready;
  const fresh = [...readyAgents(checks, now)].filter(([name]) => log.ready?.[name] === undefined);
  return slowest([...Object.entries(log.ready ?? {}), ...fresh]);
}

function lasts(span: Span | undefined): span is Span {
  return !!span && span.to === undefined;
}

function closings(log: GateLog, step: Step): Pick<GateLog, 'join' | 'closed'> {
  const { previous, next, checks, node, now } = step;
  const at = closedAt(step);
  if (at === undefined && !lasts(log.join) && !lasts(log.closed)) return {};
  const to = isOpen(next) ? unixTime(now) : undefined;
  const from = unixTime(at ?? now);
  const isFirst = !log.join && !log.closed && !previous.history.wasReady;
  const isAtStart = log.since <= unixTime(node.createdAt) && (at ?? now) < node.createdAt + JOIN_MS;
  if (lasts(log.join) || (isFirst && isAtStart)) {
    const nodeReady = isReady(node) ? unixTime(Math.min(node.readyChangedAt, now)) : undefined;
    return { join: { from, nodeReady, ...log.join, to } };
  }
  const span = { from: lasts(log.closed) ? log.closed.from : from, to };
  const meanwhile = [...readyAgents(checks, now)].filter(([, readyAt]) => readyAt > span.from);
  return { closed: { ...span, ready: to === undefined ? undefined : slowest(meanwhile) } };
}

export function stepLog(step: Step): LogUpdate {
  const { gate, previous, next, node, now } = step;
  const stored = node.record?.logs?.find(({ policy }) => policy === gate.id);
  const isIrrelevant =
    next.phase === 'NotApplicable' && (next.why === 'NotSelected' || (!stored && isOpen(previous)));
  if (isIrrelevant) return { log: undefined, isDue: false, requeueAt: Infinity };
  // A log from before the Node's creation was copied from another Node.
  const log =
    stored && stored.since >= unixTime(node.createdAt)
      ? stored
      : { policy: gate.id, since: unixTime(seesJoin(step) ? node.createdAt : now) };
  const { periods, dropped, ...timing } = stepPeriods(log, step);
  return {
    log: { ...log, ...closings(log, step), ready: firstReady(log, step), periods, dropped },
    isDue: JSON.stringify(periods) !== JSON.stringify(log.periods),
    ...timing,
  };
}
