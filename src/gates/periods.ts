// The periods in which an open node lacked a gate's agents, as its log keeps them.
import type { GateLog, UncoveredCause, UncoveredPeriod } from '../model/record.ts';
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

type Cause = UncoveredPeriod['cause'];

const CAUSES: Record<UncoveredCause, Cause> = {
  timeout: 'TimedOut',
  hand: 'OpenedByHand',
  'held-open': 'HeldOpen',
  missed: 'Missed',
  rule: 'AgentDown',
  unready: 'AgentDown',
  lost: 'AgentDown',
};

function agentsOf({ name, daemonSet, excluded = [] }: Check): string[] {
  return daemonSet ? [name] : excluded.map((each) => nameOf(each.daemonSet));
}

/** An entry of `agents` that has no DaemonSet, and so may stand for any. */
function isUnnamed(check: Check): boolean {
  return !check.evidence && !check.isSkipped && agentsOf(check).length === 0;
}

/** Why and since when the node lacks its agents, if it has been open without them. */
function lapseOf(log: GateLog, step: Step): { cause: Cause; since: Time } | undefined {
  const { gate, previous, current, next, unrecorded, node, now } = step;
  const closedFor = isOpen(previous) && isWaiting(next) && next.cause;
  const state = [next, current].find(lacksAgents);
  if (!state && closedFor !== 'CatchUp' && closedFor !== 'AgentUnready') return undefined;
  const cause = state?.phase === 'Uncovered' ? CAUSES[state.cause] : 'AgentDown';
  const joinedOpen = log.since <= unixTime(node.createdAt) && !log.join && !next.history.wasReady;
  if (cause === 'Missed' || closedFor === 'CatchUp' || (cause === 'AgentDown' && joinedOpen))
    return { cause: gate.spec.holdOpen ? 'HeldOpen' : 'Missed', since: node.createdAt };
  return { cause, since: state?.since ?? unrecorded.unreadySince ?? now };
}

/** A check's own time is the end of that second, so that no clock runs out early. */
function failedAt({ unreadySince }: Check): Time | undefined {
  return unreadySince && unreadySince - 1000;
}

