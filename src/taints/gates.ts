// Opens or holds each gate taint on a node, by the verdicts of all the gates that share it.
import { formatDuration } from '../policy/duration.ts';
import { declares, type Gate } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { judgeGate, whyShut, type GateVerdict } from './gate-verdict.ts';
import { initializingTaint } from './known-taints.ts';
import { entryFor, type Ledger } from './ledger.ts';
import type { Finding, NodeEvent } from './outcomes.ts';
import type { NodeView, ClusterView } from './cluster-view.ts';

export interface GateOutcome extends GateVerdict {
  opens: boolean;
  /** The timeout fires in this plan. */
  timesOut: boolean;
}

/** The gates, dry runs included, that declare a taint and select the node. */
export function gatesFor(taint: Taint, { labels }: Pick<NodeView, 'labels'>, policies: PolicySet): Gate[] {
  return (policies.gatesByKey.get(taint.key) ?? []).filter(
    ({ spec }) => declares(spec.taint, taint) && selects(spec.nodeSelector, labels),
  );
}

function eventFor(outcome: GateOutcome, node: NodeView, now: number): NodeEvent | undefined {
  const { gate, before, opens, timesOut, isReady, agents = [], deadline } = outcome;
  if (!timesOut && !opens && before?.since) return undefined;
  const taint = formatTaint(outcome.taint);
  const waited = formatDuration(now - outcome.closedAt);
  const reasons = (): string => whyShut(outcome, node).join('; ');
  if (timesOut) {
    const result = `${taint} ${opens ? 'is removed' : 'stays'}`;
    const message = `${gate.id} reached its ${deadline?.phase} timeout after ${waited}: ${reasons()}. ${result}.`;
    return { type: 'Warning', reason: 'GateTimedOut', message };
  }
  if (opens) {
    const why = isReady ? `Ready: ${agents.map(({ name }) => name).join(', ')}` : 'it had timed out';
    return {
      type: 'Normal',
      reason: 'GateOpened',
      message: `${gate.id} removed ${taint} after ${waited}; ${why}.`,
    };
  }
  return {
    type: 'Normal',
    reason: 'GateClosed',
    message: `${gate.id} holds the node with ${taint}: ${reasons()}.`,
  };
}

function findingsFor({ gate, owner, agents, isReady, opens }: GateOutcome, node: NodeView): Finding[] {
  const policy = gate.id;
  const findings: Finding[] = [{ policy, state: 'waiting' }];
  if (owner.timedOut && !opens) findings.push({ policy, state: 'timed-out' });
  if (isReady && gate.spec.dryRun) findings.push({ policy, state: 'would-open' });
  const missing = initializingTaint(node.taints) ? undefined : agents?.find(({ daemonSet }) => !daemonSet);
  if (missing) findings.push({ policy, state: 'no-agent', detail: missing.name });
  return findings;
}

/** For a taint with a gate's key that no gate will open. */
function strandedFindings(taint: Taint, node: NodeView, { gatesByKey }: PolicySet): Finding[] {
  if (initializingTaint(node.taints) || entryFor(node, taint)?.added) return [];
  const gates = gatesByKey.get(taint.key) ?? [];
  const declaring = gates.filter(({ spec }) => declares(spec.taint, taint));
  const detail = formatTaint(taint);
  return declaring.length > 0
    ? declaring.map(({ id }) => ({ policy: id, state: 'unselected', detail }))
    : gates.map(({ id }) => ({ policy: id, state: 'mismatch', detail }));
}

/** Returns an outcome for each gate and taint. Taints that no gate takes up are left to the caller. */
export function planGates(node: NodeView, ledger: Ledger, cluster: ClusterView, now: number) {
  const outcomes: GateOutcome[] = [];
  const findings: Finding[] = [];
  const handled: Taint[] = [];
  // By rank, so that a gate sees the gates before it open in the same plan.
  const turns = node.taints
    .map((taint) => ({ taint, gates: gatesFor(taint, node, cluster.policies) }))
    .toSorted((a, b) => (a.gates[0]?.rank ?? 0) - (b.gates[0]?.rank ?? 0));
  for (const { taint, gates } of turns) {
    if (gates.length === 0) findings.push(...strandedFindings(taint, node, cluster.policies));
    const verdicts = gates.map((gate) =>
      judgeGate(gate, taint, { node, taintsNow: ledger.taints, cluster, now }),
    );
    const voters = verdicts.filter(({ gate }) => !gate.spec.dryRun);
    // An External gate has no clocks to keep, so it is recorded only where the taint is taintkeeper's own.
    const owners = voters.filter(
      ({ gate }) => gate.spec.removal !== 'External' || entryFor(node, taint)?.added,
    );
    const opens = owners.length > 0 && voters.every(({ agrees }) => agrees) && ledger.mayLift(taint);
    if (opens) ledger.lift(taint);
    else if (owners.length > 0)
      ledger.hold(
        taint,
        owners.map(({ owner }) => owner),
      );
    if (owners.length > 0) handled.push(taint);

    for (const verdict of verdicts) {
      const isOwner = owners.includes(verdict);
      const timesOut = isOwner && !!verdict.owner.timedOut && !verdict.before?.timedOut;
      const outcome = { ...verdict, opens: opens && isOwner, timesOut };
      const event = isOwner && eventFor(outcome, node, now);
      if (event) ledger.events.push(event);
      outcomes.push(outcome);
      findings.push(...findingsFor(outcome, node));
    }
  }
  return { outcomes, findings, handled };
}
