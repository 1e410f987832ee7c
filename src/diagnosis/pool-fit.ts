// Whether a gate's taint belongs on the nodes of one NodePool.
import { KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import {
  INITIALIZED_LABEL,
  poolListsValues,
  possibleLabels,
  UNNAMED,
  type NodePoolView,
} from '../autoscaler/node-pools.ts';
import { lastingTaints } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import type { ClusterView } from '../model/view.ts';
import { agentDaemonSets, exceptedBy, withExtraTolerations } from '../policy/agents.ts';
import type { Gate } from '../policy/gate-order.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import { daemonObstacle, whyDaemonDoesNotFit } from '../scheduling/daemon-fit.ts';
import { HOSTNAME_LABEL, own, type Labels, type Requirement } from '../scheduling/objects.ts';
import { requirementsOf, selects } from '../scheduling/selectors.ts';

export interface Fleet {
  cluster: Pick<ClusterView, 'policies' | 'daemonSets'>;
  nodes: readonly Pick<NodeView, 'labels'>[];
}

export type PoolFit =
  /** The gates select every node of the pool, or only some, and their agents run there. */
  | { type: 'all' | 'some'; gates: Gate[] }
  /** It depends on an agent that is not installed, or on labels that cannot be foreseen. */
  | { type: 'unknown'; gates: Gate[] }
  | { type: 'unselected'; gates: Gate[] }
  | { type: 'no-agent'; gates: Gate[]; why: string };

/** Set by Node Feature Discovery and the GPU Operator once a node is up, so no pool declares them. */
export const LATE_LABEL = /^(feature\.node\.kubernetes\.io|nvidia\.com)\//;

/** Undefined when each of the gate's agents that is installed can run on such a node. */
export function whyNoAgent(
  gate: Pick<Gate, 'spec' | 'agents'>,
  labels: Labels,
  pool: Pick<NodePoolView, 'taints'>,
  cluster: Fleet['cluster'],
): string | undefined {
  const taints = lastingTaints(pool.taints, cluster.policies);
  const node = { name: UNNAMED, labels };
  for (const matcher of gate.agents) {
    const daemonSets = cluster.daemonSets(matcher) ?? [];
    const isExcepted = exceptedBy(matcher, cluster).some(({ spec }) => !daemonObstacle(spec, node, taints));
    if (isExcepted && daemonSets.every(({ spec }) => daemonObstacle(spec, node, []))) continue;
    const reasons = daemonSets.map(({ namespace, name, spec }) => {
      const why = whyDaemonDoesNotFit(withExtraTolerations(spec, gate.spec), node, taints);
      return why && `${namespace}/${name}: ${why}`;
    });
    if (reasons.length > 0 && reasons.every(Boolean)) return reasons.join('; ');
  }
  return undefined;
}

export function requirementsOfGate(
  gate: Pick<Gate, 'spec' | 'agents'>,
  cluster: Fleet['cluster'],
): Requirement[] {
  const agents = agentDaemonSets(gate, cluster).flatMap((each) => requirementsOfPod(each.spec));
  return [...requirementsOf(gate.spec.nodeSelector), ...agents];
}

/** A label that the pool leaves out, but that all its nodes share, comes from its node class. */
export function withLabelsSeen(
  pool: NodePoolView,
  seen: readonly Labels[],
  asked: Requirement[],
): NodePoolView {
  const shared = [...new Set(asked.map(({ key }) => key))].flatMap((key): [string, string][] => {
    const value = own(seen[0], key);
    const isOpen =
      possibleLabels(
        pool,
        asked.filter((each) => each.key === key),
      ).length > 1;
    const isStated =
      isOpen || poolListsValues(pool, key) || [HOSTNAME_LABEL, INITIALIZED_LABEL].includes(key);
    return value !== undefined && !isStated && seen.every((each) => own(each, key) === value)
      ? [[key, value]]
      : [];
  });
  return { ...pool, labels: { ...pool.labels, ...Object.fromEntries(shared) } };
}

/** For gates that share a taint. The fit's own `gates` are those that select a node of the pool, if any does. */
export function poolFit(pool: NodePoolView, sharing: Gate[], { cluster, nodes }: Fleet): PoolFit {
  const asked = sharing.flatMap((gate) => requirementsOfGate(gate, cluster));
  const seen = nodes
    .map(({ labels: { [INITIALIZED_LABEL]: _, ...whileClosed } }) => whileClosed)
    .filter((each) => own(each, KARPENTER_POOL_LABEL) === pool.name);
  const possible = possibleLabels(withLabelsSeen(pool, seen, asked), asked);
  const selecting = (labels: Labels): Gate[] =>
    sharing.filter(({ spec }) => selects(spec.nodeSelector, labels));
  const whyClosed = (labels: Labels): string | undefined =>
    selecting(labels)
      .map((gate) => whyNoAgent(gate, labels, pool, cluster))
      .find(Boolean);
  const isSelected = (labels: Labels): boolean => selecting(labels).length > 0;
  const opens = (labels: Labels): boolean => isSelected(labels) && !whyClosed(labels);

  const all = [...possible, ...seen];
  const gates = sharing.filter(({ spec }) => all.some((labels) => selects(spec.nodeSelector, labels)));
  if (!all.some(opens)) {
    const late = asked
      .filter(({ key }) => LATE_LABEL.test(key))
      .map(({ key }) => ({ key, operator: 'NotIn' }));
    const grown = { ...pool, requirements: [...pool.requirements, ...late] };
    // Whether or not the labels come, such a gate taints each node as it registers.
    const isTainted = possible.every((labels) => selecting(labels).some(({ spec }) => spec.taintNewNodes));
    if (seen.length === 0 && possibleLabels(grown, asked).some(opens))
      return { type: isTainted ? 'all' : 'unknown', gates };
    const why = all.map(whyClosed).find(Boolean);
    return why ? { type: 'no-agent', gates, why } : { type: 'unselected', gates: sharing };
  }

  // Labels that are left to the provider depend on each other in ways that only it knows. So nodes are told apart by
  // the values that the pool lists, and an agent that avoids a few instance types still counts as running on the pool.
  const listed = asked.map(({ key }) => key).filter((key) => poolListsValues(pool, key));
  const kindOf = (labels: Labels): string => JSON.stringify(listed.map((key) => own(labels, key)));
  const kinds = [...new Set(possible.map(kindOf))].map((kind) =>
    possible.filter((each) => kindOf(each) === kind),
  );
  const isServed = (kind: Labels[]): boolean => kind.every(isSelected) && kind.some(opens);
  const isInstalled = gates.every(({ agents }) => agents.every((each) => cluster.daemonSets(each)?.length));
  if (!isInstalled && !gates.some(({ spec }) => spec.taintNewNodes)) return { type: 'unknown', gates };
  if (kinds.every(isServed)) return { type: 'all', gates };
  return { type: kinds.some(isServed) || seen.some(opens) ? 'some' : 'unknown', gates };
}
