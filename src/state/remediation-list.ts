import { REMEDIATION_FINALIZER } from '../policy/names.ts';
import { isValid } from '../policy/parse.ts';
import { compareText } from '../scheduling/objects.ts';
import type { Remediation } from '../model/view.ts';
import { MultiMap } from '../policy/multi-map.ts';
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
  };
}

/** The NodeRemediations at one moment, oldest first. */
export class RemediationList {
  readonly all: Remediation[];
  readonly #byNode = new MultiMap<string, Remediation>();

  constructor(policies: readonly StoredPolicy[]) {
    this.all = policies
      .flatMap((policy) => toRemediation(policy) ?? [])
      .toSorted((a, b) => a.createdAt - b.createdAt || compareText(a.name, b.name));
    for (const each of this.all) this.#byNode.add(each.nodeName, each);
  }

  of(node: string): Remediation[] {
    return [...this.#byNode.get(node)];
  }
}
