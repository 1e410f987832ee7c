// How the commands read a cluster: whole lists, a page at a time, keeping little of each object.
import type { KubeClient, Query } from '../kube/client.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { isHeld, type Lease } from '../kube/lease.ts';
import { paths, policyPath } from '../kube/paths.ts';
import { KIND_NAMES, type Kind } from '../policy/kinds.ts';
import { OWN_LABELS } from '../policy/names.ts';
import { formatSelector } from '../scheduling/selectors.ts';
import { toStoredPolicy, type RawPolicy, type StoredPolicy } from './stored-policy.ts';

export const OWN_OBJECTS = { labelSelector: formatSelector({ matchLabels: OWN_LABELS }) };

type WithProgress = <T>(work: (show: (text: string) => void) => Promise<T>) => Promise<T>;

/** For what only adds detail, so that a role without the right still serves. */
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

  constructor(
    readonly client: KubeClient,
    private readonly withProgress: WithProgress,
  ) {}

  list<Raw, T>(path: string, keep: (raw: Raw) => T | undefined, query?: Query): Promise<T[]> {
    return this.withProgress(async (show) => {
      const kept: T[] = [];
      let count = 0;
      for await (const { items } of this.client.pages<Raw>(path, { query })) {
        for (const item of items.map((raw) => keep(raw))) if (item !== undefined) kept.push(item);
        show(`Reading ${path.slice(path.lastIndexOf('/') + 1)}: ${(count += items.length)}`);
      }
      return kept;
    });
  }

  /** For a resource whose CRD may not be installed. */
  async listIfInstalled<Raw, T>(
    path: string,
    keep: (raw: Raw) => T | undefined,
    query?: Query,
  ): Promise<T[]> {
    return (await unlessMissing(this.list(path, keep, query))) ?? [];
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

  /** The one that is held, or else the last to be renewed: an earlier install may have left another. */
  async lease(): Promise<Lease | undefined> {
    const leases = await this.client.list<Lease>(paths.leases(), { query: OWN_OBJECTS });
    const renewedAt = ({ spec }: Lease): number => Date.parse(spec.renewTime ?? '') || 0;
    return (
      leases.find((lease) => isHeld(lease, this.client.now())) ??
      leases.toSorted((a, b) => renewedAt(b) - renewedAt(a))[0]
    );
  }
}
