// The nodes on which a replica of taintkeeper could start, kept up to date so that no plan has to look at every node.
import type { NodeView } from '../model/node.ts';
import { canStartOn } from '../model/own-replicas.ts';
import type { PodSpec } from '../scheduling/objects.ts';

/** Replicas differ only during a rollout, so more than these are left over from earlier ones. */
const MAX_PLACEMENTS = 8;

export class UsableNodes {
  readonly #nodes = new Map<string, NodeView>();
  readonly #byPlacement = new Map<string, { spec: PodSpec; names: Set<string> }>();

  observe(name: string, node: NodeView | undefined): void {
    if (node) this.#nodes.set(name, node);
    else this.#nodes.delete(name);
    for (const { spec, names } of this.#byPlacement.values()) {
      if (node && canStartOn(spec, node)) names.add(name);
      else names.delete(name);
    }
  }

  for(spec: PodSpec): ReadonlySet<string> {
    const key = JSON.stringify([spec.nodeSelector, spec.affinity, spec.tolerations]);
    const known = this.#byPlacement.get(key);
    if (known) return known.names;
    if (this.#byPlacement.size >= MAX_PLACEMENTS) this.#byPlacement.clear();
    const usable = [...this.#nodes.values()].filter((node) => canStartOn(spec, node));
    const names = new Set(usable.map(({ name }) => name));
    this.#byPlacement.set(key, { spec, names });
    return names;
  }
}
