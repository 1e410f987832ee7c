// What keeps a pod off a node, resources aside.
import { requiredTerms, whyNotSelected } from './affinity.ts';
import { own, type Labels, type PodSpec, type Taint, type Toleration } from './objects.ts';
import { firstUntolerated } from './tolerations.ts';

export type Obstacle =
  | { type: 'nodeName' }
  | { type: 'nodeSelector'; key: string; value: string }
  | { type: 'affinity' }
  | { type: 'taint'; taint: Taint; nearest: Toleration | undefined };

/** The toleration that was most likely meant for a taint: one for its key, and of those one for its effect. */
function nearestToleration(tolerations: readonly Toleration[], taint: Taint): Toleration | undefined {
  const forKey = tolerations.filter(({ key }) => key === taint.key);
  return forKey.find(({ effect }) => !effect || effect === taint.effect) ?? forKey[0];
}

/** Selectors come first, so a taint is named only where nothing else is in the way. */
export function obstacleTo(
  spec: PodSpec,
  node: { name: string; labels: Labels },
  taints: readonly Taint[],
  tolerations: readonly Toleration[] = spec.tolerations ?? [],
): Obstacle | undefined {
  if (spec.nodeName && spec.nodeName !== node.name) return { type: 'nodeName' };
  for (const [key, value] of Object.entries(spec.nodeSelector ?? {}))
    if (own(node.labels, key) !== value) return { type: 'nodeSelector', key, value };
  if (whyNotSelected({ terms: requiredTerms(spec) }, node)) return { type: 'affinity' };
  const taint = firstUntolerated(tolerations, taints);
  return taint && { type: 'taint', taint, nearest: nearestToleration(tolerations, taint) };
}
