// A node that should have been tainted as it registered: no replica answered, or its label came late.
import type { Gate } from '../policy/gate-order.ts';
import { areScheduled, unready, type Check } from '../gates/checks/checks.ts';
import type { AgentMemory } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { deadlineFor } from './gate-verdict.ts';
import { endOfSecond } from '../model/time.ts';
import { initializingTaint } from '../model/known-taints.ts';
import { taintsAtRegistration } from './node-registration.ts';

/**
 * A node that has carried the taint keeps no trace of it. But every node is looked at by the leader of its time, so
 * only a first look can find one that was missed.
 */
export function mayHaveMissedTaint(
  gate: Gate,
  node: NodeView,
  memory: AgentMemory | undefined,
  ledUntil: number,
): boolean {
  if (node.isIgnored || !taintsAtRegistration(gate.spec, node) || node.createdAt < (gate.createdAt ?? 0))
    return false;
  return memory
    ? !!memory.mayHaveMissed
    : endOfSecond(node.createdAt) > ledUntil || !!initializingTaint(node.taints);
}

/** Whether the gate would still be holding the node. */
export function isWorthCatching(gate: Gate, node: NodeView, agents: readonly Check[], now: number): boolean {
  const { at } = deadlineFor(gate, endOfSecond(node.createdAt), agents, areScheduled(agents));
  return now < at && unready(agents).length > 0;
}
