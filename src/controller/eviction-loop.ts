// Evicts the pods of the nodes that are being drained. It has queues of its own, so a budget delays no gate.
import { ApiError } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import type { DrainPod } from '../model/contents.ts';
import type { EvictionRefusal } from '../model/outcomes.ts';
import { nameOf } from '../model/view.ts';
import { podsToEvict } from '../remediation/evictions.ts';
import { budgetsOf } from '../remediation/obstacles.ts';
import { compareText } from '../scheduling/objects.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import { causeOf, reportFailure, type LeaderContext } from './context.ts';

const CONCURRENCY = 32;
/** As kubectl drain does. */
const RETRY_MS = 5000;
/** Spreads the retries out, so that many blocked pods do not reach the API server together. */
const JITTER_MS = 2000;
/** Time, and taintkeeper's replicas on other nodes, also decide which pods go next. */
const RECHECK_MS = 1000;
/** The causes of a refusal that ends by itself. */
const PASSING_CAUSES = new Set(['DisruptionBudget', 'NamespaceTerminating']);

interface Attempt {
  /** By `performance.now()`. */
  retryAt: number;
  refusal?: EvictionRefusal;
}

export class EvictionLoop {
  /** By node and the pod's UID. */
  readonly #attempts = new Map<string, Map<string, Attempt>>();
  readonly #nodes: WorkQueue;
  readonly #pods: WorkQueue;

  constructor(
    private readonly context: LeaderContext,
    private readonly cache: LeaderCache,
    private readonly onRefusalChange: (node: string) => void,
  ) {
    const onError = (key: string, error: unknown): void => reportFailure(context, 'evictions', key, error);
    this.#nodes = new WorkQueue({
      concurrency: CONCURRENCY,
      work: async (node) => this.#pick(node),
      onError,
    });
    this.#pods = new WorkQueue({ concurrency: CONCURRENCY, work: (key) => this.#evict(key), onError });
    cache.on('node', (node) => {
      if (cache.remediationsOf(node).length > 0) this.#nodes.add(node);
    });
  }

  /** Of the first pod by name whose eviction fails for another cause than a budget. */
  refusalOn(node: string): EvictionRefusal | undefined {
    const attempts = this.#attempts.get(node);
    const refusals = this.#due(node)?.flatMap(({ uid }) => attempts?.get(uid)?.refusal ?? []);
    return refusals?.toSorted((a, b) => compareText(a.pod, b.pod))[0];
  }

  async stop(): Promise<void> {
    await Promise.all([this.#nodes.stop(), this.#pods.stop()]);
  }

  #due(name: string): DrainPod[] | undefined {
    const node = this.cache.node(name);
    return node && podsToEvict(node, this.cache.view(), this.context.now());
  }

  #pick(node: string): void {
    const pods = this.#due(node);
    if (!pods) return void this.#attempts.delete(node);
    const attempts = this.#attempts.get(node) ?? new Map<string, Attempt>();
    this.#attempts.set(node, attempts);
    for (const { uid } of pods)
      if ((attempts.get(uid)?.retryAt ?? 0) <= performance.now()) this.#pods.add(`${node}/${uid}`);
    this.#nodes.addAfter(node, RECHECK_MS);
  }

  async #evict(key: string): Promise<void> {
    const [node = '', uid = ''] = key.split('/');
    // Asked again, because the remediation may have been deleted while the pod was queued.
    const [pod, attempts] = [this.#due(node)?.find((each) => each.uid === uid), this.#attempts.get(node)];
    const last = attempts?.get(uid);
    if (!pod || !attempts || (last && last.retryAt > performance.now())) return;
    let refusal: EvictionRefusal | undefined;
    try {
      await this.#request(pod);
    } catch (error) {
      if (this.#isExpected(error, pod)) return;
      // It is not thrown, since a webhook may refuse with 429 too, and that would pause every other node's drain.
      refusal = { pod: nameOf(pod), cause: causeOf(error) };
      reportFailure(this.context, 'evictions', key, error);
    } finally {
      const delayMs = RETRY_MS + Math.random() * JITTER_MS;
      attempts.set(uid, { retryAt: performance.now() + delayMs, refusal });
      this.#pods.addAfter(key, delayMs);
      if (refusal?.cause !== last?.refusal?.cause) this.onRefusalChange(node);
    }
  }

  #request({ namespace, name, uid }: DrainPod): Promise<unknown> {
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid } },
    };
    const path = `${paths.pods({ namespace, name })}/eviction`;
    return this.context.client.create(path, eviction, { retryThrottled: false });
  }

  /** The pod is gone or replaced, or the plan already reports its budgets. */
  #isExpected(error: unknown, pod: DrainPod): boolean {
    if (!(error instanceof ApiError)) return false;
    if (error.status === 500) return budgetsOf(pod, this.cache.drains.contentsOf(pod.node)).length > 1;
    return (
      [404, 409].includes(error.status) || error.causes.some(({ reason = '' }) => PASSING_CAUSES.has(reason))
    );
  }
}
