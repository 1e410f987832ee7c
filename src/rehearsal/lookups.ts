// What pod matchers ask of an inventory, for `plan` and `init` alike.
import { nameLabel } from '../policy/matcher.ts';
import type { Labels } from '../scheduling/objects.ts';
import type { Inventory } from './inventory.ts';

type NamespaceLabels = (name: string) => Labels;

/** A namespace that is not in the input still has the label of its name. */
export function namespaceLabelsIn({ namespaces }: Inventory): NamespaceLabels {
  const byName = new Map(namespaces.map(({ name, labels }) => [name, labels]));
  return (name) => ({ ...byName.get(name), ...nameLabel(name) });
}
