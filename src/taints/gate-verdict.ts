// What one gate says of one node that carries its taint: its clocks, and whether it agrees to open.
import { durationMs } from '../policy/duration.ts';
import { earlierTaintIn, isTaintOf, type Gate } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameTaint } from '../scheduling/taints.ts';
import { checksOn, areScheduled, type Check } from '../gates/checks/checks.ts';
import { endOfSecond, isoTime } from '../model/time.ts';
import { initializingTaint } from '../model/known-taints.ts';
import { entryFor } from '../model/ownership.ts';
import { ownerIn, type Entry, type Owner } from '../model/record.ts';
import type { NodeView } from '../model/node.ts';
import type { ClusterView } from '../model/view.ts';

export interface Deadline {
  phase: 'scheduling' | 'readiness';
  at: number;
}

export interface GateVerdict {
  gate: Gate;
  taint: Taint;
  /** What the record said, and what it should say. */
  before: Owner | undefined;
  owner: Owner;
  closedAt: number;
  /** An earlier gate's taint, which keeps this gate's clocks from running. */
  heldBy?: Taint;
  /** The gate closed on a node that was down, and its clocks start as that returns. */
  awaitsReturn?: boolean;
  /** Undefined when they are not awaited now, or a cache is cold. */
  agents?: Check[];
  /** When the agents have been Ready for `settleTime`, or will have been. */
  settledAt?: number;
  isReady: boolean;
  deadline?: Deadline;
  agrees: boolean;
  recheckAt?: number;
}

export interface GateInput {
  node: NodeView;
  /** The node's taints once the gates before this one have had their turn. */
  taintsNow: readonly Taint[];
  cluster: ClusterView;
  now: number;
}

/** When a gate's clocks started: as it closed, or as the gates before it opened. */
export function clockStart({ owner, closedAt }: GateVerdict): number {
  return owner.started ? Date.parse(owner.started) : closedAt;
}

export function deadlineFor(
  { spec }: Gate,
  start: number,
  agents: readonly Check[],
  isScheduled: boolean,
): Deadline {
  const scheduling = start + durationMs(spec.schedulingTimeout);
  if (!isScheduled) return { phase: 'scheduling', at: scheduling };
  const readinessMs = durationMs(spec.readinessTimeout);
  // Each new pod restarts the readiness clock, so this is what ends the wait for one that keeps being replaced.
  const latest = scheduling + readinessMs;
  const isTiming = areScheduled(agents) && agents.some(({ readySince }) => readySince === undefined);
  const newest = Math.max(start, ...agents.map(({ pod }) => pod?.startedAt ?? 0));
  return { phase: 'readiness', at: isTiming ? Math.min(newest + readinessMs, latest) : latest };
}

function awaitAgents(base: GateVerdict, agents: Check[], { node, now }: GateInput): GateVerdict {
  const { gate, owner } = base;
  const { spec } = gate;
  const start = clockStart(base);
  const lastReady = Math.max(0, ...agents.map(({ readySince }) => readySince ?? Infinity));
  const settledAt = lastReady === Infinity ? undefined : lastReady + durationMs(spec.settleTime);
  const isOurs = spec.removal === 'WhenReady';
  const isSettling = isOurs && settledAt !== undefined && !initializingTaint(node.taints);
  const isReady = isSettling && settledAt <= now;

  const havePods = areScheduled(agents);
  const schedulingEnds = start + durationMs(spec.schedulingTimeout);
  // From these moments on, a gap between two pods must not pass for "never scheduled".
  const mustRemember = now >= schedulingEnds || agents.some(({ pod }) => pod?.isTerminating);
  const scheduled = owner.scheduled ?? ((havePods && mustRemember) || undefined);
  const deadline = deadlineFor(gate, start, agents, havePods || !!scheduled);
  const timedOut = owner.timedOut ?? ((!isSettling && now >= deadline.at) || undefined);

  const moments = [settledAt, ...(timedOut ? [] : [deadline.at, scheduled ? undefined : schedulingEnds])];
  return {
    ...base,
    owner: { ...owner, scheduled, timedOut },
    agents,
    settledAt,
    isReady,
    deadline: isSettling && !timedOut ? undefined : deadline,
    agrees: isReady || (isOurs && !!timedOut && spec.onTimeout === 'Remove'),
    recheckAt: Math.min(...moments.map((at) => (at !== undefined && at > now ? at : Infinity))),
  };
}

/** Not knowing whether the agents have pods, it gives them both timeouts. */
function awaitCaches(base: GateVerdict, { cluster, now }: GateInput): GateVerdict {
  const { spec } = base.gate;
  const latest = clockStart(base) + durationMs(spec.schedulingTimeout) + durationMs(spec.readinessTimeout);
  const at = Math.max(latest, cluster.warmBy);
  const isDue = now >= at;
  return {
    ...base,
    owner: { ...base.owner, timedOut: base.owner.timedOut ?? (isDue || undefined) },
    deadline: { phase: 'readiness', at },
    agrees: isDue && spec.removal === 'WhenReady' && spec.onTimeout === 'Remove',
    recheckAt: isDue ? undefined : at,
  };
}

/** The entry of a taint of this gate's that someone has given another value. The wait goes on. */
function rewritten(gate: Gate, { record, taints }: NodeView): Entry | undefined {
  return record?.taints.find(
    (entry) => isTaintOf(gate, entry) && !taints.some((taint) => sameTaint(taint, entry)),
  );
}

export function judgeGate(gate: Gate, taint: Taint, input: GateInput): GateVerdict {
  const { node, taintsNow, cluster, now } = input;
  const before = ownerIn(entryFor(node, taint) ?? rewritten(gate, node), gate.id);
  // A time in the future, from a leader whose clock was wrong, would hold the node until then.
  const notAfterNow = (time: string): number => Math.min(Date.parse(time), now);
  const unrecorded = endOfSecond(before ? node.createdAt : (node.taintedBy ?? now), now);
  const closedAt = before?.since ? notAfterNow(before.since) : unrecorded;
  const owner: Owner = {
    policy: gate.id,
    since: isoTime(closedAt),
    closedFor: before?.closedFor,
    external: gate.spec.removal === 'External' || undefined,
  };
  const base = { gate, taint, before, owner, closedAt, isReady: false, agrees: false };

  if (gate.spec.holdOpen) return { ...base, agents: checksOn(node, gate, cluster), agrees: true };

  const heldBy = earlierTaintIn(taintsNow, gate);
  if (heldBy) return { ...base, owner: { ...owner, held: true }, heldBy };
  if (before?.held && before.closedFor && node.isDown)
    return { ...base, owner: { ...owner, held: true }, awaitsReturn: true };

  const started = before?.started && isoTime(notAfterNow(before.started));
  // A taint that came while nobody led has had nobody to repair its agents, so its clocks start only now.
  const startsNow = before ? before.held : closedAt < now && !owner.external;
  const clocks =
    startsNow || earlierTaintIn(node.taints, gate) ? { started: isoTime(now) } : { ...before, started };
  const running = { ...base, owner: { ...clocks, ...owner } };
  const agents = checksOn(node, gate, cluster);
  return agents ? awaitAgents(running, agents, input) : awaitCaches(running, input);
}
