import { isDeepStrictEqual } from 'node:util';
import { MultiMap } from '../state/multi-map.ts';
import type { Finding } from '../taints/outcomes.ts';

/** The latest findings of every node, counted by policy and state. */
export class FindingIndex {
  readonly #byNode = new Map<string, readonly Finding[]>();
  readonly #nodes = new MultiMap<string, string>();

  /** Returns the policies whose findings may have changed. */
  update(node: string, findings: readonly Finding[]): Set<string> {
    const before = this.#byNode.get(node) ?? [];
    if (isDeepStrictEqual(before, findings)) return new Set();
    for (const { policy, state } of before) this.#nodes.delete(`${policy} ${state}`, node);
    for (const { policy, state } of findings) this.#nodes.add(`${policy} ${state}`, node);
    if (findings.length > 0) this.#byNode.set(node, findings);
    else this.#byNode.delete(node);
    return new Set([...before, ...findings].map(({ policy }) => policy));
  }

  nodes(policy: string, state: Finding['state']): ReadonlySet<string> {
    return this.#nodes.get(`${policy} ${state}`);
  }

  /** The nodes in any of these states. */
  count(policy: string, ...states: Finding['state'][]): number {
    const sets = states.map((state) => this.nodes(policy, state));
    return sets.length === 1 ? (sets[0]?.size ?? 0) : new Set(sets.flatMap((set) => [...set])).size;
  }

  /** The first by name, so that every leader gives the same one. */
  example(policy: string, state: Finding['state']): { node: string; detail: string } | undefined {
    let node: string | undefined;
    for (const each of this.nodes(policy, state)) if (node === undefined || each < node) node = each;
    if (node === undefined) return undefined;
    const finding = this.#byNode.get(node)?.find((each) => each.policy === policy && each.state === state);
    return { node, detail: finding?.detail ?? '' };
  }
}
