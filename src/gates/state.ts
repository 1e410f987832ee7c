// The one state that a node has for each gate. docs/internals/architecture.md draws the phases, and `step` moves between them.
import type { CloseCause, UncoveredCause } from '../model/record.ts';
import type { Time } from '../model/time.ts';

/** Why no agent could start on a node. */
export type Blocker = 'NodeDown' | 'Remediation';

/** Both timeouts of one wait. */
export interface Clock {
  startedAt: Time;
  /** The length of the pauses that have ended, and when the last of them did. */
  pausedMs: number;
  resumedAt?: Time;
  pause?: { on: Blocker; since: Time };
  /** Every agent has had a pod. It is set only once it matters, to spare most nodes a write. */
  wasScheduled: boolean;
  /** The node had never been Ready. The clock starts afresh the first time that it is. */
  awaitsFirstReady: boolean;
}

export type OpenPhase =
  /** `OtherTaint`: the node has the gate's key with another value or effect. */
  | { phase: 'NotApplicable'; why: 'NotSelected' | 'OtherTaint' | 'NotInstalled' | 'NoAgent' | 'Skipped' }
  /** The agents are Ready, or are only starting, as in a rollout. */
  | { phase: 'Open' }
  /** `pausedAt` is set while no agent could start. When that ends, `since` moves forward by as long. */
  | { phase: 'AgentUnready'; since: Time; pausedAt?: Time }
  /** `retry` times the second chance that a reboot gives a node which a timeout opened. */
  | { phase: 'Uncovered'; cause: UncoveredCause; since: Time; isCrashLooping: boolean; retry?: Clock };

/** `since` is when the taint came. */
export type ClosedPhase = { cause: CloseCause; since: Time } & (
  { phase: 'Queued' } | { phase: 'Waiting' | 'Blocked' | 'TimedOut'; clock: Clock }
);

/** What a node's past with a gate still decides, whatever the phase. */
export interface History {
  /** The gate has dealt with the node's join, so it will not close the node to catch up. */
  hasJoined: boolean;
  /** The agents have been Ready here, so losing them makes the node uncovered. */
  wasReady: boolean;
  /** `AgentUnready` closed the node, which counts against `maxNodes` until its agents are Ready. */
  holdsSlot: boolean;
  /** Since the agents were last Ready. A reboot turns `Fired` into `Retrying`, and does nothing after `FiredAgain`. */
  timeout: 'None' | 'Fired' | 'Retrying' | 'FiredAgain';
  /** Someone lifted the taint during the present downtime, so it is not put back. */
  isLiftedWhileDown: boolean;
}

export type OpenState = OpenPhase & { history: History };
export type ClosedState = ClosedPhase & { history: History };

export type GateState =
  | OpenState
  | ClosedState
  /** Admission added the taint, and no leader has looked at the node yet. */
  | { phase: 'Registered'; isQueued: boolean; history: History }
  /** The node is down, and may come back in a new boot. In the same boot it goes on as `returnsTo`. */
  | { phase: 'ClosedWhileDown'; since: Time; returnsTo: OpenPhase; history: History };

export const NO_HISTORY: History = {
  hasJoined: false,
  wasReady: false,
  holdsSlot: false,
  timeout: 'None',
  isLiftedWhileDown: false,
};

/** The history of a node whose agents are Ready. */
export function recovered(history: History): History {
  return { ...history, hasJoined: true, wasReady: true, holdsSlot: false, timeout: 'None' };
}

export function afterTimeout(history: History): History {
  const isSecond = history.timeout === 'Retrying' || history.timeout === 'FiredAgain';
  return { ...history, timeout: isSecond ? 'FiredAgain' : 'Fired' };
}

export function hasTimedOut({ history }: GateState): boolean {
  return history.timeout === 'Fired' || history.timeout === 'FiredAgain';
}

export function isOpen(state: GateState): state is OpenState {
  return ['NotApplicable', 'Open', 'AgentUnready', 'Uncovered'].includes(state.phase);
}

/** The node is open, and an agent has been missing for long enough to be recorded. */
export function lacksAgents<State extends GateState | OpenPhase>(
  state: State,
): state is Extract<State, { phase: 'AgentUnready' | 'Uncovered' }> {
  return state.phase === 'AgentUnready' || state.phase === 'Uncovered';
}

export function isWaiting(state: GateState): state is ClosedState {
  return ['Queued', 'Waiting', 'Blocked', 'TimedOut'].includes(state.phase);
}
