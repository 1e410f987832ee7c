// An entry of `agents`: each of its DaemonSets that targets the node must have a Ready pod there.
import { lastingTaints } from '../../model/known-taints.ts';
import type { NodeView } from '../../model/node.ts';
import type { AgentPod } from '../../model/pods.ts';
import { nameOf, type ClusterView, type DaemonSetView } from '../../model/view.ts';
import { agentDaemonSets, exceptedBy, withExtraTolerations } from '../../policy/agents.ts';
import type { PodMatcher } from '../../policy/fields.ts';
import type { Gate } from '../../policy/gate-order.ts';
import { describeMatcher } from '../../policy/matcher.ts';
import { daemonObstacle } from '../../scheduling/daemon-fit.ts';
import type { PodSpec } from '../../scheduling/objects.ts';
import { selects } from '../../scheduling/selectors.ts';
import type { Check, Exclusion } from './check.ts';
import { judgePods } from './pod.ts';

/** An entry is not skipped if a taint is all that keeps one of its DaemonSets off the node. */
function withoutDaemonSet(name: string, excluded: Exclusion[], maySkip: boolean): Check {
  const isSkipped = maySkip && excluded.every(({ obstacle }) => obstacle.type !== 'taint');
  return isSkipped ? { name, isSkipped, readySince: 0 } : { name, excluded };
}

/** A namespace's selector may be switched off. Where the DaemonSet controller makes a pod for the node, that pod tells. */
function specToCome(
  { spec, certainSpec }: DaemonSetView,
  pod: AgentPod | undefined,
  node: NodeView,
): PodSpec {
  if (!certainSpec) return spec;
  if (!pod) return daemonObstacle(certainSpec, node, node.taints) ? spec : certainSpec;
  return selects({ matchLabels: spec.nodeSelector ?? {} }, pod.nodeSelector ?? {}) ? spec : certainSpec;
}

/** An agent is awaited where any gate's `extraTolerations` will take it, or the gate would open before its repair. */
function asRepaired(spec: PodSpec, daemonSet: DaemonSetView, gate: Gate, cluster: ClusterView): PodSpec {
  const gives = (other: Gate): boolean =>
    other !== gate &&
    other.spec.extraTolerations.length > 0 &&
    agentDaemonSets(other, cluster).includes(daemonSet);
  return [gate, ...cluster.policies.gates.filter(gives)].reduce(
    (result, each) => withExtraTolerations(result, each.spec),
    spec,
  );
}

export function checkDaemonSets(
  matcher: PodMatcher,
  gate: Gate,
  node: NodeView,
  cluster: ClusterView,
): Check[] | undefined {
  const daemonSets = cluster.daemonSets(matcher);
  if (!daemonSets) return undefined;
  const lasting = lastingTaints(node.taints, cluster.policies);
  const evicting = lasting.filter(({ effect }) => effect === 'NoExecute');
  const checks: Check[] = [];
  const excluded: Exclusion[] = [];
  for (const daemonSet of daemonSets) {
    const pods = cluster.agentPods(daemonSet, node.name);
    if (!pods) return undefined;
    const check = { name: nameOf(daemonSet), daemonSet, ...judgePods(pods, node) };
    // The DaemonSet controller leaves a pod where it is when a NoSchedule taint comes after it.
    const isPlaced = check.pod?.isBound && !check.pod.isTerminating;
    // A pod on the node shows that no added selector keeps it off.
    const spec = isPlaced
      ? (daemonSet.writtenSpec ?? daemonSet.spec)
      : specToCome(daemonSet, check.pod, node);
    const obstacle = daemonObstacle(
      asRepaired(spec, daemonSet, gate, cluster),
      node,
      isPlaced ? evicting : lasting,
    );
    if (obstacle) excluded.push({ daemonSet, obstacle });
    else checks.push(check);
  }
  if (checks.length > 0) return checks;
  // A DaemonSet in `except` counts as the node's agent, which is just not awaited.
  const maySkip =
    (gate.spec.whenNoAgent === 'Skip' && excluded.length > 0) ||
    exceptedBy(matcher, cluster).some(
      ({ spec }) => excluded.length === 0 || !daemonObstacle(spec, node, lasting),
    );
  return [withoutDaemonSet(describeMatcher(matcher), excluded, maySkip)];
}
