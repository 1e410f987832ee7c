// What a gate waits for on a node, as clauses.
import type { Evidence } from '../../policy/startup-gate.ts';
import { daemonObstacle } from '../../scheduling/daemon-fit.ts';
import { own } from '../../scheduling/objects.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { nameOf } from '../../model/view.ts';
import type { NodeView } from '../../model/node.ts';
import { unready, type Check } from '../../gates/checks/checks.ts';
import type { GateVerdict } from '../../taints/gate-verdict.ts';
import { initializingTaint } from '../../model/known-taints.ts';
import { isoTime } from '../../model/time.ts';
import type { KeptOff } from '../findings.ts';
import type { Observed } from '../observed.ts';
import { oneLine, someOf } from '../text.ts';
import { describeObstacle } from './obstacles.ts';

export function describeKeptOff({ daemonSet, obstacle }: KeptOff): string {
  return `${nameOf(daemonSet)} ${describeObstacle(obstacle)}`;
}

export function describeExcluded(matcher: string, excluded: readonly KeptOff[]): string {
  if (excluded.length === 0) return `no DaemonSet makes ${matcher}`;
  return `no DaemonSet of ${matcher} targets the node: ${someOf(excluded.map(describeKeptOff), 3)}`;
}

function describeEvidence(
  name: string,
  { nodeCondition, csiDriver, resource }: Evidence,
  node: NodeView,
): string {
  if (csiDriver) return `${name} is not listed in the node's CSINode`;
  if (resource) return `the node has none of ${name} allocatable`;
  if (!nodeCondition) return `the node has none of the ${name}`;
  const status = own(node.conditions, nodeCondition.type);
  if (status === nodeCondition.status) return `${name} has not been reported since the reboot`;
  return `${name} does not hold: it is ${status ?? 'absent'}`;
}

function describeAgent(
  { name, daemonSet, pod, evidence, excluded = [] }: Check,
  node: NodeView,
  cluster: Observed,
): string {
  if (pod?.isTerminating) return `${name}: pod ${pod.name} is terminating`;
  if (pod?.readySince !== undefined && pod.isBound)
    return `${name}: pod ${pod.name} has not been Ready since the reboot`;
  if (pod) {
    const state = pod.isBound ? 'not Ready' : 'not scheduled';
    return `${name}: pod ${pod.name} is ${state}${pod.problem ? ` (${pod.problem})` : ''}`;
  }
  if (evidence) return describeEvidence(name, evidence, node);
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

/** For a gate that is not ready to open. */
export function describeWaits(verdict: GateVerdict, node: NodeView, cluster: Observed): string[] {
  const { gate, heldBy, agents, settledAt } = verdict;
  if (heldBy) return [`${formatTaint(heldBy)} must lift first`];
  if (verdict.awaitsReturn) return ['the node to return'];
  if (!agents) return ['its agents could not be read yet'];
  const initializing = initializingTaint(node.taints);
  const waits = [
    ...(initializing ? [`the node still has ${initializing.key}`] : []),
    ...describeAgents(unready(agents), node, cluster),
  ];
  if (waits.length > 0) return waits;
  if (gate.spec.removal === 'External') return ['its agents are Ready, but have not lifted the taint'];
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

export const CLOSED_FOR = {
  Reboot: 'the node has rebooted',
  RemediationEnd: "the node's remediation has ended",
  AgentUnready: 'an agent stays unready',
  NodeDown: 'the node is down, and may come back in a new boot',
  CatchUp: 'the node was not tainted as it registered',
};
