// `waitFor.pod`, and when any pod counts as Ready.
import type { NodeView } from '../../model/node.ts';
import type { AgentPod } from '../../model/pods.ts';
import { INHERITED_STATUS_MS, type Time } from '../../model/time.ts';
import type { ClusterView } from '../../model/view.ts';
import type { PodMatcher } from '../../policy/fields.ts';
import { describeMatcher } from '../../policy/matcher.ts';
import type { Check } from './check.ts';

function progress({ isTerminating, isBound, readySince }: AgentPod): number {
  return isTerminating ? 1 : 2 * Number(isBound) + Number(readySince !== undefined);
}

function readyTime(pod: AgentPod | undefined, { createdAt, reboot }: NodeView): Time | undefined {
  if (!pod?.isBound || pod.isTerminating || pod.readySince === undefined) return undefined;
  // A kubelet reports its new boot before it corrects its pods. If the pod may have turned Ready in either boot, it
  // counts once the kubelet has had time to correct it.
  if (reboot && pod.readySince - pod.slackMs < reboot.by)
    return pod.readySince > reboot.after ? reboot.by + INHERITED_STATUS_MS : undefined;
  // A Node that reuses a name also finds the last machine's pods, which are Ready until someone says otherwise.
  const isInherited = pod.readySince <= createdAt && pod.startedAt <= createdAt;
  return isInherited ? createdAt + INHERITED_STATUS_MS : pod.readySince;
}

/** Judges by the pod that is furthest along. */
export function judgePods(pods: readonly AgentPod[], node: NodeView): Omit<Check, 'name'> {
  const rank = (pod: AgentPod): number => progress(pod) + Number(readyTime(pod, node) !== undefined);
  const [pod] = pods.toSorted((a, b) => rank(b) - rank(a));
  return { pod, readySince: readyTime(pod, node), unreadySince: pod?.unreadySince };
}

export function checkPod(matcher: PodMatcher, node: NodeView, cluster: ClusterView): Check | undefined {
  const pods = cluster.awaitedPods(matcher, node.name);
  const name = describeMatcher(matcher);
  return pods && { name, lack: `the node has none of the ${name}`, ...judgePods(pods, node) };
}
