// What is kept of Nodes and NodeFeatures. Heartbeat times are left out, so a heartbeat changes nothing.
import { isIgnored } from '../admission/mutate.ts';
import { KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import type { KubeObject } from '../kube/paths.ts';
import type { Elements } from '../policy/feature-match.ts';
import { namesRead, type FeatureRead, type FeatureReads } from '../policy/feature-reads.ts';
import { RECORD_ANNOTATION, TIMEOUT_CONDITION } from '../policy/names.ts';
import { isRecord, own, valueAt, type Labels, type Taint } from '../scheduling/objects.ts';
import { SCALE_DOWN_TAINT } from '../model/known-taints.ts';
import { endOfSecond } from '../model/time.ts';
import { readRecord, roomForRecord } from '../model/record.ts';
import type { NodeFeature } from '../model/view.ts';
import type { NodeView, Times } from '../model/node.ts';
import {
  conditionTimes,
  notReadyOf,
  readyTime,
  rebootOf,
  resourceTimes,
  timesOf,
  writtenBy,
  type RawCondition,
  type Sighting,
} from './node-times.ts';

export interface RawNode extends KubeObject {
  spec?: { taints?: Taint[] };
  status?: { conditions?: (RawCondition & { message?: string })[]; nodeInfo?: unknown; allocatable?: Labels };
}

export interface RawNodeFeature extends KubeObject {
  spec?: unknown;
}

export const NODE_NAME_LABEL = 'nfd.node.kubernetes.io/node-name';
const WORKER_ANNOTATION = 'nfd.node.kubernetes.io/worker.version';
/** What the kubelet puts in the Ready condition's message during a graceful shutdown. */
const SHUTDOWN_MESSAGE = 'node is shutting down';

function entriesOf(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
}

function textsIn(value: unknown): Labels {
  return Object.fromEntries(
    entriesOf(value).filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
}

/** The chart's admission policy on deleting Nodes checks the same things. */
function karpenterOf(metadata: RawNode['metadata']): NodeView['karpenter'] {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const pool = own(labels, KARPENTER_POOL_LABEL);
  const isOwned = ownerReferences?.some(
    ({ apiVersion, kind }) => kind === 'NodeClaim' && apiVersion?.startsWith('karpenter.sh/'),
  );
  if (!pool || !isOwned || !finalizers?.includes('karpenter.sh/termination')) return undefined;
  return {
    pool,
    isInitialized: own(labels, 'karpenter.sh/initialized') !== undefined,
    doNotDisrupt: (own(annotations, 'karpenter.sh/do-not-disrupt') ?? 'false') !== 'false',
  };
}

/** For a node that is read once. */
export function trimNode(raw: RawNode, now = Infinity): NodeView {
  return trimWatchedNode(raw, { previous: undefined, now });
}

export function trimWatchedNode({ metadata, spec, status }: RawNode, seen: Sighting): NodeView {
  const annotation = own(metadata.annotations, RECORD_ANNOTATION);
  const recordText = typeof annotation === 'string' ? annotation : undefined;
  const record = readRecord(recordText);
  const info = textsIn(status?.nodeInfo);
  const sighting = seen.previous?.uid === metadata.uid ? seen : { previous: undefined, now: seen.now };
  const reboot = rebootOf(metadata, own(info, 'bootID'), record?.boot, sighting);
  const createdAt = Date.parse(metadata.creationTimestamp);
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  const readyChangedAt = readyTime(ready, createdAt, sighting);
  return {
    name: metadata.name,
    uid: metadata.uid,
    createdAt,
    joinedAt: sighting.previous?.joinedAt ?? endOfSecond(createdAt, seen.now),
    labels: metadata.labels ?? {},
    taints: spec?.taints ?? [],
    taintedBy: writtenBy(metadata, 'spec', 'taints'),
    recordText,
    record,
    roomForRecord: roomForRecord(metadata.annotations),
    conditions: Object.fromEntries((status?.conditions ?? []).map((each) => [each.type, each.status])),
    readyChangedAt,
    notReady: notReadyOf(ready, readyChangedAt, sighting),
    isDown: ready?.status === 'Unknown' || !!ready?.message?.includes(SHUTDOWN_MESSAGE),
    isDeleting: !!metadata.deletionTimestamp || !!spec?.taints?.some(({ key }) => key === SCALE_DOWN_TAINT),
    karpenter: karpenterOf(metadata),
    timeoutMessage: status?.conditions?.find(({ type }) => type === TIMEOUT_CONDITION)?.message,
    info,
    allocatable: status?.allocatable ?? {},
    isIgnored: isIgnored(metadata),
    reboot,
    conditionsSince: conditionTimes(status?.conditions ?? [], reboot, sighting),
    resourcesSince: resourceTimes(status?.allocatable ?? {}, sighting),
  };
}

export interface RawCsiNode extends KubeObject {
  spec?: { drivers?: { name: string }[] | null };
}

export interface CsiNodeView {
  node: string;
  drivers: Times;
}

export function trimCsiNode({ metadata, spec }: RawCsiNode, previous?: CsiNodeView, now = 0): CsiNodeView {
  return {
    node: metadata.name,
    drivers: timesOf(
      (spec?.drivers ?? []).map(({ name }) => name),
      previous?.drivers,
      now,
    ),
  };
}

function textsRead(elements: unknown, read: FeatureRead): Labels {
  if (!isRecord(elements)) return {};
  const names = namesRead(read, elements, (value) => typeof value === 'string');
  return textsIn(Object.fromEntries(names.map((name) => [name, elements[name]])));
}

function flagsRead(elements: unknown, read: FeatureRead): Elements {
  const names = isRecord(elements) ? namesRead(read, elements, () => true) : [];
  return Object.fromEntries(names.map((name) => [name, null]));
}

/** A NodeFeature runs to 200 KB, so only what `wanted` reads is kept. No other rule may be judged on the result. */
export function trimNodeFeature(
  { metadata, spec }: RawNodeFeature,
  wanted: FeatureReads,
): NodeFeature | undefined {
  const node = own(metadata.labels, NODE_NAME_LABEL);
  if (!node) return undefined;
  const features = new Map<string, { maps: Elements[]; instances: Elements[] }>();
  for (const type of ['flags', 'attributes', 'instances']) {
    for (const [written, set] of entriesOf(valueAt(spec, ['features', type]))) {
      const name = written.toLowerCase();
      const read = wanted.get(name);
      if (!read) continue;
      const feature = features.get(name) ?? { maps: [], instances: [] };
      features.set(name, feature);
      const elements = valueAt(set, ['elements']);
      if (type === 'flags') feature.maps.push(flagsRead(elements, read));
      else if (type === 'attributes') feature.maps.push(textsRead(elements, read));
      else if (Array.isArray(elements))
        feature.instances = elements.map((each) => textsRead(valueAt(each, ['attributes']), read));
    }
  }
  const isFromWorker = own(metadata.annotations, WORKER_ANNOTATION) !== undefined;
  return { source: `${metadata.namespace}/${metadata.name}`, node, isFromWorker, features };
}
