// How a NodeRemediation stands to a Node.
import { hasRemediationTaint } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import type { Remediation } from '../model/view.ts';

/** Whether this is the Node that the request meant. Until one is pinned, that is one that existed by then. */
export function isMeant({ nodeUid, createdAt }: Remediation, node: NodeView): boolean {
  return nodeUid ? nodeUid === node.uid : node.createdAt <= createdAt;
}

/** The Node that it pinned is gone, whether or not another has taken the name. */
export function isFinished({ nodeUid }: Remediation, node: NodeView | undefined): boolean {
  return !!nodeUid && nodeUid !== node?.uid;
}

export function isLive(request: Remediation, node: NodeView): boolean {
  return !request.isDeleting && !request.spec.dryRun && isMeant(request, node);
}

export function isEvicting(request: Remediation, node: NodeView): boolean {
  return isLive(request, node) && request.spec.effect === 'NoExecute';
}

export function wouldEvict(request: Remediation, node: NodeView): boolean {
  return request.spec.dryRun && request.spec.effect === 'NoExecute' && isMeant(request, node);
}

/** Whether the node's pods and volumes must be read. For a remediation that waits its turn, they need not. */
export function needsContents(requests: readonly Remediation[], node: NodeView): boolean {
  return requests.some(
    (each) =>
      wouldEvict(each, node) || (each.spec.effect === 'NoExecute' && hasRemediationTaint(node.taints)),
  );
}
