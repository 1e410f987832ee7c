// What pod matchers ask of an inventory, for `plan` and `init` alike.
import type { PodMatcher } from '../policy/fields.ts';
import { nameLabel, picked } from '../policy/matcher.ts';
import type { Labels } from '../scheduling/objects.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { Inventory } from './inventory.ts';

type NamespaceLabels = (name: string) => Labels;

/** A namespace that is not in the input still has the label of its name. */
export function namespaceLabelsIn({ namespaces }: Inventory): NamespaceLabels {
  const byName = new Map(namespaces.map(({ name, labels }) => [name, labels]));
  return (name) => ({ ...byName.get(name), ...nameLabel(name) });
}

/** Each matcher is matched once, however many groups ask. */
export function daemonSetFinder(daemonSets: readonly DaemonSetView[], namespaceLabels: NamespaceLabels) {
  const matched = new Map<PodMatcher, DaemonSetView[]>();
  return (matcher: PodMatcher): DaemonSetView[] => {
    const found = matched.get(matcher) ?? picked(matcher, daemonSets, { namespaceLabels });
    matched.set(matcher, found);
    return found;
  };
}
