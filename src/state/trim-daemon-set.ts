// What is kept of DaemonSets.
import { isIgnored } from '../admission/mutate.ts';
import { refusesRepair } from '../admission/update.ts';
import type { KubeObject } from '../kube/paths.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { podSpecSchema, type Pod } from '../scheduling/objects.ts';

export interface RawDaemonSet extends KubeObject {
  spec: { selector: PodMatcher['podSelector']; template: Pod };
  status?: { observedGeneration?: number; desiredNumberScheduled?: number; updatedNumberScheduled?: number };
}

/** One that is being deleted counts as gone. */
export function trimDaemonSet({
  metadata,
  spec: { selector, template },
}: RawDaemonSet): DaemonSetView | undefined {
  if (metadata.deletionTimestamp) return undefined;
  const namespace = metadata.namespace ?? '';
  return {
    uid: metadata.uid,
    namespace,
    name: metadata.name,
    labels: template.metadata?.labels ?? {},
    spec: podSpecSchema.parse(template.spec),
    pods: { namespace, podSelector: selector },
    isIgnored: isIgnored(metadata) || isIgnored(template.metadata),
    refusesRepair: refusesRepair(metadata),
  };
}

export function isRolledOut({ metadata, status }: RawDaemonSet): boolean {
  const { observedGeneration, desiredNumberScheduled = 0, updatedNumberScheduled = 0 } = status ?? {};
  return observedGeneration === metadata.generation && updatedNumberScheduled >= desiredNumberScheduled;
}
