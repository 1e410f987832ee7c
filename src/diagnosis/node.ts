// From one node and its plan to how it stands. The leader and the commands both ask here, so they agree.
import type { NodeView } from '../model/node.ts';
import type { Change } from '../model/outcomes.ts';
import { planNode, type Plan } from '../taints/plan.ts';
import { policiesIn } from '../model/record.ts';
import { cloudControllersKeptOff } from './cloud-controller.ts';
import type { NodeState } from './findings.ts';
import { findingsInGap, POD_CREATION_MS, statesBehindGate } from './gates-on-node.ts';
import { conditionChange, type ConditionChange } from './node-condition.ts';
import type { Observed } from './observed.ts';
import { removedGatesOn } from './removed-gates.ts';

export interface NodeDiagnosis {
  plan: Plan;
  states: NodeState[];
  /** The write that is due to the Node's condition. */
  condition?: ConditionChange;
  /** When time alone changes the plan or the states. */
  recheckAt: number;
}

/** These follow from a dry run giving no tolerations and writing nothing. */
const NOT_IN_A_DRY_RUN = new Set<NodeState['type']>(['kept-off', 'would-evict', 'over-budget', 'tainted']);

function policiesBehind(change: Change): string[] {
  if (change.type === 'taint-added') return change.claimants.map(({ policy }) => policy);
  if (change.type === 'taint-removed') return change.owners;
  return change.type === 'record-replaced' ? [] : [change.policy];
}

function refusals(
  node: NodeView,
  plan: Plan,
  condition: ConditionChange | undefined,
  cluster: Observed,
): NodeState[] {
  const cause = cluster.writeRefusal(node.name, plan.isChange || !!condition);
  if (cause === undefined) return [];
  const changing = plan.isChange ? plan.changes.flatMap(policiesBehind) : (condition?.policies ?? []);
  const policies = new Set(changing.length > 0 ? changing : policiesIn(node.record));
  return (policies.size > 0 ? [...policies] : [undefined]).map((policy) => ({
    type: 'write-refused',
    node: node.name,
    policy,
    cause,
  }));
}

function statesIn(plan: Plan, node: NodeView, cluster: Observed, now: number): NodeState[] {
  return [
    ...plan.gates.flatMap((outcome) => statesBehindGate(outcome, node, cluster, now)),
    ...plan.closedWhileDown.map(({ id }) => ({ type: 'waiting', node: node.name, policy: id }) as const),
    ...plan.gaps
      .filter(({ gate }) => !plan.closedWhileDown.includes(gate))
      .flatMap((gap) => findingsInGap(gap, node, cluster)),
    ...plan.coverage
      .filter(({ isSkipped }) => isSkipped)
      .map(({ gate }) => ({ type: 'skipped', node: node.name, policy: gate.id }) as const),
    ...plan.findings.map((finding) => ({ ...finding, node: node.name })),
  ];
}

function diagnoseDryRuns(node: NodeView, cluster: Observed, now: number): Omit<NodeDiagnosis, 'plan'> {
  const { dryRuns } = cluster.policies;
  if (!dryRuns) return { states: [], recheckAt: Infinity };
  const switchedOn = { ...cluster, policies: dryRuns.switchedOn };
  const plan = planNode(node, switchedOn, now);
  const states = statesIn(plan, node, switchedOn, now)
    .filter(({ policy = '', type }) => dryRuns.ids.has(policy) && !NOT_IN_A_DRY_RUN.has(type))
    .map((state) => ({ ...state, dryRun: true as const }));
  // A dry run keeps no clocks, so its timeouts would recede for ever.
  const settling = plan.gates.map(({ settledAt = 0 }) => (settledAt > now ? settledAt : Infinity));
  return { states, recheckAt: Math.min(...settling) };
}

export function diagnoseNode(node: NodeView, cluster: Observed, now: number): NodeDiagnosis {
  const plan = planNode(node, cluster, now);
  const dryRuns = diagnoseDryRuns(node, cluster, now);
  const inForce = statesIn(plan, node, cluster, now);
  const condition = conditionChange(node, plan, inForce, cluster);
  const states: NodeState[] = [
    ...refusals(node, plan, condition, cluster),
    ...cluster
      .writeConflicts(node.name)
      .map(
        ({ policy, taint, wanted }) =>
          ({ type: 'contested', node: node.name, policy, taint, wanted }) as const,
      ),
    ...inForce,
    ...cloudControllersKeptOff(node, cluster),
    ...removedGatesOn(node, plan.taints, cluster),
    ...(node.record ? [] : [{ type: 'record-unreadable', node: node.name } as const]),
    ...dryRuns.states,
  ];
  const podsDue = plan.gates
    .filter(({ agents }) => agents?.some(({ daemonSet, pod }) => daemonSet && !pod))
    .map(({ closedAt }) => closedAt + POD_CREATION_MS)
    .filter((at) => at > now);
  return { plan, states, condition, recheckAt: Math.min(plan.recheckAt, dryRuns.recheckAt, ...podsDue) };
}
