import { inheritable, type Source } from '../policy/placement.ts';
import type { PlacementPolicy } from '../policy/policy-set.ts';
import { whyNotSelected } from '../scheduling/affinity.ts';
import type { Snapshot } from './cluster.ts';
import type { PolicyFinding } from './findings.ts';

/** Placements that send their workloads to nodes which do not exist. */
export function unsatisfiedPlacements(
  { cluster: { policies }, nodes }: Snapshot,
  sourceOf: (policy: PlacementPolicy) => Source | undefined,
): PolicyFinding[] {
  return policies.placements.flatMap((policy): PolicyFinding[] => {
    const source = sourceOf(policy);
    if (!source) return [];
    const { nodeSelector = {}, nodeAffinity: terms } = inheritable(
      source.placement,
      policy.spec,
      policies.guardedKeys,
    );
    const labels = Object.entries(nodeSelector)
      .map(([key, value]) => `${key}=${value}`)
      .toSorted();
    if (
      (labels.length === 0 && !terms) ||
      nodes.some((node) => !whyNotSelected({ nodeSelector, terms }, node))
    )
      return [];
    return [
      { type: 'placement-unsatisfied', policy: policy.id, pod: source.pod, labels, hasAffinity: !!terms },
    ];
  });
}
