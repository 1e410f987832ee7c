// Works out a node's states from the node and its plan. The leader and the commands both ask here, so they agree.
import type { NodeView } from '../model/node.ts';
import type { Change } from '../model/outcomes.ts';
import { soonest } from '../gates/situation.ts';
import { planNode, planUnrecorded, type Plan, type PlanMemory } from '../taints/plan.ts';
import type { GateOutcome } from '../taints/plan-gates.ts';
import { policiesIn } from '../model/record.ts';
import { cloudControllersKeptOff } from './cloud-controller.ts';
import type { NodeState } from './findings.ts';
import { POD_CREATION_MS, statesBehindGate, statesOfGate } from './gates-on-node.ts';
import { conditionChange, type ConditionChange } from './node-condition.ts';
import type { Observed } from '../model/observed.ts';
import { removedGatesOn } from './removed-gates.ts';

export interface NodeDiagnosis {
  plan: Plan;
  states: NodeState[];
  /** The outcomes that the states follow from, dry runs' included. */
  gates: GateOutcome[];
  /** The write that is due to the Node's condition. */
  condition?: ConditionChange;
  /** When time alone changes the plan or the states. */
  recheckAt: number;
}

/** Not reported for a dry run, where they arise only because it adds no tolerations and writes nothing. */
const NOT_IN_A_DRY_RUN = new Set<NodeState['type']>([
  'kept-off',
  'awaits-repair',
  'would-evict',
  'over-budget',
  'tainted',
  'no-room-for-record',
]);

const STUCK = new Set<NodeState['type']>([
  'timed-out',
  'overdue',
  'blocked',
  'mismatch',
  'unselected',
  'held-by-invalid-gate',
  'gate-removed',
]);

function policiesBehind(change: Change): string[] {
  if (change.type === 'taint-added') return change.claimants.map(({ policy }) => policy);
  if (change.type === 'taint-removed') return change.owners;
  return 'policy' in change ? [change.policy] : [];
}

/**
 * The policies behind a write. One that only updates the record is attributed to every gate that has state to
 * store.
 */
function policiesChanging({ changes, gates }: Plan): string[] {
  return changes.length > 0
    ? changes.flatMap(policiesBehind)
    : gates.filter(({ stored }) => stored.owner ?? stored.note).map(({ gate }) => gate.id);
}

function refusals(node: NodeView, cause: string | undefined, changing: readonly string[]): NodeState[] {
  if (cause === undefined) return [];
  const policies = new Set(changing.length > 0 ? changing : policiesIn(node.record));
  return (policies.size > 0 ? [...policies] : [undefined]).map((policy) => ({
    type: 'write-refused',
    node: node.name,
    policy,
    cause,
  }));
}

function statesIn(
  plan: Plan,
  node: NodeView,
  cluster: Observed,
  now: number,
  isRefused = false,
): NodeState[] {
  return [
    ...plan.waits.flatMap((outcome) => statesBehindGate(outcome, { node, cluster, now, isRefused })),
    ...plan.gates.flatMap((outcome) => statesOfGate(outcome, node, cluster)),
    ...plan.findings.map((finding) => ({ ...finding, node: node.name })),
  ];
}

/** Nobody needs to open a node that is being deleted. */
function unlessLeaving(state: NodeState, { isDeleting }: NodeView): NodeState {
  const { node, policy, dryRun } = state;
  return isDeleting && policy && STUCK.has(state.type)
    ? { type: 'being-deleted', node, policy, dryRun }
    : state;
}

function diagnoseDryRuns(node: NodeView, cluster: Observed, now: number): Omit<NodeDiagnosis, 'plan'> {
  const { dryRuns } = cluster.policies;
  if (!dryRuns) return { states: [], gates: [], recheckAt: Infinity };
  const switchedOn = { ...cluster, policies: dryRuns.switchedOn };
  const plan = planNode(node, switchedOn, now);
  const states = statesIn(plan, node, switchedOn, now)
    .filter(({ policy = '', type }) => dryRuns.ids.has(policy) && !NOT_IN_A_DRY_RUN.has(type))
    .map((state) => ({ ...state, dryRun: true as const }));
  const gates = plan.gates.filter(({ gate }) => dryRuns.ids.has(gate.id));
  // A dry run stores no start times, so its deadlines keep moving. Do not schedule a recheck for them.
  return { states, gates, recheckAt: soonest(now, ...plan.waits.map(({ settledAt }) => settledAt)) };
}

/** `memory` is the leader's. It decides when a write is due, and never what is reported. */
export function diagnoseNode(
  node: NodeView,
  cluster: Observed,
  now: number,
  memory?: PlanMemory,
): NodeDiagnosis {
  const plan = planNode(node, cluster, now, memory);
  const refusal = cluster.writeRefusal(node.name, plan.isChange);
  // After a refused write, only the leader knows the planned state. Report from the cluster's objects, as the
  // commands do.
  const reported = refusal === undefined ? plan : planUnrecorded(node, cluster, now);
  const condition = conditionChange(node, reported.gates);
  const dryRuns = diagnoseDryRuns(node, cluster, now);
  const states: NodeState[] = [
    ...refusals(
      node,
      refusal ?? cluster.writeRefusal(node.name, !!condition),
      plan.isChange ? policiesChanging(plan) : (condition?.policies ?? []),
    ),
    ...cluster
      .writeConflicts(node.name)
      .map(
        ({ policy, taint, wanted }) =>
          ({ type: 'contested', node: node.name, policy, taint, wanted }) as const,
      ),
    ...cloudControllersKeptOff(node, cluster),
    ...statesIn(reported, node, cluster, now, refusal !== undefined),
    ...removedGatesOn(node, plan.taints, cluster),
    ...(node.record ? [] : [{ type: 'record-unreadable', node: node.name } as const]),
    ...dryRuns.states,
  ];
  const podsDue = plan.waits
    .filter(({ checks }) => checks?.some(({ daemonSet, pod }) => daemonSet && !pod))
    .map(({ current }) => current.since + POD_CREATION_MS);
  return {
    plan,
    states: states.map((state) => unlessLeaving(state, node)),
    gates: [...reported.gates, ...dryRuns.gates],
    condition,
    recheckAt: Math.min(plan.recheckAt, reported.recheckAt, dryRuns.recheckAt, soonest(now, ...podsDue)),
  };
}
