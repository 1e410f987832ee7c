// Sends DaemonSets that admission missed through it again, one at a time.
import {
  blockingTaint,
  forbiddenTo,
  missedBy,
  pressing,
  type Forbidden,
  type Missed,
} from '../admission/repair.ts';
import { named } from '../diagnosis/findings.ts';
import { forbiddenFinding } from '../diagnosis/tolerations.ts';
import { eventOf, repairedEvent, type EventText } from '../diagnosis/wording/events.ts';
import { unlessMissing } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { REPAIR_MANAGER, UNGATED_REPAIR_MANAGER } from '../policy/names.ts';
import { NO_GATE } from '../policy/shared-taint.ts';
import { valueAt, type Taint } from '../scheduling/objects.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import type { LeaderFindings } from '../state/published.ts';
import { isRolledOut, trimDaemonSet, type RawDaemonSet } from '../state/trim-daemon-set.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { planNode } from '../taints/plan.ts';
import { causeOf, reportFailure, type LeaderContext } from './context.ts';
import type { NodeLoop } from './nodes/loop.ts';
import { isOnDelete } from '../admission/repair-refusal.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import { TolerationNotes } from './toleration-notes.ts';

const THROTTLE_MS = 250;
/** A rollout can stall for good, and other nodes are waiting, so no DaemonSet waits longer than this for all those ahead of it. */
const ROLLOUT_WAIT_MS = 15_000;
const ROLLOUT_POLL_MS = 500;
/** A patch that changed nothing is cheap to repeat. One that was reverted has rolled the pods twice. */
const BACKOFF = {
  'not-taken': { firstMs: 2000, factor: 2, maxMs: 300_000 },
  reverted: { firstMs: 60_000, factor: 4, maxMs: 3_600_000 },
};

interface History {
  /** The missing tolerations that this history is about. */
  subject: string;
  queuedAt: number;
  wasRepaired: boolean;
  failures: Record<keyof typeof BACKOFF, number>;
  retryAt: number;
  problem?: Pick<NotRepaired, 'failure' | 'cause'>;
}

/** In the order of repair. Anyone can make DaemonSets that pass for the later two, so those never keep an agent waiting. */
const RANK = { agent: 0, tolerated: 1, cloudController: 2 };

interface Rollout {
  metadata: RawDaemonSet['metadata'];
  rank: number;
  until: number;
}

/** Under OnDelete no pod is replaced. Pods that were unavailable before will hold up this rollout too. */
function willRoll(daemonSet: RawDaemonSet): boolean {
  return !isOnDelete(daemonSet) && !valueAt(daemonSet, ['status', 'numberUnavailable']);
}

type RepairFinding = LeaderFindings['repairs'][number];
type NotRepaired = Extract<RepairFinding, { type: 'not-repaired' }>;

function notRepaired(
  policy: string,
  daemonSet: DaemonSetView,
  taint: Taint,
  problem: NonNullable<History['problem']>,
): NotRepaired {
  return { type: 'not-repaired', policy, daemonSet: named(daemonSet), taint: { ...taint }, ...problem };
}

export class RepairLoop {
  readonly queue: WorkQueue;
  /** Undefined when it must be worked out again. */
  #missed: Missed[] | undefined;
  #forbidden: Forbidden[] = [];
  /** By DaemonSet UID. */
  readonly #histories = new Map<string, History>();
  /** The last repair's, while it may still be under way. */
  #rollout: Rollout | undefined;
  readonly #notes: TolerationNotes;
  findings: RepairFinding[] = [];

  constructor(
    private readonly context: LeaderContext,
    private readonly cache: LeaderCache,
    private readonly nodes: NodeLoop,
    private readonly onProblem: (policy: string) => void,
  ) {
    this.#notes = new TolerationNotes(context);
    this.queue = new WorkQueue({
      concurrency: 1,
      work: () => this.#repairNext(),
      onError: (key, error) => reportFailure(context, 'repair', key, error),
    });
  }

