// Objects that a review needs and a watch has not delivered yet.
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/paths.ts';

/** Well below the webhook's timeout. */
const READ_TIMEOUT_MS = 1000;
/** How long a direct read, failed or not, stands in for the watch. */
const READ_TTL_MS = 2000;

export class DirectReads<T> {
  readonly #reads = new Map<string, { done: Promise<void>; view?: T }>();

  constructor(
    private readonly client: KubeClient,
    private readonly pathOf: (object: { name: string }) => string,
    private readonly trim: (raw: KubeObject) => T,
  ) {}

  get(name: string): T | undefined {
    return this.#reads.get(name)?.view;
  }

  /** Reviews that arrive together share the read. It never rejects. */
  fetch(name: string): Promise<void> {
    const existing = this.#reads.get(name);
    if (existing) return existing.done;
    const read: { done: Promise<void>; view?: T } = {
      done: Promise.resolve()
        .then(() => this.client.get<KubeObject>(this.pathOf({ name }), { timeoutMs: READ_TIMEOUT_MS }))
        .then((raw) => void (read.view = this.trim(raw)))
        // The review goes on without the object, and says so in a warning.
        .catch(() => {})
        .finally(() => setTimeout(() => this.#reads.delete(name), READ_TTL_MS).unref()),
    };
    this.#reads.set(name, read);
    return read.done;
  }
}
