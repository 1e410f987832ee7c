// A node's plan in words: for each taint, who owns it, what it waits for, and until when.
import { formatProblem } from '../policy/problems.ts';
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity, sameTaint } from '../scheduling/taints.ts';
import { whyShut } from './gate-verdict.ts';
import type { GateOutcome } from './gates.ts';
import { entryFor } from './ledger.ts';
import type { Finding } from './outcomes.ts';
import type { Plan } from './plan.ts';
import { isoTime, type Owner } from './record.ts';
import type { NodeView, ClusterView } from './cluster-view.ts';

export interface Hold {
  policy: string;
  since?: string;
  waitsFor: string[];
  deadline?: string;
  /** What happens at the deadline, or else what ends the hold. */
  outcome: string;
}

export interface TaintExplanation extends Taint {
  addedByTaintkeeper: boolean;
  owners: Hold[];
  /** Why a taint with a gate's key will not be lifted. */
  problems: string[];
}

function gateOutcome({ gate: { spec }, opens, agrees, owner, deadline, heldBy }: GateOutcome): string {
  if (spec.dryRun) return 'nothing, since the gate is a dry run';
  if (opens) return 'the taint is due to be removed now';
  if (agrees) return 'this gate agrees to open, and waits for the others';
  if (heldBy) return "this gate's agents and clocks start";
  if (owner.timedOut) return 'it has timed out, and the taint stays until the agents are Ready';
  if (!deadline) return 'no timeout applies';
  return `the ${deadline.phase} timeout fires, and the taint ${spec.onTimeout === 'Remove' ? 'is removed' : 'stays'}`;
}

function gateHold(outcome: GateOutcome, node: NodeView): Hold {
  const { gate, before, owner, isReady, deadline } = outcome;
  const isRunning = deadline && !isReady && !owner.timedOut && !gate.spec.dryRun;
  return {
    policy: gate.id,
    since: before && owner.since,
    waitsFor: isReady ? [] : whyShut(outcome, node),
    deadline: isRunning ? isoTime(deadline.at) : undefined,
    outcome: gateOutcome(outcome),
  };
}

function otherHold({ policy, since }: Owner, stays: boolean, plan: Plan, { policies }: ClusterView): Hold {
  const hold = (outcome: string, ...waitsFor: string[]): Hold => ({ policy, since, waitsFor, outcome });
  const invalid = policies.invalid.get(policy);
  if (invalid)
    return hold('the policy acts again', `the policy to be fixed: ${formatProblem(invalid.problem)}`);
  if (!stays || plan.formerOwners.includes(policy)) return hold('it is due to let go of the taint now');
  if (policy.startsWith('NodeRemediation/'))
    return hold('the taint is removed', 'the NodeRemediation to be deleted');
  const waits = plan.findings.flatMap(({ policy: id, state, detail }) => {
    if (id === policy && state === 'unknown') return `the node's features to be known again: ${detail}`;
    return id === policy && state === 'matched' ? `the node to stop matching ${detail}` : [];
  });
  return hold('the taint is removed', ...waits);
}

export function describeStranding(
  { policy, state, detail }: Finding,
  { policies }: ClusterView,
): string | undefined {
  if (state === 'unselected')
    return `${policy} declares ${detail} but does not select the node, so nothing lifts it`;
  const gate = state === 'mismatch' && policies.gates.find(({ id }) => id === policy);
  return gate
    ? `it has ${detail} where ${policy} declares ${formatTaint(gate.spec.taint)}, so nothing lifts it`
    : undefined;
}

export function explainTaints(node: NodeView, plan: Plan, cluster: ClusterView): TaintExplanation[] {
  return node.taints.map((taint) => {
    const entry = entryFor(node, taint);
    const gates = plan.gates.filter((outcome) => sameIdentity(outcome.taint, taint));
    const others = entry?.owners.filter(({ policy }) => !gates.some(({ gate }) => gate.id === policy)) ?? [];
    const stays = plan.taints.some((each) => sameTaint(each, taint));
    return {
      ...taint,
      addedByTaintkeeper: entry?.added ?? false,
      owners: [
        ...gates.map((each) => gateHold(each, node)),
        ...others.map((each) => otherHold(each, stays, plan, cluster)),
      ],
      problems: plan.findings
        .filter(({ detail }) => detail === formatTaint(taint))
        .flatMap((each) => describeStranding(each, cluster) ?? []),
    };
  });
}

/** What policies want of the node that its taints do not show. */
export function explainPending(node: NodeView, plan: Plan, { policies }: ClusterView): string[] {
  const coming = plan.taints.filter((taint) => !node.taints.some((each) => sameTaint(each, taint)));
  const notes = plan.findings.flatMap(({ policy, state, detail }) => {
    if (state === 'over-budget' || state === 'would-evict')
      return `${policy} waits to add a taint: ${detail}`;
    if (state === 'conflict') return `${policy} wants a taint, but ${detail} is someone else's`;
    if (state === 'unknown') return `${policy} cannot tell whether the node matches: ${detail}`;
    if (state === 'ready') return `${policy} is fenced, but the node is Ready`;
    if (state === 'returned') return `${policy} is fenced, but the node has come back since`;
    const isRehearsed =
      state === 'matched' && policies.rules.some(({ id, dryRun }) => id === policy && dryRun);
    return isRehearsed ? `${policy} would taint the node by ${detail}, but is a dry run` : [];
  });
  return [...coming.map((taint) => `${formatTaint(taint)} is due to be added now`), ...new Set(notes)];
}
