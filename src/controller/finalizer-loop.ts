// Puts a NodeRemediation's finalizer on before its taint, and takes it off after.
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, unlessMissing } from '../kube/errors.ts';
import { policyPath } from '../kube/paths.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { REMEDIATION_FINALIZER } from '../policy/names.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import { toRemediation } from '../state/remediation-list.ts';
import type { RawPolicy } from '../state/stored-policy.ts';
import { isLive } from '../remediation/requests.ts';
import { reportFailure, type LeaderContext } from './context.ts';
import type { NodeLoop } from './nodes/loop.ts';

const RETRY_MS = 200;

/** Guarded, since the list holds other people's finalizers too. Undefined when the object is gone. */
export function setFinalizer(
  client: KubeClient,
  {
    name,
    resourceVersion,
    finalizers = [],
  }: { name: string; resourceVersion: string; finalizers?: string[] },
  isWanted: boolean,
): Promise<RawPolicy | undefined> {
  const others = finalizers.filter((each) => each !== REMEDIATION_FINALIZER);
  const metadata = { resourceVersion, finalizers: isWanted ? [...others, REMEDIATION_FINALIZER] : others };
  return unlessMissing(client.patch<RawPolicy>(policyPath('NodeRemediation', name), 'merge', { metadata }));
}

export function finalizerLoop(context: LeaderContext, cache: LeaderCache, nodes: NodeLoop): WorkQueue {
  const { state, client } = context;

  async function reconcile(name: string): Promise<void> {
    const policy = state.stored('NodeRemediation', name);
    const request = toRemediation(policy);
    if (!policy || !cache.nodes.synced || (!request && !policy.isDeleting)) return;
    const node = request && cache.node(request.nodeName);
    const isWanted = !!request && !!node && isLive(request, node);
    if (isWanted === policy.finalizers.includes(REMEDIATION_FINALIZER)) return;
    // A write that was planned before the deletion may yet add the taint.
    if (!isWanted && (cache.byOwner.get(policy.id).size > 0 || (node && nodes.queue.isRunning(node.name)))) {
      queue.addAfter(name, RETRY_MS);
      return;
    }
    try {
      const updated = await setFinalizer(client, { ...policy, name }, isWanted);
      if (updated) state.offer('NodeRemediation', updated);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      queue.addAfter(name, RETRY_MS);
    }
  }

  const queue = new WorkQueue({
    concurrency: 4,
    work: reconcile,
    onError: (name, error) => reportFailure(context, 'finalizers', name, error),
  });
  return queue;
}
