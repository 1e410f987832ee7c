// What gates added to one node's start: the seconds from the node's being Ready until it opened.
import { appliesTo } from '../gates/membership.ts';
import { durationMs } from '../policy/duration.ts';
import { hasUnknownGate, isStartRecorded } from './agents.ts';
import { passes } from './cause.ts';
import type { Inputs, Node, Second, WorkloadPod } from './inputs.ts';
import { nodeReadyAt, type Timeline } from './timeline.ts';

/** When the last of these agents was first Ready. Infinity unless that is known for them all. */
function allReadyAt(timelines: readonly Timeline[]): Second {
  return Math.max(
    0,
    ...timelines.map(({ firstReady }) => (typeof firstReady === 'number' ? firstReady : Infinity)),
  );
}

/** When each gate opened, for the gates that did not record the node's start. It is inferred from the agents' pods. */
function unrecordedOpenings(
  node: Node,
  timelines: readonly Timeline[],
  pods: readonly WorkloadPod[],
  gates: NonNullable<Inputs['gates']>,
): Second[] {
  return gates.flatMap((gate) => {
    if (
      isStartRecorded(node, gate.id) ||
      gate.createdAt > node.createdAt ||
      gate.spec.holdOpen ||
      !appliesTo(gate.spec, node)
    )
      return [];
    const awaited = timelines.filter(({ agent }) => agent.gateIds.has(gate.id));
    const openedAt = allReadyAt(awaited) + durationMs(gate.spec.settleTime) / 1000;
    const wasOpenBefore = pods.some((pod) => pod.startedAt < openedAt && !passes(pod, gate, node));
    return wasOpenBefore || gate.spec.waitFor.length > 0 ? Infinity : Math.floor(openedAt);
  });
}

export interface Wait {
  seconds: number;
  /** Some gate's opening was inferred from its agents' pods. */
  isEstimate: boolean;
}

/** `supposed` names the agents to count as gated too. Undefined if it is not known, or the node still waits. */
export function waitOf(
  node: Node,
  timelines: readonly Timeline[],
  pods: readonly WorkloadPod[],
  { gates, supposed }: { gates: Inputs['gates']; supposed: readonly string[] },
): Wait | undefined {
  if (hasUnknownGate(node, gates)) return undefined;
  const joins = (node.record?.logs ?? []).flatMap(({ policy, join }) => (join ? { ...join, policy } : []));
  const further = timelines.filter(
    ({ agent }) => supposed.includes(agent.name) && !joins.some(({ policy }) => agent.gateIds.has(policy)),
  );
  const inferred = unrecordedOpenings(node, timelines, pods, gates ?? []);
  const isEstimate = inferred.some((time) => time > node.createdAt);
  const openedAt = Math.max(
    // A gate that opened before the node was Ready added nothing. One that closed after that added only its closed time.
    ...joins.map(({ from, to, nodeReady }) =>
      to === undefined ? Infinity : nodeReady ? to - Math.max(0, from - nodeReady) : 0,
    ),
    ...inferred,
    allReadyAt(further),
  );
  if (openedAt <= node.createdAt) return { seconds: 0, isEstimate };
  const readyAt = nodeReadyAt(node);
  if (readyAt === undefined || openedAt === Infinity) return undefined;
  return { seconds: Math.max(0, openedAt - readyAt), isEstimate };
}
