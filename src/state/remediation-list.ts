// What is kept of NodeRemediations.
import { RemediationIndex } from '../model/cluster.ts';
import type { Remediation } from '../model/view.ts';
import { REMEDIATION_FINALIZER } from '../policy/names.ts';
import { evictionRefusal } from '../policy/node-remediation.ts';
import { isValid } from '../policy/parse.ts';
import type { StoredPolicy } from './stored-policy.ts';

/** Undefined for another kind, and for one that is invalid. */
export function toRemediation(policy: StoredPolicy | undefined): Remediation | undefined {
  if (policy?.parsed.kind !== 'NodeRemediation' || !isValid(policy.parsed)) return undefined;
  const { id, createdAt, isDeleting, finalizers, status } = policy;
  const { name, spec } = policy.parsed;
  return {
    id,
    name,
    nodeName: spec.nodeName ?? name,
    spec,
    createdAt,
    isDeleting,
    hasFinalizer: finalizers.includes(REMEDIATION_FINALIZER),
    nodeUid: typeof status.nodeUID === 'string' ? status.nodeUID : undefined,
    bootId: typeof status.bootID === 'string' ? status.bootID : undefined,
    refusal: evictionRefusal.safeParse(status.evictionRefusal).data,
  };
}

export function remediationsIn(policies: readonly StoredPolicy[]): RemediationIndex {
  return new RemediationIndex(policies.flatMap((policy) => toRemediation(policy) ?? []));
}
