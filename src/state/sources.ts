// Follows the pods that placement policies inherit from.
import { named, paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { matches } from '../policy/matcher.ts';
import { NOT_INHERITED_ANNOTATION } from '../policy/names.ts';
import {
  canBeSource,
  compareAge,
  namespaceOf,
  placementSchema,
  replicasOf,
  sourceFrom,
  type Source,
} from '../policy/placement.ts';
import { OWN_POD, type PlacementPolicy } from '../policy/policy-set.ts';
import { podSchema, type Labels, type Pod, type Toleration } from '../scheduling/objects.ts';
import { changesSelection, type NamespaceChange } from './concerns.ts';
import { PodWatches } from './pod-watches.ts';
import type { PolicyStatus } from './stored-policy.ts';
import type { RawPod } from './trim-pod.ts';

function trimPod(raw: RawPod): Pod {
  const { metadata, spec } = podSchema.parse(raw);
  const annotations = { [NOT_INHERITED_ANNOTATION]: metadata?.annotations?.[NOT_INHERITED_ANNOTATION] };
  return { metadata: { ...metadata, annotations }, spec };
}

/** The placement that a policy's status holds, unless the policy has named another source since. */
export function heldInStatus(
  { sourceKey }: PlacementPolicy,
  status: PolicyStatus | undefined,
): Source | undefined {
  if (status?.sourceMatcher !== sourceKey || typeof status.sourcePod !== 'string') return undefined;
  const placement = placementSchema.safeParse(status.placement ?? {}).data;
  return placement && { pod: status.sourcePod, placement };
}

/** Where a pod is, or belongs, in a list that is oldest first. */
function positionOf(pod: Pod, pods: readonly Pod[]): number {
  let [low, high] = [0, pods.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareAge(pods[middle] ?? pod, pod) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

export interface SourceEvents {
  namespaceLabels(name: string): Labels | undefined;
  onChange(): void;
}

export class Sources {
  ownPods: PodMatcher | undefined;
  ownSpec: Pod['spec'] | undefined;
  readonly #own: Reflector<RawPod, Pod>;
  readonly #watches: PodWatches<RawPod, Pod>;
  /** By source key. An entry outlives its pod. */
  readonly #lastSeen = new Map<string, Source>();
  /** By source key, oldest first, so that no event needs a look at the other pods. Absent while the cache is cold. */
  readonly #candidates = new Map<string, Pod[]>();
  #matchers = new Map<string, PodMatcher>();

  constructor(
    context: WatchContext,
    ownPod: RawPod,
    private readonly events: SourceEvents,
  ) {
    this.#seeOwnPod(trimPod(ownPod));
    this.#own = new Reflector(context, {
      path: paths.pods({ namespace: ownPod.metadata.namespace }),
      query: named(ownPod.metadata.name),
      trim: trimPod,
      onChange: (_, pod) => {
        if (pod) this.#seeOwnPod(pod);
        events.onChange();
      },
    });
    this.#watches = new PodWatches(context, {
      trim: trimPod,
      nodeOf: () => undefined,
      onChange: (pod, watch, isNew) => this.#seePod(pod, watch, isNew),
      onSynced: (watch) => this.#rebuild((matcher) => this.#watches.keyOf(matcher) === watch),
    });
  }

  get synced(): boolean {
    return this.#watches.synced;
  }

  get ownTolerations(): Toleration[] {
    return this.#lastSeen.get(OWN_POD)?.placement.tolerations ?? [];
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#own.run(signal);
    this.#watches.follow([]);
  }

  follow(policies: readonly PlacementPolicy[]): void {
    this.#matchers = new Map(
      policies.flatMap(({ sourceKey, spec }) => (spec.source ? [[sourceKey, spec.source]] : [])),
    );
    for (const key of this.#lastSeen.keys())
      if (key !== OWN_POD && !this.#matchers.has(key)) this.#lastSeen.delete(key);
    this.#watches.follow([...this.#matchers.values()]);
    this.#candidates.clear();
    this.#rebuild(() => true);
  }

  lastSeen({ sourceKey }: PlacementPolicy): Source | undefined {
    return this.#lastSeen.get(sourceKey);
  }

  /** Whether the source pod is there now. Undefined while the cache is cold. */
  isPresent({ sourceKey, spec }: PlacementPolicy): boolean | undefined {
    const pods = this.#candidates.get(sourceKey);
    return spec.source ? pods && pods.length > 0 : true;
  }

  /** Looks again at the sources whose namespaceSelector has gained or lost the namespace. */
  seeNamespace(change: NamespaceChange): void {
    const isAffected = (matcher: PodMatcher): boolean => changesSelection(change, matcher);
    if ([...this.#matchers.values()].some(isAffected)) this.#rebuild(isAffected);
  }

  #rebuild(isAffected: (matcher: PodMatcher) => boolean): void {
    for (const [key, matcher] of this.#matchers) {
      const pods = isAffected(matcher) ? this.#watches.all(matcher) : undefined;
      if (!pods) continue;
      this.#candidates.set(key, pods.filter((pod) => this.#isCandidate(pod, matcher)).toSorted(compareAge));
      this.#remember(key);
    }
    this.events.onChange();
  }

  #seePod(pod: Pod, watch: string, isNew: boolean): void {
    for (const [key, matcher] of this.#matchers) {
      const pods = this.#candidates.get(key);
      if (!pods || this.#watches.keyOf(matcher) !== watch) continue;
      const newest = pods.at(-1);
      const position = positionOf(pod, pods);
      if (isNew && this.#isCandidate(pod, matcher)) pods.splice(position, 0, pod);
      else if (pods[position] === pod) pods.splice(position, 1);
      if (pods.at(-1) === newest) continue;
      this.#remember(key);
      this.events.onChange();
    }
  }

  #remember(key: string): void {
    const newest = this.#candidates.get(key)?.at(-1);
    if (newest) this.#lastSeen.set(key, sourceFrom(newest));
  }

  #isCandidate(pod: Pod, matcher: PodMatcher): boolean {
    const namespace = namespaceOf(pod);
    const namespaceLabels = this.events.namespaceLabels(namespace);
    return (
      canBeSource(pod) && matches(matcher, { namespace, labels: pod.metadata?.labels ?? {}, namespaceLabels })
    );
  }

  #seeOwnPod(pod: Pod): void {
    this.ownPods = replicasOf(pod);
    this.ownSpec = pod.spec;
    this.#lastSeen.set(OWN_POD, sourceFrom(pod));
  }
}
