// A node's plan in words: for each taint, who owns it, what it waits for, and until when.
import { unready } from '../gates/checks/check.ts';
import { isOpen } from '../gates/state.ts';
import { initializingTaint } from '../model/known-taints.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { formatProblem } from '../policy/problems.ts';
import { isSharedTaint } from '../policy/shared-taint.ts';
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint, sameTaint } from '../scheduling/taints.ts';
import type { NodeView } from '../model/node.ts';
import type { WaitingGate } from '../taints/plan-gates.ts';
import { entryFor } from '../model/ownership.ts';
import { isoTime } from '../model/time.ts';
import type { Owner } from '../model/record.ts';
import { forceAtOf } from '../remediation/drain-record.ts';
import { isFinding, type Finding, type NodeState } from './findings.ts';
import { diagnoseNode, type NodeDiagnosis } from './node.ts';
import type { Observed } from '../model/observed.ts';
import { oneLine } from './text.ts';
import { describe, describeAll, type Diagnosis } from './wording/table.ts';
import { CLOSED_FOR, describeLacks, describeWaits } from './wording/waits.ts';
import { andVerdict } from './wording/replacement.ts';
import { verdictOn } from '../gates/replace.ts';

export interface Hold {
  policy: string;
  since?: string;
  /** Why taintkeeper closed a node that was open. */
  because?: string;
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

export interface NodeExplanation {
  node: string;
  taints: TaintExplanation[];
  /** What the taints do not show, the findings' messages included. */
  notes: string[];
  findings: Diagnosis[];
}

interface Subject extends NodeDiagnosis {
  node: NodeView;
  cluster: Observed;
  /** Ends a sentence about what the plan is about to do. */
  when: string;
}

function gateOutcome(
  { gate: { spec }, opens, agrees, current, deadline }: WaitingGate,
  when: string,
): string {
  const isTimedOut = current.phase === 'TimedOut';
  if (opens) return `the taint is due to be removed${when}`;
  if (agrees)
    return 'this gate agrees to open, and waits for the others or for another controller to stop changing the taint';
  if (current.phase === 'Queued') return "this gate's agents and timeouts start";
  if (current.phase === 'Blocked') return "this gate's paused timeouts continue";
  if (spec.removal === 'External')
    return `the agent removes this taint itself; ${isTimedOut ? 'it is overdue' : 'past the deadline it is reported as overdue'}`;
  if (isTimedOut) return 'it has timed out, and the taint stays until the agents are Ready';
  if (!deadline) return 'the taint is removed';
  return `the ${deadline.phase} timeout fires, and the taint ${spec.onTimeout === 'Remove' ? 'is removed' : 'stays'}`;
}

function gateHold(outcome: WaitingGate, { node, cluster, when }: Subject): Hold {
  const { gate, previous, current, isReady, deadline } = outcome;
  const mayTimeOut = !outcome.agrees && !node.isDeleting && (!!deadline || current.phase === 'TimedOut');
  return {
    policy: gate.id,
    since: isOpen(previous) ? undefined : isoTime(current.since),
    because: current.cause === 'Join' ? undefined : CLOSED_FOR[current.cause],
    waitsFor: isReady || gate.spec.holdOpen ? [] : describeWaits(outcome, node, cluster),
    deadline: deadline && current.phase === 'Waiting' ? isoTime(deadline.at) : undefined,
    outcome:
      gateOutcome(outcome, when) + andVerdict(mayTimeOut ? verdictOn(outcome, node, cluster) : undefined),
  };
}

function otherHold(
  { policy, since, closedFor, drain }: Owner,
  taint: Taint,
  { node, plan, cluster, when }: Subject,
): Hold {
  const hold = (outcome: string, ...waits: string[]): Hold => ({
    policy,
    since,
    waitsFor: waits.map(oneLine),
    outcome,
  });
  const invalid = cluster.policies.invalid.get(policy);
  if (invalid)
    return hold('the policy acts again', `the policy to be fixed: ${formatProblem(invalid.problem)}`);
  if (!plan.taints.some((each) => sameTaint(each, taint)) || plan.formerOwners.includes(policy))
    return hold(`it is due to stop holding the taint${when}`);
  if (closedFor === 'NodeDown')
    return {
      ...hold('in a new boot the gate waits for its agents; in the same boot it opens', 'the node to return'),
      because: CLOSED_FOR.NodeDown,
    };
  if (drain) {
    const request = cluster.remediationsOf(node.name).find(({ id }) => id === policy);
    const forceAt = request ? forceAtOf(request, node, Date.parse(drain.since)) : Infinity;
    return {
      ...hold(
        'the taint becomes NoExecute',
        drain.emptied ? 'the volumes to be detached' : 'the pods to be evicted',
      ),
      deadline: forceAt < Infinity ? isoTime(forceAt) : undefined,
    };
  }
  if (policy.startsWith('NodeRemediation/'))
    return hold('the taint is removed', 'the NodeRemediation to be deleted');
  const settling = plan.findings
    .filter((each) => each.type === 'settling')
    .find((each) => each.policy === policy && sameTaint(each.taint, taint));
  if (settling)
    return {
      ...hold(
        'it stops holding the taint, unless the node matches again',
        'settleTime to pass: the node no longer matches',
      ),
      deadline: isoTime(settling.dueAt),
    };
  const waits = plan.findings.flatMap((finding) => {
    if (finding.policy !== policy) return [];
    if (finding.type === 'unknown') return `the node's features to be known again: ${finding.cause}`;
    return finding.type === 'matched' ? `the node to stop matching rule ${JSON.stringify(finding.rule)}` : [];
  });
  return hold('the taint is removed', ...waits);
}

function strands(state: NodeState, taint: Taint): boolean {
  const isStranding =
    state.type === 'mismatch' ||
    state.type === 'unselected' ||
    state.type === 'held-by-invalid-gate' ||
    state.type === 'gate-removed';
  return isStranding && !state.dryRun && sameTaint(state.taint, taint);
}

function explainTaint(taint: Taint, subject: Subject): TaintExplanation {
  const entry = entryFor(subject.node, taint);
  const gates = subject.plan.waits.filter(({ gate }) => isTaintOf(gate, taint));
  const others = entry?.owners.filter(({ policy }) => !gates.some(({ gate }) => gate.id === policy)) ?? [];
  return {
    ...taint,
    addedByTaintkeeper: entry?.added ?? false,
    owners: [
      ...gates.map((each) => gateHold(each, subject)),
      ...others.map((each) => otherHold(each, taint, subject)),
    ],
    problems: subject.states
      .filter(isFinding)
      .filter((state) => strands(state, taint))
      .map((each) => describe(each).message),
  };
}

function pending({ node, plan, states, cluster, when }: Subject): string[] {
  const coming = plan.taints.filter((taint) => !node.taints.some((each) => sameTaint(each, taint)));
  const settling = plan.findings.flatMap((each) =>
    each.type === 'settling' && each.change === 'add'
      ? `${each.policy} waits for its settleTime: ${formatTaint(each.taint)} is due to be added at ${isoTime(each.dueAt)}, if the node still matches`
      : [],
  );
  const ungated = node.taints.filter(isSharedTaint).flatMap((taint) => {
    const text = formatTaint(taint);
    if (plan.changes.some((change) => change.type === 'ungated' && change.taint === taint))
      return `the node waits for no gate, so the shared taint ${text} is due to be removed${when}`;
    const initializing = plan.taints.includes(taint) && initializingTaint(node.taints);
    return initializing
      ? `the shared taint ${text} stays until the node's labels have arrived, and ${initializing.key} has gone`
      : [];
  });
  const starting = plan.gates.flatMap(({ gate, current, checks, unrecorded }) => {
    const isTimed =
      current.phase === 'AgentUnready' || (current.phase === 'Open' && unrecorded?.unreadySince);
    if (!isTimed || unready(checks).length === 0) return [];
    const lacks = describeLacks(checks, node, cluster).join('; ');
    return `an agent of ${gate.id} is not Ready, and the node counts as uncovered if that lasts ${gate.spec.readinessTimeout}: ${lacks}`;
  });
  const skips = states.flatMap(({ type, policy, dryRun }) =>
    type === 'skipped' && !dryRun ? `${policy} skips an agent whose selector excludes the node` : [],
  );
  const dryRuns = states.flatMap((state) => {
    if (!state.dryRun) return [];
    if (state.type === 'matched')
      return `${state.policy} would taint the node by rule ${JSON.stringify(state.rule)}, but is a dry run`;
    const isOpening = states.some(({ type, policy }) => type === 'would-open' && policy === state.policy);
    return state.type === 'waiting'
      ? `${state.policy} would ${isOpening ? 'open' : 'hold'} the node, but is a dry run`
      : [];
  });
  return [
    ...coming.map((taint) => `${formatTaint(taint)} is due to be added${when}`),
    ...ungated,
    ...settling,
    ...starting,
    ...skips,
    ...dryRuns,
  ].map(oneLine);
}

/** `general` are the findings that are not about one node. */
export function explainNode(
  node: NodeView,
  cluster: Observed,
  general: readonly Finding[],
  now: number,
): NodeExplanation {
  const diagnosis = diagnoseNode(node, cluster, now);
  const own = diagnosis.states.filter(isFinding);
  const hasLeader = !general.some(({ type }) => type === 'no-leader');
  const isRefused = own.some(({ type }) => type === 'write-refused');
  const when = isRefused ? ', but that write fails' : hasLeader ? ' now' : ' once there is a leader';
  const subject = { ...diagnosis, node, cluster, when };
  const bearsOnNode = (finding: Finding): boolean =>
    !('policy' in finding) || diagnosis.states.some(({ policy }) => policy === finding.policy);
  const findings = describeAll([...own, ...general.filter(bearsOnNode)]);
  return {
    node: node.name,
    taints: node.taints.map((taint) => explainTaint(taint, subject)),
    notes: [...pending(subject), ...findings.map(({ message }) => message)],
    findings,
  };
}
