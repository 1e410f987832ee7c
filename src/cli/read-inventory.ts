// The input of `plan` and `init`: the files that are given, or else the cluster.
import { inventoryIn, withPolicyFiles } from '../manifests/inventory-files.ts';
import { manifestsOf, readSourceFiles } from '../manifests/read.ts';
import { UsageError } from '../policy/usage-error.ts';
import type { Inventory, OtherObject } from '../rehearsal/inventory.ts';
import type { ClusterFlags } from './values.ts';
import { warnOfUnknownLabel, warnOfUnreadPipe } from './input-warnings.ts';
import { warn } from './terminal.ts';

export interface InventoryFlags extends ClusterFlags {
  policy?: string[];
  groupBy?: string;
  /** The kinds of `others` to list in a cluster. Left out: all. */
  others?: (inventory: Inventory) => OtherObject['kind'][];
}

async function manifestsFrom(files: readonly string[], what: string) {
  const sources = await readSourceFiles(files);
  // A `helm template` that fails leaves an empty file or pipe, which must not pass for a cluster without agents.
  const empty = sources.find(({ documents }) => documents.every(({ value }) => value === null));
  if (empty) throw new UsageError(`${empty.name}: holds no ${what}`);
  return manifestsOf(sources);
}

async function fromCluster(flags: InventoryFlags): Promise<Inventory> {
  warnOfUnreadPipe(flags);
  const reader = (await import('./find-cluster.ts')).readerFor(flags);
  const { readClusterInventory, readOthers } = await import('../state/read-inventory.ts');
  const inventory = await readClusterInventory(reader, warn);
  return { ...inventory, others: await readOthers(reader, warn, flags.others?.(inventory)) };
}

export async function readInventory(files: readonly string[], flags: InventoryFlags): Promise<Inventory> {
  const added = await manifestsFrom(flags.policy ?? [], 'policy');
  const inventory =
    files.length > 0
      ? inventoryIn(await manifestsFrom(files, 'object'), Date.now())
      : await fromCluster(flags);
  const { groupBy } = flags;
  warnOfUnknownLabel(groupBy, inventory.nodes);
  return withPolicyFiles({ ...inventory, groupBy }, added);
}
