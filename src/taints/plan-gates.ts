// Steps every gate on one node, and holds, lifts or adds their taints accordingly.
import type { Check } from '../gates/checks/check.ts';
import { checksOn } from '../gates/checks/checks.ts';
import { stepLog } from '../gates/log.ts';
import { appliesTo, gatesBehind, gatesFor } from '../gates/membership.ts';
import type { Situation, Transition, Unrecorded, Wait } from '../gates/situation.ts';
import { isOpen, isWaiting, type ClosedState, type GateState } from '../gates/state.ts';
import { step } from '../gates/step.ts';
import { initializingTaint } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { entryFor } from '../model/ownership.ts';
import type { GateLog } from '../model/record.ts';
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
  log: GateLog | undefined;
  /** The log's change is worth a write of its own. */
  isLogDue: boolean;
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

function situationOf(gate: Gate, taint: Taint | undefined, ledger: Ledger, input: PlanInput): Situation {
  const { node, cluster, now, memory } = input;
  const plannedTaints = ledger.taints;
  const isLifting = node.taints.some((each) => !plannedTaints.some((kept) => sameIdentity(kept, each)));
  return {
    gate,
    checks: taint || appliesTo(gate.spec, node) ? checksOn(node, gate, cluster) : undefined,
    node,
    cluster,
    now,
    taint,
    plannedTaints,
    mayOpen: true,
    startsAt: isLifting ? now : input.startsAt,
    unrecorded: memory?.get(gate.id) ?? {},
  };
}

function outcomeOf(situation: Situation): GateOutcome {
  const { gate, checks, node, now } = situation;
  const previous = readGateState(gate, node, now);
  const transition = step(previous, situation);
  const { current, next } = transition;
  const unrecorded = { ...situation.unrecorded, ...transition.unrecorded };
  const { log, isDue, requeueAt, missingSince } = stepLog({
    ...situation,
    previous,
    current,
    next,
    unrecorded,
  });
  return {
    ...transition,
    gate,
    checks,
    previous,
    stored: writeGateState(gate, next),
    log,
    isLogDue: isDue,
    requeueAt: Math.min(transition.requeueAt, requeueAt),
    unrecorded: { ...transition.unrecorded, missingSince },
  };
}

/** Lifts a taint if every gate behind it would open the node, and nothing else keeps it on. Otherwise holds it. */
function liftOrHold(taint: Taint, votes: GateOutcome[], ledger: Ledger, input: PlanInput): GateOutcome[] {
  const { node, cluster } = input;
  const isOverdue = votes.some(({ wait }) => wait?.isOverdue);
  const isFree = ledger.mayLift(taint) && !awaitsUnknownGates(taint, node, cluster.policies, { isOverdue });
  if (isFree && votes.every(({ next }) => isOpen(next))) {
    ledger.lift(taint);
    return votes;
  }
  // A vote to open has the state, Events and log of an open node. It is replaced by a step that keeps the taint.
  const keepWaiting = (gate: Gate): GateOutcome =>
    outcomeOf({ ...situationOf(gate, taint, ledger, input), mayOpen: false });
  const held = votes.map((vote) => (isOpen(vote.next) ? keepWaiting(vote.gate) : vote));
  const owners = held.flatMap(({ stored }) => stored.owner ?? []);
  ledger.hold(taint, owners);
  return held;
}

/** To be called once the ledger has the changes of rules and remediations. Gives one outcome for each gate. */
export function planGates(ledger: Ledger, input: PlanInput): GateOutcome[] {
  const { node, cluster } = input;
  const { policies } = cluster;
  const outcomes = new Map<Gate, GateOutcome>();

  // By rank, so that a gate sees the gates before it open in the same plan.
  const closed = node.taints
    .map((taint) => ({ taint, gates: gatesBehind(taint, node, policies) }))
    .filter(({ gates }) => gates.length > 0)
    .toSorted((a, b) => (a.gates[0]?.rank ?? 0) - (b.gates[0]?.rank ?? 0));
  for (const { taint, gates } of closed) {
    // A gate votes by taking its step as if the taint were its alone. If it has several taints, one vote is for all.
    const votes = gates.map(
      (gate) => outcomes.get(gate) ?? outcomeOf(situationOf(gate, taint, ledger, input)),
    );
    for (const outcome of liftOrHold(taint, votes, ledger, input)) outcomes.set(outcome.gate, outcome);
  }

  // The other gates have no taint on the node, and may add one.
  for (const gate of policies.gates.filter((each) => !outcomes.has(each))) {
    const outcome = outcomeOf(situationOf(gate, undefined, ledger, input));
    outcomes.set(gate, outcome);
    if (outcome.stored.owner) ledger.close(taintFor(gate, node), outcome.stored.owner);
  }
  return [...outcomes.values()];
}
