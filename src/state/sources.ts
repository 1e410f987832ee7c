// Follows the pods that placement policies inherit from.
import { named, paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { matches } from '../policy/matcher.ts';
import { NOT_INHERITED_ANNOTATION } from '../policy/names.ts';
import {
  namespaceOf,
  pickSourcePod,
  placementSchema,
  replicasOf,
  sourceFrom,
  type Source,
} from '../policy/placement.ts';
import { OWN_POD, type PlacementPolicy } from '../policy/policy-set.ts';
import { podSchema, type Labels, type Pod, type Toleration } from '../scheduling/objects.ts';
import { PodWatches } from './pod-watches.ts';
import type { PolicyStatus } from './stored-policy.ts';
import type { RawPod } from './trim-workload.ts';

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

export interface SourceEvents {
  namespaceLabels(name: string): Labels | undefined;
  onChange(): void;
}

export class Sources {
  ownPods: PodMatcher | undefined;
  readonly #own: Reflector<RawPod, Pod>;
  readonly #watches: PodWatches<RawPod, Pod>;
  /** By source key. An entry outlives its pod. */
  readonly #lastSeen = new Map<string, Source>();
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
      nodeOf: (pod) => pod.spec.nodeName ?? '',
      onChange: (_, watch) => this.refresh(watch),
      onSynced: (watch) => this.refresh(watch),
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
    this.refresh();
  }

  lastSeen({ sourceKey }: PlacementPolicy): Source | undefined {
    return this.#lastSeen.get(sourceKey);
  }

  /** Whether the source pod is there now. Undefined while the cache is cold. */
  isPresent({ spec: { source } }: PlacementPolicy): boolean | undefined {
    return source ? this.#watches.all(source) && this.#pick(source) !== undefined : true;
  }

  /** Looks again at the sources behind one watch, or at all. */
  refresh(watch?: string): void {
    for (const [key, matcher] of this.#matchers) {
      const pod =
        watch === undefined || this.#watches.keyOf(matcher) === watch ? this.#pick(matcher) : undefined;
      if (pod) this.#lastSeen.set(key, sourceFrom(pod));
    }
    this.events.onChange();
  }

  #pick(matcher: PodMatcher): Pod | undefined {
    const isMatch = (pod: Pod): boolean => {
      const namespace = namespaceOf(pod);
      const namespaceLabels = this.events.namespaceLabels(namespace);
      return matches(matcher, { namespace, labels: pod.metadata?.labels ?? {}, namespaceLabels });
    };
    return pickSourcePod(this.#watches.all(matcher)?.filter(isMatch) ?? []);
  }

  #seeOwnPod(pod: Pod): void {
    this.ownPods = replicasOf(pod);
    this.#lastSeen.set(OWN_POD, sourceFrom(pod));
  }
}
