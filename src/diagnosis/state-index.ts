import { MultiMap } from '../policy/multi-map.ts';
import type { NodeState } from './findings.ts';

type Type = NodeState['type'];

/** The latest states of every node, by policy and type. */
export class StateIndex {
  readonly #byNode = new Map<string, readonly NodeState[]>();
  readonly #byPolicy = new MultiMap<string, string>();
  readonly #live = new MultiMap<Type, string>();

  /** Returns the policies whose states may have changed. */
  update(node: string, states: readonly NodeState[]): Set<string> {
    const before = this.on(node);
    if (JSON.stringify(before) === JSON.stringify(states)) return new Set();
    this.#file(before, 'delete');
    this.#file(states, 'add');
    if (states.length > 0) this.#byNode.set(node, states);
    else this.#byNode.delete(node);
    return new Set([...before, ...states].flatMap(({ policy }) => policy ?? []));
  }

  on(node: string): readonly NodeState[] {
    return this.#byNode.get(node) ?? [];
  }

  nodes(policy: string, type: Type): ReadonlySet<string> {
    return this.#byPolicy.get(`${policy} ${type}`);
  }

  /** Under any policy that is no dry run. */
  allNodes(type: Type): ReadonlySet<string> {
    return this.#live.get(type);
  }

  /** The nodes in any of these states. */
  count(policy: string, ...types: Type[]): number {
    const sets = types.map((type) => this.nodes(policy, type));
    return sets.length === 1 ? (sets[0]?.size ?? 0) : new Set(sets.flatMap((set) => [...set])).size;
  }

  /** From the first node by name, so that every leader gives the same one. */
  example(policy: string, type: Type): NodeState | undefined {
    let node: string | undefined;
    for (const each of this.nodes(policy, type)) if (node === undefined || each < node) node = each;
    return this.on(node ?? '').find((state) => state.policy === policy && state.type === type);
  }

  #file(states: readonly NodeState[], action: 'add' | 'delete'): void {
    for (const { policy, type, node, dryRun } of states) {
      this.#byPolicy[action](`${policy} ${type}`, node);
      if (!dryRun) this.#live[action](type, node);
    }
  }
}
