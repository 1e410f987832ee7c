// Which pods of a node go next.
import type { DrainPod } from '../model/contents.ts';
import { EVICTING_TAINT } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import { evictedBy, isBeingDrained, takesLastReplica } from '../model/own-replicas.ts';
import type { Time } from '../model/time.ts';
import { nameOf, type ClusterView } from '../model/view.ts';
import { readDrain } from './drain-record.ts';
import { awaitedPods } from './drain.ts';
import { isEvicting } from './requests.ts';

/** Undefined unless the node's record shows a drain that is evicting. */
export function podsToEvict(node: NodeView, cluster: ClusterView, now: Time): DrainPod[] | undefined {
  const requests = cluster.remediationsOf(node.name).filter((each) => isEvicting(each, node));
  const [[first], drain] = [requests, readDrain(requests, node, now)];
  if (!first || drain.stage !== 'Evicting' || !isBeingDrained(node)) return undefined;
  const replicas = cluster.replicas();
  if (!replicas) return [];
  const isLast = takesLastReplica(first.id, EVICTING_TAINT, node, cluster, now);
  const spared = isLast ? evictedBy(EVICTING_TAINT, node, replicas).map(nameOf) : [];
  const awaited = awaitedPods(cluster.contentsOf(node.name).pods ?? [], drain.since, now);
  const ordinary = awaited.filter(({ isCritical }) => !isCritical);
  // Creation times are cut to the second, so a replacement made in the drain's first would pass for an original.
  const isFirstSecond = Math.floor(now / 1000) === Math.floor(drain.since / 1000);
  return (ordinary.length > 0 ? ordinary : awaited).filter(
    (pod) =>
      pod.deletionAt === undefined && !spared.includes(nameOf(pod)) && !(pod.mayReturn && isFirstSecond),
  );
}
