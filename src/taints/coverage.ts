// Whether a node that a gate has let through has that gate's agents.
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { absentAgents, agentsOn, unready, type Agent } from './agents.ts';
import { isRuleBudget } from './budgets.ts';
import type { ClusterView, NodeView } from './cluster-view.ts';
import type { GateOutcome } from './gates.ts';
import { lastingTaints } from './known-taints.ts';
import { entryFor } from './ledger.ts';
import type { Change } from './outcomes.ts';
import { ownerIn, type Uncovered } from './record.ts';

/** An open node on which some of a gate's agents are not Ready. */
export type Gap = { gate: Gate; agents: Agent[] } & (
  | { state: 'uncovered'; cause: Uncovered['cause'] }
  /** As in a rollout. */
  | { state: 'passing'; countsAt: number }
  /** The agents' selectors, or a taint of the node's pool, say that they are not meant for it. */
  | { state: 'excluded' }
);

/** Whether a gate's agents are Ready on a node that is open or opening. Undefined when that cannot be told now. */
export interface Coverage {
  policy: string;
  isReady: boolean | undefined;
}

/** The NodeTaintRules that put a taint on a node. */
export function rulesBehind(node: NodeView, taint: Taint): string[] {
  return (entryFor(node, taint)?.owners ?? []).map(({ policy }) => policy).filter(isRuleBudget);
}

function isKeptOffByRule({ excluded = [] }: Agent, node: NodeView, { policies }: ClusterView): boolean {
  const others = lastingTaints(node.taints, policies).filter(
    (taint) => rulesBehind(node, taint).length === 0,
  );
  return excluded.some(({ daemonSet }) => !daemonObstacle(daemonSet.spec, node, others));
}

/** The taint that the record says this gate holds, and that is no longer there. */
function liftedByHand({ id, spec }: Gate, node: NodeView): Taint | undefined {
  if (spec.removal === 'External') return undefined;
  return node.record?.taints.find(
    (entry) => ownerIn(entry, id) && !node.taints.some((taint) => sameIdentity(taint, entry)),
  );
}

function gapOf(
  gate: Gate,
  agents: Agent[],
  known: Uncovered['cause'] | undefined,
  { node, cluster, now }: { node: NodeView; cluster: ClusterView; now: number },
): Gap | undefined {
  const uncovered = (cause: Uncovered['cause']): Gap => ({ gate, agents, state: 'uncovered', cause });
  if (agents.length === 0) return undefined;
  if (known === 'timeout' || known === 'hand') return uncovered(known);
  if (agents.some((agent) => isKeptOffByRule(agent, node, cluster))) return uncovered('rule');
  const { spec } = gate;
  const memory = cluster.agentMemory(gate.id, node.name);
  const wasReady = known === 'lost' || !!memory?.wasReady;
  if (!wasReady && agents.every(({ excluded }) => excluded?.length))
    return { gate, agents, state: 'excluded' };
  // A gate that has no agent anywhere and closes no node itself is not in use.
  if (!wasReady && !spec.taintNewNodes && absentAgents(gate, cluster).length === spec.agents.length)
    return undefined;
  const cause = wasReady ? 'lost' : 'unready';
  if (known) return uncovered(cause);
  // Behind another gate, the node takes no workloads yet.
  if (node.taints.some(({ key }) => cluster.policies.gatesByKey.has(key))) return undefined;
  const since = Math.min(memory?.unreadySince ?? now, ...agents.map(({ pod }) => pod?.unreadySince ?? now));
  const countsAt = Math.max(since, node.createdAt) + durationMs(spec.readinessTimeout);
  return countsAt <= now ? uncovered(cause) : { gate, agents, state: 'passing', countsAt };
}

/** `gaps` describe the node as it was given, and `uncovered` is for its record as the plan leaves it. */
export function planCoverage(
  node: NodeView,
  outcomes: readonly GateOutcome[],
  cluster: ClusterView,
  now: number,
) {
  const result = {
    gaps: new Array<Gap>(),
    uncovered: new Array<Uncovered>(),
    changes: new Array<Change>(),
    coverage: new Array<Coverage>(),
  };
  const isInRemediation = node.taints.some(({ key }) => key === REMEDIATION_TAINT);
  for (const gate of cluster.policies.gates) {
    const { id: policy, spec } = gate;
    if (!selects(spec.nodeSelector, node.labels)) continue;
    const outcome = outcomes.find((each) => each.gate === gate);
    if (outcome?.opens && (!outcome.agents || unready(outcome.agents).length > 0))
      result.uncovered.push({ policy, cause: 'timeout' });
    if (outcome?.opens && outcome.isReady) result.coverage.push({ policy, isReady: true });
    if (node.taints.some(({ key }) => key === spec.taint.key)) continue;

    const lifted = liftedByHand(gate, node);
    if (lifted) result.changes.push({ type: 'gate-opened-by-hand', policy, taint: lifted });
    const known = lifted ? 'hand' : node.record?.uncovered?.find((each) => each.policy === policy)?.cause;
    const agents = isInRemediation ? undefined : agentsOn(node, gate, cluster);
    const gap = agents && gapOf(gate, unready(agents), known, { node, cluster, now });
    if (gap) result.gaps.push(gap);
    const isTiming = gap && gap.state !== 'excluded' ? false : undefined;
    result.coverage.push({ policy, isReady: agents && unready(agents).length === 0 ? true : isTiming });
    const judged = gap?.state === 'uncovered' ? gap.cause : undefined;
    const cause = agents ? judged : known;
    if (cause) result.uncovered.push({ policy, cause });
    if (cause && !known) result.changes.push({ type: 'uncovered', policy });
  }
  return result;
}
