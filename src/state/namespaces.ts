import { viewOfNamespace, type NamespaceView } from '../admission/whitelist.ts';
import { paths, type KubeObject } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';

/** Well inside the registration's timeout. */
const READ_TIMEOUT_MS = 1000;
/** How long a direct read, failed or not, stands in for the watch. */
const READ_TTL_MS = 2000;

export class Namespaces {
  readonly reflector: Reflector<KubeObject, NamespaceView>;
  readonly #reads = new Map<string, { done: Promise<void>; view?: NamespaceView }>();

  constructor(
    private readonly context: WatchContext,
    events: {
      onChange(before: NamespaceView | undefined, after: NamespaceView | undefined): void;
      onSynced(): void;
    },
  ) {
    this.reflector = new Reflector(context, {
      path: paths.namespaces(),
      trim: ({ metadata }) => viewOfNamespace(metadata),
      ...events,
    });
  }

  get(name: string): NamespaceView | undefined {
    return this.reflector.get(name) ?? this.#reads.get(name)?.view;
  }

  /** Reads a namespace that the watch has not delivered yet. Reviews that arrive together share the read. */
  fetch(name: string): Promise<void> {
    const existing = this.#reads.get(name);
    if (existing) return existing.done;
    const read: { done: Promise<void>; view?: NamespaceView } = {
      done: this.context.client
        .get<KubeObject>(paths.namespaces({ name }), { timeoutMs: READ_TIMEOUT_MS })
        .then(({ metadata }) => void (read.view = viewOfNamespace(metadata)))
        // The review goes on without the labels, and says so in a warning.
        .catch(() => {})
        .finally(() => setTimeout(() => this.#reads.delete(name), READ_TTL_MS).unref()),
    };
    this.#reads.set(name, read);
    return read.done;
  }
}
