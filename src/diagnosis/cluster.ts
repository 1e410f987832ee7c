// A whole cluster's findings, as the commands report them.
import { allGates, withDryRuns } from '../policy/policy-set.ts';
import { compareText, type Taint } from '../scheduling/objects.ts';
import type { NodeView } from '../model/node.ts';
import { isFinding, type Finding, type InstallationFinding, type PolicyFinding } from './findings.ts';
import {
  atGates,
  groupByCause,
  type DiagnosedNode,
  type CauseGroup,
  type StateAtGate,
} from './gate-nodes.ts';
import { diagnoseNode } from './node.ts';
import type { Observed } from '../model/observed.ts';
import {
  diagnoseGate,
  diagnoseRemediation,
  invalidity,
  unknownFields,
  type GateSetting,
} from './policies.ts';
import { gateCounts } from './reports.ts';
import { diagnoseRules } from './rules.ts';
import { StateIndex } from './state-index.ts';
import { untrustedAgents } from './trust.ts';
import { describeAll, type Diagnosis } from './wording/table.ts';

/** A cluster at one moment. */
export interface Snapshot {
  cluster: Observed;
  nodes: readonly NodeView[];
  now: number;
  installation: readonly InstallationFinding[];
  /** What only the leader can know of a policy. */
  published: readonly PolicyFinding[];
}

export interface ClusterDiagnosis {
  diagnosed: DiagnosedNode[];
  index: StateIndex;
  setting: GateSetting;
  /** Those that are not about one node. */
  general: Finding[];
}

/** `coming` are taints that node pools will set. */
export function diagnoseCluster(snapshot: Snapshot, coming: readonly Taint[] = []): ClusterDiagnosis {
  const { cluster, nodes, now, installation, published } = snapshot;
  const { policies } = cluster;
  const index = new StateIndex();
  const diagnosed = nodes.map((node) => {
    const { gates, states } = diagnoseNode(node, cluster, now);
    index.update(node.name, states);
    return { node, gates, states };
  });
  const keys = new Set([...coming, ...nodes.flatMap(({ taints }) => taints)].map(({ key }) => key));
  const setting = { cluster, isOnSomeNode: (key: string) => keys.has(key) };
  const invalid = new Set([...policies.invalid.keys(), ...withDryRuns(policies).invalid.keys()]);
  const general = [
    ...installation,
    ...[...invalid].flatMap((id) => invalidity(id, policies) ?? []),
    ...[...withDryRuns(policies).ignoredFields.keys()].flatMap((id) => unknownFields(id, policies)),
    ...published,
    ...allGates(policies).flatMap((gate) => diagnoseGate(gate, setting)),
    ...diagnoseRules(cluster),
    ...policies.rules.flatMap((rule) => untrustedAgents(rule, cluster)),
    ...cluster.remediations.flatMap((each) => diagnoseRemediation(each, cluster.node(each.nodeName)) ?? []),
  ];
  return { diagnosed, index, setting, general };
}

export interface ClusterStatus {
  gates: {
    name: string;
    open: number;
    waiting: number;
    timedOut: number;
    uncovered: number;
    stranded: number;
    /** The gate selects them, but awaits nothing there. */
    notApplicable: number;
    dryRun: boolean;
  }[];
  waiting: CauseGroup[];
  nodes: { name: string; findings: Diagnosis[] }[];
  findings: Diagnosis[];
}

export function summarize(snapshot: Snapshot): ClusterStatus {
  const { cluster, now } = snapshot;
  const { index, general, diagnosed } = diagnoseCluster(snapshot);
  const entries = diagnosed.flatMap((each) => atGates(each, cluster, now));
  const gates = allGates(cluster.policies).map((gate) => {
    const counts = gateCounts(gate, index);
    const count = (...states: StateAtGate[]): number =>
      entries.filter((each) => each.gate.id === gate.id && states.includes(each.state)).length;
    return {
      name: gate.name,
      open: count('open', 'uncovered'),
      waiting: counts.nodesWaiting,
      timedOut: counts.nodesTimedOut,
      uncovered: counts.nodesUncovered,
      stranded: counts.nodesStranded,
      notApplicable: count('notApplicable'),
      dryRun: gate.spec.dryRun,
    };
  });
  const waiting = groupByCause(
    entries.filter(
      ({ state, waitsForOthers }) => state === 'timedOut' || (state === 'waiting' && !waitsForOthers),
    ),
  );
  const isMild = ({ findings }: ClusterStatus['nodes'][number]): number =>
    Number(findings[0]?.severity === 'note');
  const nodes = snapshot.nodes
    .map(({ name }) => ({ name, findings: describeAll(index.on(name).filter(isFinding)) }))
    .filter(({ findings }) => findings.length > 0)
    .toSorted((a, b) => isMild(a) - isMild(b) || compareText(a.name, b.name));
  return { gates, waiting, nodes, findings: describeAll(general) };
}
