// A gate's clock: when it runs, and when it runs out.
import { remediatorTaint } from '../model/known-taints.ts';
import { isReady } from '../model/node.ts';
import type { Time } from '../model/time.ts';
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { areScheduled, unready, type Check } from './checks/check.ts';
import { soonest, type Deadline, type Situation, type Transition } from './situation.ts';
import type { Blocker, Clock } from './state.ts';

export function bothTimeoutsMs({ spec }: Gate): number {
  return durationMs(spec.schedulingTimeout) + durationMs(spec.readinessTimeout);
}

export function startClock(startedAt: Time, awaitsFirstReady = false): Clock {
  return { startedAt, pausedMs: 0, wasScheduled: false, awaitsFirstReady };
}

export function blockerOf({ node, plannedTaints }: Situation): Blocker | undefined {
  if (remediatorTaint(plannedTaints)) return 'Remediation';
  return node.isDown ? 'NodeDown' : undefined;
}

/** A pause that lasts longer than both timeouts is reported. */
export function judgePause(
  { on, since }: NonNullable<Clock['pause']>,
  { gate, now }: Situation,
): Pick<Transition, 'blockedTooLong' | 'requeueAt'> {
  const at = since + bothTimeoutsMs(gate);
  return { blockedTooLong: at <= now ? on : undefined, requeueAt: soonest(now, at) };
}

/** Undefined while the node has never been Ready, and once the clock no longer waits for that. */
export function firstReadyAt(clock: Clock, { node, unrecorded }: Situation): Time | undefined {
  if (!clock.awaitsFirstReady) return undefined;
  return unrecorded.firstReadyAt ?? (isReady(node) ? node.readyChangedAt : undefined);
}

function afterFirstReady(clock: Clock, situation: Situation): Clock {
  const readyAt = firstReadyAt(clock, situation);
  if (readyAt === undefined) return clock;
  if (readyAt <= clock.startedAt) return { ...clock, awaitsFirstReady: false };
  return { ...startClock(readyAt), pause: clock.pause && { ...clock.pause, since: readyAt } };
}

function pauseOrResume(clock: Clock, situation: Situation): Clock {
  const { node, startsAt } = situation;
  const { pause, startedAt } = clock;
  const blocker = blockerOf(situation);
  // The gate may be what keeps a new node's network plugin off, so its silence must not hold the gate shut.
  const on = blocker === 'NodeDown' && clock.awaitsFirstReady ? undefined : blocker;
  if (on) {
    const began = on === 'NodeDown' ? node.readyChangedAt : startsAt;
    return pause?.on === on
      ? clock
      : { ...clock, pause: { on, since: pause?.since ?? Math.max(began, startedAt) } };
  }
  if (!pause) return clock;
  if (pause.since <= startedAt) return startClock(startsAt, clock.awaitsFirstReady);
  return {
    ...clock,
    pause: undefined,
    resumedAt: startsAt,
    pausedMs: clock.pausedMs + Math.max(0, startsAt - pause.since),
  };
}

function schedulingEnds({ spec }: Gate, { startedAt, pausedMs }: Clock): Time {
  return startedAt + pausedMs + durationMs(spec.schedulingTimeout);
}

/** From these moments on, a gap between two pods must not pass for "never scheduled". */
function noteScheduled(clock: Clock, { gate, checks, now }: Situation): Clock {
  if (!checks || clock.wasScheduled || clock.pause || !areScheduled(checks)) return clock;
  const matters = now >= schedulingEnds(gate, clock) || checks.some(({ pod }) => pod?.isTerminating);
  return matters ? { ...clock, wasScheduled: true } : clock;
}

export function deadlineOf(gate: Gate, clock: Clock, checks: readonly Check[]): Deadline {
  const isScheduled = clock.wasScheduled || areScheduled(checks);
  // Each new pod restarts the readiness timeout, so this is what ends the wait for one that keeps being replaced.
  const latest = clock.startedAt + clock.pausedMs + bothTimeoutsMs(gate);
  if (clock.awaitsFirstReady) return { phase: isScheduled ? 'readiness' : 'scheduling', at: latest };
  if (!isScheduled) return { phase: 'scheduling', at: schedulingEnds(gate, clock) };
  if (!areScheduled(checks) || unready(checks).length === 0) return { phase: 'readiness', at: latest };
  const newest = Math.max(clock.startedAt, ...checks.map(({ pod }) => pod?.startedAt ?? 0));
  const pausedMs = newest < (clock.resumedAt ?? 0) ? clock.pausedMs : 0;
  const at = newest + pausedMs + durationMs(gate.spec.readinessTimeout);
  return { phase: 'readiness', at: Math.min(at, latest) };
}

export interface Tick {
  clock: Clock;
  /** Whether `clock` says more than the stored one and the Node's own condition do, and so needs a write. */
  isNews: boolean;
  /** Undefined during a pause. */
  deadline: Deadline | undefined;
  requeueAt: Time;
}

/** Brings a stored clock up to the present. */
export function tick(stored: Clock, situation: Situation): Tick {
  const { gate, checks, node, cluster, now } = situation;
  const started = afterFirstReady(stored, situation);
  const clock = noteScheduled(pauseOrResume(started, situation), situation);
  const isNews = clock !== started || !isReady(node);
  if (clock.pause) return { clock, isNews, deadline: undefined, requeueAt: Infinity };
  // Not knowing whether the agents have pods, it gives them both timeouts.
  const blind = Math.max(clock.startedAt + clock.pausedMs + bothTimeoutsMs(gate), cluster.warmBy);
  const deadline: Deadline = checks ? deadlineOf(gate, clock, checks) : { phase: 'readiness', at: blind };
  const noteAt = checks && !clock.wasScheduled ? schedulingEnds(gate, clock) : undefined;
  return { clock, isNews, deadline, requeueAt: soonest(now, deadline.at, noteAt) };
}
