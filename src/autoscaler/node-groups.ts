import { compareText, own, type Labels } from '../scheduling/objects.ts';
import type { SampleNode } from './inputs.ts';
import { isGoodSample } from './readiness.ts';
import type { AutoscalerFlags } from './recognised-taints.ts';

export const KARPENTER_POOL_LABEL = 'karpenter.sh/nodepool';

export const GROUP_LABELS = [
  'eks.amazonaws.com/nodegroup',
  'alpha.eksctl.io/nodegroup-name',
  'cloud.google.com/gke-nodepool',
  'kubernetes.azure.com/agentpool',
  'agentpool',
  'kops.k8s.io/instancegroup',
  'doks.digitalocean.com/node-pool',
  KARPENTER_POOL_LABEL,
];

export interface NodeGroup {
  name: string;
  nodes: SampleNode[];
  /** The node that the template is made from: the first good one by name, or else the first of all. */
  sample: SampleNode;
}

export function groupLabelOf(labels: Labels, groupBy: string | undefined): string | undefined {
  return (groupBy ? [groupBy] : GROUP_LABELS).map((key) => own(labels, key)).find(Boolean);
}

/** A node with no group label is a group of its own. */
export function groupNodes(
  nodes: readonly SampleNode[],
  groupBy: string | undefined,
  flags: AutoscalerFlags,
  now: number,
): NodeGroup[] {
  const groups = new Map<string, NodeGroup>();
  for (const node of nodes.toSorted((a, b) => compareText(a.metadata.name, b.metadata.name))) {
    const label = groupLabelOf(node.metadata.labels ?? {}, groupBy);
    const key = label ? `label ${label}` : `node ${node.metadata.name}`;
    const group = groups.get(key) ?? { name: label ?? node.metadata.name, nodes: [], sample: node };
    groups.set(key, group);
    group.nodes.push(node);
    if (!isGoodSample(group.sample, flags, now) && isGoodSample(node, flags, now)) group.sample = node;
  }
  return [...groups.values()].toSorted((a, b) => compareText(a.name, b.name));
}
