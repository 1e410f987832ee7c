// What one join shows to be wrong, and what it had to assume.
import { forbiddenTo, blockingTaint, pressing } from '../admission/repair.ts';
import { named, type NodeFinding, type NodeState, type PolicyFinding } from '../diagnosis/findings.ts';
import { EVERYTHING } from '../diagnosis/observed.ts';
import { LATE_LABEL } from '../diagnosis/pool-fit.ts';
import type { GroupFinding, Unlifted } from '../diagnosis/rehearsal.ts';
import { forbiddenFinding } from '../diagnosis/tolerations.ts';
import { poolListsValues } from '../autoscaler/node-pools.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import { allGates } from '../policy/policy-set.ts';
import type { Evidence } from '../policy/startup-gate.ts';
import { own, type Taint } from '../scheduling/objects.ts';
import { parseMilli } from '../scheduling/quantity.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import type { Join, Wait } from './join.ts';
import { presetFor, readinessRuleFor } from './lifters.ts';
import { requirementsOfPod, runningNodes } from './new-node.ts';
import { fails, resultOf } from './outcomes.ts';

export type JoinFinding = GroupFinding | NodeFinding | PolicyFinding;

/** The live findings that hold of a node to come. The others' fixes name a node that exists. */
function isCause(state: NodeState): state is NodeFinding {
  return ['no-agent', 'pod-refused', 'kept-off', 'kept-off-by-pool'].includes(state.type);
}

function whyUnlifted(taint: Taint, { setting }: Join): Unlifted {
  const sharing = allGates(setting.policies).filter(({ spec }) => spec.taint.key === taint.key);
  const gate = sharing.find((each) => isTaintOf(each, taint));
  if (gate) return { why: gate.spec.dryRun ? 'dry-run' : 'unselected', policy: gate.id };
  if (sharing[0]) return { why: 'mismatch', policy: sharing[0].id, declared: sharing[0].spec.taint };
  const preset = presetFor(taint.key);
  return preset?.spec.removal === 'External'
    ? { why: 'no-agent', preset: preset.name }
    : { why: 'no-gate', preset: preset?.name };
}

function absentLabels({ agents }: Wait, { state: { node } }: Join): string[] {
  const keys = agents
    .flatMap(({ excluded = [] }) => excluded)
    .filter(({ obstacle }) => obstacle.type !== 'taint')
    .map(({ daemonSet }) =>
      requirementsOfPod(daemonSet.spec).filter(({ operator }) => ['In', 'Exists'].includes(operator)),
    )
    // A label that the node has with another value, such as its OS, will not change.
    .filter((all) =>
      all.every(
        ({ key, values }) =>
          values?.includes(own(node.labels, key) ?? '') !== false || !Object.hasOwn(node.labels, key),
      ),
    )
    .flatMap((all) => all.map(({ key }) => key).filter((key) => !Object.hasOwn(node.labels, key)));
  return [...new Set(keys)];
}

function gateFindings(gate: Gate, wait: Wait, join: Join, groups: string[]): JoinFinding[] {
  const { id: policy } = gate;
  const { outcome } = resultOf(gate, join);
  const isLasting = (state: NodeFinding): boolean =>
    'obstacle' in state &&
    state.obstacle.type === 'taint' &&
    !join.state.pods.has(`${state.daemonSet.namespace}/${state.daemonSet.name}`);
  const causes = wait.states.filter(isCause).filter((state) => fails(outcome) || isLasting(state));
  const findings: JoinFinding[] = [...causes];
  const isExplained = causes.some(({ type }) => type === 'no-agent' || type === 'pod-refused');
  if (wait.timeout && !isExplained)
    findings.push({ type: 'would-time-out', groups, policy, ...wait.timeout, opens: outcome !== 'stuck' });
  const labels = absentLabels(wait, join);
  if (labels.length > 0 && !join.newNode.lateLabels)
    findings.push({ type: 'label-may-come', groups, policy, labels });
  return findings;
}

