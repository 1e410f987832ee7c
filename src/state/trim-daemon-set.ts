// What is kept of DaemonSets.
import { viewOfDaemonSet } from '../admission/daemon-set-view.ts';
import type { KubeObject } from '../kube/paths.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { podSpecSchema, type Pod } from '../scheduling/objects.ts';

export interface RawDaemonSet extends KubeObject {
  spec: { selector: PodMatcher['podSelector']; template: Pod };
  status?: { observedGeneration?: number; desiredNumberScheduled?: number; updatedNumberScheduled?: number };
}

/** A DaemonSet that is being deleted counts as gone. */
export function trimDaemonSet({ metadata, spec }: RawDaemonSet): DaemonSetView | undefined {
  if (metadata.deletionTimestamp) return undefined;
  const template = { ...spec.template, spec: podSpecSchema.parse(spec.template.spec) };
  return viewOfDaemonSet({ metadata, spec: { ...spec, template } }, metadata.uid);
}

export function isRolledOut({ metadata, status }: RawDaemonSet): boolean {
  const { observedGeneration, desiredNumberScheduled = 0, updatedNumberScheduled = 0 } = status ?? {};
  return observedGeneration === metadata.generation && updatedNumberScheduled >= desiredNumberScheduled;
}
