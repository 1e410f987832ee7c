// A migration: 0.1.0 kept on the Lease the records of Nodes whose annotations were full. The Lease is changed last,
// so after a crash the next leader does it all again.
import { untaint } from '../diagnosis/wording/fixes.ts';
import { describe } from '../diagnosis/wording/table.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import type { Lease } from '../kube/lease.ts';
import { paths } from '../kube/paths.ts';
import { sleep } from '../kube/timing.ts';
import type { NodeView } from '../model/node.ts';
import { ABANDONED_ANNOTATION, RECORD_ANNOTATION, RECORDS_ANNOTATION } from '../policy/names.ts';
import { own } from '../scheduling/objects.ts';
import { ownedOnLease, readAbandoned, readLeaseRecords } from '../state/published.ts';
import { trimNode, type RawNode } from '../state/trim-node.ts';
import { causeOf, reportFailure, type LeaderContext } from './context.ts';
import { fitting, MAX_ABANDONED_BYTES } from './lease-limits.ts';
import { tell } from './nodes/writer.ts';

/** No gate opens meanwhile. Tries are counted, not timed, so that a slow API server costs no Node its record. */
const MAX_TRIES = 4;
const RETRY_MS = 1000;

/** Keeps trying for the whole term, since no node can be planned without this list either. */
async function findNodes(context: LeaderContext, records: ReadonlyMap<string, string>): Promise<NodeView[]> {
  const { client, signal } = context;
  while (records.size > 0 && !signal.aborted) {
    try {
      return await client.list(paths.nodes(), { signal }, (raw: RawNode) =>
        records.has(raw.metadata.uid) ? trimNode(raw) : undefined,
      );
    } catch (error) {
      reportFailure(context, 'nodes', RECORDS_ANNOTATION, error);
      await sleep(RETRY_MS, signal);
    }
  }
  return [];
}

/** Returns why the record could not be moved, if so. */
async function move(
  { client, signal }: LeaderContext,
  { name, uid }: NodeView,
  text: string | undefined,
): Promise<string | undefined> {
  const path = paths.nodes({ name });
  const hasRecord = ({ metadata }: RawNode): boolean =>
    own(metadata.annotations, RECORD_ANNOTATION) !== undefined;
  for (let tries = 1; ; tries++) {
    try {
      const node = await unlessMissing(client.get<RawNode>(path, { signal }));
      if (node?.metadata.uid !== uid || hasRecord(node)) return undefined;
      const metadata = {
        resourceVersion: node.metadata.resourceVersion,
        annotations: { [RECORD_ANNOTATION]: text },
      };
      const written = await client.patch<RawNode>(path, 'merge', { metadata }, { signal });
      return hasRecord(written)
        ? undefined
        : `a webhook or admission policy removed ${RECORD_ANNOTATION} from the write`;
    } catch (error) {
      if (tries === MAX_TRIES || hasStatus(error, 400, 403, 413, 422)) return causeOf(error);
      await sleep(RETRY_MS, signal);
      if (signal.aborted) return causeOf(error);
    }
  }
}

/** Never rejects. */
export async function moveLeaseRecords(context: LeaderContext, lease: Lease | undefined): Promise<void> {
  if (!lease || own(lease.metadata.annotations, RECORDS_ANNOTATION) === undefined) return;
  const records = readLeaseRecords(lease);
  const nodes = await findNodes(context, records);
  const causes = await Promise.all(nodes.map((node) => move(context, node, records.get(node.uid))));
  if (context.signal.aborted) return;

  // An Event expires, so the commands learn from the Lease which taints nothing will remove.
  const abandoned = readAbandoned(lease);
  for (const [index, node] of nodes.entries()) {
    if (causes[index] === undefined) continue;
    const taints = ownedOnLease(node, records);
    if (taints.length > 0)
      abandoned.set(
        node.uid,
        taints.map(({ key, value, effect }) => ({ key, value, effect })),
      );
    const { reason, message } = describe({ type: 'taints-abandoned', nodeName: node.name, taints });
    const advice = taints.map((taint) => ` Run \`${untaint(node.name, taint)}\`.`).join('');
    tell(context, node, {
      type: 'Warning',
      reason,
      message: `${message}${advice} The write failed with: ${causes[index]}`,
    });
  }
  const annotations = {
    [RECORDS_ANNOTATION]: null,
    [ABANDONED_ANNOTATION]:
      abandoned.size > 0 ? JSON.stringify(fitting([...abandoned], MAX_ABANDONED_BYTES)) : null,
  };
  await context.client
    .patch(paths.leases(lease.metadata), 'merge', { metadata: { annotations } })
    .catch((error) => reportFailure(context, 'nodes', RECORDS_ANNOTATION, error));
}
