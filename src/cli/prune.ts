// `prune`: removes every taint, annotation, condition and finalizer that taintkeeper owns.
import { setFinalizer } from '../controller/finalizer-loop.ts';
import { patchCondition } from '../controller/nodes/condition.ts';
import { patchTaints } from '../controller/nodes/writer.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { leftBehind } from '../diagnosis/removed-gates.ts';
import { oneLine, shellCommand } from '../diagnosis/text.ts';
import { describeAll } from '../diagnosis/wording/table.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { isHeld, type Lease } from '../kube/lease.ts';
import { keyOf, paths, policyPath, type KubeObject } from '../kube/paths.ts';
import { sleep } from '../kube/timing.ts';
import {
  INHERITED_ANNOTATION,
  RECORD_ANNOTATION,
  REMEDIATION_FINALIZER,
  TIMEOUT_CONDITION,
} from '../policy/names.ts';
import { own } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { DisplacedRecords } from '../state/displaced-records.ts';
import { readKnownGates, readSettings } from '../state/published.ts';
import { readNodePools } from '../state/read-autoscalers.ts';
import { compileStored } from '../state/stored-policy.ts';
import { trimNode, type RawNode } from '../state/trim-node.ts';
import { entryFor } from '../taints/ledger.ts';
import type { ClusterReader } from '../state/cluster-reader.ts';
import { writeRecord } from '../taints/record.ts';
import { describeFailure } from './errors.ts';
import { readerFor, type ClusterFlags } from './find-cluster.ts';
import { say, sayFinding, sayJson, sayTable, warn, withProgress } from './terminal.ts';

export interface PruneFlags extends ClusterFlags {
  dryRun?: boolean;
  wait?: boolean;
  output: 'text' | 'json';
}

/** What is taintkeeper's on one object, and the write that removes it. */
interface Cleaning {
  removes: string[];
  write(): Promise<unknown>;
}

interface Target<Raw extends KubeObject> {
  kind: string;
  path(where?: KubeObject['metadata']): string;
  /** What is kept of each listed object. By default, all but its status. */
  trim?(this: void, raw: Raw): Raw;
  plan(raw: Raw, client: KubeClient): Cleaning | undefined;
}

interface Result {
  removed: { object: string; removes: string[] }[];
  failures: string[];
}

const CONCURRENCY = 16;
const MAX_ATTEMPTS = 8;
const LEASE_WAIT_SECONDS = 60;

/** The record of a node that stays shut is kept, so that the next run names the node again. */
const nodesTarget = (stayShut: ReadonlySet<string>, records: DisplacedRecords): Target<RawNode> => ({
  kind: 'node',
  path: paths.nodes,
  plan(raw, client) {
    const node = records.applyTo(trimNode(raw));
    if (node.recordText === undefined) return undefined;
    if (!node.record) {
      const command = shellCommand('kubectl', 'annotate', 'node', node.name, `${RECORD_ANNOTATION}-`);
      throw new Error(
        `its record is unreadable. Remove any taint of taintkeeper's by hand, and then: ${command}`,
      );
    }
    const owned = node.taints.filter((taint) => entryFor(node, taint)?.added);
    const taints = node.taints.filter((taint) => !owned.includes(taint));
    const held =
      stayShut.has(node.name) && !node.recordRefusal ? node.record.taints.filter(({ added }) => !added) : [];
    const recordText = writeRecord({ taints: held });
    const removes = [
      ...owned.map((taint) => `taint ${formatTaint(taint)}`),
      ...(recordText || node.recordRefusal ? [] : [`annotation ${RECORD_ANNOTATION}`]),
    ];
    if (removes.length === 0) return undefined;
    return {
      removes,
      write: () => patchTaints(client, node.name, raw.metadata.resourceVersion, { taints, recordText }),
    };
  },
});

