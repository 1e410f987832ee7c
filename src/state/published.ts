// What the leader publishes on its Lease, because only it can know.
import * as z from 'zod';
import type { Lease } from '../kube/lease.ts';
import { SETTINGS_ANNOTATION } from '../policy/names.ts';
import { nodeLimit } from '../policy/node-limit.ts';
import { parseStored } from '../policy/stored.ts';
import { own } from '../scheduling/objects.ts';
import { DEFAULT_SETTINGS, type Settings } from '../taints/cluster-view.ts';

const settingsSchema = z.object({
  enableTaints: z.boolean(),
  maxRemediations: nodeLimit,
  budgetRestMs: z.number(),
});

export function readSettings(lease: Lease | undefined): Settings {
  return (
    parseStored(settingsSchema, own(lease?.metadata.annotations, SETTINGS_ANNOTATION)) ?? DEFAULT_SETTINGS
  );
}
