// Keeps the registration narrowed to the pods that some policy can match.
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { watchObject } from '../kube/watch-object.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { hasEntries, policiesLeftOut, wantedEntries } from '../registration/narrowing.ts';
import type { Entry, Registration } from '../registration/registration.ts';
import { fewestScopes, scopesByPolicy, type Scope } from '../registration/scopes.ts';
import type { LeaderFindings } from '../state/published.ts';
import { causeOf, reportFailure, type LeaderContext } from './context.ts';

const KEY = 'registration';
const FIELD_MANAGER = 'taintkeeper-scope';

type NotSelected = LeaderFindings['notSelected'][number];

export class ScopeLoop {
  /** The policies whose pods the API server does not send, because the write keeps failing. */
  findings: NotSelected[] = [];
  /** Undefined until it has been read, and while there is none. */
  #registration: Registration | undefined;
  #judged: PolicySet | undefined;
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: LeaderContext,
    private readonly onChange: () => void,
  ) {
    this.#queue = new WorkQueue({
      concurrency: 1,
      maxBackoffMs: 5000,
      work: () => this.#reconcile(),
      onError: (_, error) => {
        if (!hasStatus(error, 409)) reportFailure(context, 'registration', context.webhookName, error);
      },
    });
  }

  /** Whether `findings` speaks of the present policies. Until then, none may be called Ready. */
  get isCurrent(): boolean {
    return this.#judged === this.context.state.policies;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { state, webhookName } = this.context;
    const wake = (): void => this.#queue.add(KEY);
    state.on('policies', wake);
    wake();
    await watchObject(this.context, paths.webhooks(), webhookName, wake, signal);
    state.off('policies', wake);
    await this.#queue.stop();
  }

  async #reconcile(): Promise<void> {
    const { policies } = this.context.state;
    const judge = (findings: NotSelected[]): void => {
      const isNews = this.#judged !== policies || JSON.stringify(findings) !== JSON.stringify(this.findings);
      [this.#judged, this.findings] = [policies, findings];
      if (isNews) this.onChange();
    };
    try {
      await this.#narrow(fewestScopes([...scopesByPolicy(policies).values()].flat()));
      judge([]);
    } catch (error) {
      // A conflict is a new CA bundle or an upgrade, and the next turn comes at once.
      if (hasStatus(error, 409)) throw error;
      const registration = this.#registration;
      // Unread, it may be muted.
      if (!registration) throw error;
      const leftOut = policiesLeftOut(registration, policies);
      judge(leftOut.map((policy) => ({ type: 'not-selected', policy, cause: causeOf(error) })));
      throw error;
    }
  }

  async #narrow(scopes: Scope[] | undefined): Promise<void> {
    const { client, webhookName } = this.context;
    const found = await unlessMissing(client.get<Registration>(paths.webhooks({ name: webhookName })));
    this.#registration = found;
    if (!found) return;
    try {
      await this.#write(found, wantedEntries(found, scopes));
    } catch (error) {
      // Wide costs time, but misses no pod.
      if (hasStatus(error, 400, 403, 413, 422) && this.#registration === found)
        await this.#write(found, wantedEntries(found, undefined));
      throw error;
    }
  }

  async #write(found: Registration, webhooks: Entry[]): Promise<void> {
    const { log, webhookName } = this.context;
    let stored = found;
    if (!hasEntries(found, webhooks)) {
      stored = await this.#patch(found, {}, { webhooks });
      log.info(
        { webhookName, entries: webhooks.length },
        'updated which pods the MutatingWebhookConfiguration selects',
      );
    }
    // `scope: All` unmutes the wide entry by rendering its objectSelector. Under server-side apply that would conflict
    // with the field's owner, so it is left with none. A write cannot disown what it changes, hence a second.
    const { managedFields = [] } = stored.metadata;
    const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
    if (others.length > 0 && others.length < managedFields.length)
      await this.#patch(stored, { managedFields: others });
    if (!hasEntries(stored, webhooks))
      throw new Error('another webhook or admission policy changed the entries in the write');
  }

  async #patch({ metadata }: Registration, changed: object, fields: object = {}): Promise<Registration> {
    const { name, resourceVersion } = metadata;
    return (this.#registration = await this.context.client.patch<Registration>(
      paths.webhooks({ name }),
      'merge',
      { metadata: { ...changed, resourceVersion }, ...fields },
      { query: { fieldManager: FIELD_MANAGER } },
    ));
  }
}
