// The Node annotation that says which policies own which taints.
import * as z from 'zod';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { MAX_ANNOTATION_BYTES, parseStored } from '../policy/stored.ts';
import { compareText, listOf } from '../scheduling/objects.ts';
import { taintId } from '../scheduling/taints.ts';

const time = z.iso.datetime();
const flag = z.literal(true).optional();

/** The keys after `scheduled` came with 0.2.0. A leader of 0.1.0 erases them, and the clock then runs as it did there. */
const clockSchema = z.object({
  /** When the clock started, if not at `since`. */
  started: time.optional(),
  scheduled: flag,
  neverReady: flag,
  pausedMs: z.number().min(0).optional(),
  resumed: time.optional(),
  pause: z.object({ on: z.enum(['NodeDown', 'Remediation']), since: time }).optional(),
});
export type StoredClock = z.infer<typeof clockSchema>;

const closedFor = z.enum(['Reboot', 'RemediationEnd', 'AgentUnready', 'CatchUp', 'NodeDown']);
export type ClosedFor = z.infer<typeof closedFor>;
/** `Join`: admission or someone else put the taint on. */
export type CloseCause = Exclude<ClosedFor, 'NodeDown'> | 'Join';

/** `taints/gate-record.ts` turns a gate's keys into its state, and `gates/state.ts` says what they mean. */
const ownerSchema = z.object({
  policy: z.string(),
  /** Absent in what admission wrote, which must not read a clock. The Node's creation stands in. */
  since: time.optional(),
  /** A gate whose clock has not started. */
  held: flag,
  ...clockSchema.shape,
  timedOut: flag,
  /** Why taintkeeper closed a node that was open. */
  closedFor: closedFor.optional().catch(undefined),
  /** The agent lifts this taint, so it strands nothing when the gate goes. */
  external: flag,
  /** The NodeFeatures that a rule matched on, so that their disappearance is noticed. */
  sources: listOf(z.string()).optional(),
  /** A remediation vouches that the machine is off. */
  fenced: flag,
  /** A fenced node came back, so the fencing is void. */
  returned: flag,
  /** When a remediation's drain began, and when its pods had gone. If this is lost, both start again. */
  drain: z.object({ since: time, emptied: time.optional() }).optional().catch(undefined),
});
export type Owner = z.infer<typeof ownerSchema>;

const entrySchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.string(),
  /** False for someone else's taint, on which a gate only keeps its clocks. */
  added: z.boolean(),
  owners: listOf(ownerSchema),
});
export type Entry = z.infer<typeof entrySchema>;

const uncoveredSchema = z.object({
  policy: z.string(),
  /** Why the node is open without them. `diagnosis/wording/nodes.ts` words each. */
  cause: z.enum(['timeout', 'hand', 'rule', 'unready', 'lost', 'held-open', 'missed']),
});
export type Uncovered = z.infer<typeof uncoveredSchema>;

export type UncoveredCause = Uncovered['cause'];

/** What outlasts a gate's taint. */
const gateNoteSchema = z.object({
  policy: z.string(),
  wasReady: flag,
  holdsSlot: flag,
  timeout: z.enum(['Fired', 'Retrying', 'FiredAgain']).optional(),
  liftedWhileDown: flag,
  unreadySince: time.optional(),
  pausedAt: time.optional(),
  crashLoop: flag,
  retry: clockSchema.optional(),
});
export type GateNote = z.infer<typeof gateNoteSchema>;

/** Seconds since the epoch, cut to the second as Kubernetes cuts its own times. They take less room than text. */
const unixTime = z
  .int()
  .min(0)
  .max(2 ** 32);
/** Keyed by a DaemonSet's `namespace/name`. */
const byAgent = <T extends z.ZodType>(value: T) => z.record(z.string(), value);
/** `to` is absent while it lasts. */
const spanSchema = z.object({ from: unixTime, to: unixTime.optional() });
export type Span = z.infer<typeof spanSchema>;

/** It begins on an open node, and lasts until its agents are Ready, even if the node closes meanwhile. */
const periodSchema = z.object({
  cause: z.enum(['Missed', 'TimedOut', 'OpenedByHand', 'HeldOpen', 'AgentDown']),
  ...spanSchema.shape,
  /** When each was not Ready. Empty where only an entry of `waitFor` was missing. */
  agents: byAgent(spanSchema),
  /** Agents that are not named may have been missing too. */
  more: flag,
});
export type UncoveredPeriod = z.infer<typeof periodSchema>;

