import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../kube/paths.ts';
import { endOfSecond } from '../model/time.ts';
import type { CommonStatus, Condition } from '../policy/fields.ts';
import { policyId, type Kind } from '../policy/kinds.ts';
import { isValid, parseStoredPolicy, type ParsedPolicy } from '../policy/parse.ts';
import { compilePolicies, type PolicySet } from '../policy/policy-set.ts';
import { pinsIn, type Pin } from '../policy/trust.ts';
import { compareText } from '../scheduling/objects.ts';
import { writeTimes } from './node-times.ts';

export type PolicyStatus = CommonStatus & Record<string, unknown>;

export interface RawPolicy extends KubeObject {
  spec?: unknown;
  status?: PolicyStatus;
}

/** A policy as a cluster holds it. */
export interface StoredPolicy {
  id: string;
  uid: string;
  resourceVersion: string;
  generation: number;
  createdAt: number;
  /**
   * When it was created or last edited. If it was first seen within a second of that timestamp, the more
   * exact time at which it was seen.
   */
  changedAt: number;
  isDeleting: boolean;
  finalizers: string[];
  /** As written. After etcd is restored, one generation can stand for two specs. */
  spec: unknown;
  parsed: ParsedPolicy;
  status: PolicyStatus;
}

export function conditionIn(
  { conditions }: PolicyStatus,
  type: 'Ready' | 'Degraded' | 'Drained',
): Condition | undefined {
  return conditions?.find((each) => each.type === type);
}

/** `parsed` keeps its identity while the spec is unchanged, which is how readers tell an edit from a status update. */
export function toStoredPolicy(
  kind: Kind,
  { metadata, spec, status }: RawPolicy,
  previous?: StoredPolicy,
  now = Infinity,
): StoredPolicy {
  const { name, uid, resourceVersion, generation = 0 } = metadata;
  const isUnedited =
    previous?.uid === uid && previous.generation === generation && isDeepStrictEqual(previous.spec, spec);
  const lastEdit = Math.max(
    Date.parse(metadata.creationTimestamp),
    ...(generation > 1 ? writeTimes(metadata, 'spec') : []),
  );
  return {
    id: policyId({ kind, name }),
    uid,
    resourceVersion,
    generation,
    createdAt: Date.parse(metadata.creationTimestamp),
    changedAt: isUnedited ? previous.changedAt : endOfSecond(lastEdit, now),
    isDeleting: !!metadata.deletionTimestamp,
    finalizers: metadata.finalizers ?? [],
    spec,
    parsed: isUnedited ? previous.parsed : parseStoredPolicy(kind, name, spec),
    status: status ?? {},
  };
}

/** Remediations come and go often, and matter to the compiled set only when invalid, which freezes their taints. */
export function isCompiledIn({ parsed, isDeleting }: StoredPolicy): boolean {
  return parsed.kind !== 'NodeRemediation' || (!isValid(parsed) && !isDeleting);
}

/** In a clash, an active policy wins over one that has just been edited, which wins over a new one. */
export function bySeniority(policies: readonly StoredPolicy[]): StoredPolicy[] {
  const rank = ({ status, generation }: StoredPolicy): number => {
    const ready = conditionIn(status, 'Ready');
    return ready?.status === 'True' ? Number(ready.observedGeneration !== generation) : 2;
  };
  return policies
    .filter(isCompiledIn)
    .toSorted((a, b) => rank(a) - rank(b) || a.createdAt - b.createdAt || compareText(a.id, b.id));
}

export function compileStored(
  policies: readonly StoredPolicy[],
  options: { enableTaints: boolean },
  pinsOf = ({ status }: StoredPolicy): Pin[] => pinsIn(status),
): PolicySet {
  return compilePolicies(
    bySeniority(policies).map((each) => ({
      ...each.parsed,
      createdAt: each.createdAt,
      changedAt: each.changedAt,
      generation: each.generation,
      pins: pinsOf(each),
    })),
    options,
  );
}
