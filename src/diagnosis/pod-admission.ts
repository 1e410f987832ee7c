// What admission gives a pod and what the pod lacks, found by admitting it again.
import { mutate } from '../admission/mutate.ts';
import { applyOperations } from '../admission/patch.ts';
import type { AdmissionContext, Mutation } from '../admission/types.ts';
import { REPAIR_MANAGER } from '../policy/names.ts';
import { namespaceOf } from '../policy/placement.ts';
import { andTerms, requiredTerms, sameTerms } from '../scheduling/affinity.ts';
import {
  own,
  podSchema,
  valueAt,
  type Metadata,
  type Pod,
  type PodSpec,
  type Term,
  type Toleration,
} from '../scheduling/objects.ts';

/** One thing that a policy adds to a pod. */
export type Addition = { policy: string } & (
  | { type: 'toleration'; toleration: Toleration }
  | { type: 'nodeSelector'; key: string; value: string }
  | { type: 'affinity'; terms: Term[] }
);

export interface OwningDaemonSet {
  metadata: Metadata & { name: string };
  spec: { template: Pod; updateStrategy?: { type?: string } };
}

function isSameToleration(a: Toleration, b: Toleration): boolean {
  const identify = ({ key, operator, value, effect, tolerationSeconds }: Toleration): string =>
    JSON.stringify([key || '', operator || 'Equal', value || '', effect || '', tolerationSeconds ?? null]);
  return identify(a) === identify(b);
}

function has(spec: PodSpec, addition: Addition): boolean {
  if (addition.type === 'toleration')
    return !!spec.tolerations?.some((each) => isSameToleration(each, addition.toleration));
  if (addition.type === 'nodeSelector') return own(spec.nodeSelector, addition.key) === addition.value;
  const terms = requiredTerms(spec);
  return sameTerms(andTerms(terms, addition.terms), terms);
}

/** An action names its policy and a key. The patched spec has the rest. */
function additionsIn({ actions }: Mutation, before: PodSpec, after: PodSpec): Addition[] {
  const unclaimed = actions.filter(({ dryRun }) => !dryRun);
  const additions: Addition[] = [];
  const claim = (what: string, make: (policy: string) => Addition): void => {
    const index = unclaimed.findIndex((action) => action.what === what);
    const action = unclaimed[index];
    const addition = action && make(action.policy);
    if (!addition || (addition.type === 'toleration' && has(before, addition))) return;
    unclaimed.splice(index, 1);
    additions.push(addition);
  };
  for (const toleration of after.tolerations ?? [])
    claim(`tolerate ${toleration.key}`, (policy) => ({ policy, type: 'toleration', toleration }));
  for (const [key, value] of Object.entries(after.nodeSelector ?? {}))
    claim(`select ${key}=${value}`, (policy) => ({ policy, type: 'nodeSelector', key, value }));
  claim('require node affinity', (policy) => ({
    policy,
    type: 'affinity',
    terms: requiredTerms(after) ?? [],
  }));
  return additions;
}

/** What admission would add to this pod if it were created now. */
export function admitAgain(pod: Pod, context: AdmissionContext): Mutation & { additions: Addition[] } {
  const request = { group: '', kind: 'Pod', operation: 'CREATE', namespace: namespaceOf(pod), object: pod };
  const mutation = mutate(request, context);
  const after = podSchema.parse(applyOperations(pod, mutation.operations));
  return { ...mutation, additions: additionsIn(mutation, pod.spec, after.spec) };
}

/** What the pod has of all that admission would give one that came with nothing. Nothing records who wrote it. */
export function givenTo(pod: Pod, context: AdmissionContext): Addition[] {
  const bare = { ...pod, spec: { ...pod.spec, tolerations: null, nodeSelector: null, affinity: null } };
  return admitAgain(bare, context).additions.filter((addition) => has(pod.spec, addition));
}

/** What a repair would add to the template. */
export function missingFromTemplate(daemonSet: OwningDaemonSet, context: AdmissionContext): Addition[] {
  const request = {
    group: 'apps',
    kind: 'DaemonSet',
    operation: 'UPDATE',
    namespace: daemonSet.metadata.namespace ?? '',
    object: daemonSet,
    fieldManager: REPAIR_MANAGER,
  };
  const mutation = mutate(request, context);
  const after = valueAt(applyOperations(daemonSet, mutation.operations), ['spec', 'template']);
  return additionsIn(mutation, daemonSet.spec.template.spec, podSchema.parse(after).spec);
}
