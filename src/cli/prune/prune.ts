// `prune`: removes every taint, annotation, condition and finalizer that taintkeeper owns.
import type { Finding } from '../../diagnosis/findings.ts';
import { leftBehind } from '../../diagnosis/removed-gates.ts';
import { oneLine } from '../../diagnosis/text.ts';
import { describeAll } from '../../diagnosis/wording/table.ts';
import { hasStatus, unlessMissing } from '../../kube/errors.ts';
import { isHeld } from '../../kube/lease.ts';
import { keyOf, paths, type KubeObject } from '../../kube/paths.ts';
import { sleep } from '../../kube/timing.ts';
import type { NodeView } from '../../model/node.ts';
import { entryFor } from '../../model/ownership.ts';
import { isSharedTaint } from '../../policy/shared-taint.ts';
import { abandonedTaints, ownedOnLease, readKnownGates, readLeaseRecords } from '../../state/published.ts';
import { readNodePools } from '../../state/read-autoscalers.ts';
import type { ClusterReader, Release } from '../../state/cluster-reader.ts';
import { describeFailure } from '../errors.ts';
import { readerFor, type ReportFlags } from '../find-cluster.ts';
import { say, sayFinding, sayJson, sayTable, warn, withProgress } from '../terminal.ts';
import { CONDITIONS, DAEMON_SETS, nodesTarget, REMEDIATIONS, type Target } from './targets.ts';

export interface PruneFlags extends ReportFlags {
  dryRun?: boolean;
  wait?: boolean;
  namespace?: string;
}

interface Result {
  removed: { object: string; removes: string[] }[];
  failures: string[];
}

const CONCURRENCY = 16;
const MAX_ATTEMPTS = 8;
const LEASE_WAIT_SECONDS = 60;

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

/** Once the registration is gone, only the user can say where the release was. */
async function warnOfOtherLeases(reader: ClusterReader): Promise<void> {
  const home = await reader.home();
  const others = home.registration ? [] : await reader.namespacesWithLeases();
  for (const namespace of others.filter((each) => each !== home.namespace))
    warn(
      `a Lease in the namespace ${namespace} has taintkeeper's label, and is ignored. If you did install taintkeeper there, run again with --namespace ${namespace}`,
    );
}

/** A template holds nothing to remove, but a health check may depend on it. */
async function warnOfTemplates(reader: ClusterReader): Promise<void> {
  const names = await reader
    .listIfInstalled(paths.remediationTemplates(), ({ metadata }: KubeObject) => metadata.name)
    .catch((error) => {
      warn(`NodeRemediationTemplates are not checked: ${describeFailure(error)}`);
      return [];
    });
  for (const name of names)
    warn(
      `remove NodeRemediationTemplate/${name} from every NodeHealthCheck before you delete the CRDs. A NodeHealthCheck with a missing template stops all its remediations`,
    );
}

/** A running controller would put everything back. */
async function requireNoLeader(reader: ClusterReader, { wait, dryRun }: PruneFlags): Promise<void> {
  for (let waited = 0; ; waited++) {
    const lease = await reader.lease();
    if (!lease || !isHeld(lease, reader.client.now())) return;
    const message = `${lease.spec.holderIdentity} holds the lease ${keyOf(lease.metadata)}`;
    if (dryRun) return warn(`${message}, so prune without --dry-run would refuse to run`);
    if (!wait || waited === LEASE_WAIT_SECONDS)
      throw new Error(
        `${message}. Uninstall taintkeeper first. If you just did, add --wait to wait for the lease to expire`,
      );
    await sleep(1000);
  }
}

/** Only Karpenter's pools can be read. Any other shows in a node that came with the shared taint. */
function warnOfOtherPools(nodes: readonly NodeView[]): void {
  const names = nodes
    .filter(
      (node) =>
        !node.karpenter && node.taints.some((taint) => isSharedTaint(taint) && !entryFor(node, taint)?.added),
    )
    .map(({ name }) => name);
  if (names.length > 0)
    warn(
      `the shared taint was not added by taintkeeper on ${names.length} of the nodes, such as ${names[0]}. Remove it from their node pools, or new nodes will stay closed`,
    );
}

async function readLeftBehind(reader: ClusterReader, { lease, policies }: Release): Promise<Finding[]> {
  const [nodes, pools] = await Promise.all([
    reader.nodes(),
    readNodePools(reader).catch((error) => {
      warn(`NodePools are not checked: ${describeFailure(error)}`);
      return [];
    }),
  ]);
  warnOfOtherPools(nodes);
  // What is taintkeeper's by a record on the Lease is about to be removed.
  const records = readLeaseRecords(lease);
  const pruned = nodes.map((node) => {
    const owned = ownedOnLease(node, records);
    return { ...node, taints: node.taints.filter((taint) => !owned.includes(taint)) };
  });
  return [...leftBehind(pruned, pools, readKnownGates(lease), policies), ...abandonedTaints(lease, pruned)];
}

export async function prune(flags: PruneFlags): Promise<void> {
  const { dryRun = false } = flags;
  const reader = readerFor(flags);
  if (flags.namespace) reader.formerNamespace = flags.namespace;
  else await warnOfOtherLeases(reader);
  await requireNoLeader(reader, flags);
  await warnOfTemplates(reader);
  const result: Result = { removed: [], failures: [] };
  const release = await reader.release();
  const left = await readLeftBehind(reader, release);
  const stayClosed = new Set(left.flatMap((finding) => ('node' in finding ? finding.node : [])));
  await clean(nodesTarget(stayClosed, readLeaseRecords(release.lease)), reader, dryRun, result);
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
