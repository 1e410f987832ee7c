import { isAllowed, type NamespaceView } from '../admission/whitelist.ts';
import { matches } from '../policy/matcher.ts';
import { inheritable, type Placement, type Source } from '../policy/placement.ts';
import type { PlacementPolicy } from '../policy/policy-set.ts';
import { whyNotSelected } from '../scheduling/affinity.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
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

/** Whether a placement targets the namespace as such, and not only pods wherever they are. */
export function targetsNamespace({ spec }: PlacementPolicy, { name, labels }: NamespaceView): boolean {
  const subject = { namespace: name, labels: {}, namespaceLabels: labels };
  return spec.targets.some(
    ({ namespace, namespaceSelector }) =>
      (namespace || namespaceSelector) && matches({ namespace, namespaceSelector }, subject),
  );
}

/**
 * The namespaces that a placement targets as such, and whose whitelist forbids a toleration that its
 * workloads inherit.
 */
export function forbiddenPlacement(
  policy: PlacementPolicy,
  handedOn: Placement | undefined,
  namespaces: readonly NamespaceView[],
): PolicyFinding[] {
  return namespaces.flatMap((namespace): PolicyFinding[] => {
    const refused = handedOn?.tolerations?.filter((each) => !isAllowed(each, namespace.whitelist)) ?? [];
    return refused.length > 0 && targetsNamespace(policy, namespace)
      ? [{ type: 'toleration-forbidden', policy: policy.id, namespace: namespace.name, refused }]
      : [];
  });
}
