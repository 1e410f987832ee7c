// Follows the pods that placement policies inherit from.
import { isDeepStrictEqual } from 'node:util';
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
import { goesByLabelsAlone } from '../policy/trust.ts';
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

function homeOf({ pod }: Source): string {
  return pod.slice(0, pod.indexOf('/'));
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
  heldInStatus?(policy: PlacementPolicy): Source | undefined;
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
  #policies: readonly PlacementPolicy[] = [];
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
      // Twice what a placement can inherit.
      maxKeptKib: 128,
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
    this.#policies = policies;
    this.#matchers = this.#wantedMatchers();
    for (const [key, source] of this.#lastSeen) {
      const matcher = this.#matchers.get(key);
      const isVoid = !matcher || (matcher.namespace ?? homeOf(source)) !== homeOf(source);
      if (key !== OWN_POD && isVoid) this.#lastSeen.delete(key);
    }
    this.#watches.follow([...this.#matchers.values()]);
    this.#candidates.clear();
    this.#rebuild(() => true);
  }

  /** Call this when a source may have found its namespace, here or in a policy's status. */
  narrow(): void {
    if (!isDeepStrictEqual(this.#wantedMatchers(), this.#matchers)) this.follow(this.#policies);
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

  /**
   * A source with only a podSelector keeps the namespace where it first found its pod. The status decides, so
   * that replicas agree.
   */
  #wantedMatchers(): Map<string, PodMatcher> {
    const held = new Map<string, Source | undefined>();
    for (const policy of this.#policies)
      held.set(policy.sourceKey, held.get(policy.sourceKey) ?? this.events.heldInStatus?.(policy));
    return new Map(
      this.#policies.flatMap(({ sourceKey, spec: { source } }) => {
        if (!source) return [];
        const found = goesByLabelsAlone(source) && (held.get(sourceKey) ?? this.#lastSeen.get(sourceKey));
        return [[sourceKey, found ? { ...source, namespace: homeOf(found) } : source]];
      }),
    );
  }

  #rebuild(isAffected: (matcher: PodMatcher) => boolean): void {
    for (const [key, matcher] of this.#matchers) {
      const pods = isAffected(matcher) ? this.#watches.all(matcher) : undefined;
      if (!pods) continue;
      this.#candidates.set(key, pods.filter((pod) => this.#isCandidate(pod, matcher)).toSorted(compareAge));
      this.#remember(key, matcher);
    }
    this.narrow();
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
      this.#remember(key, matcher);
      this.events.onChange();
    }
    if ([...this.#matchers.values()].some(goesByLabelsAlone)) this.narrow();
  }

  #remember(key: string, matcher: PodMatcher): void {
    const pods = this.#candidates.get(key) ?? [];
    // If several namespaces match at the first read, choose the namespace of the oldest pod.
    const home = goesByLabelsAlone(matcher) && pods[0] ? namespaceOf(pods[0]) : undefined;
    const newest = pods.findLast((pod) => home === undefined || namespaceOf(pod) === home);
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
