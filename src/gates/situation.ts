// What `step` is given, and what it gives back.
import type { NodeView } from '../model/node.ts';
import type { GateEvent } from '../model/outcomes.ts';
import type { Time } from '../model/time.ts';
import type { ClusterView } from '../model/view.ts';
import type { Gate } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import type { Check } from './checks/check.ts';
import type { Blocker, GateState } from './state.ts';

/**
 * Times that the leader has seen, and that are not worth a write yet. They are all that it keeps in memory of a gate,
 * and a change of leader can only start them again.
 */
export interface Unrecorded {
  /** Since when the agents of an open node have not been Ready, for any reason. */
  unreadySince?: Time;
  /** Since when one has been missing or failing, and not only starting. */
  failingSince?: Time;
  /** When a waiting node first turned Ready. Its condition says so too, for as long as it stays Ready. */
  firstReadyAt?: Time;
  /** Since when a further agent has had no pod on a node that is uncovered already. */
  missingSince?: Time;
}

/** One gate and one node, at one moment. */
export interface Situation {
  gate: Gate;
  /** Undefined while a cache is cold. */
  checks: Check[] | undefined;
  node: NodeView;
  cluster: ClusterView;
  now: Time;
  /** The gate's taint, if the node has it. */
  taint: Taint | undefined;
  /** The node's taints after the rules, the remediations and the gates that come before this one. */
  plannedTaints: readonly Taint[];
  /** False while something else keeps the taint on, such as a gate that shares it. */
  mayOpen: boolean;
  /** When a clock that starts or resumes in this step does so. That is `now`, if the record can be written. */
  startsAt: Time;
  unrecorded: Unrecorded;
}

export interface Deadline {
  phase: 'scheduling' | 'readiness';
  at: Time;
}

/** How a wait stands. */
export interface Wait {
  taint: Taint;
  /** When the agents have been Ready for `settleTime`, or will have been. */
  settledAt?: Time;
  isReady: boolean;
  /** This gate would open the node, whatever the gates that share its taint say. */
  agrees: boolean;
  /** The gate has timed out, or is held open and would have opened the node on a timeout by now. */
  isOverdue: boolean;
}

export interface Transition {
  /** How the node stands while its taints are as they were found. The findings follow from this. */
  current: GateState;
  /** The same, once the taint has been added or lifted. The record holds this. */
  next: GateState;
  events: GateEvent[];
  /** When time alone changes the result. Infinity if it never does. */
  requeueAt: Time;
  unrecorded?: Unrecorded;
  /** Set where `current` is a ClosedState. */
  wait?: Wait;
  /** The timeout that is running, or has fired. */
  deadline?: Deadline;
  /** What has kept the agents from starting for longer than both timeouts. */
  blockedTooLong?: Blocker;
  /** `AgentUnready` would close the node, but `maxNodes` allows only this many. */
  overBudget?: number;
  /** The node has rebooted, and a cold cache keeps the gate from acting on that yet. */
  isRebootPending?: boolean;
}

/** A step that has been taken. */
export type Step = Situation & Pick<Transition, 'current' | 'next'> & { previous: GateState };

export function stay(state: GateState, requeueAt = Infinity): Transition {
  return { current: state, next: state, events: [], requeueAt };
}

/** The first of these times that is still to come. */
export function soonest(now: Time, ...times: (Time | undefined)[]): Time {
  return Math.min(...times.map((time) => (time !== undefined && time > now ? time : Infinity)));
}
