// The cached view of a cluster that every replica answers from.
import { EventEmitter } from 'node:events';
import type { AdmissionContext, Request } from '../admission/types.ts';
import type { NamespaceView, Whitelist } from '../admission/whitelist.ts';
import { policyPath } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { KIND_NAMES, type Kind } from '../policy/kinds.ts';
import type { Source } from '../policy/placement.ts';
import { compilePolicies, withDryRuns, type PlacementPolicy, type PolicySet } from '../policy/policy-set.ts';
import type { Labelled } from '../policy/trust.ts';
import { valueAt, type Labels } from '../scheduling/objects.ts';
import type { NamespaceChange } from './concerns.ts';
import { Namespaces } from './namespaces.ts';
import { Pins } from './pins.ts';
import { heldInStatus, Sources } from './sources.ts';
import {
  compileStored,
  isCompiledIn,
  toStoredPolicy,
  type RawPolicy,
  type StoredPolicy,
} from './stored-policy.ts';
import type { RawPod } from './trim-pod.ts';
import type { SelectorLookup } from '../scheduling/implied-selector.ts';
import { RuntimeClasses } from './runtime-classes.ts';

interface Events {
  /** `policies` is a new set. */
  policies: [];
  /** One policy object changed in any way, its status included. */
  object: [before: StoredPolicy | undefined, after: StoredPolicy | undefined];
  /** Its labels or its whitelist changed, whether or not a policy cares. */
  namespace: [change: NamespaceChange];
  sources: [];
  /** A matcher of this policy has been pinned, which its status does not say yet. */
  pinned: [id: string];
  /** The selector of a namespace or a RuntimeClass changed. */
  selectors: [];
}

/** Policies that are applied together are compiled together. */
const COMPILE_DELAY_MS = 10;

