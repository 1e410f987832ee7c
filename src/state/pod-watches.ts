import { paths, type KubeObject } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { LabelSelector } from '../scheduling/objects.ts';
import { formatSelector, requirementsOf } from '../scheduling/selectors.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';

export interface PodWatchOptions<Raw, T> {
  trim(raw: Raw, previous: T | undefined): T | undefined;
  maxKeptKib?: number;
  nodeOf(pod: T): string | undefined;
  onChange(pod: T, watch: string, isNew: boolean): void;
  onSynced(watch: string): void;
}

export const UNFINISHED_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

/** Proxies refuse a URL of 8 KB, and escaping can triple a selector. */
const MAX_SELECTOR_LENGTH = 2000;

/** As much of a selector as fits a URL. It may pick more pods, so the reader must filter them. */
export function selectorQuery(selector: LabelSelector | undefined): string {
  let room = MAX_SELECTOR_LENGTH;
  const fitting = requirementsOf(selector).filter((each) => {
    const { length } = formatSelector({ matchExpressions: [each] });
    return length < room && (room -= length + 1) >= 0;
  });
  return formatSelector({ matchExpressions: fitting });
}

/**
 * The pods that a changing set of matchers pick, with one watch for each namespace and pod selector, so the API
 * server does the filtering. It cannot filter by namespaceSelector; that is left to the reader.
 */
export class PodWatches<Raw extends KubeObject, T> {
  readonly #watches = new Map<string, NodeWatch<Raw, T>>();
  readonly #keys = new WeakMap<PodMatcher, string>();

  constructor(
    private readonly context: WatchContext,
    private readonly options: PodWatchOptions<Raw, T>,
  ) {}

  get synced(): boolean {
    return [...this.#watches.values()].every(({ reflector }) => reflector.synced);
  }

  keyOf(matcher: PodMatcher): string {
    const key =
      this.#keys.get(matcher) ?? `${matcher.namespace ?? ''}?${formatSelector(matcher.podSelector)}`;
    this.#keys.set(matcher, key);
    return key;
  }

  /** Starts and stops watches. An empty list stops them all. */
  follow(matchers: readonly PodMatcher[]): void {
    const wanted = new Map(matchers.map((matcher) => [this.keyOf(matcher), matcher]));
    for (const [key, watch] of this.#watches) {
      if (wanted.has(key)) continue;
      watch.stop();
      this.#watches.delete(key);
    }
    for (const [key, matcher] of wanted)
      if (!this.#watches.has(key)) this.#watches.set(key, this.#start(key, matcher));
  }

  /** Undefined while the cache is cold. */
  all(matcher: PodMatcher): T[] | undefined {
    const reflector = this.#watches.get(this.keyOf(matcher))?.reflector;
    return reflector?.synced ? reflector.values() : undefined;
  }

  /** Undefined while the cache is cold. */
  onNode(matcher: PodMatcher, node: string): readonly T[] | undefined {
    return this.#watches.get(this.keyOf(matcher))?.onNode(node);
  }

  #start(key: string, { namespace, podSelector }: PodMatcher): NodeWatch<Raw, T> {
    const { options } = this;
    return watchByNode<Raw, T>(this.context, {
      ...options,
      path: paths.pods({ namespace }),
      query: { labelSelector: selectorQuery(podSelector), fieldSelector: UNFINISHED_PODS },
      onChange: (pod, isNew) => options.onChange(pod, key, isNew),
      onSynced: () => options.onSynced(key),
    });
  }
}
