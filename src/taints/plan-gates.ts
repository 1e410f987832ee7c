// Steps every gate on one node, and holds, lifts or adds their taints accordingly.
import type { Check } from '../gates/checks/check.ts';
import { checksOn } from '../gates/checks/checks.ts';
import { appliesTo, gatesBehind, gatesFor } from '../gates/membership.ts';
import type { Transition, Unrecorded, Wait } from '../gates/situation.ts';
import { isOpen, isWaiting, type ClosedState, type GateState } from '../gates/state.ts';
import { step } from '../gates/step.ts';
import { initializingTaint } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { entryFor } from '../model/ownership.ts';
import type { Time } from '../model/time.ts';
import type { ClusterView } from '../model/view.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { isSharedTaint, taintFor } from '../policy/shared-taint.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { readGateState, writeGateState, type StoredGate } from './gate-record.ts';
import type { Ledger } from './ledger.ts';
import { awaitsUnknownGates, invalidGatesHolding } from './shared-taint.ts';

export interface GateOutcome extends Transition {
  gate: Gate;
  /** Undefined while a cache is cold, and on a node that the gate has nothing to do with. */
  checks: Check[] | undefined;
  previous: GateState;
  stored: StoredGate;
}

export interface WaitingGate extends GateOutcome, Wait {
  current: ClosedState;
  /** The plan lifts the taint. */
  opens: boolean;
}

export function waitOf(outcome: GateOutcome): WaitingGate | undefined {
  const { wait, current, next } = outcome;
  return wait && isWaiting(current) ? { ...outcome, ...wait, current, opens: isOpen(next) } : undefined;
}

/** By gate id. */
export type GateMemory = ReadonlyMap<string, Unrecorded>;

export interface PlanInput {
  node: NodeView;
  cluster: ClusterView;
  now: Time;
  /** When clocks start, unless the plan lifts a taint: then they start now. */
  startsAt: Time;
  memory: GateMemory | undefined;
}

/** For a taint with a gate's key that no gate will open. */
export function strandingOf(taint: Taint, node: NodeView, policies: PolicySet): PlanFinding[] {
  if (isSharedTaint(taint)) return invalidGatesHolding(taint, node, policies);
  const gates = policies.gatesByKey.get(taint.key) ?? [];
  if (gatesFor(taint, node, policies).length > 0) return [];
  if (initializingTaint(node.taints) || entryFor(node, taint)?.added) return [];
  const declaring = gates.filter((gate) => isTaintOf(gate, taint));
  return declaring.length > 0
    ? declaring.map(({ id }) => ({ policy: id, type: 'unselected', taint }))
    : gates.map(({ id, spec }) => ({
        policy: id,
        type: 'mismatch',
        taint,
        declared: { ...spec.taint, key: taint.key },
      }));
}

/** To be called once the ledger has the changes of rules and remediations. Gives one outcome for each gate. */
export function planGates(ledger: Ledger, input: PlanInput): GateOutcome[] {
  const { node, cluster, now, memory } = input;
  const { policies } = cluster;
  const outcomes = new Map<Gate, GateOutcome>();
  const run = (gate: Gate, taint: Taint | undefined, mayOpen: boolean): GateOutcome => {
    const previous = readGateState(gate, node, now);
    const checks = taint || appliesTo(gate.spec, node) ? checksOn(node, gate, cluster) : undefined;
    const unrecorded = memory?.get(gate.id) ?? {};
    const plannedTaints = ledger.taints;
    const isLifting = node.taints.some((each) => !plannedTaints.some((kept) => sameIdentity(kept, each)));
    const startsAt = isLifting ? now : input.startsAt;
    const situation = {
      gate,
      checks,
      node,
      cluster,
      now,
      taint,
      plannedTaints,
      mayOpen,
      startsAt,
      unrecorded,
    };
    const transition = step(previous, situation);
    return { ...transition, gate, checks, previous, stored: writeGateState(gate, transition.next) };
  };

  // By rank, so that a gate sees the gates before it open in the same plan.
  const closed = node.taints
    .map((taint) => ({ taint, gates: gatesBehind(taint, node, policies) }))
    .filter(({ gates }) => gates.length > 0)
    .toSorted((a, b) => (a.gates[0]?.rank ?? 0) - (b.gates[0]?.rank ?? 0));
  for (const { taint, gates } of closed) {
    // An External gate can have several taints on a node. It still has one state.
    const wishes = gates.map((gate) => outcomes.get(gate) ?? run(gate, taint, true));
    const hasTimedOut = wishes.some(({ current }) => current.phase === 'TimedOut');
    const opens =
      wishes.every(({ next }) => isOpen(next)) &&
      ledger.mayLift(taint) &&
      !awaitsUnknownGates(taint, node, policies, { hasTimedOut });
    const results = wishes.map((each) => (!opens && isOpen(each.next) ? run(each.gate, taint, false) : each));
    for (const each of results) outcomes.set(each.gate, each);
    if (opens) ledger.lift(taint);
    else
      ledger.hold(
        taint,
        results.flatMap(({ stored }) => stored.owner ?? []),
      );
  }

  for (const gate of policies.gates.filter((each) => !outcomes.has(each))) {
    const outcome = run(gate, undefined, true);
    outcomes.set(gate, outcome);
    if (outcome.stored.owner) ledger.close(taintFor(gate, node), outcome.stored.owner);
  }
  return [...outcomes.values()];
}
