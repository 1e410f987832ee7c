// The few facts that an audit keeps of each object, whether it comes from a cluster or from a dump.
import * as z from 'zod';
import { viewOfDaemonSet } from '../admission/daemon-set-view.ts';
import { readRecord, type TaintRecord } from '../model/record.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { Gate } from '../policy/gate-order.ts';
import type { NamespaceLookup } from '../policy/matcher.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { requiredTerms } from '../scheduling/affinity.ts';
import {
  isMirrorPod,
  metadataSchema,
  nodeSchema,
  own,
  podSchema,
  podSpecSchema,
  type Labels,
  type Taint,
  type Toleration,
} from '../scheduling/objects.ts';
import { isApiServerDefault } from '../scheduling/tolerations.ts';

/** Whole seconds since the epoch. Kubernetes keeps no finer times, so two in the same second have no order. */
export type Second = number;

export interface Node {
  name: string;
  createdAt: Second;
  /** When it last turned Ready, if it is Ready. */
  readyAt: Second | undefined;
  /** When its kubelet last reported. */
  seenAt: Second;
  labels: Labels;
  taints: readonly Taint[];
  record: TaintRecord | undefined;
}

export interface DaemonSet extends DaemonSetView {
  createdAt: Second;
}

export interface AgentPod {
  type: 'agent';
  /** Its DaemonSet, as `namespace/name`. */
  agent: string;
  node: string;
  /** Kept only while it is not bound. Admission may have made it narrower than the template's. */
  nodeSelector: Labels | undefined;
  /** Of the template that it was made from. */
  generation: number;
  createdAt: Second;
  /** When a kubelet took it up. */
  boundAt: Second | undefined;
  isReady: boolean;
  /** When `isReady` last changed. */
  changedAt: Second | undefined;
  hasRestarted: boolean;
  /** When the last run of a restarted container ended. */
  stoppedAt: Second | undefined;
  isTerminating: boolean;
}

export interface WorkloadPod {
  type: 'workload';
  namespace: string;
  name: string;
  /** Such as `Deployment/web`. */
  owner: string;
  node: string;
  /** Undefined if there are too many to keep. No gate then lets it through. */
  labels: Labels | undefined;
  /** Without the two that every pod has. */
  tolerations: readonly Toleration[];
  boundAt: Second;
  /** When its first container started, init containers included. */
  startedAt: Second;
  /** Its first start is then lost. */
  hasRestarted: boolean;
}

export type Pod = AgentPod | WorkloadPod;

export interface Inputs extends NamespaceLookup {
  /** When they were read, or in a dump the last time that it mentions. */
  now: Second;
  nodes: readonly Node[];
  pods: readonly Pod[];
  daemonSets: readonly DaemonSet[];
  /** Undefined where they could not be seen. The Nodes' records then stand in for them. */
  gates: readonly (Gate & { createdAt: Second })[] | undefined;
  /** Where taintkeeper runs. Undefined if its registration could not be seen. */
  ownNamespace: string | undefined;
}

const time = z.iso.datetime({ offset: true, error: 'must be a time, such as 2026-01-31T09:00:00Z' });
const anyTime = time.nullish();
export const metadata = metadataSchema.extend({ name: z.string().min(1), creationTimestamp: anyTime });
const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(['True', 'False', 'Unknown']),
      lastTransitionTime: anyTime,
      lastHeartbeatTime: anyTime,
    }),
  )
  .nullish();
const run = z.object({ startedAt: anyTime, finishedAt: anyTime }).nullish();
const state = z.object({ running: run, terminated: run }).nullish();
const containers = z.array(z.object({ restartCount: z.int().nullish(), state, lastState: state })).nullish();

export const dumpedNode = nodeSchema.extend({
  metadata: metadata.extend({ creationTimestamp: time }),
  status: z.object({ conditions }).nullish(),
});
export const dumpedDaemonSet = z.object({
  metadata,
  spec: z.object({ template: podSchema.partial().nullish() }).nullish(),
});
export const dumpedPod = z.object({
  metadata,
  spec: podSpecSchema,
  status: z
    .object({
      startTime: anyTime,
      conditions,
      initContainerStatuses: containers,
      containerStatuses: containers,
    })
    .default({}),
});
type RawPod = z.infer<typeof dumpedPod>;

/** A container that could not be started has the time 0. */
export function secondOf(text: string | null | undefined): Second | undefined {
  const second = Math.floor(Date.parse(text ?? '') / 1000);
  return second > 0 ? second : undefined;
}

function secondsOf(texts: (string | null | undefined)[]): Second[] {
  return texts.flatMap((text) => secondOf(text) ?? []).toSorted((a, b) => a - b);
}

