// `waitFor.draDriver`.
import type { NodeView } from '../../model/node.ts';
import type { ClusterView, ResourceSlice } from '../../model/view.ts';
import type { Check } from './check.ts';

/** Each pool's slices. A driver that changes a pool raises its generation, which voids the older ones. */
function poolsOf(slices: readonly ResourceSlice[]): ResourceSlice[][] {
  return [...new Set(slices.map(({ pool }) => pool))].map((name) => {
    const all = slices.filter(({ pool }) => pool === name);
    const newest = Math.max(...all.map(({ generation }) => generation));
    return all.filter(({ generation }) => generation === newest);
  });
}

export function checkDraDriver(driver: string, node: NodeView, cluster: ClusterView): Check | undefined {
  const slices = cluster.resourceSlices(node.name);
  if (!slices) return undefined;
  // The slices of a former Node of this name stay until the garbage collector finds them.
  const pools = poolsOf(
    slices.filter((each) => each.driver === driver && (each.nodeUid ?? node.uid) === node.uid),
  );
  const completedAt = pools
    .filter((pool) => pool.every(({ sliceCount }) => sliceCount === pool.length))
    .map((pool) => Math.max(node.createdAt, ...pool.map(({ since }) => since)));
  const name = `the DRA driver ${driver}`;
  const [first = []] = pools;
  const lack = first[0]
    ? `${name} has published ${first.length} of the ${first[0].sliceCount} ResourceSlices of its pool ${first[0].pool}`
    : `${name} has published no ResourceSlice for the node`;
  return { name, lack, readySince: completedAt.length > 0 ? Math.min(...completedAt) : undefined };
}
