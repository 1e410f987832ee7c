// What admission gives a pod and what the pod lacks, found by admitting it again.
import type { Addition } from '../admission/actions.ts';
import { mutate } from '../admission/mutate.ts';
import type { AdmissionContext, Mutation } from '../admission/types.ts';
import { REPAIR_ANNOTATION, REPAIR_MANAGER } from '../policy/names.ts';
import { namespaceOf } from '../policy/placement.ts';
import { andTerms, requiredTerms, sameTerms } from '../scheduling/affinity.ts';
import { own, type Metadata, type Pod, type PodSpec, type Toleration } from '../scheduling/objects.ts';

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

/** A toleration is added again where a shorter one is ahead of it, but the pod does not lack it. */
function additionsIn({ actions }: Mutation, before: PodSpec): Addition[] {
  return actions
    .filter((action) => action.type !== 'taint')
    .filter((action) => !action.dryRun && !(action.type === 'toleration' && has(before, action)));
}

/** What admission would add to this pod if it were created now. */
export function admitAgain(pod: Pod, context: AdmissionContext): Mutation & { additions: Addition[] } {
  const request = { group: '', kind: 'Pod', operation: 'CREATE', namespace: namespaceOf(pod), object: pod };
  const mutation = mutate(request, context);
  return { ...mutation, additions: additionsIn(mutation, pod.spec) };
}

/**
 * The additions that admission would make to a bare pod and that this pod has. Its author may also have
 * written them.
 */
export function givenTo(pod: Pod, context: AdmissionContext): Addition[] {
  const bare = { ...pod, spec: { ...pod.spec, tolerations: null, nodeSelector: null, affinity: null } };
  return admitAgain(bare, context).additions.filter((addition) => has(pod.spec, addition));
}

/** What a repair would add to the template, if the DaemonSet allowed one. */
export function missingFromTemplate(daemonSet: OwningDaemonSet, context: AdmissionContext): Addition[] {
  const request = {
    group: 'apps',
    kind: 'DaemonSet',
    operation: 'UPDATE',
    namespace: daemonSet.metadata.namespace ?? '',
    object: {
      ...daemonSet,
      metadata: { ...daemonSet.metadata, annotations: { [REPAIR_ANNOTATION]: 'true' } },
    },
    fieldManager: REPAIR_MANAGER,
  };
  return additionsIn(mutate(request, context), daemonSet.spec.template.spec);
}
