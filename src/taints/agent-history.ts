// What a leader remembers of agents on open nodes. A pod that has gone leaves no other trace.
import type { AgentMemory } from './cluster-view.ts';
import type { Plan } from './plan.ts';

const HEALTHY: AgentMemory = { wasReady: true };

export class AgentHistory {
  /** By node and gate. */
  readonly #nodes = new Map<string, Map<string, AgentMemory>>();

  of(gate: string, node: string): AgentMemory | undefined {
    return this.#nodes.get(node)?.get(gate);
  }

  /** With no plan, the node has gone. */
  observe(node: string, plan: Pick<Plan, 'coverage'> | undefined, now: number): void {
    const memories = (plan?.coverage ?? []).flatMap(({ policy, isReady }): [string, AgentMemory][] => {
      const before = this.of(policy, node);
      if (isReady === undefined) return before ? [[policy, before]] : [];
      return [
        [
          policy,
          isReady ? HEALTHY : { wasReady: !!before?.wasReady, unreadySince: before?.unreadySince ?? now },
        ],
      ];
    });
    if (memories.length > 0) this.#nodes.set(node, new Map(memories));
    else this.#nodes.delete(node);
  }
}
