// What the leader publishes on its Lease, because only it can know.
import * as z from 'zod';
import type { InstallationFinding } from '../diagnosis/findings.ts';
import type { KnownGate } from '../model/observed.ts';
import type { Lease } from '../kube/lease.ts';
import { podMatcherWith } from '../policy/fields.ts';
import {
  ABANDONED_ANNOTATION,
  FINDINGS_ANNOTATION,
  GATES_ANNOTATION,
  RECORDS_ANNOTATION,
  REPLACEMENTS_ANNOTATION,
  SETTINGS_ANNOTATION,
} from '../policy/names.ts';
import { nodeLimit } from '../policy/node-limit.ts';
import { parseStored } from '../policy/stored.ts';
import { own, taintSchema, tolerationSchema, type Taint } from '../scheduling/objects.ts';
import { sameTaint } from '../scheduling/taints.ts';
import type { NodeView } from '../model/node.ts';
import { entryFor } from '../model/ownership.ts';
import { readRecord } from '../model/record.ts';
import { DEFAULT_SETTINGS, type Settings } from '../model/view.ts';
import type { Replacement } from '../model/replacements.ts';

const taint: z.ZodType<Taint> = taintSchema;

const settingsSchema = z.object({
  enableTaints: z.boolean(),
  replaceNodes: z.boolean().optional(),
  repair: z.boolean().default(true),
  maxRemediations: nodeLimit,
  budgetRestMs: z.number(),
});

export function readSettings(lease: Lease | undefined): Settings {
  return (
    parseStored(settingsSchema, own(lease?.metadata.annotations, SETTINGS_ANNOTATION)) ?? DEFAULT_SETTINGS
  );
}

const knownGatesSchema = z.array(
  z.object({
    policy: z.string(),
    taint,
    agents: z.array(podMatcherWith({ except: z.array(z.string()).optional() })).optional(),
  }),
);

export function readKnownGates(lease: Lease | undefined): KnownGate[] {
  return parseStored(knownGatesSchema, own(lease?.metadata.annotations, GATES_ANNOTATION)) ?? [];
}

const replacementsSchema = z.array(
  z.object({
    pool: z.string(),
    nodeUid: z.string(),
    at: z.number(),
    count: z.number(),
    generation: z.number().optional(),
  }),
);

export function readReplacements(lease: Lease | undefined): Replacement[] {
  return parseStored(replacementsSchema, own(lease?.metadata.annotations, REPLACEMENTS_ANNOTATION)) ?? [];
}

const findingsSchema = z.object({
  /** The annotation stays on the Lease after the leader that wrote it has gone. */
  holder: z.string(),
  /** For how long the holder has not managed to read the cluster, if that is too long. */
  stalledSeconds: z.number().optional(),
  /** By node. */
  refusals: z.array(z.tuple([z.string(), z.string()])),
  /** How many more nodes have one. */
  moreRefusals: z.number(),
  contests: z.array(
    z.object({
      node: z.string(),
      policy: z.string(),
      taint,
      wanted: z.enum(['added', 'removed']),
      retryAt: z.number(),
    }),
  ),
  repairs: z.array(
    z.discriminatedUnion('type', [
      z.object({
        type: z.literal('not-repaired'),
        policy: z.string(),
        daemonSet: z.object({
          namespace: z.string(),
          name: z.string(),
          owner: z.object({ kind: z.string(), name: z.string() }).optional(),
        }),
        taint,
        failure: z.enum(['off', 'refused', 'not-taken', 'reverted', 'failed']),
        cause: z.string().optional(),
      }),
      z.object({
        type: z.literal('toleration-forbidden'),
        policy: z.string(),
        namespace: z.string(),
        name: z.string(),
        refused: z.array(tolerationSchema),
      }),
    ]),
  ),
  notSelected: z
    .array(z.object({ type: z.literal('not-selected'), policy: z.string(), cause: z.string() }))
    .default([]),
  watches: z.array(z.object({ type: z.literal('watch-failing'), resource: z.string(), cause: z.string() })),
});
export type LeaderFindings = z.infer<typeof findingsSchema>;

/** Undefined unless they are the present holder's. */
export function readLeaderFindings(lease: Lease | undefined): LeaderFindings | undefined {
  const findings = parseStored(findingsSchema, own(lease?.metadata.annotations, FINDINGS_ANNOTATION));
  return findings?.holder === lease?.spec.holderIdentity ? findings : undefined;
}

/**
 * If the list of refusals is truncated, assume that a due write which is not listed was refused for the same
 * cause as the first.
 */
export function refusalOf(
  node: string,
  isDue: boolean,
  findings: LeaderFindings | undefined,
): string | undefined {
  const { refusals = [], moreRefusals = 0 } = findings ?? {};
  const [first] = refusals;
  const likeFirst =
    first && isDue && moreRefusals > 0
      ? `probably for the same cause as on ${first[0]}: ${first[1]}`
      : undefined;
  return refusals.find(([name]) => name === node)?.[1] ?? likeFirst;
}

const recordsSchema = z.array(z.tuple([z.string(), z.object({ text: z.string() })]));

/** The records that 0.1.0 kept on the Lease, by the Node's UID. */
export function readLeaseRecords(lease: Lease | undefined): Map<string, string> {
  const stored = parseStored(recordsSchema, own(lease?.metadata.annotations, RECORDS_ANNOTATION)) ?? [];
  return new Map(stored.flatMap(([uid, { text }]) => (readRecord(text) ? [[uid, text]] : [])));
}

/** The node's taints that are taintkeeper's by a record on the Lease. A record on the Node itself is newer. */
export function ownedOnLease(node: NodeView, records: ReadonlyMap<string, string>): Taint[] {
  if (node.recordText !== undefined) return [];
  const record = readRecord(records.get(node.uid));
  return node.taints.filter((each) => entryFor({ record }, each)?.added);
}

const abandonedSchema = z.array(z.tuple([z.string(), z.array(taint)]));

/** By the Node's UID. */
export function readAbandoned(lease: Lease | undefined): Map<string, Taint[]> {
  return new Map(parseStored(abandonedSchema, own(lease?.metadata.annotations, ABANDONED_ANNOTATION)));
}

/** A node is reported for as long as it has an abandoned taint. */
export function abandonedTaints(lease: Lease | undefined, nodes: readonly NodeView[]): InstallationFinding[] {
  const abandoned = readAbandoned(lease);
  return nodes.flatMap((node) => {
    const taints = (abandoned.get(node.uid) ?? []).filter(
      (each) => node.taints.some((present) => sameTaint(present, each)) && !entryFor(node, each)?.added,
    );
    return taints.length > 0 ? [{ type: 'taints-abandoned', nodeName: node.name, taints }] : [];
  });
}