function repairFindings({ blocked, setting, startupTaints, state }: Join): PolicyFinding[] {
  const unrepaired = [...blocked]
    .filter(([{ repaired }]) => !repaired)
    .flatMap(([{ daemonSet, missing }, taint]): PolicyFinding[] => {
      const { isIgnored, refusesRepair } = daemonSet;
      const needed = pressing(missing, taint);
      return needed.slice(0, 1).map(({ policy }) => ({
        type: 'toleration-missing',
        policy,
        daemonSet: named(daemonSet),
        needed: needed.map(({ toleration }) => toleration),
        all: missing.map(({ toleration }) => toleration),
        isIgnored,
        refusesRepair,
      }));
    });
  const forbidden = setting.daemonSets(EVERYTHING).flatMap((daemonSet) => {
    const lack = forbiddenTo(daemonSet, setting.admission);
    const taint = lack && blockingTaint(lack, state.node, startupTaints, setting.policies);
    return taint
      ? pressing(lack.missing, taint)
          .slice(0, 1)
          .map(({ policy }) => forbiddenFinding(policy, lack))
      : [];
  });
  return [...unrepaired, ...forbidden];
}

/** Whether the group has running nodes, of which none shows the evidence. Pods are not read. */
function isLacking({ resource, nodeCondition, csiDriver }: Evidence, { newNode, setting }: Join): boolean {
  const running = runningNodes(newNode.group);
  return (
    running.length > 0 &&
    !running.some(({ metadata, status }) => {
      if (resource) return Number(parseMilli(String(own(status?.allocatable, resource) ?? 0))) > 0;
      if (nodeCondition)
        return status?.conditions?.some(
          (each) => each.type === nodeCondition.type && each.status === nodeCondition.status,
        );
      const listed = setting.inventory.csiNodes.find(({ node }) => node === metadata.name);
      return !csiDriver || !listed || listed.drivers.includes(csiDriver);
    })
  );
}

function assumptions(join: Join, groups: string[]): GroupFinding[] {
  const { newNode, setting, lateLabels, waits } = join;
  const { pool } = newNode.group;
  const labels = [...waits.keys()]
    .flatMap(({ spec }) => spec.agents.flatMap((matcher) => setting.daemonSets(matcher)))
    .flatMap(({ spec }) => requirementsOfPod(spec).map(({ key }) => key))
    .filter((key) => join.isLabelled && Object.hasOwn(lateLabels, key));
  const lateSelections = [...waits.keys()].flatMap(({ id: policy, spec }): GroupFinding[] => {
    const late = requirementsOf(spec.nodeSelector)
      .map(({ key }) => key)
      .filter(
        (key) =>
          LATE_LABEL.test(key) && Object.hasOwn(newNode.labels, key) && !(pool && poolListsValues(pool, key)),
      );
    return late.length > 0 ? [{ type: 'selects-late-label', groups, policy, labels: late }] : [];
  });
  return [
    ...(labels.length > 0
      ? [
          {
            type: 'labels-assumed' as const,
            groups,
            labels: [...new Set(labels)],
            isSeen: !!newNode.lateLabels,
          },
        ]
      : []),
    ...lateSelections,
    ...join.evidence.map(({ gate, agent: { name, evidence = {} } }) => ({
      type: 'evidence-assumed' as const,
      groups,
      policy: gate.id,
      evidence: name,
      isLacking: isLacking(evidence, join),
    })),
    ...join.startupTaints.flatMap((taint): GroupFinding[] => {
      const lifter = !setting.policies.gatesByKey.has(taint.key) && readinessRuleFor(taint.key, setting);
      return lifter ? [{ type: 'lifter-assumed', groups, taint, lifter }] : [];
    }),
  ];
}

/** `name` stands for the group, in `groups` and as the `node` of a live finding. */
export function findingsOf(join: Join, name: string): JoinFinding[] {
  const groups = [name];
  const gates = [...join.waits.keys()];
  return [
    ...join.remaining
      .filter((taint) => !gates.some((gate) => isTaintOf(gate, taint)))
      .map((taint) => ({ type: 'never-lifted' as const, groups, taint, cause: whyUnlifted(taint, join) })),
    ...[...join.waits].flatMap(([gate, wait]) => gateFindings(gate, wait, join, groups)),
    ...repairFindings(join),
    ...assumptions(join, groups),
  ].map((finding) => ('node' in finding ? { ...finding, node: name } : finding));
}
