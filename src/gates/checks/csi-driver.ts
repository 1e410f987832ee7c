// `waitFor.csiDriver`.
import { timeOnNode, type NodeView } from '../../model/node.ts';
import type { ClusterView } from '../../model/view.ts';
import type { Check } from './check.ts';

export function checkCsiDriver(driver: string, node: NodeView, cluster: ClusterView): Check | undefined {
  const drivers = cluster.csiDrivers(node.name);
  const name = `the CSI driver ${driver}`;
  const lack = `${name} is not listed in the node's CSINode`;
  return drivers && { name, lack, readySince: timeOnNode(drivers, driver, node) };
}
