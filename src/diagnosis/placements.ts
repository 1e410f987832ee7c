import { isAllowed, type NamespaceView } from '../admission/whitelist.ts';
import { matches } from '../policy/matcher.ts';
import { inheritable, type Placement, type Source } from '../policy/placement.ts';
import type { PlacementPolicy } from '../policy/policy-set.ts';
import { whyNotSelected } from '../scheduling/affinity.ts';
import type { ClusterView, NodeView } from '../taints/cluster-view.ts';
import type { PolicyFinding } from './findings.ts';

/** Placements that send their workloads to nodes which do not exist. */
export function unsatisfiedPlacements(
  { cluster: { policies }, nodes }: { cluster: Pick<ClusterView, 'policies'>; nodes: readonly NodeView[] },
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

/** The namespaces that a placement targets as such, and whose whitelist forbids a toleration that it hands on. */
export function forbiddenPlacement(
  { id: policy, spec }: PlacementPolicy,
  handedOn: Placement | undefined,
  namespaces: readonly NamespaceView[],
): PolicyFinding[] {
  const targets = spec.targets.flatMap(({ namespace, namespaceSelector }) =>
    namespace || namespaceSelector ? { namespace, namespaceSelector } : [],
  );
  return namespaces.flatMap(({ name: namespace, labels, whitelist }): PolicyFinding[] => {
    const refused = handedOn?.tolerations?.filter((each) => !isAllowed(each, whitelist)) ?? [];
    const subject = { namespace, labels: {}, namespaceLabels: labels };
    return refused.length > 0 && targets.some((target) => matches(target, subject))
      ? [{ type: 'toleration-forbidden', policy, namespace, refused }]
      : [];
  });
}