  /** `stale`: policies or DaemonSets have changed, and not only nodes. */
  wake({ stale = false } = {}): void {
    if (stale) this.#missed = undefined;
    if (this.#missed?.length !== 0 || this.#forbidden.length > 0)
      this.queue.addAfter('daemonsets', THROTTLE_MS);
  }

  async #repairNext(): Promise<void> {
    const { state, now } = this.context;
    const { repair } = this.context.settings;
    const daemonSets = this.cache.placedDaemonSets();
    if (!this.#missed) {
      const admitted = daemonSets.filter(({ isIgnored }) => !isIgnored);
      this.#missed = admitted.flatMap((daemonSet) => missedBy(daemonSet, state) ?? []);
      this.#forbidden = admitted.flatMap((daemonSet) => forbiddenTo(daemonSet, state) ?? []);
      this.#notes.follow(admitted);
    }
    const uids = new Set(daemonSets.map(({ uid }) => uid));
    for (const uid of this.#histories.keys()) if (!uids.has(uid)) this.#histories.delete(uid);

    const blocked = this.#missed.flatMap((missed) => {
      const blockage = this.#blockage(missed);
      return blockage ? [{ ...missed, blockage, history: this.#historyOf(missed, blockage) }] : [];
    });
    const findings: RepairFinding[] = blocked.flatMap(({ daemonSet, missing, blockage, history }) => {
      const failure = daemonSet.refusesRepair ? 'refused' : 'off';
      const problem = repair && !daemonSet.refusesRepair ? history.problem : ({ failure } as const);
      const policies = new Set(pressing(missing, blockage).map(({ policy }) => policy));
      return problem ? [...policies].map((policy) => notRepaired(policy, daemonSet, blockage, problem)) : [];
    });
    for (const forbidden of this.#forbidden) {
      const blockage = this.#blockage(forbidden);
      if (!blockage) continue;
      for (const policy of new Set(pressing(forbidden.missing, blockage).map((grant) => grant.policy)))
        findings.push(forbiddenFinding(policy, forbidden));
    }
    for (const { policy } of [...this.findings, ...findings]) this.onProblem(policy);
    this.findings = findings;

    if (!repair) return;
    const agents = new Set(
      state.policies.gates.flatMap((gate) => agentDaemonSets(gate, this.cache)).map(({ uid }) => uid),
    );
    const rankOf = ({ daemonSet, missing }: Missed): number => {
      if (agents.has(daemonSet.uid)) return RANK.agent;
      return missing.every((each) => each.isForCloudController) ? RANK.cloudController : RANK.tolerated;
    };
    const queued = blocked.filter(({ daemonSet }) => !daemonSet.refusesRepair);
    for (const { history } of queued)
      this.queue.addAfter('daemonsets', Math.max(history.retryAt - now(), ROLLOUT_POLL_MS));
    const [next] = queued
      .filter(({ history }) => history.retryAt <= now())
      .toSorted((a, b) => rankOf(a) - rankOf(b) || a.history.retryAt - b.history.retryAt);
    if (next) {
      if (await this.#mustWait(rankOf(next), next.history)) return;
      await this.#repair(next, next.blockage, next.history, rankOf(next));
    } else {
      const unnoted = this.#notes.takeNext();
      if (!unnoted) return;
      await this.#notes.write(unnoted);
    }
    this.queue.add('daemonsets');
  }

  /** A taint that keeps the DaemonSet off some node, or is about to evict it. */
  #blockage(missed: Missed): Taint | undefined {
    const { cache } = this;
    for (const { policy, toleration } of missed.missing) {
      const waiting = this.nodes.index.nodes(policy, 'would-evict');
      const ruleTaints = cache.policies.rules
        .find(({ id }) => id === policy)
        ?.entries.flatMap(({ taints }) => taints);
      const tainted = toleration.key
        ? cache.byTaintKey.get(toleration.key)
        : cache.nodes.values().flatMap(({ name, taints }) => (taints.length > 0 ? name : []));
      for (const name of [...waiting, ...tainted]) {
        const node = cache.node(name);
        const coming = waiting.has(name) ? ruleTaints?.filter(({ effect }) => effect === 'NoExecute') : [];
        const taintOn = (each: NodeView): Taint | undefined =>
          blockingTaint(missed, each, coming ?? [], cache.policies);
        // A node that is down could not start the repaired pod, so it is not worth a rollout.
        const taint = node && !node.isDown && taintOn(node);
        if (taint && taintOn(this.#asPlanned(node))) return taint;
      }
    }
    return undefined;
  }

  /** In a burst of joins, a rule's taint that would make a repair pointless may not have been written yet. */
  #asPlanned(node: NodeView): NodeView {
    const { taints } = planNode(node, this.nodes.view(), this.context.now());
    return { ...node, taints: [...node.taints, ...taints] };
  }

  #historyOf({ daemonSet, missing }: Missed, blockage: Taint): History {
    const subject = JSON.stringify(missing.map(({ toleration }) => toleration));
    let history = this.#histories.get(daemonSet.uid);
    if (history?.subject !== subject) {
      history = {
        subject,
        queuedAt: this.context.now(),
        wasRepaired: false,
        failures: { 'not-taken': 0, reverted: 0 },
        retryAt: 0,
      };
      this.#histories.set(daemonSet.uid, history);
    } else if (history.wasRepaired) {
      history.wasRepaired = false;
      this.#backOff(daemonSet, blockage, history, { failure: 'reverted' });
    }
    return history;
  }

  async #repair(
    { daemonSet, missing }: Missed,
    blockage: Taint,
    history: History,
    rank: number,
  ): Promise<void> {
    const { client, state, metrics } = this.context;
    // Admission sees no nodes, so it is told whether a shared taint with no gate is in the way.
    const ungated = missing.filter(({ policy }) => policy === NO_GATE);
    const fieldManager = this.#blockage({ daemonSet, missing: ungated })
      ? UNGATED_REPAIR_MANAGER
      : REPAIR_MANAGER;
    let patched: RawDaemonSet;
    try {
      // Naming the tolerations would take their field ownership, and break the owner's next server-side apply.
      patched = await client.patch(paths.daemonSets(daemonSet), 'merge', {}, { query: { fieldManager } });
    } catch (error) {
      reportFailure(this.context, 'repair', nameOf(daemonSet), error);
      this.#backOff(daemonSet, blockage, history, { failure: 'failed', cause: causeOf(error) });
      return;
    }
    this.cache.allDaemonSets.offer(patched);
    this.#missed = undefined;
    const after = trimDaemonSet(patched);
    if (after && pressing(missedBy(after, state)?.missing ?? [], blockage).length > 0) {
      this.#backOff(daemonSet, blockage, history, { failure: 'not-taken' });
      return;
    }
    Object.assign(history, { wasRepaired: true, problem: undefined });
    history.failures['not-taken'] = 0;
    metrics.repairs.inc({ outcome: 'repaired' });
    this.#tell(daemonSet, repairedEvent(blockage));
    this.#rollout = willRoll(patched)
      ? { metadata: patched.metadata, rank, until: this.context.now() + ROLLOUT_WAIT_MS }
      : undefined;
    await this.#notes.write(daemonSet);
  }

