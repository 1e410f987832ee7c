// Deletes the Nodes that `onTimeout: Replace` picks. One renewal of the Lease stores the choice, and only what is read
// back from the Lease is deleted, so no leader can lose count.
import type { NodeState } from '../diagnosis/findings.ts';
import { diagnoseNode } from '../diagnosis/node.ts';
import { notReplacedEvent, replacedEvent } from '../diagnosis/wording/events.ts';
import { isSuccessfulJoin, nextReplacements, type Candidate } from '../gates/replace.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import type { NodeView } from '../model/node.ts';
import type { Replacement } from '../model/replacements.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import { trimWatchedNode, type RawNode } from '../state/trim-node.ts';
import { causeOf, reportFailure, type LeaderContext } from './context.ts';
import type { NodeLoop } from './nodes/loop.ts';
import { tell } from './nodes/writer.ts';

export function replaceLoop(context: LeaderContext, cache: LeaderCache, nodes: NodeLoop): WorkQueue {
  const { client, publisher, state, metrics, now } = context;
  const openedAt = new Map<string, number>();
  /** By pool, the UID of the Node whose failed deletion has had its Event. */
  const refused = new Map<string, string>();
  const isSure = (): boolean => !context.signal.aborted && state.isCompiled && cache.isWarm;

  function candidatesIn(node: NodeView | undefined, states: readonly NodeState[]): Candidate[] {
    return states.flatMap((each) => {
      if (!node || each.type !== 'timed-out' || each.verdict !== 'Replace' || each.dryRun) return [];
      return cache.policies.gates.filter(({ id }) => id === each.policy).map((gate) => ({ node, gate }));
    });
  }

  async function replace(name: string): Promise<void> {
    const raw = await unlessMissing(client.get<RawNode>(paths.nodes({ name })));
    const last = publisher.replacements.find(({ nodeUid }) => nodeUid === raw?.metadata.uid);
    if (!raw || !last || !isSure()) return;
    const node = trimWatchedNode(raw, { previous: cache.node(name), now: now() });
    const [candidate] = candidatesIn(node, diagnoseNode(node, nodes.view(), now()).states);
    if (!candidate) return;
    const { uid, resourceVersion } = raw.metadata;
    try {
      await client.delete(paths.nodes({ name }), { preconditions: { uid, resourceVersion } });
    } catch (error) {
      // The Node has changed, and the next renewal judges it afresh.
      if (hasStatus(error, 404, 409)) return;
      if (refused.get(last.pool) !== uid) tell(context, node, notReplacedEvent(causeOf(error)));
      refused.set(last.pool, uid);
      throw error;
    }
    metrics.replacements.inc({ gate: candidate.gate.name });
    tell(context, node, replacedEvent(candidate.gate.id, last));
  }

  const queue = new WorkQueue({
    concurrency: 2,
    work: replace,
    onError: (name, error) => reportFailure(context, 'replacements', name, error),
  });

  nodes.on('written', ({ karpenter }, plan) => {
    if (karpenter && isSuccessfulJoin(plan.gates)) openedAt.set(karpenter.pool, now());
  });
  publisher.on('replacements', () => {
    for (const name of nodes.index.allNodes('timed-out')) nodes.queue.add(name);
  });
  publisher.nextReplacements = (stored): readonly Replacement[] => {
    if (!isSure() || !nodes.isCurrent()) return stored;
    const candidates = [...nodes.index.allNodes('timed-out')].flatMap((name) =>
      candidatesIn(cache.node(name), nodes.index.on(name)),
    );
    for (const { node } of candidates)
      if (stored.some(({ nodeUid }) => nodeUid === node.uid)) queue.add(node.name);
    const next = nextReplacements(stored, { nodes: cache.nodes.values(), candidates, openedAt, now: now() });
    for (const pool of openedAt.keys()) if (!stored.some((each) => each.pool === pool)) openedAt.delete(pool);
    return next;
  };
  return queue;
}
