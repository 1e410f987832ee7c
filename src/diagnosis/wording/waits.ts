// What a gate waits for on a node, as clauses.
import { earlierTaintIn } from '../../policy/gate-order.ts';
import { daemonObstacle } from '../../scheduling/daemon-fit.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { nameOf } from '../../model/view.ts';
import type { NodeView } from '../../model/node.ts';
import type { AgentPod } from '../../model/pods.ts';
import { unready, type Check } from '../../gates/checks/check.ts';
import type { WaitingGate } from '../../taints/plan-gates.ts';
import { initializingTaint, remediatorTaint } from '../../model/known-taints.ts';
import type { ClosedFor } from '../../model/record.ts';
import { isoTime } from '../../model/time.ts';
import type { KeptOff } from '../findings.ts';
import type { Observed } from '../../model/observed.ts';
import { oneLine, someOf } from '../text.ts';
import { describeObstacle } from './obstacles.ts';

const UNREAD = 'its agents could not be read yet';

export function describeKeptOff({ daemonSet, obstacle }: KeptOff): string {
  return `${nameOf(daemonSet)} ${describeObstacle(obstacle)}`;
}

export function describeExcluded(matcher: string, excluded: readonly KeptOff[]): string {
  if (excluded.length === 0) return `no DaemonSet creates ${matcher}`;
  return `no DaemonSet of ${matcher} targets the node: ${someOf(excluded.map(describeKeptOff), 3)}`;
}

/** Why an agent's pod does not count, as the rest of a sentence about it. */
export function describePod({ isTerminating, isBound, readySince, problem }: AgentPod): string {
  if (isTerminating) return 'is terminating';
  if (isBound && readySince !== undefined) return 'has not been Ready since the reboot';
  return `is not ${isBound ? 'Ready' : 'scheduled'}${problem ? ` (${problem})` : ''}`;
}

function describeAgent(
  { name, daemonSet, pod, lack, excluded = [] }: Check,
  node: NodeView,
  cluster: Observed,
): string {
  if (pod) return `${name}: pod ${pod.name} ${describePod(pod)}`;
  if (lack) return lack;
  if (!daemonSet) return describeExcluded(name, excluded);
  const obstacle = daemonObstacle(daemonSet.spec, node, node.taints);
  if (obstacle?.type === 'taint' && obstacle.taint.key === 'node.kubernetes.io/not-ready')
    return `${name} gets its pod once the node is Ready`;
  if (obstacle) return `${name} has no pod here, and ${describeObstacle(obstacle)}`;
  const refusal = cluster.podRefusal(daemonSet);
  return `${name} has no pod here${refusal ? `; its last one was refused (${refusal.message})` : ''}`;
}

export function describeAgents(agents: readonly Check[], node: NodeView, cluster: Observed): string[] {
  return agents.map((agent) => oneLine(describeAgent(agent, node, cluster)));
}

/** For an open node that lacks a gate's agents. */
export function describeLacks(
  checks: readonly Check[] | undefined,
  node: NodeView,
  cluster: Observed,
): string[] {
  if (!checks) return [UNREAD];
  const lacks = describeAgents(unready(checks), node, cluster);
  return lacks.length > 0 ? lacks : ['they are Ready now, but must stay Ready for a minute'];
}

/** For a gate that is not ready to open. */
export function describeWaits(outcome: WaitingGate, node: NodeView, cluster: Observed): string[] {
  const { gate, current, checks, settledAt } = outcome;
  const earlier = current.phase === 'Queued' && earlierTaintIn(node.taints, gate);
  if (earlier) return [`${formatTaint(earlier)} must be removed first`];
  if (current.phase === 'Blocked' && node.isDown) return ['the node to return'];
  if (!checks) return [UNREAD];
  const inTheWay = initializingTaint(node.taints) ?? remediatorTaint(node.taints);
  const waits = [
    ...(node.isDown ? ['the node is down'] : []),
    ...(inTheWay ? [`the node still has ${inTheWay.key}`] : []),
    ...describeAgents(unready(checks), node, cluster),
  ];
  if (waits.length > 0) return waits;
  if (gate.spec.removal === 'External') return ['its agents are Ready, but have not removed the taint'];
  return [`the agents must stay Ready until ${isoTime(settledAt ?? 0)}`];
}

export function describeTimeout(
  policy: string,
  phase: string,
  waitsFor: readonly string[],
  waited?: string,
): string {
  return `${policy} reached its ${phase} timeout${waited ? ` after ${waited}` : ''}: ${waitsFor.join('; ')}`;
}

export const CLOSED_FOR: Record<ClosedFor, string> = {
  Reboot: 'the node has rebooted',
  RemediationEnd: "the node's remediation has ended",
  AgentUnready: 'an agent stays unready',
  NodeDown: 'the node is down, and may be rebooting',
  CatchUp: 'the node was not tainted when it registered',
};
