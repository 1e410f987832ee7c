// The Node annotation that says which policies own which taints.
import * as z from 'zod';
import { parseStored } from '../policy/stored.ts';
import { compareText, listOf } from '../scheduling/objects.ts';
import { taintId } from '../scheduling/taints.ts';

const time = z.iso.datetime();
const flag = z.literal(true).optional();

const ownerSchema = z.object({
  policy: z.string(),
  /** Absent in what admission wrote, which must not read a clock. The Node's creation stands in. */
  since: time.optional(),
  /** A gate that waits for the gates it comes after, or for a node that was down as it closed. */
  held: flag,
  /** When that wait ended, and the gate's clocks started. */
  started: time.optional(),
  /** Every agent has had a pod. Written only once it matters, to spare most nodes a write. */
  scheduled: flag,
  timedOut: flag,
  /** Why taintkeeper closed a node that was open. */
  closedFor: z
    .enum(['Reboot', 'RemediationEnd', 'AgentUnready', 'CatchUp', 'NodeDown'])
    .optional()
    .catch(undefined),
  /** The agent lifts this taint, so it strands nothing when the gate goes. */
  external: flag,
  /** The NodeFeatures that a rule matched on, so that their disappearance is noticed. */
  sources: listOf(z.string()).optional(),
  /** A remediation vouches that the machine is off. */
  fenced: flag,
  /** A fenced node came back, so the fencing is void. */
  returned: flag,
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

const recordSchema = z.object({
  version: z.literal(1),
  taints: listOf(entrySchema),
  /** Slots of a NoExecute budget that this node has freed and that may not be used again yet. */
  rested: listOf(z.object({ policy: z.string(), until: time })).optional(),
  /** Gates whose agents this open node lacks. If this is lost, they count again after `readinessTimeout`. */
  uncovered: listOf(uncoveredSchema).optional().catch(undefined),
  /** The boot that the node was in when it was last `seen`, and after a reboot when it `began`. If this is lost, no reboot is known. */
  boot: z
    .object({ id: z.string(), seen: time, began: z.object({ after: time, by: time }).optional() })
    .optional()
    .catch(undefined),
});
export type TaintRecord = Omit<z.infer<typeof recordSchema>, 'version'>;

const EMPTY: TaintRecord = { taints: [] };

/** Undefined when the annotation is there but unreadable. */
export function readRecord(text: unknown): TaintRecord | undefined {
  return text === undefined ? EMPTY : parseStored(recordSchema, text);
}

/** The same text for the same content. Undefined when there is nothing to record. */
export function writeRecord({ taints, rested = [], uncovered = [], boot }: TaintRecord): string | undefined {
  if (taints.length + rested.length + uncovered.length === 0 && !boot) return undefined;
  const byPolicy = (a: { policy: string }, b: { policy: string }): number => compareText(a.policy, b.policy);
  const record = {
    version: 1,
    taints: taints
      .map((entry) => ({ ...entry, owners: entry.owners.toSorted(byPolicy) }))
      .toSorted((a, b) => compareText(taintId(a), taintId(b))),
    rested: rested.length > 0 ? rested.toSorted(byPolicy) : undefined,
    uncovered: uncovered.length > 0 ? uncovered.toSorted(byPolicy) : undefined,
    boot,
  };
  // Parsing puts the keys in the schema's order.
  return JSON.stringify(recordSchema.parse(record));
}

export function ownerIn(entry: Entry | undefined, policy: string): Owner | undefined {
  return entry?.owners.find((owner) => owner.policy === policy);
}

/** Whether the owner is a gate whose taint taintkeeper removes. */
export function isOpenedByUs({ policy, external }: Owner): boolean {
  return policy.startsWith('StartupGate/') && !external;
}

export function policiesIn(record: TaintRecord | undefined): string[] {
  return record?.taints.flatMap(({ owners }) => owners.map(({ policy }) => policy)) ?? [];
}
