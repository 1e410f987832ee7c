// Writes the Node condition StartupGateTimedOut.
import type { ConditionChange } from '../../diagnosis/node-condition.ts';
import type { KubeClient } from '../../kube/client.ts';
import { paths } from '../../kube/paths.ts';
import { TIMEOUT_CONDITION as type } from '../../policy/names.ts';
import { own } from '../../scheduling/objects.ts';
import { trimNode, type RawNode } from '../../state/trim-node.ts';
import type { NodeView } from '../../model/node.ts';

/** A strategic patch merges conditions by type, so it cannot undo a kubelet's write. The UID keeps it off a new Node. */
export async function patchCondition(
  client: KubeClient,
  { name, uid, conditions }: NodeView,
  to: ConditionChange['to'],
): Promise<RawNode> {
  const time = new Date(client.now()).toISOString();
  // A health check counts from the transition, so a new message must not move it.
  const transition = own(conditions, type) === to?.status ? {} : { lastTransitionTime: time };
  const condition = to ? { type, ...to, ...transition, lastHeartbeatTime: time } : { type, $patch: 'delete' };
  const written = await client.patch<RawNode>(`${paths.nodes({ name })}/status`, 'strategic', {
    metadata: { uid },
    status: { conditions: [condition] },
  });
  const stored = trimNode(written);
  if (own(stored.conditions, type) !== to?.status || stored.timeoutMessage !== to?.message)
    throw new Error(`a webhook or admission policy changed the condition ${type} in the write`);
  return written;
}
