// Plans each node whenever something it depends on changes, and writes the difference.
import { EventEmitter } from 'node:events';
import { isFinding, type NodeFinding } from '../../diagnosis/findings.ts';
import { diagnoseNode } from '../../diagnosis/node.ts';
import type { ConditionChange } from '../../diagnosis/node-condition.ts';
import type { Observed } from '../../model/observed.ts';
import { eventOf } from '../../diagnosis/wording/events.ts';
import { unlessMissing } from '../../kube/errors.ts';
import { paths, policyPath } from '../../kube/paths.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { splitPolicyId } from '../../policy/kinds.ts';
import { allGates } from '../../policy/policy-set.ts';
import type { LeaderCache } from '../../state/leader-cache.ts';
import type { RawNode } from '../../state/trim-node.ts';
import type { NodeView } from '../../model/node.ts';
import { WriteConflicts } from '../../taints/write-conflicts.ts';
import { memoryOf, type Plan, type PlanMemory } from '../../taints/plan.ts';
import { reportFailure, type LeaderContext } from '../context.ts';
import { patchCondition } from './condition.ts';
import { CoverageMetrics } from './coverage-metrics.ts';
import { Refusals } from './refusals.ts';
import { tell, writePlan } from './writer.ts';
import { StateIndex } from '../../diagnosis/state-index.ts';

const CONCURRENCY = 16;
const CONDITION_CONCURRENCY = 4;
/** Conflicts in a row before the node goes to the back of the queue, with backoff. */
const MAX_CONFLICTS = 4;
/** How long one 404 vouches for a policy being gone. */
const GONE_TTL_MS = 2000;
const CACHE_LAG_RETRY_MS = 500;

interface Events {
  /** The index has changed for this policy. */
  findings: [policy: string];
  /** Every node has been planned with the present policies. */
  current: [];
  written: [node: NodeView, plan: Plan];
}

export class NodeLoop extends EventEmitter<Events> {
  readonly index = new StateIndex();
  readonly refusals = new Refusals();
  readonly writeConflicts = new WriteConflicts();
  readonly coverage: CoverageMetrics;
  readonly queue: WorkQueue;
  /** Apart from the taints' queue, so that a refused condition holds up no gate. */
  readonly conditionQueue: WorkQueue;
  readonly #conditionRefusals = new Refusals();
  readonly #conditionsDue = new Map<string, ConditionChange>();
  readonly #unplanned = new Set<string>();
  readonly #memory = new Map<string, PlanMemory>();
  /** Which Node each name stood for when it was last planned. */
  readonly #uids = new Map<string, string>();
  readonly #lookups = new Map<string, Promise<boolean>>();

