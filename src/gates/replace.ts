// `onTimeout: Replace`: whether a node that timed out may be deleted, and which one goes next.
import type { NodeView } from '../model/node.ts';
import type { Observed } from '../model/observed.ts';
import type { Replacement } from '../model/replacements.ts';
import type { Time } from '../model/time.ts';
import type { Settings } from '../model/view.ts';
import type { Gate } from '../policy/gate-order.ts';
import { compareText } from '../scheduling/objects.ts';
import type { Check } from './checks/check.ts';
import type { Transition } from './situation.ts';
import { isWaiting } from './state.ts';
import { bothTimeoutsMs } from './timeouts.ts';

export const MAX_REPLACEMENTS = 3;
/** An entry takes at most 180 bytes, so they fit 36 KiB of the Lease. */
export const MAX_POOLS = 200;
/** A PodDisruptionBudget can hold a deleted Node for good, and the pool's other nodes must not wait that long. */
const TERMINATION_MS = 15 * 60_000;
/** Two leaders agree on the time of an edit only to the second. */
const EDIT_PRECISION_MS = 1000;

/** What `Replace` does about a node that times out. Only under `Replace` is it deleted, in its turn. */
export type Verdict =
  | 'Replace'
  | 'Paused'
  | 'External'
  | 'NotKarpenter'
  | 'NotEnabled'
  | 'Initialized'
  | 'WasOpen'
  | 'DoNotDisrupt'
  | 'MayOpen';

type Outcome = Transition & { gate: Gate; checks: readonly Check[] | undefined };

function countFor(gate: Gate, last: Replacement | undefined): number {
  if (!last) return 0;
  // Past the first generation, a new leader's `changedAt` also moves with the gate's labels and annotations.
  const isSameSpec =
    gate.generation !== 1 && last.generation !== undefined && gate.generation === last.generation;
  return !isSameSpec && (gate.changedAt ?? 0) > last.at + EDIT_PRECISION_MS ? 0 : last.count;
}

/** For a node that has yet to join. Undefined unless the gate asks for `Replace`. */
export function verdictOnNewNode(
  { spec }: Gate,
  isKarpenters: boolean,
  { replaceNodes }: Settings,
): Verdict | undefined {
  if (spec.onTimeout !== 'Replace') return undefined;
  if (spec.removal === 'External') return 'External';
  if (!isKarpenters) return 'NotKarpenter';
  return replaceNodes ? 'Replace' : 'NotEnabled';
}

export function verdictOn(
  { gate, current, checks, wait }: Outcome,
  { uid, karpenter }: NodeView,
  { settings, replacements = [] }: Pick<Observed, 'settings' | 'replacements'>,
): Verdict | undefined {
  const verdict = verdictOnNewNode(gate, !!karpenter, settings);
  if (!karpenter || (verdict !== 'Replace' && verdict !== 'NotEnabled')) return verdict;
  if (karpenter.isInitialized) return 'Initialized';
  const isJoin = isWaiting(current) && (current.cause === 'Join' || current.cause === 'CatchUp');
  if (!isJoin || current.history.wasReady) return 'WasOpen';
  if (karpenter.doNotDisrupt) return 'DoNotDisrupt';
  if (verdict === 'NotEnabled') return verdict;
  if (!checks || wait?.settledAt !== undefined) return 'MayOpen';
  const last = replacements.find(({ pool }) => pool === karpenter.pool);
  return last?.nodeUid !== uid && countFor(gate, last) >= MAX_REPLACEMENTS ? 'Paused' : 'Replace';
}

/** Whether a plan ends a node's join with the agents of all its `Replace` gates Ready, which resets the pool's count. */
export function isSuccessfulJoin(outcomes: readonly Outcome[]): boolean {
  const replacing = outcomes.filter(({ gate }) => gate.spec.onTimeout === 'Replace');
  const opensNow = ({ current, next, wait }: Outcome): boolean =>
    isWaiting(current) &&
    (current.cause === 'Join' || current.cause === 'CatchUp') &&
    !!wait?.isReady &&
    next.history.wasReady;
  return (
    replacing.some(opensNow) &&
    replacing.every(({ next }) => next.phase === 'Open' || next.phase === 'NotApplicable')
  );
}

/** A node whose verdict under this gate is `Replace`. */
export interface Candidate {
  node: NodeView;
  gate: Gate;
}

export interface Fleet {
  nodes: readonly NodeView[];
  candidates: readonly Candidate[];
  /** By pool, the latest successful join. */
  openedAt: ReadonlyMap<string, Time>;
  now: Time;
}

function byAge(a: NodeView, b: NodeView): number {
  return a.createdAt - b.createdAt || compareText(a.name, b.name);
}

/**
 * A replacement lasts until the old Node has gone and the next to join has opened or timed out. Karpenter launches
 * nothing if the pods no longer need it, so no wait is without end.
 */
function isUnderWay(last: Replacement, gate: Gate, { nodes, candidates, now }: Fleet): boolean {
  const isCandidate = (uid: string): boolean => candidates.some(({ node }) => node.uid === uid);
  if (isCandidate(last.nodeUid)) return true;
  const inPool = nodes.filter(({ karpenter }) => karpenter?.pool === last.pool);
  const lingers = inPool.some(({ uid, isDeleting }) => uid === last.nodeUid && isDeleting);
  if (lingers && now < last.at + TERMINATION_MS) return true;
  const [successor] = inPool.filter(({ joinedAt }) => joinedAt > last.at).toSorted(byAge);
  if (last.count === 0 || (successor && isCandidate(successor.uid))) return false;
  return now < (successor?.joinedAt ?? last.at) + bothTimeoutsMs(gate);
}

/** What to store next. The oldest candidate of each pool goes first. */
export function nextReplacements(stored: readonly Replacement[], fleet: Fleet): Replacement[] {
  const { nodes, candidates, openedAt, now } = fleet;
  const byPool = new Map<string, Replacement>();
  for (const last of stored) {
    const count = (openedAt.get(last.pool) ?? 0) > last.at ? 0 : last.count;
    const isNeeded =
      count === 0
        ? nodes.some(({ uid }) => uid === last.nodeUid)
        : stored.length < MAX_POOLS || nodes.some(({ karpenter }) => karpenter?.pool === last.pool);
    if (isNeeded) byPool.set(last.pool, { ...last, count });
  }
  const started = new Set<string>();
  for (const { node, gate } of candidates.toSorted((a, b) => byAge(a.node, b.node))) {
    const pool = node.karpenter?.pool;
    if (pool === undefined || started.has(pool)) continue;
    const last = byPool.get(pool);
    const count = countFor(gate, last);
    if (count >= MAX_REPLACEMENTS) continue;
    started.add(pool);
    if (last ? !isUnderWay(last, gate, fleet) : byPool.size < MAX_POOLS)
      byPool.set(pool, { pool, nodeUid: node.uid, at: now, count: count + 1, generation: gate.generation });
  }
  return [...byPool.values()];
}