/** One gate's past on a node, for `audit`. No decision depends on it. `gates/log.ts` keeps it. */
const gateLogSchema = z.object({
  policy: z.string(),
  /** Nothing is known of the time before this. It is the Node's creation if the gate saw the node join. */
  since: unixTime,
  /** When each agent was first Ready. Only where the gate saw the node join. */
  ready: byAgent(unixTime).optional(),
  /** The wait at the node's start, and when the node itself turned Ready, if it did before it opened. */
  join: spanSchema.extend({ nodeReady: unixTime.optional() }).optional(),
  /** The last time that the node was closed after that, and the agents that turned Ready meanwhile. */
  closed: spanSchema.extend({ ready: byAgent(unixTime).optional() }).optional(),
  /** Oldest first. They can overlap. */
  periods: listOf(periodSchema).optional(),
  /** Periods that ended by this time have been dropped. */
  dropped: unixTime.optional(),
});
export type GateLog = z.infer<typeof gateLogSchema>;

/** A change of one taint that a rule wants and has not made yet. */
const settlingSchema = z.object({
  policy: z.string(),
  key: z.string(),
  effect: z.string(),
  change: z.enum(['add', 'remove']),
  since: time,
  /** It does not wait for `settleTime`, only for whatever else holds it back. */
  atOnce: flag,
});
export type Settling = z.infer<typeof settlingSchema>;

const recordSchema = z.object({
  version: z.literal(1),
  taints: listOf(entrySchema),
  /** Slots of a NoExecute budget that this node has freed and that may not be used again yet. */
  rested: listOf(z.object({ policy: z.string(), until: time })).optional(),
  /** Gates whose agents this open node lacks. If this is lost, they count again after `readinessTimeout`. */
  uncovered: listOf(uncoveredSchema).optional().catch(undefined),
  /** If this is lost, the node is judged like one that was open before its gates. */
  gates: listOf(gateNoteSchema).optional().catch(undefined),
  /** If this is lost, `settleTime` starts again. */
  settling: listOf(settlingSchema).optional().catch(undefined),
  /** The boot that the node was in when it was last `seen`, and after a reboot when it `began`. If this is lost, no reboot is known. */
  boot: z
    .object({ id: z.string(), seen: time, began: z.object({ after: time, by: time }).optional() })
    .optional()
    .catch(undefined),
  /** If this is lost, `audit` knows only what the pods still show. */
  logs: listOf(gateLogSchema).optional().catch(undefined),
});
export type TaintRecord = Omit<z.infer<typeof recordSchema>, 'version'>;

const EMPTY: TaintRecord = { taints: [] };

/** Undefined when the annotation is there but unreadable. */
export function readRecord(text: unknown): TaintRecord | undefined {
  return text === undefined ? EMPTY : parseStored(recordSchema, text);
}

/** The same text for the same content. Undefined when there is nothing to record. */
export function writeRecord({
  taints,
  rested = [],
  uncovered = [],
  gates = [],
  settling = [],
  boot,
  logs = [],
}: TaintRecord): string | undefined {
  if (!boot && [taints, rested, uncovered, gates, settling, logs].every(({ length }) => length === 0))
    return undefined;
  const byPolicy = (a: { policy: string }, b: { policy: string }): number => compareText(a.policy, b.policy);
  const record = {
    version: 1,
    taints: taints
      .map((entry) => ({ ...entry, owners: entry.owners.toSorted(byPolicy) }))
      .toSorted((a, b) => compareText(taintId(a), taintId(b))),
    rested: rested.length > 0 ? rested.toSorted(byPolicy) : undefined,
    uncovered: uncovered.length > 0 ? uncovered.toSorted(byPolicy) : undefined,
    gates: gates.length > 0 ? gates.toSorted(byPolicy) : undefined,
    settling:
      settling.length > 0
        ? settling.toSorted((a, b) => byPolicy(a, b) || compareText(taintId(a), taintId(b)))
        : undefined,
    boot,
    logs: logs.length > 0 ? logs.toSorted(byPolicy) : undefined,
  };
  // Parsing puts the keys in the schema's order.
  return JSON.stringify(recordSchema.parse(record));
}

/** More than any record needs. All nodes with this much room look alike, so an annotation's change wakes none. */
const AMPLE_BYTES = 64 * 1024;

/** The bytes that a Node's other annotations leave for the record. */
export function roomForRecord(annotations: Record<string, unknown> | null | undefined): number {
  let room = MAX_ANNOTATION_BYTES - RECORD_ANNOTATION.length;
  for (const [key, value] of Object.entries(annotations ?? {}))
    if (key !== RECORD_ANNOTATION && typeof value === 'string') room -= key.length + Buffer.byteLength(value);
  return room < AMPLE_BYTES ? room : Infinity;
}

export function ownerIn(entry: Entry | undefined, policy: string): Owner | undefined {
  return entry?.owners.find((owner) => owner.policy === policy);
}

/** Whether the owner is a gate whose taint taintkeeper removes. */
export function isOpenedByUs({ policy, external }: Owner): boolean {
  return policy.startsWith('StartupGate/') && !external;
}

export function hasDrain(record: TaintRecord | undefined): boolean {
  return !!record?.taints.some(({ owners }) => owners.some(({ drain }) => drain));
}

export function policiesIn(record: TaintRecord | undefined): string[] {
  return record?.taints.flatMap(({ owners }) => owners.map(({ policy }) => policy)) ?? [];
}
