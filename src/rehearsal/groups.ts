// The groups that new nodes join: each NodePool, and the other Nodes as `simulate` groups them.
import type { SampleNode } from '../autoscaler/inputs.ts';
import { groupNodes, KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { compareText, own } from '../scheduling/objects.ts';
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
