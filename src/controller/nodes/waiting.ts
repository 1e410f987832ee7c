// A slot frees when another node changes or when time passes, neither of which wakes the nodes that wait for it.
import { sleep } from '../../kube/timing.ts';
import { resolveLimit, type NodeLimit } from '../../policy/node-limit.ts';
import type { LeaderCache } from '../../state/leader-cache.ts';
import { REMEDIATIONS } from '../../taints/budgets.ts';
import type { LeaderContext } from '../context.ts';
import type { NodeLoop } from './loop.ts';

const INTERVAL_MS = 1000;

export async function wakeForBudgets(
  { signal, now }: LeaderContext,
  cache: LeaderCache,
  nodes: NodeLoop,
): Promise<void> {
  const wake = (budget: string, limit: NodeLimit, waiting: ReadonlySet<string>): void => {
    if (
      waiting.size === 0 ||
      cache.budgets.usedBy(budget, now()).size >= resolveLimit(limit, cache.nodeCount)
    )
      return;
    for (const node of waiting) nodes.queue.add(node);
  };
  while (!signal.aborted) {
    for (const rule of cache.policies.rules)
      wake(rule.id, rule.spec.maxNoExecuteNodes, nodes.index.nodes(rule.id, 'over-budget'));
    wake(REMEDIATIONS, cache.settings.maxRemediations, nodes.index.allNodes('remediation-queued'));
    await sleep(INTERVAL_MS, signal);
  }
}
