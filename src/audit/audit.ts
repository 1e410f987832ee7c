// Which pods started before an agent was Ready, and how long nodes wait for each agent. It works a node at a time.
import { groupLabelOf } from '../autoscaler/node-groups.ts';
import { noSuchDaemonSet } from '../diagnosis/text.ts';
import { byNode } from '../model/cluster.ts';
import { isVirtual, lastingTaints } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { UsageError } from '../policy/usage-error.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { compareText } from '../scheduling/objects.ts';
import { hasLabels } from '../scheduling/selectors.ts';
import { agentsIn, exemptionsIn, gateName, unseenGates, type Agent } from './agents.ts';
import { causeOf, type Cause } from './cause.ts';
import type { Inputs, Node, Second, WorkloadPod } from './inputs.ts';
import { timelineOf, type Gap, type Timeline } from './timeline.ts';
import { waitOf, type Wait } from './wait.ts';

export interface Question {
  /** DaemonSets, as `namespace/name`, to treat as if they were to be gated. */
  agents?: readonly string[];
  /** Only the pods that started then or later can be exposed. */
  since?: Second;
  groupBy?: string;
}

/** Null if no figure is known. */
export type Spread = { p50: number; max: number } | null;

export interface AgentRow {
  name: string;
  gates: string[];
  nodes: number;
  unknown: number;
  readySeconds: Spread;
  slowestOn: number;
  exposedPods: number;
}

export interface GroupRow {
  name: string;
  nodes: number;
  unknown: number;
  /** The nodes whose wait is inferred, because a gate did not record it. */
  estimated: number;
  waitSeconds: Spread;
}

export interface Exposure {
  pod: string;
  /** Such as `shop/Deployment/web`. */
  workload: string;
  node: string;
  agent: string;
  seconds: number;
  cause: Cause;
  /** The agent is still not Ready, so `seconds` is the time so far. */
  ongoing?: true;
}

export interface Audit {
  agents: AgentRow[];
  groups: GroupRow[];
  /** The longest first. */
  exposed: Exposure[];
  /** All groups together. */
  overall: GroupRow;
  /** How many workload pods were checked, and how many could not be. */
  pods: { checked: number; restarted: number; withoutNode: number; withoutDaemonSet: number };
  unseenGates: string[];
}

function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const [p50, max] = [sorted[Math.ceil(sorted.length / 2) - 1], sorted.at(-1)];
  return p50 === undefined || max === undefined ? null : { p50, max };
}

function groupRow(name: string, waits: readonly (Wait | undefined)[]): GroupRow {
  const known = waits.filter((wait) => wait !== undefined);
  return {
    name,
    nodes: waits.length,
    unknown: waits.length - known.length,
    estimated: known.filter(({ isEstimate }) => isEstimate).length,
    waitSeconds: spreadOf(known.map(({ seconds }) => seconds)),
  };
}

/** One for each agent that runs on the node, or should. */
function timelinesOn(node: Node, agents: readonly Agent[], { gates = [] }: Inputs): Timeline[] {
  const taints = lastingTaints(node.taints, {
    gatesByKey: new Map(gates.map((gate) => [gate.spec.taint.key, [gate]])),
  });
  return agents.flatMap((agent) => {
    const pods = [...agent.pods.get(node.name)];
    const staying = pods.find(({ isTerminating }) => !isTerminating);
    const belongs = staying
      ? hasLabels(node.labels, staying.nodeSelector ?? {})
      : !daemonObstacle(agent.daemonSet.spec, node, taints);
    return belongs ? timelineOf(agent, pods, node) : [];
  });
}

