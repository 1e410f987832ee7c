// A slot frees when another node changes or when time passes, neither of which wakes the nodes that wait for it.
import { sleep } from '../../kube/timing.ts';
import { resolveLimit, type NodeLimit } from '../../policy/node-limit.ts';
import type { LeaderCache } from '../../state/leader-cache.ts';
import { closedBudget, REMEDIATIONS } from '../../model/slots.ts';
import { emptiedBy } from '../../rules/plan-rule.ts';
import type { LeaderContext } from '../context.ts';
import type { NodeLoop } from './loop.ts';

const INTERVAL_MS = 1000;

export async function wakeForBudgets(
  { signal, now }: LeaderContext,
  cache: LeaderCache,
  nodes: NodeLoop,
): Promise<void> {
  const wake = (waiting: ReadonlySet<string>, limit: NodeLimit, used: () => ReadonlySet<string>): void => {
    if (waiting.size > 0 && used().size < resolveLimit(limit, cache.nodeCount))
      for (const node of waiting) nodes.queue.add(node);
  };
  while (!signal.aborted) {
    const { index } = nodes;
    for (const rule of cache.policies.rules)
      wake(index.nodes(rule.id, 'over-budget'), rule.spec.maxNoExecuteNodes, () =>
        emptiedBy(rule, cache.budgets, now()),
      );
    wake(index.allNodes('remediation-queued'), cache.settings.maxRemediations, () =>
      cache.budgets.usedBy(REMEDIATIONS, now()),
    );
    for (const { id, spec } of cache.policies.gates)
      wake(index.nodes(id, 'closing-over-budget'), spec.closeAgain?.maxNodes ?? 0, () =>
        cache.budgets.usedBy(closedBudget(id), now()),
      );
    const spared = [...index.allNodes('last-replica'), ...index.allNodes('last-usable-node')];
    for (const node of [...spared, ...nodes.writeConflicts.expire(now())]) nodes.queue.add(node);
    await sleep(INTERVAL_MS, signal);
  }
}
