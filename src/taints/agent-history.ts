// What a leader remembers of agents on open nodes. A pod that has gone leaves no other trace.
import type { AgentMemory } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { Coverage } from './coverage.ts';

const NOTHING: AgentMemory = { wasReady: false };

export class AgentHistory {
  readonly #nodes = new Map<string, { uid: string; byGate: Map<string, AgentMemory> }>();

  of(gate: string, node: NodeView | undefined): AgentMemory | undefined {
    const seen = node && this.#nodes.get(node.name);
    return seen && seen.uid === node.uid ? (seen.byGate.get(gate) ?? NOTHING) : undefined;
  }

  observe({ name, uid }: NodeView, coverage: readonly Coverage[]): void {
    this.#nodes.set(name, { uid, byGate: new Map(coverage.map(({ gate, memory }) => [gate.id, memory])) });
  }

  forget(node: string): void {
    this.#nodes.delete(node);
  }
}
