// One gate as a whole: what it awaits, where its nodes are, and what is wrong.
import { appliesTo } from '../gates/membership.ts';
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { Condition, PodMatcher } from '../policy/fields.ts';
import type { Gate } from '../policy/gate-order.ts';
import { policyId } from '../policy/kinds.ts';
import { describeMatcher, excepts } from '../policy/matcher.ts';
import { allGates } from '../policy/policy-set.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import type { StartupGateSpec } from '../policy/startup-gate.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { compareText, type Taint } from '../scheduling/objects.ts';
import { diagnoseCluster, type Snapshot } from './cluster.ts';
import { isFinding } from './findings.ts';
import { atGates, GATE_STATES, groupByCause, type DiagnosedNode, type CauseGroup } from './gate-nodes.ts';
import { missingTolerations, withPendingRepairs } from './tolerations.ts';
import { describeObstacle } from './wording/obstacles.ts';
import { describeAll, type Diagnosis } from './wording/table.ts';

/** One entry of the gate's `agents`. */
export interface AgentsExplanation {
  matcher: string;
  /** `nodes` counts those on which the gate awaits it. `why` says what keeps it off one, where that count is 0. */
  awaited: { daemonSet: string; nodes: number; why?: string }[];
  ignored: { daemonSet: string; why: string }[];
}

export interface GateExplanation {
  gate: string;
  /** With the defaults. Absent if the gate is invalid. */
  spec?: Omit<StartupGateSpec, 'taint'>;
  /** The shared taint has two keys. */
  taints: readonly Taint[];
  sharedTaint: boolean;
  agents: AgentsExplanation[];
  conditions: readonly Condition[];
  nodes: CauseGroup[];
  findings: Diagnosis[];
}

function byName(daemonSets: readonly DaemonSetView[] = []): DaemonSetView[] {
  return daemonSets.toSorted((a, b) => compareText(nameOf(a), nameOf(b)));
}

function explainAgents(gate: Gate, diagnosed: readonly DiagnosedNode[], { cluster, nodes }: Snapshot) {
  const counts = new Map<DaemonSetView | undefined, number>();
  for (const outcome of diagnosed.flatMap(({ gates }) => gates.filter((each) => each.gate.id === gate.id)))
    for (const { daemonSet } of outcome.checks ?? []) counts.set(daemonSet, (counts.get(daemonSet) ?? 0) + 1);
  const sample = nodes.find((node) => appliesTo(gate.spec, node));
  const whyNowhere = ({ spec }: DaemonSetView): string | undefined => {
    const obstacle = sample && daemonObstacle(spec, sample, lastingTaints(sample.taints, cluster.policies));
    return obstacle && `it ${describeObstacle(obstacle)} (checked on node ${sample.name})`;
  };
  return gate.agents.map((matcher: PodMatcher): AgentsExplanation => {
    const written = { ...matcher, except: undefined, pinnedTo: undefined };
    const picked = new Set(byName(cluster.daemonSets(matcher)));
    return {
      matcher: describeMatcher(written),
      awaited: [...picked].map((each) => ({
        daemonSet: nameOf(each),
        nodes: counts.get(each) ?? 0,
        why: counts.has(each) ? undefined : whyNowhere(each),
      })),
      ignored: byName(cluster.daemonSets(written))
        .filter((each) => !picked.has(each))
        .map((each) => ({
          daemonSet: nameOf(each),
          why: excepts(matcher, each.namespace, each.name)
            ? "it is in the gate's `except`"
            : 'its labels match, but the entry does not trust its namespace',
        })),
    };
  });
}

/** `conditions` are from the gate's status. */
export function explainGate(
  { name, conditions }: { name: string; conditions: readonly Condition[] },
  snapshot: Snapshot,
): GateExplanation {
  const { cluster, now } = snapshot;
  const id = policyId({ kind: 'StartupGate', name });
  const { index, setting, general, diagnosed } = diagnoseCluster(snapshot);
  const missing = missingTolerations({ snapshot, index, setting }).filter(({ policy }) => policy === id);
  const findings = describeAll([
    ...general.filter((each) => !('policy' in each) || each.policy === id),
    ...withPendingRepairs(missing, snapshot),
    ...diagnosed.flatMap(({ states }) => states.filter(isFinding).filter(({ policy }) => policy === id)),
  ]);
  const gate = allGates(cluster.policies).find((each) => each.id === id);
  if (!gate)
    return { gate: name, taints: [], sharedTaint: false, agents: [], conditions, nodes: [], findings };
  const { taint: _, ...spec } = gate.spec;
  const entries = diagnosed.flatMap((each) => atGates(each, cluster, now).filter((at) => at.gate.id === id));
  return {
    gate: name,
    spec,
    taints: taintsOf(gate),
    sharedTaint: gate.isShared,
    agents: explainAgents(gate, diagnosed, snapshot),
    conditions,
    nodes: groupByCause(entries).toSorted(
      (a, b) => GATE_STATES.indexOf(a.state) - GATE_STATES.indexOf(b.state),
    ),
    findings,
  };
}
