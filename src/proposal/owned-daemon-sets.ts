// The DaemonSets that will need a toleration which taintkeeper does not add, because their operator would drain nodes.
import { missedBy, type RepairContext } from '../admission/repair.ts';
import { whereOwnerTakesTolerations } from '../diagnosis/wording/fixes.ts';
import { nameOf } from '../model/view.ts';
import type { Survey } from './survey.ts';

export function ownedDaemonSetNotes(
  { daemonSets, namespaceLabels }: Survey,
  policies: RepairContext['policies'],
): string[] {
  return daemonSets.flatMap((daemonSet) => {
    const { owner } = daemonSet;
    const missed = owner && missedBy(daemonSet, { policies, namespaceLabels });
    if (!missed) return [];
    const tolerations = JSON.stringify(missed.missing.map(({ toleration }) => toleration));
    return `DaemonSet ${nameOf(daemonSet)} is not repaired, and needs ${tolerations} before you apply this. ${whereOwnerTakesTolerations(owner)}`;
  });
}
