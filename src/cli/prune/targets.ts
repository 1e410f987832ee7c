// What taintkeeper leaves on each kind of object, and the write that takes it off.
import { setFinalizer } from '../../controller/finalizer-loop.ts';
import { patchCondition } from '../../controller/nodes/condition.ts';
import { patchTaints } from '../../controller/nodes/writer.ts';
import { shellCommand } from '../../diagnosis/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { paths, policyPath, type KubeObject } from '../../kube/paths.ts';
import {
  INHERITED_ANNOTATION,
  RECORD_ANNOTATION,
  REMEDIATION_FINALIZER,
  TIMEOUT_CONDITION,
} from '../../policy/names.ts';
import { isSharedTaint } from '../../policy/shared-taint.ts';
import { own } from '../../scheduling/objects.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { ownedOnLease } from '../../state/published.ts';
import { trimNode, type RawNode } from '../../state/trim-node.ts';
import { entryFor } from '../../model/ownership.ts';
import { writeRecord } from '../../model/record.ts';

/** What is taintkeeper's on one object, and the write that removes it. */
interface Cleaning {
  removes: string[];
  write(): Promise<unknown>;
}

export interface Target<Raw extends KubeObject> {
  kind: string;
  path(where?: KubeObject['metadata']): string;
  /** What is kept of each listed object. By default, all but its status. */
  trim?(this: void, raw: Raw): Raw;
  plan(raw: Raw, client: KubeClient): Cleaning | undefined;
}

/** The record of a node that stays closed is kept, so that the next run names the node again. */
export const nodesTarget = (
  stayClosed: ReadonlySet<string>,
  leaseRecords: ReadonlyMap<string, string>,
): Target<RawNode> => ({
  kind: 'node',
  path: paths.nodes,
  plan(raw, client) {
    const node = trimNode(raw);
    if (!node.record) {
      const command = shellCommand('kubectl', 'annotate', 'node', node.name, `${RECORD_ANNOTATION}-`);
      throw new Error(
        `its record is unreadable, so prune cannot tell which taints taintkeeper added. Remove those by hand, and then run: ${command}`,
      );
    }
    const owned = [
      ...node.taints.filter((taint) => isSharedTaint(taint) || entryFor(node, taint)?.added),
      ...ownedOnLease(node, leaseRecords),
    ];
    const taints = node.taints.filter((taint) => !owned.includes(taint));
    const held = stayClosed.has(node.name)
      ? node.record.taints.filter((entry) => !entry.added && !isSharedTaint(entry))
      : [];
    const recordText = writeRecord({ taints: held });
    const removes = [
      ...owned.map((taint) => `taint ${formatTaint(taint)}`),
      ...(recordText || node.recordText === undefined ? [] : [`annotation ${RECORD_ANNOTATION}`]),
    ];
    if (removes.length === 0) return undefined;
    return {
      removes,
      write: () => patchTaints(client, node.name, raw.metadata.resourceVersion, { taints, recordText }),
    };
  },
});

export const CONDITIONS: Target<RawNode> = {
  kind: 'node',
  path: paths.nodes,
  trim: ({ metadata, status }) => ({ metadata, status: { conditions: status?.conditions } }),
  plan: (raw, client) =>
    raw.status?.conditions?.some(({ type }) => type === TIMEOUT_CONDITION)
      ? {
          removes: [`condition ${TIMEOUT_CONDITION}`],
          write: () => patchCondition(client, trimNode(raw), undefined),
        }
      : undefined,
};

export const REMEDIATIONS: Target<KubeObject> = {
  kind: 'noderemediation',
  path: (where) => policyPath('NodeRemediation', where?.name),
  plan: ({ metadata }, client) =>
    metadata.finalizers?.includes(REMEDIATION_FINALIZER)
      ? {
          removes: [`finalizer ${REMEDIATION_FINALIZER}`],
          write: () => setFinalizer(client, metadata, false),
        }
      : undefined,
};

export const DAEMON_SETS: Target<KubeObject> = {
  kind: 'daemonset',
  path: paths.daemonSets,
  plan({ metadata }, client) {
    if (own(metadata.annotations, INHERITED_ANNOTATION) === undefined) return undefined;
    const patch = { metadata: { annotations: { [INHERITED_ANNOTATION]: null } } };
    return {
      removes: [`annotation ${INHERITED_ANNOTATION}`],
      write: () => client.patch(paths.daemonSets(metadata), 'merge', patch),
    };
  },
};
