// The periods in which an open node lacked a gate's agents, as its log keeps them.
import type { GateLog, Span, UncoveredCause, UncoveredPeriod as Period } from '../model/record.ts';
import { STABLE_MS, unixTime, type Time } from '../model/time.ts';
import { nameOf } from '../model/view.ts';
import { durationMs } from '../policy/duration.ts';
import { allReadySince, readyAgents, unready, type Check } from './checks/check.ts';
import { hasFailingPod, RECORD_AFTER_MS } from './coverage.ts';
import { soonest, type Step } from './situation.ts';
import { isOpen, isWaiting, lacksAgents } from './state.ts';

const MAX_PERIODS = 5;
/** In each list of a log. */
export const MAX_AGENTS = 50;

type Cause = Period['cause'];
/** `missingSince` is for the leader to remember, as in Unrecorded. */
export type Timing = { requeueAt: Time; missingSince?: Time };

const CAUSES: Record<UncoveredCause, Cause> = {
  timeout: 'TimedOut',
  hand: 'OpenedByHand',
  'held-open': 'HeldOpen',
  missed: 'Missed',
  rule: 'AgentDown',
  unready: 'AgentDown',
  lost: 'AgentDown',
};

export function isOngoing(span: Span | undefined): boolean {
  return !!span && span.to === undefined;
}

function endedAt<T extends Span>(span: T, at: number | undefined): T {
  return isOngoing(span) && at !== undefined ? { ...span, to: Math.max(span.from, at) } : span;
}

function agentsOf({ name, daemonSet, excluded = [] }: Check): string[] {
  return daemonSet ? [name] : excluded.map((each) => nameOf(each.daemonSet));
}

/** An entry of `agents` that has no DaemonSet, and so may stand for any. */
function isUnnamed(check: Check): boolean {
  return !check.evidence && !check.isSkipped && agentsOf(check).length === 0;
}

/** The start of the second in which a check failed. Its own time is the end, so that no clock runs out early. */
function failedAt({ unreadySince }: Check): Time | undefined {
  return unreadySince && unreadySince - 1000;
}

function periodOf(cause: Cause, lacking: readonly Check[], startOf: (check: Check) => Time): Period {
  const spans = lacking.flatMap((check) =>
    agentsOf(check).map((name) => [name, { from: unixTime(startOf(check)) }] as const),
  );
  return {
    cause,
    from: unixTime(Math.min(...lacking.map(startOf))),
    agents: Object.fromEntries(spans.slice(0, MAX_AGENTS)),
    more: lacking.some(isUnnamed) || spans.length > MAX_AGENTS || undefined,
  };
}

/** Why and since when the node has been open without its agents. Undefined if it has not. */
function whyUncovered(log: GateLog, step: Step): { cause: Cause; since: Time } | undefined {
  const { gate, previous, current, next, unrecorded, node, now } = step;
  const closesFor = isOpen(previous) && isWaiting(next) ? next.cause : undefined;
  const state = [next, current].find(lacksAgents);
  if (!state && closesFor !== 'CatchUp' && closesFor !== 'AgentUnready') return undefined;
  const cause = state?.phase === 'Uncovered' ? CAUSES[state.cause] : 'AgentDown';
  const joinedUntainted = log.since <= unixTime(node.createdAt) && !log.join && !next.history.wasReady;
  const wasMissed =
    cause === 'Missed' || closesFor === 'CatchUp' || (cause === 'AgentDown' && joinedUntainted);
  if (wasMissed) return { cause: gate.spec.holdOpen ? 'HeldOpen' : 'Missed', since: node.createdAt };
  return { cause, since: state?.since ?? unrecorded.unreadySince ?? now };
}

/** The period that begins when a node becomes uncovered. */
function firstPeriod(cause: Cause, since: Time, { checks, now }: Step): Period {
  const lacking = unready(checks);
  if (lacking.length === 0) return { cause, from: unixTime(since), agents: {}, more: !checks || undefined };
  if (cause !== 'AgentDown') return periodOf(cause, lacking, () => since);
  const startOf = (check: Check): Time => failedAt(check) ?? since;
  const earliest = Math.min(...lacking.map(startOf));
  // The agent that failed first may have a newer pod by now, so `since` can be earlier than the pod's own time.
  return periodOf(cause, lacking, (check) =>
    Math.min(startOf(check), startOf(check) === earliest ? since : now),
  );
}

