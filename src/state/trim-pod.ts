// What is kept of pods.
import type { KubeObject } from '../kube/paths.ts';
import { namespaceOf } from '../policy/placement.ts';
import { requiredTerms } from '../scheduling/affinity.ts';
import { compareText, daemonSetOwner, isMirrorPod, podSpecSchema, type Pod } from '../scheduling/objects.ts';
import { endOfSecond } from '../model/time.ts';
import type { AgentPod, BoundPod, Replica } from '../model/pods.ts';

interface ContainerState {
  waiting?: { reason?: string };
  running?: { startedAt?: string };
  terminated?: { exitCode?: number; reason?: string; startedAt?: string | null; finishedAt?: string | null };
}

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export type RawPod = KubeObject &
  Pod & {
    status?: {
      startTime?: string;
      conditions?: { type: string; status: string; lastTransitionTime?: string | null; message?: string }[];
      initContainerStatuses?: ContainerStatus[];
      containerStatuses?: ContainerStatus[];
    };
  };

const MAX_PROBLEM_LENGTH = 200;

/** Drops the bulk of a pod: its containers, its annotations and its managed fields. */
export function slimPod({ metadata, spec, status }: RawPod): RawPod {
  const { nodeName, tolerations, affinity, nodeSelector } = spec;
  return {
    metadata: {
      ...metadata,
      managedFields: undefined,
      finalizers: undefined,
      annotations: isMirrorPod(metadata) ? metadata.annotations : undefined,
    },
    // These only tell which node an unbound pod is for, and whether it can get there.
    spec: { nodeName, tolerations, ...(!nodeName && { affinity, nodeSelector }) },
    status,
  };
}

function containersOf({ status }: RawPod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

function problemOf(raw: RawPod): string | undefined {
  const waiting = containersOf(raw).find(({ state }) => state?.waiting?.reason);
  if (waiting) return `container ${waiting.name}: ${waiting.state?.waiting?.reason}`;
  const failing = raw.status?.conditions?.find((each) => each.status === 'False' && each.message);
  return failing?.message?.slice(0, MAX_PROBLEM_LENGTH);
}

/**
 * The kubelet writes Ready=False when it first handles a pod, so a later time means that the pod has been
 * Ready before.
 */
function showsStart(raw: RawPod, unreadyAt: string | null | undefined): boolean {
  const { metadata, status } = raw;
  const hasFallen =
    Date.parse(unreadyAt ?? '') > Date.parse(status?.startTime ?? metadata.creationTimestamp) + 2000;
  return (
    hasFallen ||
    containersOf(raw).some(
      ({ restartCount, state }) => !!restartCount || /BackOff|Err|Invalid/.test(state?.waiting?.reason ?? ''),
    )
  );
}

/** The kubelet forgets a container's crashes once it has run for this long. */
const BACK_OFF_RESET_MS = 600_000;

function keepsCrashing({ restartCount = 0, lastState }: ContainerStatus): boolean {
  const { reason, startedAt, finishedAt } = lastState?.terminated ?? {};
  const ranMs = Date.parse(finishedAt ?? '') - Date.parse(startedAt ?? '');
  // A run that a reboot ended has the reason Unknown.
  return restartCount > 1 && ranMs < BACK_OFF_RESET_MS && reason !== 'Unknown';
}

/** A kubelet can show a container that waits out its back-off as terminated. */
function isCrashLooping(container: ContainerStatus): boolean {
  const { waiting, terminated } = container.state ?? {};
  return waiting?.reason === 'CrashLoopBackOff' || (!!terminated?.exitCode && keepsCrashing(container));
}

export interface CachedAgentPod extends AgentPod {
  /** The Ready condition's own time. If it changes, the pod was not Ready for a moment that the watch missed. */
  readyStamp: string | undefined;
}

export function trimAgentPod(
  raw: RawPod,
  previous: CachedAgentPod | undefined,
  now: number,
): CachedAgentPod | undefined {
  const { metadata, spec, status } = raw;
  const ownerUid = daemonSetOwner(metadata)?.uid ?? undefined;
  const node = spec.nodeName || requiredTerms(spec)?.[0]?.matchFields?.[0]?.values?.[0];
  if (!node) return undefined;
  const condition = status?.conditions?.find(({ type }) => type === 'Ready');
  const ready = condition?.status === 'True' ? condition : undefined;
  // After a reboot, the containers' start may be all that has changed.
  const starts = (status?.containerStatuses ?? [])
    .map(({ state }) => state?.running?.startedAt ?? '')
    .toSorted(compareText);
  const readyStamp =
    ready &&
    [ready.lastTransitionTime ?? metadata.creationTimestamp, starts[0] ?? ''].toSorted(compareText)[1];
  // A change seen through the watch is timed by our clock, so the kubelet's clock does not have to agree.
  const becameReady = previous ? now : endOfSecond(Date.parse(readyStamp ?? ''), now);
  return {
    namespace: namespaceOf(raw),
    name: metadata.name,
    labels: metadata.labels ?? {},
    ownerUid,
    node,
    isBound: !!spec.nodeName,
    nodeSelector: spec.nodeName ? undefined : (spec.nodeSelector ?? undefined),
    isTerminating: !!metadata.deletionTimestamp,
    startedAt: endOfSecond(Date.parse(status?.startTime ?? metadata.creationTimestamp)),
    readySince: ready && (previous?.readyStamp === readyStamp ? previous?.readySince : becameReady),
    unreadySince: ready
      ? undefined
      : endOfSecond(Date.parse(condition?.lastTransitionTime ?? metadata.creationTimestamp)),
    hasStarted: !!ready || !!previous?.hasStarted || showsStart(raw, condition?.lastTransitionTime),
    slackMs:
      previous?.readyStamp === readyStamp
        ? (previous?.slackMs ?? 0)
        : previous
          ? 0
          : becameReady - Date.parse(readyStamp ?? ''),
    readyStamp,
    isCrashLooping: !metadata.deletionTimestamp && containersOf(raw).some(isCrashLooping),
    keepsCrashing: containersOf(raw).some((each) => !each.state?.terminated && keepsCrashing(each)),
    problem: ready ? undefined : problemOf(raw),
  };
}

/** Eviction means nothing to a mirror pod, or to one that is leaving anyway. */
export function trimBoundPod(raw: RawPod): BoundPod | undefined {
  const { metadata, spec } = raw;
  if (!spec.nodeName || metadata.deletionTimestamp || isMirrorPod(metadata)) return undefined;
  const [labels, tolerations] = [metadata.labels ?? {}, spec.tolerations ?? []];
  return {
    namespace: namespaceOf(raw),
    name: metadata.name,
    node: spec.nodeName,
    labels,
    isDaemon: !!daemonSetOwner(metadata),
    daemonSet: daemonSetOwner(metadata)?.name,
    tolerations,
  };
}

export function trimReplica(raw: RawPod): Replica | undefined {
  const { metadata, spec, status } = raw;
  if (!spec.nodeName || metadata.deletionTimestamp) return undefined;
  const isReady = !!status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
  return {
    namespace: namespaceOf(raw),
    name: metadata.name,
    node: spec.nodeName,
    isReady,
    spec: podSpecSchema.parse(spec),
  };
}
