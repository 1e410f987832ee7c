import { paths } from '../../src/kube/paths.ts';
import { pod } from '../builders.ts';

/**
 * Waits until the scheduler has seen every change to Nodes so far. It watches pods apart from Nodes, so it may
 * otherwise place a new pod by taints that are out of date. `node` must have no taint.
 */
export async function untilSchedulerIsCurrent(cluster, node) {
  const name = `scout-${node}`;
  const nodeSelector = { [name]: '' };
  await cluster.setLabels(node, nodeSelector);
  await cluster.api.create(paths.pods({ namespace: 'default' }), pod(name, { spec: { nodeSelector } }));
  await cluster.podOn(name, node);
}
