// The DaemonSets whose template taintkeeper must not change unless their author changes it too.
import type { Owner } from '../model/view.ts';
import { REPAIR_ANNOTATION } from '../policy/names.ts';
import { own, valueAt, type Metadata } from '../scheduling/objects.ts';

type MetadataOf = Pick<Metadata, 'annotations' | 'ownerReferences'> | null | undefined;

export function isOnDelete(daemonSet: unknown): boolean {
  return valueAt(daemonSet, ['spec', 'updateStrategy', 'type']) === 'OnDelete';
}

/**
 * The controller that replaces the DaemonSet's pods itself. It treats any change to the template as an
 * upgrade, and may drain nodes.
 */
export function upgradingOwner(metadata: MetadataOf, daemonSet: unknown): Owner | undefined {
  if (!isOnDelete(daemonSet) || own(metadata?.annotations, REPAIR_ANNOTATION) === 'true') return undefined;
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  // Kubernetes does not limit the length of these two, and findings quote them.
  return owner && { kind: (owner.kind ?? '').slice(0, 63), name: (owner.name ?? '').slice(0, 253) };
}

export function refusesRepair(metadata: MetadataOf, daemonSet: unknown): boolean {
  return own(metadata?.annotations, REPAIR_ANNOTATION) === 'false' || !!upgradingOwner(metadata, daemonSet);
}
