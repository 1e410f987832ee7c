// What is known of one agent on one node: when it was first Ready, and when it certainly was not.
import type { GateLog, Span } from '../model/record.ts';
import { own } from '../scheduling/objects.ts';
import type { Agent } from './agents.ts';
import type { AgentPod, Node, Second } from './inputs.ts';

/** A rollout or a brief outage resets a Ready time, so one that is later than this after a node's creation says nothing of its start. */
const START_SECONDS = 30 * 60;
/** The DaemonSet controller makes a node's first pod within this time of the node's accepting pods. */
const FIRST_POD_SECONDS = 10;

/** The seconds between these two, and neither of them. `before` is Infinity while it lasts. */
export interface Gap {
  after: Second;
  before: Second;
}

export interface Timeline {
  agent: Agent;
  /** When it was first Ready. `absent`: it was installed long after the node started. */
  firstReady: Second | 'not-yet' | 'unknown' | 'absent';
  /** It was not Ready. In order, and apart. */
  gaps: Gap[];
  /** It may not have been. */
  doubts: Gap[];
}

function duringStart(time: Second | undefined, { createdAt }: Node): Second | undefined {
  return time !== undefined && time >= createdAt && time <= createdAt + START_SECONDS ? time : undefined;
}

/** When the node itself first turned Ready. */
export function nodeReadyAt(node: Node): Second | undefined {
  const recorded = node.record?.logs?.find(({ join }) => join?.nodeReady)?.join?.nodeReady;
  return recorded ?? duringStart(node.readyAt, node);
}

/** The kubelet writes Ready=False as it takes a pod up, so a later time is a fall from True. */
function wasNeverReady({ isReady, changedAt = 0, createdAt, boundAt = createdAt }: AgentPod): boolean {
  return !isReady && changedAt <= boundAt + 2;
}

/** The first pod on the node tells, as long as it is that one and has run undisturbed. */
function firstReadyByPod(agent: Agent, pod: AgentPod | undefined, node: Node): Timeline['firstReady'] {
  const openings = (node.record?.logs ?? []).map(({ join }) => join?.to ?? 0);
  const usableAt = Math.max(node.createdAt, nodeReadyAt(node) ?? 0, ...openings);
  const installedAt = Math.min(agent.daemonSet.createdAt, pod?.createdAt ?? Infinity);
  if (installedAt > node.createdAt + START_SECONDS) return 'absent';
  if (!pod || pod.hasRestarted) return 'unknown';
  // A pod may have replaced another, unless its template was in use by the time that the node got its first.
  const templateAt = pod.generation > 1 ? (agent.firstUsedAt.get(pod.generation) ?? 0) : 0;
  if (templateAt > usableAt + FIRST_POD_SECONDS) return 'unknown';
  if (pod.isReady) return duringStart(pod.changedAt, node) ?? 'unknown';
  return wasNeverReady(pod) && pod.createdAt <= node.createdAt + START_SECONDS ? 'not-yet' : 'unknown';
}

function firstReadyByRecord({ name }: Agent, logs: readonly GateLog[], node: Node): Second | undefined {
  const times = logs.flatMap(({ ready }) => own(ready, name) ?? []);
  // A kubelet's clock can be behind the API server's.
  return times.length > 0 ? Math.max(node.createdAt, Math.min(...times)) : undefined;
}

function merged(gaps: readonly Gap[]): Gap[] {
  const result: Gap[] = [];
  for (const gap of gaps
    .filter(({ after, before }) => after < before)
    .toSorted((a, b) => a.after - b.after)) {
    const last = result.at(-1);
    if (last && gap.after < last.before) last.before = Math.max(last.before, gap.before);
    else result.push({ ...gap });
  }
  return result;
}

export function timelineOf(agent: Agent, pods: readonly AgentPod[], node: Node): Timeline {
  const { name, gateIds } = agent;
  const logs = node.record?.logs ?? [];
  const [oldest] = pods.toSorted((a, b) => a.createdAt - b.createdAt);
  const firstReady = firstReadyByRecord(agent, logs, node) ?? firstReadyByPod(agent, oldest, node);
  const ready = pods.find(({ isReady }) => isReady);
  // The record ends a span only once the agent has stayed Ready for a while.
  const gapOf = ({ from, to }: Span): Gap => ({ after: from, before: to ?? ready?.changedAt ?? Infinity });

  const gaps: Gap[] = [];
  if (typeof firstReady === 'number' || firstReady === 'not-yet')
    gaps.push({ after: node.createdAt - 1, before: firstReady === 'not-yet' ? Infinity : firstReady });
  if (!ready && oldest) {
    const since = Math.max(node.createdAt, ...pods.map(({ changedAt, createdAt }) => changedAt ?? createdAt));
    gaps.push({ after: since, before: Infinity });
  }
  const doubts: Gap[] = [];
  // A rollout or a restart that was too short to be recorded.
  if (ready?.changedAt) doubts.push({ after: ready.stoppedAt ?? ready.createdAt, before: ready.changedAt });
  // Nothing says when its last pod went.
  if (!oldest) doubts.push({ after: node.createdAt, before: Infinity });
  for (const { policy, closed, periods = [], dropped } of logs) {
    const reopened = own(closed?.ready, name);
    if (closed && reopened) gaps.push({ after: closed.from, before: reopened });
    for (const period of periods) {
      const span = own(period.agents, name);
      if (span) gaps.push(gapOf(span));
      else if (period.more && gateIds.has(policy)) doubts.push(gapOf(period));
    }
    if (dropped && gateIds.has(policy)) doubts.push({ after: node.createdAt, before: dropped });
  }
  return { agent, firstReady, gaps: merged(gaps), doubts };
}
