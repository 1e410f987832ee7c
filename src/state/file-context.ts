import type { AdmissionContext } from '../admission/types.ts';
import { matches, nameLabel } from '../policy/matcher.ts';
import { namespaceOf, replicasOf, sourceFrom } from '../policy/placement.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Labels, Pod } from '../scheduling/objects.ts';

/**
 * Admission's context as files describe it. The one pod stands for taintkeeper's own, and is also the source of each policy
 * whose `source` it matches. A namespace that is not given has only its name label.
 */
export function fileContext(
  policies: PolicySet,
  operatorPod: Pod | undefined,
  namespaces: ReadonlyMap<string, Labels> = new Map(),
  whitelistOf?: AdmissionContext['whitelistOf'],
): AdmissionContext {
  const namespaceLabels = (name: string): Labels => ({ ...namespaces.get(name), ...nameLabel(name) });
  if (!operatorPod)
    return { policies, namespaceLabels, whitelistOf, ownPods: undefined, sourceOf: () => undefined };
  const source = sourceFrom(operatorPod);
  const namespace = namespaceOf(operatorPod);
  const subject = {
    namespace,
    labels: operatorPod.metadata?.labels ?? {},
    namespaceLabels: namespaceLabels(namespace),
  };
  return {
    policies,
    namespaceLabels,
    whitelistOf,
    ownPods: replicasOf(operatorPod),
    sourceOf: ({ spec }) => (!spec.source || matches(spec.source, subject) ? source : undefined),
  };
}