/** The period that begins when more agents fail on a node that is uncovered already. */
function furtherPeriod(log: GateLog, step: Step): Partial<Timing> & { period?: Period } {
  const { gate, checks, node, unrecorded, now } = step;
  const ongoing = log.periods?.filter(isOngoing) ?? [];
  if (node.isDown || ongoing.some(({ more }) => more)) return {};
  const isLogged = (name: string): boolean => ongoing.some(({ agents }) => isOngoing(agents[name]));
  const unlogged = unready(checks).filter((check) => isUnnamed(check) || !agentsOf(check).every(isLogged));
  const missingSince = unlogged.some(({ pod }) => !pod) ? (unrecorded.missingSince ?? now) : undefined;
  const startOf = (check: Check): Time => (check.pod ? failedAt(check) : missingSince) ?? Infinity;
  const dueAt = (check: Check): Time => {
    const mayBeRollout = check.pod && !hasFailingPod(check);
    return startOf(check) + (mayBeRollout ? durationMs(gate.spec.readinessTimeout) : RECORD_AFTER_MS);
  };
  const due = unlogged.filter((check) => dueAt(check) <= now);
  const period = due.length > 0 ? periodOf('AgentDown', due, startOf) : undefined;
  return { period, missingSince, requeueAt: soonest(now, ...unlogged.map(dueAt)) };
}

function newPeriod(log: GateLog, step: Step): Partial<Timing> & { period?: Period } {
  const { previous, checks } = step;
  const uncovered = whyUncovered(log, step);
  if (!uncovered) return {};
  const wasLacking = lacksAgents(previous.phase === 'ClosedWhileDown' ? previous.returnsTo : previous);
  const isLogLost = !log.periods && unready(checks).length > 0;
  if (wasLacking && !isLogLost) return furtherPeriod(log, step);
  return { period: firstPeriod(uncovered.cause, uncovered.since, step) };
}

/** Ends the span of each agent that is Ready again or no longer awaited, and the period with the last of them. */
function withEnds(period: Period, { checks, next, now }: Step): Period {
  if (!isOngoing(period) || !checks) return period;
  const isOver = next.phase === 'NotApplicable' || (next.phase === 'Open' && allReadySince(checks) <= now);
  // While others are missing, an agent must stay Ready for a while, or a crash loop would fill the log.
  const readyAgain = readyAgents(checks, isOver ? now : now - STABLE_MS);
  const agents = Object.entries(period.agents).map(([name, span]) => {
    const isAwaited = !isOver && checks.some((check) => isUnnamed(check) || agentsOf(check).includes(name));
    return [name, endedAt(span, readyAgain.get(name) ?? (isAwaited ? undefined : unixTime(now)))] as const;
  });
  const ends = agents.map(([, { to }]) => to);
  // What the period does not name is known to be back only when everything is.
  if (period.more ?? agents.length === 0)
    ends.push(isOver ? unixTime(Math.min(allReadySince(checks) || now, now)) : undefined);
  const end = ends.every((each) => each !== undefined) ? Math.max(...ends) : undefined;
  return { ...endedAt(period, end), agents: Object.fromEntries(agents) };
}

/** Makes room by dropping the oldest period that has ended. If none has, the last one stands for the new one too. */
function withPeriod(log: GateLog, period: Period): GateLog {
  const { periods = [], dropped = 0 } = log;
  if (periods.length < MAX_PERIODS) return { ...log, periods: [...periods, period] };
  const oldest = periods.find((each) => !isOngoing(each));
  if (!oldest)
    return {
      ...log,
      periods: periods.map((each) => (each === periods.at(-1) ? { ...each, more: true } : each)),
    };
  const kept = periods.filter((each) => each !== oldest);
  return { ...log, periods: [...kept, period], dropped: Math.max(dropped, oldest.to ?? 0) };
}

export function stepPeriods(stored: GateLog, step: Step): Timing & { log: GateLog } {
  const { checks = [], now } = step;
  const periods = stored.periods?.length ? stored.periods.map((each) => withEnds(each, step)) : undefined;
  const { period, requeueAt, missingSince } = newPeriod(stored, step);
  const log = period ? withPeriod({ ...stored, periods }, period) : { ...stored, periods };
  // An agent's span can end once it has been Ready for a while.
  const stableAt = checks.map(({ readySince = Infinity }) => readySince + STABLE_MS);
  const mayEndAt = stored.periods?.some(isOngoing) ? stableAt : [];
  return { log, missingSince, requeueAt: soonest(now, requeueAt, ...mayEndAt) };
}
