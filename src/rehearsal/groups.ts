// The groups that new nodes join: each NodePool, and the other Nodes as `simulate` groups them.
import type { SampleNode } from '../autoscaler/inputs.ts';
import { groupNodes, KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { compareText, HOSTNAME_LABEL, own, podSpecSchema } from '../scheduling/objects.ts';
import type { Inventory } from './inventory.ts';

export type Group = {
  name: string;
  nodes: SampleNode[];
  /** The names of all the groups that it stands for, its own among them. */
  alike?: string[];
} & ({ pool: NodePoolView; sample: SampleNode | undefined } | { pool?: undefined; sample: SampleNode });

export function groupsOf({ nodes, nodePools, groupBy, now }: Inventory): Group[] {
  const poolOf = ({ metadata }: SampleNode) => own(metadata.labels, KARPENTER_POOL_LABEL);
  const pools = new Set<string | undefined>(nodePools.map(({ name }) => name));
  const pooled = groupNodes(
    nodes.filter((node) => pools.has(poolOf(node))),
    KARPENTER_POOL_LABEL,
    {},
    now,
  );
  return [
    ...nodePools.map((pool) => {
      const running = pooled.find(({ name }) => name === pool.name);
      return { name: pool.name, pool, nodes: running?.nodes ?? [], sample: running?.sample };
    }),
    ...groupNodes(
      nodes.filter((node) => !pools.has(poolOf(node))),
      groupBy,
      {},
      now,
    ),
  ].toSorted((a, b) => compareText(a.name, b.name));
}

function picksByName({ policies, daemonSets, deployments }: Inventory): boolean {
  const pods = [...daemonSets, ...deployments].map(({ spec }) => podSpecSchema.parse(spec.template.spec));
  const text = JSON.stringify([policies.map(({ spec }) => spec), pods]);
  return /hostname|"metadata\.name"|"nodeName"/.test(text);
}

function signatureOf({ pool, nodes, sample }: Group): string | undefined {
  if (pool || nodes.length > 1) return undefined;
  const { labels, creationTimestamp, annotations } = sample.metadata;
  const taints = sample.spec?.taints ?? [];
  const shared = { ...labels, [HOSTNAME_LABEL]: undefined };
  // The record, an annotation, says which of the taints are taintkeeper's.
  const record = taints.length > 0 && own(annotations, RECORD_ANNOTATION);
  return JSON.stringify([shared, taints, record, !!creationTimestamp]);
}

/** Where no label groups the Nodes, each is a group. Those that nothing tells apart need only one rehearsal. */
export function foldAlike(groups: readonly Group[], inventory: Inventory): Group[] {
  const mayFold = !picksByName(inventory);
  const folded = new Map<string | Group, Group & { alike: string[] }>();
  for (const group of groups) {
    const key = (mayFold && signatureOf(group)) || group;
    const entry = folded.get(key) ?? { ...group, nodes: [], alike: [] };
    folded.set(key, entry);
    entry.alike.push(group.name);
    for (const node of group.nodes) entry.nodes.push(node);
  }
  return [...folded.values()];
}
