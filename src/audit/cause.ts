// Why a pod could start while an agent was not Ready.
import { appliesTo } from '../gates/membership.ts';
import type { GateLog, Span, UncoveredCause } from '../model/record.ts';
import { durationMs } from '../policy/duration.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { taintFor } from '../policy/shared-taint.ts';
import { own } from '../scheduling/objects.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { hasUnknownGate, isStartRecorded } from './agents.ts';
import type { Inputs, Node, Second, WorkloadPod } from './inputs.ts';
import type { Timeline } from './timeline.ts';

/** Where an agent's gates give different causes, the first of these is reported. */
const CAUSES = [
  'Bypassed',
  'TimedOut',
  'OpenedByHand',
  'HeldOpen',
  'AgentDown',
  'Missed',
  'Unknown',
  'NoGate',
] as const;
export type Cause = (typeof CAUSES)[number];

type Gate = NonNullable<Inputs['gates']>[number];

const OF_UNCOVERED: Partial<Record<UncoveredCause, Cause>> = {
  timeout: 'TimedOut',
  hand: 'OpenedByHand',
  'held-open': 'HeldOpen',
  missed: 'Missed',
};

function holds(span: Span | undefined, time: Second): boolean {
  return !!span && span.from <= time && time < (span.to ?? Infinity);
}

export function passes(pod: WorkloadPod, gate: Gate, node: Node): boolean {
  return !firstUntolerated(pod.tolerations, [taintFor(gate, node)]);
}

function recordedCause(pod: WorkloadPod, agent: string, log: GateLog, node: Node): Cause | undefined {
  const { startedAt, boundAt } = pod;
  // A taint does not stop a pod that is on the node already.
  const passed = (span: Span | undefined): boolean =>
    holds(span, startedAt) && holds(span, Math.max(boundAt, node.createdAt));
  if (passed(log.join) || passed(log.closed)) return 'Bypassed';
  return log.periods?.findLast((period) =>
    holds(own(period.agents, agent) ?? (period.more && period), startedAt),
  )?.cause;
}

/** For a node whose start is not in the record, as when it joined under 0.1.0. */
function unrecordedCause(pod: WorkloadPod, gate: Gate, node: Node): Cause {
  const { spec } = gate;
  const uncovered = node.record?.uncovered?.find(({ policy }) => policy === gate.id);
  const known = uncovered && OF_UNCOVERED[uncovered.cause];
  if (known) return known;
  if (node.taints.some((taint) => isTaintOf(gate, taint))) return 'Bypassed';
  if (spec.holdOpen) return 'HeldOpen';
  const firstTimeout = Math.min(durationMs(spec.schedulingTimeout), durationMs(spec.readinessTimeout));
  if (pod.startedAt >= node.createdAt + firstTimeout / 1000) return 'Unknown';
  if (passes(pod, gate, node)) return spec.taintNewNodes ? 'Bypassed' : 'Unknown';
  return 'Missed';
}

function causeUnder(
  id: string,
  gate: Gate | undefined,
  pod: WorkloadPod,
  timeline: Timeline,
  node: Node,
): Cause {
  const { agent, firstReady } = timeline;
  const log = node.record?.logs?.find(({ policy }) => policy === id);
  const recorded = log && recordedCause(pod, agent.name, log, node);
  if (recorded) return recorded;
  if (gate ? !appliesTo(gate.spec, node) || gate.createdAt > pod.startedAt : !log) return 'NoGate';
  const isAtStart =
    firstReady === 'not-yet' || (typeof firstReady === 'number' && pod.startedAt < firstReady);
  if (!isAtStart) return 'AgentDown';
  if (!gate) return 'Unknown';
  if (gate.createdAt > node.createdAt) return 'NoGate';
  if (!isStartRecorded(node, id)) return unrecordedCause(pod, gate, node);
  if (pod.startedAt < (log?.dropped ?? 0)) return 'Unknown';
  // The gate opened the node normally. If its log has no Ready time for this agent, it did not await the agent then.
  if (log?.join && pod.boundAt >= log.join.from) return own(log.ready, agent.name) ? 'Unknown' : 'NoGate';
  return gate.spec.holdOpen ? 'HeldOpen' : 'Missed';
}

export function causeOf(pod: WorkloadPod, timeline: Timeline, node: Node, gates: Inputs['gates']): Cause {
  const causes = [...timeline.agent.gateIds].map((id) =>
    causeUnder(
      id,
      gates?.find((gate) => gate.id === id),
      pod,
      timeline,
      node,
    ),
  );
  return (
    CAUSES.find((cause) => causes.includes(cause)) ?? (hasUnknownGate(node, gates) ? 'Unknown' : 'NoGate')
  );
}
