// A slot frees when another node changes or when time passes, neither of which wakes the nodes that wait for it.
import { sleep } from '../../kube/timing.ts';
import { resolveLimit, type NodeLimit } from '../../policy/node-limit.ts';
import type { Fleet } from '../../state/fleet.ts';
import { REMEDIATIONS } from '../../taints/budgets.ts';
import type { LeaderContext } from '../context.ts';
import type { NodeLoop } from './loop.ts';

const INTERVAL_MS = 1000;

export async function wakeForBudgets(
  { signal, now }: LeaderContext,
  fleet: Fleet,
  nodes: NodeLoop,
): Promise<void> {
  const wake = (budget: string, limit: NodeLimit, policies: readonly { id: string }[]): void => {
    const waiting = policies.flatMap(({ id }) => [...nodes.tally.nodes(id, 'over-budget')]);
    if (
      waiting.length === 0 ||
      fleet.budgets.usedBy(budget, now()).size >= resolveLimit(limit, fleet.nodeCount)
    )
      return;
    for (const node of waiting) nodes.queue.add(node);
  };
  while (!signal.aborted) {
    for (const rule of fleet.policies.rules) wake(rule.id, rule.spec.maxNoExecuteNodes, [rule]);
    wake(REMEDIATIONS, fleet.settings.maxRemediations, fleet.remediations);
    await sleep(INTERVAL_MS, signal);
  }
}
