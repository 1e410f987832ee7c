// Opens or holds each gate taint on a node, by the verdicts of all the gates that share it.
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { judgeGate, type GateVerdict } from './gate-verdict.ts';
import { initializingTaint } from '../model/known-taints.ts';
import { entryFor } from '../model/ownership.ts';
import type { Ledger } from './ledger.ts';
import type { Change, PlanFinding } from '../model/outcomes.ts';
import type { NodeView } from '../model/node.ts';
import type { ClusterView } from '../model/view.ts';

export interface GateOutcome extends GateVerdict {
  opens: boolean;
  /** The timeout fires in this plan. */
  timesOut: boolean;
}

/** The gates that a taint belongs to and that select the node. One that is held open speaks for every node. */
export function gatesFor(taint: Taint, { labels }: Pick<NodeView, 'labels'>, policies: PolicySet): Gate[] {
  return (policies.gatesByKey.get(taint.key) ?? []).filter(
    (gate) => isTaintOf(gate, taint) && (gate.spec.holdOpen || selects(gate.spec.nodeSelector, labels)),
  );
}

function changeIn({ gate, taint, before, opens, timesOut }: GateOutcome): Change[] {
  const subject = { policy: gate.id, taint };
  if (timesOut) return [{ type: 'gate-timed-out', ...subject }];
  if (opens) return [{ type: 'gate-opened', ...subject }];
  return before?.since ? [] : [{ type: 'gate-closed', ...subject }];
}

/** For a taint with a gate's key that no gate will open. */
function stranding(taint: Taint, node: NodeView, { gatesByKey }: PolicySet): PlanFinding[] {
  if (initializingTaint(node.taints) || entryFor(node, taint)?.added) return [];
  const gates = gatesByKey.get(taint.key) ?? [];
  const declaring = gates.filter((gate) => isTaintOf(gate, taint));
  return declaring.length > 0
    ? declaring.map(({ id }) => ({ policy: id, type: 'unselected', taint }))
    : gates.map(({ id, spec }) => ({ policy: id, type: 'mismatch', taint, declared: spec.taint }));
}

/** Returns an outcome for each gate and taint. Taints that no gate takes up are left to the caller. */
export function planGates(node: NodeView, ledger: Ledger, cluster: ClusterView, now: number) {
  const outcomes: GateOutcome[] = [];
  const findings: PlanFinding[] = [];
  // By rank, so that a gate sees the gates before it open in the same plan.
  const turns = node.taints
    .map((taint) => ({ taint, gates: gatesFor(taint, node, cluster.policies) }))
    .toSorted((a, b) => (a.gates[0]?.rank ?? 0) - (b.gates[0]?.rank ?? 0));
  for (const { taint, gates } of turns) {
    if (gates.length === 0) {
      findings.push(...stranding(taint, node, cluster.policies));
      continue;
    }
    const verdicts = gates.map((gate) =>
      judgeGate(gate, taint, { node, taintsNow: ledger.taints, cluster, now }),
    );
    const opens = verdicts.every(({ agrees }) => agrees) && ledger.mayLift(taint);
    const owners = verdicts.map(({ owner }) => owner);
    if (opens) ledger.lift(taint);
    else ledger.hold(taint, owners);
    for (const verdict of verdicts)
      outcomes.push({ ...verdict, opens, timesOut: !!verdict.owner.timedOut && !verdict.before?.timedOut });
  }
  return { outcomes, findings, changes: outcomes.flatMap(changeIn) };
}
