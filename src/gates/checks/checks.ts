// Everything that a gate waits for on one node.
import type { NodeView } from '../../model/node.ts';
import type { ClusterView } from '../../model/view.ts';
import { exceptedBy } from '../../policy/agents.ts';
import type { PodMatcher } from '../../policy/fields.ts';
import type { Gate } from '../../policy/gate-order.ts';
import { EVIDENCE, type Evidence } from '../../policy/startup-gate.ts';
import type { Check } from './check.ts';
import { checkCsiDriver } from './csi-driver.ts';
import { checkDaemonSets } from './daemon-set.ts';
import { checkDraDriver } from './dra-driver.ts';
import { checkNodeCondition } from './node-condition.ts';
import { checkPod } from './pod.ts';
import { checkResource } from './resource.ts';

type Kinds = Required<Evidence>;

/** Each gives undefined while its cache is cold. */
const CHECKS: {
  [Kind in keyof Kinds]: (wanted: Kinds[Kind], node: NodeView, cluster: ClusterView) => Check | undefined;
} = {
  nodeCondition: checkNodeCondition,
  csiDriver: checkCsiDriver,
  draDriver: checkDraDriver,
  resource: checkResource,
  pod: checkPod,
};

function checkEvidence(evidence: Partial<Kinds>, node: NodeView, cluster: ClusterView): Check | undefined {
  const run = <Kind extends keyof Kinds>(kind: Kind): Check | undefined => {
    const wanted = evidence[kind];
    return wanted === undefined ? undefined : CHECKS[kind](wanted, node, cluster);
  };
  const check = EVIDENCE.map(run).find(Boolean);
  return check && { ...check, evidence, readySince: check.readySince ?? cluster.assumedSince?.(evidence) };
}

/** Undefined while a cache is cold. */
export function checksOn(node: NodeView, gate: Gate, cluster: ClusterView): Check[] | undefined {
  const checks = [
    ...gate.agents.flatMap((matcher) => checkDaemonSets(matcher, gate, node, cluster) ?? [undefined]),
    ...gate.spec.waitFor.map((evidence) => checkEvidence(evidence, node, cluster)),
  ];
  if (!checks.every((check) => check !== undefined)) return undefined;
  // Two entries can pick the same DaemonSet.
  return [...new Map(checks.map((check) => [check.evidence ?? check.name, check])).values()];
}

/** The entries of `agents` that no DaemonSet in the cluster matches. */
export function absentAgents({ agents }: Gate, cluster: ClusterView): PodMatcher[] {
  return agents.filter(
    (matcher) => cluster.daemonSets(matcher)?.length === 0 && exceptedBy(matcher, cluster).length === 0,
  );
}

/** A gate that has no agent anywhere, and waits for nothing else, has nothing to cover a node with. */
export function awaitsNothing(gate: Gate, cluster: ClusterView): boolean {
  return gate.spec.waitFor.length === 0 && absentAgents(gate, cluster).length === gate.agents.length;
}
