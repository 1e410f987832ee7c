// The stages by which a node reaches the NoExecute taint. Their times are in the Node's record.
import type { DrainPod, NodeContents } from '../model/contents.ts';
import { isReady, type NodeView } from '../model/node.ts';
import type { ForcedBy } from '../model/outcomes.ts';
import type { Time } from '../model/time.ts';

/** A kubelet restarts within this time, and its restart must not override a budget. */
const NOT_READY_MS = 60_000;
/** How long a pod is awaited past its deletion time. */
const TERMINATING_MS = 60_000;
/** Kubernetes' own wait before it detaches a volume by force. */
const DETACH_MS = 360_000;

/** `since` is when the NoSchedule taint went on for the drain. */
export type Draining =
  { stage: 'Evicting'; since: Time } | { stage: 'Detaching'; since: Time; emptiedAt: Time };

export type Drain = { stage: 'NotBegun' } | Draining | { stage: 'NoExecute'; forcedBy?: ForcedBy };

export interface DrainInput {
  node: NodeView;
  contents: NodeContents;
  /** When `forceAfter` runs out. Infinity without one. */
  forceAt: Time;
  now: Time;
}

/** When the drain stops waiting for a pod. Infinity until the pod is terminating. */
export function overdueAt({ deletionAt = Infinity }: DrainPod): Time {
  return deletionAt + TERMINATING_MS;
}

/** The pods that a drain which began at `since` has yet to see off. */
export function awaitedPods(pods: readonly DrainPod[], since: Time, now: Time): DrainPod[] {
  return pods.filter((pod) => !pod.isDaemon && pod.createdAt <= since && now < overdueAt(pod));
}

function notReadyAt({ notReady }: NodeView): Time {
  return (notReady?.since ?? Infinity) + NOT_READY_MS;
}

/** Whether a remediation that begins now goes through the stages, and not straight to the last. */
export function wouldDrain(node: NodeView, forceAt: Time, now: Time): boolean {
  return isReady(node) && now < forceAt;
}

export function stepDrain(drain: Drain, { node, contents, forceAt, now }: DrainInput): Drain {
  if (drain.stage === 'NoExecute') return drain;
  if (drain.stage === 'NotBegun')
    return wouldDrain(node, forceAt, now) ? { stage: 'Evicting', since: now } : { stage: 'NoExecute' };
  if (now >= forceAt) return { stage: 'NoExecute', forcedBy: 'forceAfter' };
  if (now >= notReadyAt(node)) return { stage: 'NoExecute', forcedBy: 'NotReady' };
  const { since } = drain;
  const { pods, volumes } = contents;
  if (!pods) return drain;
  if (awaitedPods(pods, since, now).length > 0) return { stage: 'Evicting', since };
  const emptiedAt = drain.stage === 'Detaching' ? drain.emptiedAt : now;
  const isDetached = volumes?.length === 0 || now >= emptiedAt + DETACH_MS;
  return isDetached ? { stage: 'NoExecute' } : { stage: 'Detaching', since, emptiedAt };
}

/** When time alone changes the stage, or what is reported of it. */
export function recheckDrainAt(drain: Drain, { node, contents, forceAt, now }: DrainInput): Time {
  const times = [
    ...(contents.pods ?? []).map(overdueAt),
    ...('since' in drain ? [forceAt, notReadyAt(node)] : []),
    ...(drain.stage === 'Detaching' ? [drain.emptiedAt + DETACH_MS] : []),
  ];
  return Math.min(...times.filter((time) => time > now));
}
