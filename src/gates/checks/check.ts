// One thing that a gate waits for on one node. Each kind of evidence has a file beside this one.
import type { AgentPod } from '../../model/pods.ts';
import { unixTime, type Time } from '../../model/time.ts';
import type { DaemonSetView } from '../../model/view.ts';
import type { Evidence } from '../../policy/startup-gate.ts';
import type { Obstacle } from '../../scheduling/obstacles.ts';

export interface Exclusion {
  daemonSet: DaemonSetView;
  obstacle: Obstacle;
}

export interface Check {
  /** A DaemonSet's `namespace/name`, or else a phrase. */
  name: string;
  /** Undefined unless it holds. A time in the future means that it counts from then. */
  readySince?: Time;
  /** Where the cluster's own objects say since when it has not held. */
  unreadySince?: Time;
  daemonSet?: DaemonSetView;
  /** Of several, the one that is furthest along. */
  pod?: AgentPod;
  /** For an entry of `agents` that has no DaemonSet for the node: those that match, and what keeps each off. */
  excluded?: Exclusion[];
  /** `whenNoAgent: Skip` or `except` passes over it, so it counts as Ready. */
  isSkipped?: boolean;
  /** Set for an entry of `waitFor`. */
  evidence?: Evidence;
  /** What to say of that entry while it does not hold. */
  lack?: string;
}

export function unready(checks: readonly Check[] = []): Check[] {
  return checks.filter(({ readySince }) => readySince === undefined);
}

/** Since when all have held. Infinity unless they do. */
export function allReadySince(checks: readonly Check[]): Time {
  return Math.max(0, ...checks.map(({ readySince = Infinity }) => readySince));
}

/** The DaemonSets that were Ready by a time, each with the second in which it turned Ready. */
export function readyAgents(checks: readonly Check[] | undefined, by: Time): Map<string, number> {
  return new Map(
    checks?.flatMap(({ name, daemonSet, pod, readySince = Infinity }) =>
      daemonSet && readySince <= by ? [[name, unixTime(readySince - (pod?.slackMs ?? 0))] as const] : [],
    ),
  );
}

/** Whether every DaemonSet that is awaited has a pod on the node. The rest is a matter of readiness. */
export function areScheduled(checks: readonly Check[]): boolean {
  return checks.every(({ pod, evidence, isSkipped }) => pod?.isBound || evidence || isSkipped);
}

export function isCrashLooping(checks: readonly Check[] = []): boolean {
  return unready(checks).some(({ pod }) => pod?.isCrashLooping);
}