  constructor(
    private readonly context: LeaderContext,
    private readonly cache: LeaderCache,
  ) {
    super();
    this.coverage = new CoverageMetrics(context.metrics);
    this.queue = new WorkQueue({
      concurrency: CONCURRENCY,
      work: (name) =>
        this.#reconcile(name).finally(() => {
          if (this.#conditionsDue.has(name)) this.conditionQueue.add(name);
        }),
      onError: (name, error) => this.#fail(name, error, this.refusals),
    });
    this.conditionQueue = new WorkQueue({
      concurrency: CONDITION_CONCURRENCY,
      work: (name) => this.#writeCondition(name),
      onError: (name, error) => this.#fail(name, error, this.#conditionRefusals),
    });
    cache.on('node', (name) => this.queue.add(name));
    // This finding lists the DaemonSets that the gate holds back, whichever they are.
    cache.on('bystander', () => {
      for (const { id } of allGates(cache.policies))
        for (const name of this.index.nodes(id, 'no-agent')) this.queue.add(name);
    });
    cache.on('all', () => {
      for (const { name } of cache.nodes.values()) this.#unplanned.add(name);
      for (const name of this.#unplanned) this.queue.add(name);
      if (this.#unplanned.size === 0) this.emit('current');
    });
  }

  /** Whether the index describes every node under the present policies. */
  isCurrent({ withFeatures = false } = {}): boolean {
    const { cache, context } = this;
    const isWarm = cache.isWarm && (!withFeatures || cache.features.synced);
    // A watch that keeps failing is reported beside the counts, and does not freeze them.
    const isRead =
      isWarm || (cache.nodes.synced && context.health.faults.some(({ isMissing }) => !isMissing));
    return this.#unplanned.size === 0 && isRead;
  }

  hasPlanned(name: string): boolean {
    return this.cache.nodes.synced && !this.#unplanned.has(name);
  }

  get isSaturated(): boolean {
    return this.queue.depth > CONCURRENCY;
  }

  /** By node, why a write to it keeps failing. */
  get refused(): Map<string, string> {
    return new Map([...this.#conditionRefusals.causes, ...this.refusals.causes]);
  }

  view(): Observed {
    return {
      ...this.cache.view(),
      knownGates: this.context.publisher.knownGates,
      replacements: this.context.publisher.replacements,
      writeConflicts: (node) => this.writeConflicts.of(node),
      writeRefusal: (node, isDue) =>
        isDue ? (this.refusals.causes.get(node) ?? this.#conditionRefusals.causes.get(node)) : undefined,
    };
  }

  async #reconcile(name: string): Promise<void> {
    const { context, cache } = this;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      // Both end in the event `all`, which brings the node back, even if it has been deleted by then.
      if (!cache.nodes.synced || !context.state.isCompiled) return void this.#unplanned.add(name);
      let plan = this.#plan(name);
      const unknown = plan?.formerOwners.filter((id) => !this.#isCached(id)) ?? [];
      if (unknown.length > 0) {
        const areGone = (await Promise.all(unknown.map((id) => this.#isGone(id)))).every(Boolean);
        if (!areGone || !context.state.isCompiled) return this.queue.addAfter(name, CACHE_LAG_RETRY_MS);
        plan = this.#plan(name);
      }
      const node = cache.node(name);
      if (!node || !plan?.isChange) return this.refusals.clear(name);
      if (await writePlan(context, cache, { node, plan, cluster: this.view() }))
        return this.#succeed(node, plan);
      const fresh = await unlessMissing(context.client.get<RawNode>(paths.nodes({ name })));
      if (!fresh) return;
      cache.nodes.offer(fresh);
    }
    throw new Error('other writers keep changing the node');
  }

  async #writeCondition(name: string): Promise<void> {
    const { context, cache } = this;
    if (!context.state.isCompiled) return;
    this.#plan(name);
    const [node, due] = [cache.node(name), this.#conditionsDue.get(name)];
    const written = node && due && (await unlessMissing(patchCondition(context.client, node, due.to)));
    if (!written) return;
    context.metrics.nodeWrites.inc();
    this.#conditionRefusals.clear(name);
    cache.nodes.offer(written);
  }

  #succeed(node: NodeView, plan: Plan): void {
    this.emit('written', node, plan);
    this.coverage.written(node, plan, this.context.now());
    const { name } = node;
    const contested = this.writeConflicts.of(name).length;
    this.refusals.clear(name);
    this.writeConflicts.observe(name, plan.changes, this.context.now());
    if (this.writeConflicts.of(name).length > contested) this.#announce(name, 'contested');
  }

  #announce(name: string, type: NodeFinding['type']): void {
    this.#plan(name);
    this.#tell(name, type);
  }

  #tell(name: string, type: NodeFinding['type']): void {
    const [node, finding] = [
      this.cache.node(name),
      this.index
        .on(name)
        .filter(isFinding)
        .find((each) => each.type === type),
    ];
    if (node && finding) tell(this.context, node, eventOf(finding));
  }

  #fail(name: string, error: unknown, refusals: Refusals): void {
    const { context, cache } = this;
    reportFailure(context, 'nodes', name, error);
    if (context.signal.aborted || !cache.node(name)) return;
    if (refusals.fail(name, error)) this.#announce(name, 'write-refused');
  }

  #plan(name: string): Plan | undefined {
    const now = this.context.now();
    const node = this.cache.node(name);
    if (this.#uids.get(name) !== node?.uid) this.#forget(name);
    if (node) this.#uids.set(name, node.uid);
    const {
      plan,
      condition,
      states = [],
      recheckAt = Infinity,
    } = node ? diagnoseNode(node, this.view(), now, this.#memory.get(name)) : {};
    this.context.metrics.nodePlans.inc();
    this.coverage.planned(name, node?.isDown ? undefined : plan, now);
    if (condition) this.#conditionsDue.set(name, condition);
    else if (this.#conditionsDue.delete(name)) this.#conditionRefusals.clear(name);
    const memory = plan && memoryOf(plan);
    if (memory) this.#memory.set(name, memory);
    else this.#memory.delete(name);
    if (recheckAt < Infinity) this.queue.addAfter(name, recheckAt - now);
    const hadRoom = !this.index.on(name).some(({ type }) => type === 'no-room-for-record');
    for (const policy of this.index.update(name, states)) this.emit('findings', policy);
    if (hadRoom) this.#tell(name, 'no-room-for-record');
    if (this.#unplanned.delete(name) && this.#unplanned.size === 0) this.emit('current');
    return plan;
  }

  /** A Node that reuses a name inherits nothing. */
  #forget(name: string): void {
    for (const byName of [this.#uids, this.#memory]) byName.delete(name);
    for (const each of [this.refusals, this.#conditionRefusals, this.writeConflicts]) each.clear(name);
  }

  #isCached(id: string): boolean {
    const policy = splitPolicyId(id);
    return !policy || !!this.context.state.stored(policy.kind, policy.name);
  }

  /** Another replica, or the last leader, may know of a policy that this cache has yet to hear of. */
  #isGone(id: string): Promise<boolean> {
    const policy = splitPolicyId(id);
    let lookup = this.#lookups.get(id);
    if (policy && !lookup) {
      lookup = unlessMissing(this.context.client.get(policyPath(policy.kind, policy.name))).then(
        (found) => !found,
      );
      this.#lookups.set(id, lookup);
      setTimeout(() => this.#lookups.delete(id), GONE_TTL_MS).unref();
    }
    return lookup ?? Promise.resolve(true);
  }
}