  async #mustWait(rank: number, { queuedAt }: History): Promise<boolean> {
    const { client, signal, now } = this.context;
    if (!this.#rollout || rank < this.#rollout.rank || now() >= queuedAt + ROLLOUT_WAIT_MS) return false;
    const { metadata, until } = this.#rollout;
    if (now() >= until) return false;
    const current = await unlessMissing(client.get<RawDaemonSet>(paths.daemonSets(metadata), { signal }));
    return !!current && current.metadata.generation === metadata.generation && !isRolledOut(current);
  }

  #backOff(
    daemonSet: DaemonSetView,
    blockage: Taint,
    history: History,
    problem: NonNullable<History['problem']>,
  ): void {
    const outcome = problem.failure === 'reverted' ? 'reverted' : 'not-taken';
    const { firstMs, factor, maxMs } = BACKOFF[outcome];
    history.retryAt = this.context.now() + Math.min(maxMs, firstMs * factor ** history.failures[outcome]++);
    this.context.metrics.repairs.inc({ outcome });
    if (problem.failure !== history.problem?.failure)
      this.#tell(daemonSet, eventOf(notRepaired('', daemonSet, blockage, problem)));
    history.problem = problem;
    this.wake();
  }

  #tell({ namespace, name, uid }: DaemonSetView, { type, reason, message }: EventText): void {
    if (this.context.signal.aborted) return;
    this.context.events.record(
      { apiVersion: 'apps/v1', kind: 'DaemonSet', namespace, name, uid },
      { type, reason, message },
    );
    this.context.log[type === 'Warning' ? 'warn' : 'info']({ namespace, daemonSet: name, reason }, message);
  }
}