function periodOf(cause: Cause, lacking: readonly Check[], startOf: (check: Check) => Time): UncoveredPeriod {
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

function firstPeriod(cause: Cause, since: Time, { checks, now }: Step): UncoveredPeriod {
  const lacking = unready(checks);
  if (lacking.length === 0) return { cause, from: unixTime(since), agents: {}, more: !checks || undefined };
  if (cause !== 'AgentDown') return periodOf(cause, lacking, () => since);
  const earliest = Math.min(...lacking.map((check) => failedAt(check) ?? since));
  // The first to fail may have a newer pod by now, which knows less than the leader does.
  return periodOf(cause, lacking, (check) => {
    const at = failedAt(check) ?? since;
    return Math.min(at, at === earliest ? since : now);
  });
}

/** Ends what has ended. While others are missing, an agent must stay Ready for a while, or a crash loop would fill the log. */
function ended(period: UncoveredPeriod, { checks, next, now }: Step): UncoveredPeriod {
  if (period.to !== undefined || !checks) return period;
  const isOver = next.phase === 'NotApplicable' || (next.phase === 'Open' && allReadySince(checks) <= now);
  const back = readyAgents(checks, isOver ? now : now - STABLE_MS);
  const isAwaited = (name: string): boolean =>
    !isOver && checks.some((check) => isUnnamed(check) || agentsOf(check).includes(name));
  const endOf = (name: string): number => back.get(name) ?? (isAwaited(name) ? Infinity : unixTime(now));
  const spans = Object.entries(period.agents).map(([name, { from, to = Math.max(from, endOf(name)) }]) => ({
    name,
    from,
    to,
  }));
  const othersEnd = isOver ? unixTime(Math.min(allReadySince(checks) || now, now)) : Infinity;
  const hasOthers = period.more ?? spans.length === 0;
  const finite = (time: number): number | undefined => (time < Infinity ? time : undefined);
  return {
    ...period,
    to: finite(Math.max(period.from, hasOthers ? othersEnd : 0, ...spans.map(({ to }) => to))),
    agents: Object.fromEntries(spans.map(({ name, from, to }) => [name, { from, to: finite(to) }])),
  };
}

interface Begun {
  period?: UncoveredPeriod;
  requeueAt?: Time;
  missingSince?: Time;
}

/** For the agents that fail on a node which is uncovered already, once that is more than a rollout. */
function furtherPeriod(lasting: readonly UncoveredPeriod[], step: Step): Begun {
  const { gate, checks, node, unrecorded, now } = step;
  if (node.isDown || lasting.some(({ more }) => more)) return {};
  const isLogged = (name: string): boolean => lasting.some(({ agents }) => agents[name] && !agents[name].to);
  const further = unready(checks).filter(
    (check) => isUnnamed(check) || agentsOf(check).some((name) => !isLogged(name)),
  );
  const missingSince = further.some(({ pod }) => !pod) ? (unrecorded.missingSince ?? now) : undefined;
  const startOf = (check: Check): Time => (check.pod ? failedAt(check) : missingSince) ?? Infinity;
  const dueAt = (check: Check): Time =>
    startOf(check) +
    (check.pod && !hasFailingPod(check) ? durationMs(gate.spec.readinessTimeout) : RECORD_AFTER_MS);
  const due = further.filter((check) => dueAt(check) <= now);
  return {
    period: due.length > 0 ? periodOf('AgentDown', due, startOf) : undefined,
    requeueAt: soonest(now, ...further.map(dueAt)),
    missingSince,
  };
}

function begun(log: GateLog, lasting: readonly UncoveredPeriod[], step: Step): Begun {
  const { previous, checks } = step;
  const lapse = lapseOf(log, step);
  if (!lapse) return {};
  const wasLacking = lacksAgents(previous.phase === 'ClosedWhileDown' ? previous.returnsTo : previous);
  const isLogLost = !log.periods && unready(checks).length > 0;
  return wasLacking && !isLogLost
    ? furtherPeriod(lasting, step)
    : { period: firstPeriod(lapse.cause, lapse.since, step) };
}

/** Makes room by dropping the oldest period that has ended. If none has, the last one stands for the new one too. */
function withPeriod(periods: UncoveredPeriod[], period: UncoveredPeriod, dropped: number | undefined) {
  if (periods.length < MAX_PERIODS) return { periods: [...periods, period], dropped };
  const oldest = periods.find(({ to }) => to !== undefined);
  if (!oldest) {
    const more = (each: UncoveredPeriod): UncoveredPeriod => ({ ...each, more: true });
    return { periods: [...periods.slice(0, -1), ...periods.slice(-1).map(more)], dropped };
  }
  return {
    periods: [...periods.filter((each) => each !== oldest), period],
    dropped: Math.max(dropped ?? 0, oldest.to ?? 0),
  };
}

export function stepPeriods(
  log: GateLog,
  step: Step,
): Pick<GateLog, 'periods' | 'dropped'> & { requeueAt: Time; missingSince?: Time } {
  const { checks = [], now } = step;
  const stored = log.periods ?? [];
  const lasting = stored.filter(({ to }) => to === undefined);
  const { period, requeueAt, missingSince } = begun(log, lasting, step);
  const before = stored.map((each) => ended(each, step));
  const { periods, dropped } = period ? withPeriod(before, period, log.dropped) : { ...log, periods: before };
  const stableAt =
    lasting.length > 0 ? checks.map(({ readySince = Infinity }) => readySince + STABLE_MS) : [];
  return {
    periods: periods.length > 0 ? periods : undefined,
    dropped,
    missingSince,
    requeueAt: soonest(now, requeueAt, ...stableAt),
  };
}
