// `waitFor.resource`.
import { timeOnNode, type NodeView } from '../../model/node.ts';
import type { Check } from './check.ts';

export function checkResource(resource: string, node: NodeView): Check {
  const name = `the resource ${resource}`;
  const lack = `${name} is not allocatable on the node`;
  return { name, lack, readySince: timeOnNode(node.resourcesSince, resource, node) };
}
