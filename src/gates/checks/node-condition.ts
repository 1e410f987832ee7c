// `waitFor.nodeCondition`.
import { timeOnNode, type NodeView } from '../../model/node.ts';
import { own } from '../../scheduling/objects.ts';
import type { Check } from './check.ts';

export function checkNodeCondition(
  { type, status }: { type: string; status: string },
  node: NodeView,
): Check {
  const name = `the condition ${type}=${status}`;
  const [found, since] = [own(node.conditions, type), timeOnNode(node.conditionsSince, type, node)];
  return found === status
    ? { name, readySince: since, lack: `${name} has not been reported since the reboot` }
    : { name, unreadySince: since, lack: `${name} is not met: it is ${found ?? 'absent'}` };
}