export class ClusterState extends EventEmitter<Events> implements AdmissionContext {
  policies: PolicySet = { ...compilePolicies([]), areGatesRead: false };
  readonly sources: Sources;
  readonly pins = new Pins();
  /** Resolves once the caches are complete enough to answer reviews. */
  readonly ready: Promise<void>;
  readonly selectors: SelectorLookup = {
    namespaceSelector: (name) => this.#namespaces.get(name)?.nodeSelector,
    runtimeClassSelector: (name) => this.#runtimeClasses.get(name)?.nodeSelector,
  };
  readonly #namespaces: Namespaces;
  readonly #runtimeClasses: RuntimeClasses;
  readonly #kinds = new Map<Kind, Reflector<RawPolicy, StoredPolicy>>();
  #pendingCompile: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(
    context: WatchContext,
    ownPod: RawPod,
    private readonly options: { enableTaints: boolean },
  ) {
    super();
    this.sources = new Sources(context, ownPod, {
      namespaceLabels: (name) => this.namespaceLabels(name),
      heldInStatus: (policy) => this.#heldInStatus(policy),
      onChange: () => this.emit('sources'),
    });
    this.#runtimeClasses = new RuntimeClasses(context, () => this.emit('selectors'));
    this.#namespaces = new Namespaces(context, {
      onChange: (before, after) => {
        if (!this.#namespaces.reflector.synced) return;
        this.sources.seeNamespace({ before, after });
        this.emit('namespace', { before, after });
        if (before?.nodeSelector ?? after?.nodeSelector) this.emit('selectors');
      },
      onSynced: () => this.#compileSoon(),
    });
    for (const kind of KIND_NAMES) {
      const reflector = new Reflector<RawPolicy, StoredPolicy>(context, {
        path: policyPath(kind),
        optional: true,
        trim: (raw, previous) => toStoredPolicy(kind, raw, previous, context.client.now()),
        onChange: (before, after) => {
          const [was, is] = [before, after].map((each) =>
            each && isCompiledIn(each) ? each.parsed : undefined,
          );
          if (before && before.uid !== after?.uid) this.pins.forget(before);
          const hasNewPins = !!after && this.pins.update(after);
          if (was !== is || hasNewPins) this.#compileSoon();
          else if (kind === 'PlacementPolicy' && this.isCompiled) this.sources.narrow();
          this.emit('object', before, after);
        },
        onSynced: () => this.#compileSoon(),
        onMissing: () => this.#compileSoon(),
      });
      this.#kinds.set(kind, reflector);
    }
    // Each compilation ends in a `sources` event, and so does each source watch that catches up.
    this.ready = new Promise((resolve) => {
      const check = (): void => {
        if (!this.#areListsRead() || !this.isCompiled || !this.sources.synced) return;
        this.off('sources', check);
        resolve();
      };
      this.on('sources', check);
    });
  }

  get ownPods(): PodMatcher | undefined {
    return this.sources.ownPods;
  }

  /** False for the moment between a policy's change and the new `policies`. */
  get isCompiled(): boolean {
    return this.#pendingCompile === undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => (this.#isStopped = true));
    await Promise.all(
      [this.sources, this.#namespaces.reflector, this.#runtimeClasses.reflector, ...this.#kinds.values()].map(
        (each) => each.run(signal),
      ),
    );
  }

  stored(kind: Kind, name: string): StoredPolicy | undefined {
    return this.#kinds.get(kind)?.get(name);
  }

  allStored(kinds: readonly Kind[] = KIND_NAMES): StoredPolicy[] {
    return kinds.flatMap((kind) => this.#kinds.get(kind)?.values() ?? []);
  }

  /** Stores the response to a write, so that the next reconcile does not repeat the write. */
  offer(kind: Kind, raw: RawPolicy): void {
    this.#kinds.get(kind)?.offer(raw);
  }

  sourceOf(policy: PlacementPolicy): Source | undefined {
    return this.sources.lastSeen(policy) ?? this.#heldInStatus(policy);
  }

  /**
   * Pins each matcher that has found its first DaemonSets. The pin applies at once, so no other namespace is
   * trusted before the status is written.
   */
  pinTo(daemonSets: readonly Labelled[]): void {
    const pinned = this.allStored(['StartupGate', 'NodeTaintRule']).filter((each) =>
      this.pins.update(each, daemonSets),
    );
    if (pinned.length > 0) this.#compile();
    for (const { id } of pinned) this.emit('pinned', id);
  }

  namespaceLabels(name: string): Labels | undefined {
    return this.#namespaces.get(name)?.labels;
  }

  whitelistOf(name: string): Whitelist | undefined {
    return this.#namespaces.get(name)?.whitelist;
  }

  get namespaces(): NamespaceView[] {
    return this.#namespaces.reflector.values();
  }

  /** A promise only in the rare case that a review must wait for its namespace or RuntimeClass to be read. */
  prepare({ namespace, kind, object }: Request): Promise<unknown> | undefined {
    const isMissing = namespace !== '' && !this.#namespaces.get(namespace);
    const read = isMissing ? this.#namespaces.reads.fetch(namespace) : undefined;
    const name = kind === 'DaemonSet' && valueAt(object, ['spec', 'template', 'spec', 'runtimeClassName']);
    if (!name || typeof name !== 'string' || this.#runtimeClasses.get(name)) return read;
    return Promise.all([read, this.#runtimeClasses.reads.fetch(name)]);
  }

  #heldInStatus(policy: PlacementPolicy): Source | undefined {
    return heldInStatus(policy, this.stored('PlacementPolicy', policy.name)?.status);
  }

  #areListsRead(): boolean {
    return [this.#namespaces.reflector, ...this.#kinds.values()].every(({ synced }) => synced);
  }

  #compileSoon(): void {
    this.#pendingCompile ??= setTimeout(() => {
      this.#pendingCompile = undefined;
      this.#compile();
    }, COMPILE_DELAY_MS);
  }

  #compile(): void {
    if (this.#isStopped || !this.#areListsRead()) return;
    this.policies = {
      ...compileStored(this.allStored(), this.options, (policy) => this.pins.of(policy)),
      areGatesRead: !this.#kinds.get('StartupGate')?.isMissing,
    };
    this.sources.follow(withDryRuns(this.policies).placements);
    this.emit('policies');
  }
}
