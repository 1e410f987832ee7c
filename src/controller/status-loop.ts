// Writes each policy's status when it differs from what it should say.
import { isDeepStrictEqual } from 'node:util';
import { policyPath } from '../kube/paths.ts';
import { hasStatus } from '../kube/errors.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { splitPolicyId } from '../policy/kinds.ts';
import { pinsIn } from '../policy/trust.ts';
import type { PolicyStatus, RawPolicy, StoredPolicy } from '../state/stored-policy.ts';
import { toStatus, type Report } from '../diagnosis/conditions.ts';
import { reportFailure, type LeaderContext } from './context.ts';

/** Counts move with every node, so changes are gathered for this long. */
const THROTTLE_MS = 500;
/** A remediation's taint waits for its status. */
const REMEDIATION_THROTTLE_MS = 50;

export class StatusLoop {
  readonly queue: WorkQueue;

  constructor(
    private readonly context: LeaderContext,
    /** Undefined when nothing can be said yet. */
    private readonly reportFor: (policy: StoredPolicy) => Report | undefined,
  ) {
    this.queue = new WorkQueue({
      concurrency: 2,
      work: (id) => this.#reconcile(id),
      onError: (id, error) => reportFailure(context, 'status', id, error),
    });
  }

  refresh(id: string): void {
    this.queue.addAfter(id, id.startsWith('NodeRemediation/') ? REMEDIATION_THROTTLE_MS : THROTTLE_MS);
  }

  #statusFor(policy: StoredPolicy): PolicyStatus | undefined {
    const pins = this.context.state.pins.of(policy);
    const trust = pins.length > 0 ? { trustedNamespaces: pins } : {};
    // The next leader must find a new pin, so it does not wait until the nodes have been counted.
    const stored = pinsIn(policy.status);
    const hasNewPin = pins.some((pin) => !stored.some((each) => isDeepStrictEqual(each, pin)));
    const report = this.reportFor(policy);
    if (report) return { ...toStatus(report, policy, this.context.now()), ...trust };
    return hasNewPin ? { conditions: [], ...policy.status, ...trust } : undefined;
  }

  async #reconcile(id: string): Promise<void> {
    const { state, client } = this.context;
    const { kind, name = '' } = splitPolicyId(id) ?? {};
    if (!kind) return;
    const policy = state.stored(kind, name);
    // A pending compilation refreshes every status when it is done.
    if (!policy || !state.isCompiled) return;
    const status = this.#statusFor(policy);
    if (!status || isDeepStrictEqual(status, policy.status)) return;
    // Guarded, because a remediation's status pins what was true of the spec that was read.
    const operations = [
      { op: 'replace', path: '/metadata/resourceVersion', value: policy.resourceVersion },
      { op: 'add', path: '/status', value: status },
    ];
    try {
      state.offer(
        kind,
        await client.patch<RawPolicy>(`${policyPath(kind, name)}/status`, 'json', operations),
      );
    } catch (error) {
      // The watch brings the newer object, and with it another turn.
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
}
