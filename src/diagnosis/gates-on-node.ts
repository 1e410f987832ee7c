// What is wrong between one gate and one node, whether the node waits or is open.
import { earlierTaintIn } from '../policy/gate-order.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { Check, Exclusion } from '../gates/checks/checks.ts';
import { rulesBehind, type Gap } from '../taints/coverage.ts';
import type { GateOutcome } from '../taints/gates.ts';
import { initializingTaint, lastingTaints } from '../model/known-taints.ts';
import { named, type KeptOff, type NodeFinding, type NodeState } from './findings.ts';
import { EVERYTHING, type Observed } from './observed.ts';
import { describeAgents, describeWaits } from './wording/waits.ts';

/** Kubernetes drops repeats of an Event, so an old refusal still stands for a pod that has not come in this time. */
export const POD_CREATION_MS = 10_000;

function keptOff({ daemonSet, obstacle }: Exclusion): KeptOff {
  return { daemonSet: named(daemonSet), obstacle };
}

/** The taints that a DaemonSet must tolerate to start while gates are closed. Lifecycle taints lift unaided. */
function taintsWhileClosed(node: NodeView, { policies }: Observed) {
  const lasting = lastingTaints(node.taints, policies);
  return { lasting, all: [...lasting, ...node.taints.filter(({ key }) => policies.gatesByKey.has(key))] };
}

/** Where an agent lacks a label, whatever would set it may itself be behind the gate. */
function heldBack({ excluded = [] }: Check, node: NodeView, cluster: Observed): string[] {
  if (!excluded.some(({ obstacle }) => obstacle.type !== 'taint')) return [];
  const isWrongValue = ({ obstacle }: Exclusion): boolean =>
    obstacle.type === 'nodeSelector' && Object.hasOwn(node.labels, obstacle.key);
  if (excluded.every(isWrongValue)) return [];
  const { lasting, all } = taintsWhileClosed(node, cluster);
  return (cluster.daemonSets(EVERYTHING) ?? [])
    .filter(({ spec }) => !daemonObstacle(spec, node, lasting) && daemonObstacle(spec, node, all))
    .map(nameOf)
    .toSorted();
}

function keptOffByTaints(
  { gate, agents = [] }: GateOutcome,
  node: NodeView,
  cluster: Observed,
): NodeFinding[] {
  const { lasting, all } = taintsWhileClosed(node, cluster);
  const toPass = all.filter((taint) => !earlierTaintIn([taint], gate));
  const isAccountedFor = (daemonSet: DaemonSetView): boolean =>
    agents.some(({ excluded }) => excluded?.some((each) => each.daemonSet === daemonSet)) ||
    !!cluster.agentPods(daemonSet, node.name)?.some(({ ownerUid }) => ownerUid === daemonSet.uid);
  const daemonSets = new Set(
    [...gate.agents, ...gate.spec.tolerate].flatMap((each) => cluster.daemonSets(each) ?? []),
  );
  return [...daemonSets].flatMap((daemonSet) => {
    const obstacle = daemonObstacle(daemonSet.spec, node, toPass);
    if (obstacle?.type !== 'taint' || isAccountedFor(daemonSet)) return [];
    // A pool's taint is there to keep DaemonSets off, unless one tries to tolerate it and misses.
    const type = lasting.includes(obstacle.taint) && !obstacle.nearest ? 'kept-off-by-pool' : 'kept-off';
    return { type, node: node.name, policy: gate.id, ...keptOff({ daemonSet, obstacle }) };
  });
}

function findingsOnAgent(
  agent: Check,
  outcome: GateOutcome,
  node: NodeView,
  cluster: Observed,
  now: number,
): NodeFinding[] {
  const { name: matcher, daemonSet, pod, excluded } = agent;
  const subject = { node: node.name, policy: outcome.gate.id };
  if (excluded) {
    const details = { matcher, excluded: excluded.map(keptOff), heldBack: heldBack(agent, node, cluster) };
    return [{ type: 'no-agent', ...subject, taint: outcome.taint, ...details }];
  }
  if (!daemonSet || pod || daemonObstacle(daemonSet.spec, node, node.taints)) return [];
  const refusal = cluster.podRefusal(daemonSet);
  if (!refusal || (refusal.at < node.createdAt && now < outcome.closedAt + POD_CREATION_MS)) return [];
  return [{ type: 'pod-refused', ...subject, daemonSet: named(daemonSet), refusal: refusal.message }];
}

export function statesBehindGate(
  outcome: GateOutcome,
  node: NodeView,
  cluster: Observed,
  now: number,
): NodeState[] {
  const { gate, taint, owner, agents = [], opens, isReady, heldBy, deadline } = outcome;
  const subject = { node: node.name, policy: gate.id };
  const states: NodeState[] = [{ type: 'waiting', ...subject }];
  if (agents.some(({ isSkipped }) => isSkipped)) states.push({ type: 'skipped', ...subject });
  if (gate.spec.holdOpen) return states;
  if (isReady) return [...states, { type: 'would-open', ...subject }];
  if (owner.timedOut && !opens) {
    const timeout = {
      ...subject,
      taint,
      phase: deadline?.phase ?? 'scheduling',
      waitsFor: describeWaits(outcome, node, cluster),
    };
    const hasAgent = !agents.some(({ excluded }) => excluded);
    states.push(
      gate.spec.removal === 'External'
        ? { type: 'overdue', ...timeout, hasAgent }
        : { type: 'timed-out', ...timeout },
    );
  }
  if (heldBy || outcome.awaitsReturn || initializingTaint(node.taints)) return states;
  return [
    ...states,
    ...agents.flatMap((agent) => findingsOnAgent(agent, outcome, node, cluster, now)),
    ...keptOffByTaints(outcome, node, cluster),
  ];
}

export function findingsInGap(gap: Gap, node: NodeView, cluster: Observed): NodeFinding[] {
  if (gap.state === 'passing') return [];
  const subject = { node: node.name, policy: gap.gate.id, lacks: describeAgents(gap.agents, node, cluster) };
  const excluded = gap.agents.flatMap((agent) => agent.excluded ?? []).map(keptOff);
  if (gap.state === 'excluded') return [{ type: 'not-covered', ...subject, excluded }];
  const rules = excluded.flatMap(({ obstacle }) =>
    obstacle.type === 'taint' ? rulesBehind(node, obstacle.taint) : [],
  );
  const isTargeted = gap.agents.some((agent) => !agent.excluded);
  return [
    {
      type: 'uncovered',
      ...subject,
      cause: gap.cause,
      rules: [...new Set(rules)],
      excluded: isTargeted ? undefined : excluded,
    },
  ];
}