/** The pods are in the order of their start. */
function startedIn({ after, before }: Gap, pods: readonly WorkloadPod[]): WorkloadPod[] {
  const firstFrom = (time: Second): number => {
    let [low, high] = [0, pods.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((pods[middle]?.startedAt ?? time) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return pods.slice(firstFrom(after + 1), firstFrom(before));
}

/** Those that share the last second all count. None does unless the time is known for every agent that is there. */
function slowestOf(timelines: readonly Timeline[], node: Node): Timeline[] {
  const times = timelines
    .filter(({ agent, firstReady }) => firstReady !== 'unknown' || agent.pods.get(node.name).size > 0)
    .map(({ firstReady }) => firstReady)
    .filter((time) => time !== 'absent');
  if (!times.every((time) => typeof time === 'number')) return [];
  const last = Math.max(...times);
  return timelines.filter(({ firstReady }) => firstReady === last);
}

/** The pods that started in one of the agent's gaps, and whether there may be more. */
function findExposed({ firstReady, gaps, doubts }: Timeline, pods: readonly WorkloadPod[]) {
  const readyAt = new Map(
    gaps.flatMap((gap) => startedIn(gap, pods).map((pod) => [pod, gap.before] as const)),
  );
  const isUnknown =
    firstReady === 'unknown' ||
    firstReady === 'absent' ||
    doubts.some((doubt) => startedIn(doubt, pods).some((pod) => !readyAt.has(pod)));
  return { readyAt, isUnknown };
}

function exposureOf(
  pod: WorkloadPod,
  readyAt: Second,
  timeline: Timeline,
  node: Node,
  inputs: Inputs,
): Exposure {
  const isOngoing = readyAt === Infinity;
  return {
    pod: nameOf(pod),
    workload: `${pod.namespace}/${pod.owner}`,
    node: node.name,
    agent: timeline.agent.name,
    seconds: Math.max(0, (isOngoing ? inputs.now : readyAt) - pod.startedAt),
    cause: causeOf(pod, timeline, node, inputs.gates),
    ...(isOngoing && { ongoing: true }),
  };
}

export function audit(inputs: Inputs, { agents: supposed = [], since = 0, groupBy }: Question = {}): Audit {
  const agents = agentsIn(inputs);
  const names = agents.map(({ name }) => name);
  const stranger = supposed.find((name) => !names.includes(name));
  if (stranger) throw new UsageError(`--agent: ${noSuchDaemonSet(stranger, names)}`);

  const isExempt = exemptionsIn(inputs);
  const workloads = inputs.pods.filter((pod) => pod.type === 'workload').filter((pod) => !isExempt(pod));
  const podsOn = byNode(
    workloads.filter(({ hasRestarted }) => !hasRestarted),
    ({ node }) => node,
  );
  const tallies = new Map(
    agents.map((agent) => [
      agent,
      { nodes: 0, unknown: 0, times: new Array<number>(), slowestOn: 0, exposedPods: 0 },
    ]),
  );
  const waits = new Map<string, (Wait | undefined)[]>();
  const exposed: Exposure[] = [];

  for (const node of inputs.nodes.filter((each) => !isVirtual(each))) {
    const pods = podsOn(node.name).toSorted((a, b) => a.startedAt - b.startedAt);
    const recent = pods.filter(({ startedAt }) => startedAt >= since);
    const timelines = timelinesOn(node, agents, inputs);
    const slowest = slowestOf(timelines, node);
    for (const timeline of timelines) {
      const { agent, firstReady } = timeline;
      const tally = tallies.get(agent);
      if (!tally) continue;
      const { readyAt, isUnknown } = findExposed(timeline, recent);
      tally.nodes++;
      tally.unknown += Number(isUnknown);
      tally.slowestOn += Number(slowest.includes(timeline));
      tally.exposedPods += readyAt.size;
      if (typeof firstReady === 'number') tally.times.push(firstReady - node.createdAt);
      if (agent.gateIds.size === 0 && !supposed.includes(agent.name)) continue;
      for (const [pod, until] of readyAt) exposed.push(exposureOf(pod, until, timeline, node, inputs));
    }
    const group = groupLabelOf(node.labels, groupBy) ?? node.name;
    const ofGroup = waits.get(group) ?? [];
    ofGroup.push(waitOf(node, timelines, pods, { gates: inputs.gates, supposed }));
    waits.set(group, ofGroup);
  }

  // A Node that took over a name also finds the pods of the one before.
  const createdAt = new Map(inputs.nodes.map((node) => [node.name, node.createdAt]));
  const asked = workloads.filter(({ startedAt }) => startedAt >= since);
  const placed = asked.filter(({ node, startedAt }) => startedAt >= (createdAt.get(node) ?? Infinity));
  const restarted = placed.filter(({ hasRestarted }) => hasRestarted).length;
  const known = new Set(names);
  const withoutDaemonSet = inputs.pods.filter((pod) => pod.type === 'agent' && !known.has(pod.agent)).length;
  return {
    agents: [...tallies].map(([{ name, gateIds }, { nodes, unknown, times, slowestOn, exposedPods }]) => ({
      name,
      gates: [...gateIds].map(gateName).toSorted(compareText),
      nodes,
      unknown,
      readySeconds: spreadOf(times),
      slowestOn,
      exposedPods,
    })),
    groups: [...waits]
      .map(([name, each]) => groupRow(name, each))
      .toSorted((a, b) => compareText(a.name, b.name)),
    exposed: exposed.toSorted((a, b) => b.seconds - a.seconds || compareText(a.pod, b.pod)),
    overall: groupRow('all nodes', [...waits.values()].flat()),
    pods: {
      checked: placed.length - restarted,
      restarted,
      withoutNode: asked.length - placed.length,
      withoutDaemonSet,
    },
    unseenGates: unseenGates(inputs),
  };
}
