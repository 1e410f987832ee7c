// When things on a Node happened: by the leader's clock where it saw them happen, and otherwise by the Node's own stamps.
import type { KubeObject } from '../kube/paths.ts';
import { own, valueAt, type Labels } from '../scheduling/objects.ts';
import { parseMilli } from '../scheduling/quantity.ts';
import { INHERITED_STATUS_MS, endOfSecond } from '../model/time.ts';
import type { NodeView, Reboot, Times } from '../model/node.ts';
import type { TaintRecord } from '../model/record.ts';

export interface RawCondition {
  type: string;
  status: string;
  lastTransitionTime?: string | null;
  lastHeartbeatTime?: string | null;
}

export interface Sighting {
  previous: NodeView | undefined;
  now: number;
}

/** If a watch delivers a change later than this, the time of arrival says little about when it happened. */
const PROMPT_MS = 5000;

/** When each of a field's owners last wrote to the object. */
export function writeTimes({ managedFields = [] }: KubeObject['metadata'], ...path: string[]): number[] {
  const fieldPath = path.map((name) => `f:${name}`);
  return managedFields
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, fieldPath))
    .map(({ time }) => Date.parse(time ?? ''))
    .filter(Number.isFinite);
}

/** No field changed later than the last write of its owners. */
export function writtenBy(metadata: KubeObject['metadata'], ...path: string[]): number | undefined {
  const times = writeTimes(metadata, ...path);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export function rebootOf(
  metadata: KubeObject['metadata'],
  bootId: string | undefined,
  recorded: TaintRecord['boot'],
  { previous, now }: Sighting,
): Reboot | undefined {
  // Without a recorded boot, only this leader would know of the reboot, and the next would judge the node otherwise.
  if (!recorded) return undefined;
  const seen = own(previous?.info, 'bootID');
  if (!bootId || seen === bootId) return previous?.reboot;
  if (!seen && recorded.id === bootId)
    return recorded.began && { after: Date.parse(recorded.began.after), by: Date.parse(recorded.began.by) };
  const by = endOfSecond(writtenBy(metadata, 'status', 'nodeInfo', 'bootID') ?? now, now);
  if (seen && now - by < PROMPT_MS) return { after: now, by: now };
  return { after: Math.min(by, endOfSecond(Date.parse(recorded.seen))), by };
}

export function readyTime(
  ready: RawCondition | undefined,
  createdAt: number,
  { previous, now }: Sighting,
): number {
  if (previous) return own(previous.conditions, 'Ready') === ready?.status ? previous.readyChangedAt : now;
  return Math.max(createdAt, endOfSecond(Date.parse(ready?.lastTransitionTime ?? '') || 0, now));
}

/** A change between False and Unknown continues an outage, but only for the leader that saw its start. */
export function notReadyOf(
  ready: RawCondition | undefined,
  changedAt: number,
  { previous, now }: Sighting,
): NodeView['notReady'] {
  if (ready?.status === 'True') return undefined;
  const stamp = ready?.lastTransitionTime;
  if (!previous?.notReady) return { since: changedAt, stamp };
  // A new stamp on the same status means that the watch missed a change, so the node may have been Ready.
  const hasGap = own(previous.conditions, 'Ready') === ready?.status && previous.notReady.stamp !== stamp;
  return { since: hasGap ? now : previous.notReady.since, stamp };
}

export function conditionTimes(
  conditions: readonly RawCondition[],
  reboot: Reboot | undefined,
  { previous, now }: Sighting,
): Times {
  const isSameBoot = previous?.reboot?.by === reboot?.by;
  const since = ({
    type,
    status,
    lastTransitionTime,
    lastHeartbeatTime,
  }: RawCondition): number | undefined => {
    if (previous && own(previous.conditions, type) !== status) return now;
    const known = isSameBoot ? own(previous?.conditionsSince, type) : undefined;
    if (known !== undefined && known <= now) return known;
    const [changed = 0, reported = 0] = [lastTransitionTime, lastHeartbeatTime].map(
      (time) => Date.parse(time ?? '') || 0,
    );
    if (!reboot || changed > reboot.by) return endOfSecond(changed, now);
    if (reported > reboot.by) return endOfSecond(reported, now);
    return Math.max(changed, reported) > reboot.after ? reboot.by + INHERITED_STATUS_MS : undefined;
  };
  return Object.fromEntries(
    conditions.flatMap((condition) => {
      const time = since(condition);
      return time === undefined ? [] : [[condition.type, time]];
    }),
  );
}

/** For things that have no timestamp. Those that exist at the first read count as having always existed. */
export function timesOf(names: readonly string[], previous: Times | undefined, now: number): Times {
  return Object.fromEntries(names.map((name) => [name, previous ? (own(previous, name) ?? now) : 0]));
}

export function resourceTimes(allocatable: Labels, { previous, now }: Sighting): Times {
  const present = Object.keys(allocatable).filter((name) => (parseMilli(allocatable[name] ?? '') ?? 0) > 0);
  return timesOf(present, previous?.resourcesSince, now);
}
