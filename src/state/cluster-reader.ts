// How the commands read a cluster: whole lists, an object at a time, keeping little of each object.
import type { AdmissionContext } from '../admission/types.ts';
import { viewOfNamespace, type NamespaceView } from '../admission/whitelist.ts';
import type { KubeClient, Query } from '../kube/client.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { isHeld, type Lease } from '../kube/lease.ts';
import { paths, policyPath, resourceOf, type KubeObject } from '../kube/paths.ts';
import { trimWithinLimit } from '../kube/size-limit.ts';
import type { NodeView } from '../model/node.ts';
import type { Settings } from '../model/view.ts';
import { KIND_NAMES, type Kind } from '../policy/kinds.ts';
import { OWN_LABELS } from '../policy/names.ts';
import { compareAge, pickSourcePod } from '../policy/placement.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import {
  DEFAULT_NAMESPACE,
  INSTANCE_LABEL,
  oldestFirst,
  releaseOf,
  type InstalledRelease,
} from './releases.ts';
import { formatSelector } from '../scheduling/selectors.ts';
import { UNFINISHED_PODS } from './pod-watches.ts';
import { readSettings } from './published.ts';
import { heldInStatus } from './sources.ts';
import { compileStored, toStoredPolicy, type RawPolicy, type StoredPolicy } from './stored-policy.ts';
import { trimNode, type RawNode } from './trim-node.ts';
import type { RawPod } from './trim-pod.ts';
import { runtimeClassSchema, type RuntimeClassView } from '../scheduling/implied-selector.ts';

const OWN_OBJECTS = { labelSelector: formatSelector({ matchLabels: OWN_LABELS }) };

/** For each list. */
const MAX_WARNINGS = 5;

/** Where taintkeeper's own objects are. With no release installed, only the namespace is known. */
export type Home = Pick<InstalledRelease, 'namespace'> & Partial<InstalledRelease>;

/** taintkeeper as it is installed: its Lease, and the policies as its leader compiles them. */
export interface Release extends Pick<AdmissionContext, 'sourceOf'> {
  lease: Lease | undefined;
  hasLeader: boolean;
  settings: Settings;
  stored: StoredPolicy[];
  policies: PolicySet;
}

export type OwnPod = RawPod & { spec: { volumes?: { name: string; secret?: { secretName: string } }[] } };

type WithProgress = <T>(work: (show: (text: string) => void) => Promise<T>) => Promise<T>;

/** For an optional read: it gives undefined if the user's role forbids it. */
export async function ifAllowed<T>(
  what: string,
  read: Promise<T>,
  warn?: (text: string) => void,
): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    warn?.(`you may not list ${what}, so they are left out`);
    return undefined;
  }
}

export class ClusterReader {
  /** The kinds whose CRDs `policies` found missing. */
  readonly missingKinds = new Set<Kind>();
  /** Where to look once the registration is gone. */
  formerNamespace = DEFAULT_NAMESPACE;
  #releases: Promise<InstalledRelease[]> | undefined;

  constructor(
    readonly client: KubeClient,
    private readonly withProgress: WithProgress,
    readonly warn: (text: string) => void = () => {},
  ) {}

  async list<Raw, T>(path: string, keep: (raw: Raw) => T | undefined, query?: Query): Promise<T[]> {
    const resource = resourceOf(path);
    const tooLarge: string[] = [];
    let count = 0;
    const kept = await this.withProgress((show) =>
      this.client.list(path, { query }, (raw: Raw & KubeObject) => {
        if (++count % 100 === 0) show(`Reading ${resource}: ${count}`);
        return trimWithinLimit(resource, raw, keep, (text) => tooLarge.push(text));
      }),
    );
    for (const text of tooLarge.slice(0, MAX_WARNINGS)) this.warn(text);
    if (tooLarge.length > MAX_WARNINGS)
      this.warn(`${tooLarge.length - MAX_WARNINGS} more ${resource} are too large`);
    return kept;
  }