export function trimNode({ metadata, spec, status }: z.infer<typeof dumpedNode>): Node {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const createdAt = secondOf(metadata.creationTimestamp) ?? 0;
  return {
    name: metadata.name,
    createdAt,
    readyAt: ready?.status === 'True' ? secondOf(ready.lastTransitionTime) : undefined,
    seenAt: secondOf(ready?.lastHeartbeatTime) ?? createdAt,
    labels: metadata.labels ?? {},
    taints: spec?.taints ?? [],
    record: readRecord(own(metadata.annotations, RECORD_ANNOTATION)),
  };
}

/** One that is being deleted counts as gone. */
export function trimDaemonSet({ metadata, spec }: z.infer<typeof dumpedDaemonSet>): DaemonSet | undefined {
  if (metadata.deletionTimestamp) return undefined;
  const template = podSchema.parse({ spec: {}, ...spec?.template });
  const named = { ...metadata, namespace: metadata.namespace || 'default' };
  return {
    ...viewOfDaemonSet({ metadata: named, spec: { template } }, metadata.uid ?? ''),
    createdAt: secondOf(metadata.creationTimestamp) ?? 0,
  };
}

/** A pod's author can fill these fields with megabytes, and a pod that is too large to keep would escape the audit. */
const MAX_KEPT_LENGTH = 4096;
const MAX_OWNER_LENGTH = 320;

function ifSmall<T>(value: T): T | undefined {
  return JSON.stringify(value).length <= MAX_KEPT_LENGTH ? value : undefined;
}

/** A copy, because in V8 a slice keeps the whole text alive. */
function cut(text: string): string {
  return text.length > MAX_OWNER_LENGTH ? structuredClone(text.slice(0, MAX_OWNER_LENGTH)) : text;
}

function controllerOf({ ownerReferences }: RawPod['metadata']) {
  return ownerReferences?.find(({ controller }) => controller) ?? ownerReferences?.[0];
}

/** Kubernetes deletes a pod that names a DaemonSet which is not there, but not if the API version is made up. */
function daemonSetOf(metadata: RawPod['metadata']): string | undefined {
  const { apiVersion, kind, name } = controllerOf(metadata) ?? {};
  return kind === 'DaemonSet' && (apiVersion ?? 'apps/v1') === 'apps/v1' && name ? name : undefined;
}

function ownerOf(metadata: RawPod['metadata']): string {
  const { name, labels } = metadata;
  const owner = controllerOf(metadata);
  if (!owner?.name) return `Pod/${name}`;
  const hash = `-${own(labels, 'pod-template-hash')}`;
  if (owner.kind === 'ReplicaSet' && owner.name.endsWith(hash))
    return `Deployment/${owner.name.slice(0, -hash.length)}`;
  // The Jobs of one CronJob differ only in a count of minutes.
  return `${owner.kind}/${owner.kind === 'Job' ? owner.name.replace(/-\d{8}$/, '-*') : owner.name}`;
}

/** Undefined for a mirror pod, and for a workload's pod that has not started. */
export function trimPod({ metadata, spec, status }: RawPod): Pod | undefined {
  const node = spec.nodeName || requiredTerms(spec)?.[0]?.matchFields?.[0]?.values?.[0];
  if (!node || isMirrorPod(metadata)) return undefined;
  const namespace = metadata.namespace || 'default';
  const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const hasRestarted = statuses.some(({ restartCount }) => restartCount);
  const [startedAt] = secondsOf(
    statuses.map(
      (each) => (each.state?.running ?? each.state?.terminated ?? each.lastState?.terminated)?.startedAt,
    ),
  );
  const boundAt = secondOf(status.startTime) ?? startedAt;
  const daemonSet = daemonSetOf(metadata);
  if (daemonSet) {
    const ready = status.conditions?.find(({ type }) => type === 'Ready');
    return {
      type: 'agent',
      agent: cut(`${namespace}/${daemonSet}`),
      node,
      nodeSelector: spec.nodeName ? undefined : ifSmall(spec.nodeSelector ?? {}),
      generation: Number(own(metadata.labels, 'pod-template-generation') ?? 1),
      createdAt: secondOf(metadata.creationTimestamp) ?? boundAt ?? 0,
      boundAt,
      isReady: ready?.status === 'True',
      changedAt: secondOf(ready?.lastTransitionTime),
      hasRestarted,
      stoppedAt: secondsOf(statuses.map(({ lastState }) => lastState?.terminated?.finishedAt)).at(-1),
      isTerminating: !!metadata.deletionTimestamp,
    };
  }
  if (startedAt === undefined) return undefined;
  return {
    type: 'workload',
    namespace,
    name: metadata.name,
    owner: cut(ownerOf(metadata)),
    node,
    labels: ifSmall(metadata.labels ?? {}),
    tolerations: ifSmall((spec.tolerations ?? []).filter((each) => !isApiServerDefault(each))) ?? [
      { operator: 'Exists' },
    ],
    boundAt: boundAt ?? startedAt,
    startedAt,
    hasRestarted,
  };
}
