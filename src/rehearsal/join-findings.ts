// What one join shows to be wrong.
import { forbiddenTo, blockingTaint, pressing } from '../admission/repair.ts';
import { KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import { INITIALIZED_LABEL } from '../autoscaler/node-pools.ts';
import { named, type NodeFinding, type NodeState, type PolicyFinding } from '../diagnosis/findings.ts';
import type { GroupFinding, Unlifted } from '../diagnosis/rehearsal.ts';
import { forbiddenFinding } from '../diagnosis/tolerations.ts';
import { verdictOnNewNode } from '../gates/replace.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import { nameOf } from '../model/view.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import { isCloudTaint } from '../policy/cloud-taint.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import { NIDHOGG_PREFIX } from '../policy/nidhogg-config.ts';
import { allGates } from '../policy/policy-set.ts';
import { hasKeyOf, isSharedTaint } from '../policy/shared-taint.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import type { Taint } from '../scheduling/objects.ts';
import { requirementsOf, satisfies } from '../scheduling/selectors.ts';
import { blindSpots } from './blind-spots.ts';
import type { Join, Wait } from './join.ts';
import { fails, outcomeOf, resultOf } from './outcomes.ts';
import { refusesKey } from './pool-limits.ts';
import { otherRemoverOf, presetFor } from './removers.ts';
import type { Found } from './report.ts';

type JoinFinding = GroupFinding | NodeFinding | PolicyFinding;

/** The live findings that hold of a node to come. The others' fixes name a node that exists. */
function isCause(state: NodeState): state is NodeFinding {
  return ['no-agent', 'pod-refused', 'kept-off', 'kept-off-by-pool'].includes(state.type);
}

function whyUnlifted(taint: Taint, join: Join): Unlifted {
  if (isCloudTaint(taint)) return { why: 'no-controller', daemonSets: join.awaitedCloudControllers() };
  const { daemonSet } = otherRemoverOf(taint.key, join.model) ?? {};
  if (daemonSet) return { why: 'nidhogg-waits', daemonSet };
  if (isSharedTaint(taint)) return { why: 'invalid-gate' };
  const sharing = allGates(join.model.policies).filter((each) => hasKeyOf(each, taint));
  const gate = sharing.find((each) => isTaintOf(each, taint));
  if (gate) return { why: gate.spec.dryRun ? 'dry-run' : 'unselected', policy: gate.id };
  if (sharing[0])
    return { why: 'mismatch', policy: sharing[0].id, declared: { ...sharing[0].spec.taint, key: taint.key } };
  if (taint.key.startsWith(`${NIDHOGG_PREFIX}/`)) return { why: 'nidhogg-unseen' };
  const preset = presetFor(taint.key);
  return preset?.spec.removal === 'External'
    ? { why: 'no-agent', preset: preset.name }
    : { why: 'no-gate', preset: preset?.name };
}

function gateFindings(gate: Gate, wait: Wait, join: Join, groups: string[]): JoinFinding[] {
  const { id: policy } = gate;
  const { outcome } = resultOf(gate, join);
  const staysOff = (state: NodeFinding): boolean =>
    'obstacle' in state && state.obstacle.type === 'taint' && !join.state.pods.has(nameOf(state.daemonSet));
  const causes = wait.states.filter(isCause).filter((state) => fails(outcome) || staysOff(state));
  const poolSetsTaint = join.newNode.startupTaints.some((taint) => isTaintOf(gate, taint));
  const findings: JoinFinding[] = causes.map((each) =>
    each.type === 'no-agent' ? { ...each, poolSetsTaint } : each,
  );
  const isExplained = causes.some(({ type }) => type === 'no-agent' || type === 'pod-refused');
  const isKarpenters = Object.hasOwn(join.newNode.labels, KARPENTER_POOL_LABEL);
  const verdict = verdictOnNewNode(gate, isKarpenters, join.model.settings);
  if (wait.timeout && (!isExplained || verdict))
    findings.push({
      type: 'would-time-out',
      groups,
      policy,
      ...wait.timeout,
      opens: outcome !== 'stuck',
      verdict,
    });
  return findings;
}

function needsInitialized(gate: Gate, { model }: Join): boolean {
  const ofAgents = agentDaemonSets(gate, model).flatMap(({ spec }) => requirementsOfPod(spec));
  return [...requirementsOf(gate.spec.nodeSelector), ...ofAgents].some(
    (each) => each.key === INITIALIZED_LABEL && !satisfies(undefined, each),
  );
}

function providerFindings(join: Join, groups: string[]): GroupFinding[] {
  const { newNode, model } = join;
  const gates = Object.hasOwn(newNode.labels, KARPENTER_POOL_LABEL) ? allGates(model.policies) : [];
  return [
    ...gates
      .filter((gate) => needsInitialized(gate, join))
      .map(({ id }) => ({ type: 'needs-initialized' as const, groups, policy: id })),
    ...newNode.startupTaints
      .filter(({ key }) => refusesKey(newNode, key))
      .map((taint) => ({ type: 'key-too-long' as const, groups, taint })),
  ];
}

function repairFindings({ blocked, model, startupTaints, state }: Join): PolicyFinding[] {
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
  const forbidden = model.daemonSets(EVERYTHING).flatMap((daemonSet) => {
    const lack = forbiddenTo(daemonSet, model.admission);
    const taint = lack && blockingTaint(lack, state.node, startupTaints, model.policies);
    return taint
      ? pressing(lack.missing, taint)
          .slice(0, 1)
          .map(({ policy }) => forbiddenFinding(policy, lack))
      : [];
  });
  return [...unrepaired, ...forbidden];
}

/** The group's name stands in for the `node` of a live finding. */
export function findingsOf(join: Join): Found[] {
  const { group, kind } = join.newNode;
  const name = kind.length > 0 ? `${group.name} with ${kind.join(',')}` : group.name;
  const isFailure = fails(outcomeOf(join));
  const groups = [name];
  const gates = [...join.waits.keys()];
  return [
    ...join.remaining
      .filter((taint) => !gates.some((gate) => isTaintOf(gate, taint)))
      // With no gate, the shared taint waits for the cloud controller, which has the finding.
      .filter((taint) => !isSharedTaint(taint) || !join.remaining.some(isCloudTaint))
      .map((taint) => ({ type: 'never-lifted' as const, groups, taint, cause: whyUnlifted(taint, join) })),
    ...[...join.waits].flatMap(([gate, wait]) => gateFindings(gate, wait, join, groups)),
    ...providerFindings(join, groups),
    ...repairFindings(join),
    ...blindSpots(join, groups),
  ].map((each) => ({
    finding: 'node' in each ? { ...each, node: name } : each,
    isFailure,
    alike: group.alike,
  }));
}
