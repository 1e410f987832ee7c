// Whether a node that a gate has let through has that gate's agents.
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { checksOn, awaitsNothing, unready, type Check } from '../gates/checks/checks.ts';
import { isRuleBudget } from '../model/slots.ts';
import { isWorthCatching, mayHaveMissedTaint } from './catching-up.ts';
import type { AgentMemory, ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { GateOutcome } from './gates.ts';
import { initializingTaint, isVirtual, lastingTaints } from '../model/known-taints.ts';
import { entryFor } from '../model/ownership.ts';
import type { Change } from '../model/outcomes.ts';
import { ownerIn, policiesIn, type Uncovered } from '../model/record.ts';

/** An open node on which some of a gate's agents are not Ready. */
export type Gap = { gate: Gate; agents: Check[]; since: number } & (
  | { state: 'uncovered'; cause: Uncovered['cause'] }
  /** As in a rollout. */
  | { state: 'passing'; countsAt: number }
  /** The agents' selectors, or a taint of the node's pool, say that they are not meant for it. */
  | { state: 'excluded' }
);

/** The NodeTaintRules that put a taint on a node. */
export function rulesBehind(node: NodeView, taint: Taint): string[] {
  return (entryFor(node, taint)?.owners ?? []).map(({ policy }) => policy).filter(isRuleBudget);
}

function isKeptOffByRule({ excluded = [] }: Check, node: NodeView, { policies }: ClusterView): boolean {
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

/** These are known at once, and hold until the agents are Ready. */
const OPENED_WITHOUT = new Set<Uncovered['cause'] | undefined>(['timeout', 'hand', 'held-open', 'missed']);

interface Question {
  node: NodeView;
  cluster: ClusterView;
  now: number;
}

function gapOf(
  gate: Gate,
  agents: Check[],
  known: Uncovered['cause'] | undefined,
  { node, cluster, now }: Question,
): Gap | undefined {
  if (agents.length === 0) return undefined;
  const { spec } = gate;
  const memory = cluster.agentMemory(gate.id, node.name);
  const earliest = Math.min(
    memory?.unreadySince ?? now,
    ...agents.map(({ pod }) => pod?.unreadySince ?? now),
  );
  const gap = { gate, agents, since: Math.max(earliest, node.createdAt) };
  const uncovered = (cause: Uncovered['cause']): Gap => ({ ...gap, state: 'uncovered', cause });
  if (known && OPENED_WITHOUT.has(known)) return uncovered(known);
  if (agents.some((agent) => isKeptOffByRule(agent, node, cluster))) return uncovered('rule');
  const wasReady = known === 'lost' || !!memory?.wasReady;
  if (!wasReady && agents.every(({ excluded }) => excluded?.length)) return { ...gap, state: 'excluded' };
  if (!wasReady && !spec.taintNewNodes && awaitsNothing(gate, cluster)) return undefined;
  const cause = wasReady ? 'lost' : 'unready';
  if (known) return uncovered(cause);
  // Behind another gate, the node takes no workloads yet.
  if (node.taints.some(({ key }) => cluster.policies.gatesByKey.has(key))) return undefined;
  const countsAt = gap.since + durationMs(spec.readinessTimeout);
  return countsAt <= now ? uncovered(cause) : { ...gap, state: 'passing', countsAt };
}

/** How one node stands with a gate that it is not waiting for. */
export interface Coverage {
  gate: Gate;
  /** It describes the node as it was given. */
  gap?: Gap;
  /** The agents are Ready beyond doubt, or are not meant for the node. Undefined while a cache is cold. */
  needs?: 'met' | 'unmet' | 'none';
  isSkipped?: boolean;
  /** The node should have been tainted as it registered. */
  isMissed?: boolean;
  /** For the record, as the plan leaves it. */
  cause?: Uncovered['cause'];
  changes?: Change[];
  /** What the leader is to remember. */
  memory: AgentMemory;
}

function atOpening({ gate, agents }: GateOutcome): Coverage {
  const wasReady = !!agents && unready(agents).length === 0;
  const cause = gate.spec.holdOpen ? 'held-open' : 'timeout';
  return { gate, memory: { wasReady }, cause: wasReady ? undefined : cause };
}

function needsOf(agents: readonly Check[], wasReady: boolean, now: number): Coverage['needs'] {
  const awaited = agents.filter(({ isSkipped }) => !isSkipped);
  if (awaited.every(({ excluded }) => !wasReady && excluded?.length)) return 'none';
  return awaited.every(({ readySince = Infinity }) => readySince <= now) ? 'met' : 'unmet';
}

/** Where only some pools carry the taint, a node that skips every agent owes no evidence: it has no GPU, say. */
function isForOtherPools({ spec }: Gate, agents: readonly Check[]): boolean {
  const daemons = agents.filter(({ evidence }) => !evidence);
  return !spec.taintNewNodes && daemons.length > 0 && daemons.every(({ isSkipped }) => isSkipped);
}

function whileOpen(gate: Gate, question: Question): Coverage {
  const { node, cluster, now } = question;
  const { id: policy, spec } = gate;
  const before = cluster.agentMemory(policy, node.name);
  const lifted = liftedByHand(gate, node);
  const changes: Change[] = lifted ? [{ type: 'gate-opened-by-hand', policy, taint: lifted }] : [];
  const recorded = lifted ? 'hand' : node.record?.uncovered?.find((each) => each.policy === policy)?.cause;
  const hasCarried = !!recorded || policiesIn(node.record).includes(policy);
  const mayHaveMissed = !hasCarried && mayHaveMissedTaint(gate, node, before, cluster.ledUntil);
  const agents = checksOn(node, gate, cluster);
  const isExempt = !!agents && !recorded && !before?.wasReady && isForOtherPools(gate, agents);
  const needs = isExempt ? 'none' : agents && needsOf(agents, !!before?.wasReady || recorded === 'lost', now);
  if (!agents || node.taints.some(({ key }) => key === REMEDIATION_TAINT))
    return { gate, needs, cause: recorded, changes, memory: { wasReady: !!before?.wasReady, mayHaveMissed } };

  const isMissed = mayHaveMissed && isWorthCatching(gate, node, agents, now);
  const known = isMissed && spec.taint.effect === 'NoExecute' ? 'missed' : recorded;
  const gap = isExempt ? undefined : gapOf(gate, unready(agents), known, question);
  const cause = gap?.state === 'uncovered' ? gap.cause : undefined;
  if (cause && !recorded) changes.push({ type: 'uncovered', policy });
  const memory = {
    wasReady: !!before?.wasReady || unready(agents).length === 0,
    unreadySince: gap && gap.state !== 'excluded' ? (before?.unreadySince ?? now) : undefined,
    // It stays so until the taint or the mark is seen on the node, in case the write does not land.
    mayHaveMissed: isMissed,
  };
  return {
    gate,
    gap,
    cause,
    changes,
    memory,
    needs,
    isMissed,
    isSkipped: agents.some(({ isSkipped }) => isSkipped),
  };
}

export function planCoverage(
  node: NodeView,
  outcomes: readonly GateOutcome[],
  cluster: ClusterView,
  now: number,
): Coverage[] {
  return (isVirtual(node) ? [] : cluster.policies.gates).map((gate) => {
    const { id, spec } = gate;
    if (!selects(spec.nodeSelector, node.labels)) {
      const mayHaveMissed =
        spec.taintNewNodes &&
        !!initializingTaint(node.taints) &&
        !node.taints.some(({ key }) => key === spec.taint.key);
      return { gate, memory: { wasReady: false, mayHaveMissed } };
    }
    const outcome = outcomes.find((each) => each.gate === gate);
    if (outcome?.opens) return atOpening(outcome);
    if (node.taints.some(({ key }) => key === spec.taint.key))
      return { gate, memory: { wasReady: !!cluster.agentMemory(id, node.name)?.wasReady } };
    return whileOpen(gate, { node, cluster, now });
  });
}