const CONDITIONS: Target<RawNode> = {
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

const REMEDIATIONS: Target<KubeObject> = {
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

const DAEMON_SETS: Target<KubeObject> = {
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

async function clean<Raw extends KubeObject>(
  target: Target<Raw>,
  reader: ClusterReader,
  dryRun: boolean,
  result: Result,
) {
  const { client } = reader;
  async function cleanOne(raw: Raw | undefined, attempt = 1): Promise<string[] | undefined> {
    const cleaning = raw && target.plan(raw, client);
    try {
      if (cleaning && !dryRun) await unlessMissing(cleaning.write());
      return cleaning?.removes;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
      return cleanOne(await unlessMissing(client.get<Raw>(target.path(raw?.metadata))), attempt + 1);
    }
  }
  const { trim = (raw: Raw) => ({ ...raw, status: undefined }) } = target;
  const objects = await reader.listIfInstalled(target.path(), trim);
  const waiting = objects.entries();
  await withProgress(async (show) => {
    const work = async (): Promise<void> => {
      for (const [index, raw] of waiting) {
        const object = `${target.kind}/${keyOf(raw.metadata)}`;
        show(`Pruning ${target.kind} ${index + 1} of ${objects.length}`);
        const removes = await cleanOne(raw).catch(
          (error) => void result.failures.push(oneLine(`${object}: ${describeFailure(error)}`)),
        );
        if (removes) result.removed.push({ object, removes });
      }
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
  });
}

/** A running controller would put everything back. */
async function requireNoLeader(reader: ClusterReader, { wait, dryRun }: PruneFlags): Promise<void> {
  for (let waited = 0; ; waited++) {
    const lease = await reader.lease();
    if (!lease || !isHeld(lease, reader.client.now())) return;
    const message = `${lease.spec.holderIdentity} holds the lease ${keyOf(lease.metadata)}`;
    if (dryRun) return warn(`${message}, so a real run would be refused`);
    if (!wait || waited === LEASE_WAIT_SECONDS)
      throw new Error(`${message}. Uninstall taintkeeper first; --wait waits for the lease to run out`);
    await sleep(1000);
  }
}

async function readLeftBehind(
  reader: ClusterReader,
  lease: Lease | undefined,
  records: DisplacedRecords,
): Promise<Finding[]> {
  const [nodes, pools, stored] = await Promise.all([
    reader.list(paths.nodes(), (raw: RawNode) => records.applyTo(trimNode(raw))),
    readNodePools(reader).catch((error) => {
      warn(`NodePools are not checked: ${describeFailure(error)}`);
      return [];
    }),
    reader.policies(),
  ]);
  return leftBehind(nodes, pools, readKnownGates(lease), compileStored(stored, readSettings(lease)));
}

export async function prune(flags: PruneFlags): Promise<void> {
  const { dryRun = false } = flags;
  const reader = readerFor(flags);
  await requireNoLeader(reader, flags);
  const result: Result = { removed: [], failures: [] };
  const lease = await reader.lease();
  const records = new DisplacedRecords(lease);
  const left = await readLeftBehind(reader, lease, records);
  const stayShut = new Set(left.flatMap((finding) => ('node' in finding ? finding.node : [])));
  await clean(nodesTarget(stayShut, records), reader, dryRun, result);
  // A finalizer comes off only after its taint.
  if (result.failures.length === 0) await clean(REMEDIATIONS, reader, dryRun, result);
  await clean(CONDITIONS, reader, dryRun, result);
  await clean(DAEMON_SETS, reader, dryRun, result);

  const removed = result.removed.toSorted((a, b) => a.object.localeCompare(b.object));
  const rows = removed.flatMap(({ object, removes }) => removes.map((what) => [object, what]));
  const findings = describeAll(left);
  if (flags.output === 'json') sayJson({ dryRun, removed, failures: result.failures, findings });
  else if (rows.length > 0) sayTable([['OBJECT', dryRun ? 'WOULD REMOVE' : 'REMOVED'], ...rows]);
  else if (result.failures.length + findings.length === 0) say('Nothing to prune.');
  if (flags.output === 'text') for (const finding of findings) sayFinding(finding);
  if (findings.length > 0) process.exitCode = 1;
  if (result.failures.length > 0)
    throw new Error(`not everything was pruned:\n${result.failures.join('\n')}`);
}
