// The one builder of a DaemonSetView, for objects from a watch, a list or a file.
import type { DaemonSetView } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { TOLERATIONS_ANNOTATION } from '../policy/names.ts';
import { own, type Metadata, type Pod } from '../scheduling/objects.ts';
import { isIgnored } from './mutate.ts';
import { refusesRepair, upgradingOwner } from './repair-refusal.ts';

interface DaemonSet {
  metadata: Metadata & { name: string };
  spec: { selector?: PodMatcher['podSelector']; template: Pod };
}

export function viewOfDaemonSet({ metadata, spec }: DaemonSet, uid: string): DaemonSetView {
  const { selector, template } = spec;
  const namespace = metadata.namespace ?? '';
  const labels = template.metadata?.labels ?? {};
  return {
    uid,
    namespace,
    name: metadata.name,
    labels,
    spec: template.spec,
    // The selector cannot change in an upgrade, as the template's labels can. Only a file may lack one.
    pods: { namespace, podSelector: selector ?? { matchLabels: labels } },
    isIgnored: isIgnored(metadata) || isIgnored(template.metadata),
    refusesRepair: refusesRepair(metadata, { spec }),
    owner: upgradingOwner(metadata, { spec }),
    isNoted: !!own(metadata.annotations, TOLERATIONS_ANNOTATION),
  };
}
