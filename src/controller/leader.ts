// Wires the leader's loops together for one term.
import { LeaderCache } from '../state/leader-cache.ts';
import type { StoredPolicy } from '../state/stored-policy.ts';
import { leaderGauges } from './gauges.ts';
import type { LeaderContext } from './context.ts';
import { announceDrains } from './drain-events.ts';
import { EvictionLoop } from './eviction-loop.ts';
import { finalizerLoop } from './finalizer-loop.ts';
import { moveLeaseRecords } from './move-lease-records.ts';
import { NodeLoop } from './nodes/loop.ts';
import { RepairLoop } from './repair-loop.ts';
import { replaceLoop } from './replace-loop.ts';
import { reportFor, watchFindings, type Loops } from './reports.ts';
import { ScopeLoop } from './scope-loop.ts';
import { StatusLoop } from './status-loop.ts';
import { wakeForBudgets } from './nodes/waiting.ts';

export async function lead(context: LeaderContext): Promise<void> {
  const { state, signal, metrics, events, health, publisher } = context;
  const cache = new LeaderCache(context, state, context.settings, () => publisher.knownGates);
  const nodes = new NodeLoop(context, cache);
  const finalizers = finalizerLoop(context, cache, nodes);
  const replacements = replaceLoop(context, cache, nodes);
  const repair = new RepairLoop(context, cache, nodes, (policy) => status.refresh(policy));
  announceDrains(context, cache, nodes);
  const evictions = new EvictionLoop(context, cache, (node) => {
    for (const { id } of cache.remediationsOf(node)) status.refresh(id);
  });
  const scope = new ScopeLoop(context, () => refreshAll());
  const loops: Loops = { state, cache, evictions, nodes, repair, scope, health };
  const status: StatusLoop = new StatusLoop(context, (policy) => reportFor(policy, loops));

  const refresh = ({ id, parsed }: StoredPolicy): void => {
    status.refresh(id);
    if (parsed.kind === 'NodeRemediation') finalizers.add(parsed.name);
  };
  const refreshAll = (): void => {
    for (const policy of state.allStored()) refresh(policy);
    repair.wake({ stale: true });
  };
  const onObject = (_?: StoredPolicy, after?: StoredPolicy): void => after && refresh(after);
  const onPinned = (id: string): void => status.queue.add(id);
  state.on('sources', refreshAll).on('object', onObject).on('pinned', onPinned);
  nodes.on('current', refreshAll).on('findings', (policy) => {
    status.refresh(policy);
    repair.wake();
  });
  cache.on('daemonSets', refreshAll);
  cache.on('node', (node) => {
    for (const { id, name } of cache.remediationsOf(node)) {
      status.refresh(id);
      finalizers.add(name);
    }
    // Any node may have been the last that taintkeeper can use.
    for (const { id } of cache.policies.rules) status.refresh(id);
    repair.wake();
  });

  const remember = (): void => publisher.remember(state.policies);
  remember();
  state.on('policies', remember);
  health.on('change', refreshAll);
  publisher.on('gates', () => cache.emit('all'));
  publisher.sources = () => ({
    refusals: [...nodes.refused],
    contests: nodes.writeConflicts.all(),
    repairs: repair.findings,
    notSelected: scope.findings,
    watches: watchFindings(health).filter((finding) => finding.type === 'watch-failing'),
  });

  publisher.isWorking = () => !signal.aborted && cache.isWarm;

  metrics.leader.set(1);
  metrics.source.gauges = leaderGauges(loops, context.now);
  events.shouldYield = () => nodes.isSaturated;
  // No node is planned before it has its record, or its taints would pass for someone else's.
  const caching = moveLeaseRecords(context, publisher.inherited).then(() => cache.run(signal));
  await Promise.all([caching, scope.run(signal), wakeForBudgets(context, cache, nodes)]);

  state.off('sources', refreshAll).off('object', onObject).off('pinned', onPinned).off('policies', remember);
  publisher.isWorking = undefined;
  publisher.nextReplacements = undefined;
  health.off('change', refreshAll);
  publisher.removeAllListeners().sources = undefined;
  await Promise.all(
    [nodes.queue, nodes.conditionQueue, finalizers, evictions, replacements, repair.queue, status.queue].map(
      (queue) => queue.stop(),
    ),
  );
  events.shouldYield = () => false;
  metrics.source.gauges = undefined;
  metrics.leader.set(0);
}
