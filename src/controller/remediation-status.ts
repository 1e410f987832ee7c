import { REMEDIATION_TAINT } from '../policy/names.ts';
import { formatTaint } from '../scheduling/taints.ts';
import type { RemediationState } from '../taints/outcomes.ts';
import { bootIdOf, isMeant } from '../taints/remediations.ts';
import type { NodeView, Remediation } from '../taints/cluster-view.ts';
import type { Remark, Report } from './conditions.ts';
import type { FindingIndex } from './finding-index.ts';

function readiness(
  request: Remediation,
  node: NodeView | undefined,
  findingIndex: FindingIndex,
): Report['ready'] {
  const { id, nodeName, nodeUid, spec } = request;
  const say = (status: boolean, reason: string, message: string): Report['ready'] => ({
    status,
    reason,
    message,
  });
  const found = (state: RemediationState) => findingIndex.example(id, state);
  const taint = formatTaint({ key: REMEDIATION_TAINT, effect: spec.effect });
  if (request.isDeleting) return say(false, 'Deleting', `The taints are being taken off ${nodeName}.`);
  if (!node)
    return say(false, 'NodeNotFound', `Node ${nodeName} ${nodeUid ? 'has been deleted' : 'does not exist'}.`);
  if (!isMeant(request, node))
    return say(false, 'NodeReplaced', `Node ${nodeName} is newer than this request, and is left alone.`);
  if (spec.dryRun) return say(true, 'DryRun', `Would add ${taint} to ${nodeName}.`);
  if (found('tainted') && found('fenced'))
    return say(true, 'Fenced', `${nodeName} has ${taint} and is out of service.`);
  if (found('tainted')) return say(true, 'Tainted', `${nodeName} has ${taint} until this object is deleted.`);
  if (found('conflict'))
    return say(false, 'TaintConflict', `Someone else put ${taint} on ${nodeName}. It is left as it is.`);
  const queued = found('over-budget');
  return queued
    ? say(false, 'Waiting', `Waits its turn: ${queued.detail}.`)
    : say(false, 'Pending', `About to add ${taint}.`);
}

const WHY_NOT_FENCED: [RemediationState, Remark][] = [
  ['ready', { reason: 'NodeIsReady', message: 'The node is Ready, so it is not marked out of service.' }],
  [
    'returned',
    {
      reason: 'NodeReturned',
      message:
        'The node has come back since it was fenced. To fence it again, set fenced to false and then to true.',
    },
  ],
];

/** The status is also where the Node's identity is pinned. */
export function remediationReport(
  request: Remediation,
  node: NodeView | undefined,
  findingIndex: FindingIndex,
): Report {
  const { id, nodeName, spec, nodeUid, bootId } = request;
  const pinned = node && request.hasFinalizer && isMeant(request, node) ? node : undefined;
  // Until someone vouches that the machine is off, a reboot is just another attempt at repair.
  const keepsBoot = !pinned || (spec.fenced && bootId !== undefined);
  return {
    ready: readiness(request, node, findingIndex),
    problems: WHY_NOT_FENCED.filter(([state]) => findingIndex.count(id, state) > 0).map(
      ([, remark]) => remark,
    ),
    fields: { nodeName, nodeUID: nodeUid ?? pinned?.uid, bootID: keepsBoot ? bootId : bootIdOf(pinned) },
  };
}