  /** For a resource whose CRD may not be installed. */
  async listIfInstalled<Raw, T>(
    path: string,
    keep: (raw: Raw) => T | undefined,
    query?: Query,
  ): Promise<T[]> {
    return (await unlessMissing(this.list(path, keep, query))) ?? [];
  }

  nodes(): Promise<NodeView[]> {
    return this.list(paths.nodes(), (raw: RawNode) => trimNode(raw));
  }

  namespaces(): Promise<NamespaceView[]> {
    return this.list(paths.namespaces(), ({ metadata }: KubeObject) => viewOfNamespace(metadata));
  }

  /** Empty if the user may not list them. */
  async runtimeClasses(): Promise<RuntimeClassView[]> {
    const list = this.listIfInstalled(paths.runtimeClasses(), (raw) => runtimeClassSchema.parse(raw));
    return (await ifAllowed('RuntimeClasses', list)) ?? [];
  }

  async release(): Promise<Release> {
    const [stored, lease] = await Promise.all([this.policies(), this.lease()]);
    const settings = readSettings(lease);
    return {
      lease,
      // Judged now, because reading the rest of a large cluster takes longer than a lease lasts.
      hasLeader: !!lease && isHeld(lease, this.client.now()),
      settings,
      stored,
      policies: compileStored(stored, settings),
      sourceOf: (policy) => heldInStatus(policy, stored.find(({ id }) => id === policy.id)?.status),
    };
  }

  async policies(): Promise<StoredPolicy[]> {
    const lists = KIND_NAMES.map((kind) =>
      unlessMissing(this.list(policyPath(kind), (raw: RawPolicy) => toStoredPolicy(kind, raw))).then(
        (found) => {
          if (!found) this.missingKinds.add(kind);
          return found ?? [];
        },
      ),
    );
    return (await Promise.all(lists)).flat();
  }

  /** The first is the active release. */
  releases(): Promise<InstalledRelease[]> {
    return (this.#releases ??= this.list(paths.webhooks(), releaseOf).then(oldestFirst));
  }

  async home(): Promise<Home> {
    return (await this.releases())[0] ?? { namespace: this.formerNamespace };
  }

  /** The release's live pods. */
  async ownPods(): Promise<{ all: OwnPod[]; newest: OwnPod | undefined }> {
    const { namespace, instance } = await this.home();
    const matchLabels = { ...OWN_LABELS, ...(instance && { [INSTANCE_LABEL]: instance }) };
    const all = await this.list(
      paths.pods({ namespace }),
      (pod: OwnPod) => (pod.metadata.deletionTimestamp ? undefined : pod),
      { labelSelector: formatSelector({ matchLabels }), fieldSelector: UNFINISHED_PODS },
    );
    // A pod that has no node cannot be the leader, so it counts only if no pod has one.
    return { all, newest: pickSourcePod(all) ?? all.toSorted(compareAge).at(-1) };
  }

  /** The release's Lease. Of those that former releases left, the one that was renewed last. */
  async lease(): Promise<Lease | undefined> {
    const { namespace, name } = await this.home();
    if (name) return unlessMissing(this.client.get<Lease>(paths.leases({ namespace, name })));
    const leases = await this.list(paths.leases({ namespace }), (lease: Lease) => lease, OWN_OBJECTS);
    const renewedAt = ({ spec }: Lease): number => Date.parse(spec.renewTime ?? '') || 0;
    return leases.toSorted((a, b) => renewedAt(b) - renewedAt(a))[0];
  }

  /** The namespaces that have a Lease with taintkeeper's label. Anyone can set that label. */
  async namespacesWithLeases(): Promise<string[]> {
    const namespaceOf = ({ metadata }: Lease) => metadata.namespace ?? undefined;
    return [...new Set(await this.list(paths.leases(), namespaceOf, OWN_OBJECTS))];
  }
}
