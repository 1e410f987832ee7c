// A node that should have been tainted as it registered: no replica answered, or its label came late.
import { initializingTaint, isBehindGate } from '../model/known-taints.ts';
import { isReady } from '../model/node.ts';
import { endOfSecond } from '../model/time.ts';
import { unready } from './checks/check.ts';
import { taintsAtRegistration } from './membership.ts';
import type { Situation } from './situation.ts';
import type { History } from './state.ts';
import { bothTimeoutsMs, deadlineOf, startClock } from './timeouts.ts';

/** Neither installing a gate nor editing it taints a running node. */
function isJoining({ hasJoined }: History, { gate, node, now }: Situation): boolean {
  if (hasJoined || !gate.spec.taintNewNodes || node.isIgnored) return false;
  return (
    node.joinedAt > (gate.changedAt ?? -Infinity) && now < endOfSecond(node.createdAt) + bothTimeoutsMs(gate)
  );
}

/** Whether the node missed the taint, and the gate would still be holding it. */
export function hasMissedTaint(history: History, situation: Situation): boolean {
  const { gate, checks, node, now } = situation;
  if (!checks || !isJoining(history, situation) || !taintsAtRegistration(gate.spec, node)) return false;
  const clock = startClock(endOfSecond(node.createdAt), !isReady(node));
  return unready(checks).length > 0 && now < deadlineOf(gate, clock, checks).at;
}

/**
 * Notes that a node joined with no need of the taint, so that a label which comes later does not close it. Its labels
 * have arrived once it is initialised. Behind another gate, the note waits for the write that opens the node.
 */
export function noteJoin(history: History, situation: Situation): History {
  const { node, cluster, plannedTaints } = situation;
  const isOver =
    isJoining(history, situation) &&
    !initializingTaint(node.taints) &&
    !isBehindGate(plannedTaints, cluster.policies);
  return isOver ? { ...history, hasJoined: true } : history;
}
