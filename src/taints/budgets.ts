// The cluster-wide count of which nodes use which budget.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import {
  CONTROL_PLANE,
  isControlPlane,
  isRuleBudget,
  REMEDIATIONS,
  slotsIn,
  taintBudget,
} from '../model/slots.ts';
import { entryFor } from '../model/ownership.ts';
import type { NodeView } from '../model/node.ts';
import type { PodSpec } from '../scheduling/objects.ts';
import { UsableNodes } from './usable-nodes.ts';

/** A record can be lost. The taints that it spoke of still keep their nodes empty. */
function slotsByTaints(node: NodeView): string[] {
  const slots = node.taints.filter(({ effect }) => effect === 'NoExecute').map(taintBudget);
  const isUnrecorded = node.taints.some((taint) => taint.key === REMEDIATION_TAINT && !entryFor(node, taint));
  return isUnrecorded
    ? [...slots, REMEDIATIONS, ...(isControlPlane(node.labels) ? [CONTROL_PLANE] : [])]
    : slots;
}

/** From budget to node to the time when the node's slot is free again. */
class Slots {
  readonly #budgets = new Map<string, Map<string, number>>();

  set(budget: string, node: string, until: number): void {
    this.#budgets.set(budget, (this.#budgets.get(budget) ?? new Map<string, number>()).set(node, until));
  }

  clear(node: string): void {
    for (const [budget, nodes] of this.#budgets)
      if (nodes.delete(node) && nodes.size === 0) this.#budgets.delete(budget);
  }

  collect(budget: string, now: number, into: Set<string>): void {
    const nodes = this.#budgets.get(budget);
    for (const [node, until] of nodes ?? []) {
      if (until > now) into.add(node);
      else nodes?.delete(node);
    }
  }
}

/** Long enough for a watch that has gone silent to be noticed and to catch up. */
const DOUBT_MS = 60_000;

/**
 * A slot is used by a node whose record says so, by a write in flight, and by a write whose fate is unknown.
 * The first survives a change of leader; the lease's timing ensures that the other two have ended by then.
 */
export class Budgets {
  readonly #recorded = new Slots();
  readonly #inFlight = new Slots();
  readonly #lingering = new Slots();
  readonly #usable = new UsableNodes();

  constructor(private readonly restMs: number) {}

  /** Follows the node cache. */
  observe(before: NodeView | undefined, after: NodeView | undefined, now: number): void {
    const name = (after ?? before)?.name;
    if (name) this.#usable.observe(name, after);
    if (before) this.#recorded.clear(before.name);
    // An autoscaler soon deletes an emptied node, and its record with it. Its slot must rest all the same. It
    // is filed by UID, so that a Node which reuses the name cannot take it for its own.
    if (before && before.uid !== after?.uid) {
      this.#lingering.clear(before.name);
      for (const { policy, until } of before.record?.rested ?? [])
        this.#lingering.set(policy, before.uid, Date.parse(until));
      for (const budget of slotsIn(before.record, before.labels).filter(isRuleBudget))
        this.#lingering.set(budget, before.uid, now + this.restMs);
    }
    if (!after) return;
    for (const { policy, until } of after.record?.rested ?? [])
      this.#recorded.set(policy, after.name, Date.parse(until));
    for (const budget of [...slotsIn(after.record, after.labels), ...slotsByTaints(after)])
      this.#recorded.set(budget, after.name, Infinity);
  }

  /** To be called in the same turn of the event loop as the plan, so that no other plan sees the slots free. */
  reserve(node: string, budgets: readonly string[]): void {
    for (const budget of budgets) this.#inFlight.set(budget, node, Infinity);
  }

  /** The write is in the cache, or was refused. */
  release(node: string): void {
    this.#inFlight.clear(node);
  }

  /** The write got no answer, so it may have landed. */
  doubt(node: string, budgets: readonly string[], now: number): void {
    for (const budget of budgets) this.#lingering.set(budget, node, now + DOUBT_MS);
  }

  nodesUsableBy(spec: PodSpec): ReadonlySet<string> {
    return this.#usable.for(spec);
  }

  usedBy(budget: string, now: number): Set<string> {
    const nodes = new Set<string>();
    for (const slots of [this.#recorded, this.#inFlight, this.#lingering]) slots.collect(budget, now, nodes);
    return nodes;
  }
}
