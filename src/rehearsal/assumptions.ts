// What reaches a node from outside Kubernetes' rules: an operator's labels, and the evidence of `waitFor`.
import { LATE_LABEL } from '../diagnosis/pool-fit.ts';
import { unready, type Check } from '../gates/checks/check.ts';
import { checksOn } from '../gates/checks/checks.ts';
import type { NodeView } from '../model/node.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { Gate } from '../policy/gate-order.ts';
import { NFD_WORKERS } from '../policy/nfd.ts';
import type { Evidence } from '../policy/startup-gate.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { OS_LABEL, own, type Labels } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import type { ClusterModel } from './cluster-model.ts';
import type { NewNode } from './new-node.ts';
import { readyPod, type Simulated, type SimulatedCluster } from './simulated-cluster.ts';

/** A gate for any node, or a taint that every gate shares, says nothing of this one's hardware. */
function isAimedAt({ startupTaints }: NewNode, { spec, isShared }: Gate): boolean {
  return (
    (!isShared && startupTaints.some(({ key }) => key === spec.taint.key)) ||
    !selects(spec.nodeSelector, { [OS_LABEL]: 'linux' })
  );
}

/** What running nodes have. Where there are none, what the DaemonSets of the gates aimed at the node select. */
export function labelsToCome(newNode: NewNode, gates: readonly Gate[], model: ClusterModel): Labels {
  if (newNode.lateLabels) return newNode.lateLabels;
  const wanted = gates
    .filter((gate) => isAimedAt(newNode, gate))
    .flatMap(({ spec, agents }) => [...spec.tolerate, ...agents])
    .flatMap((matcher) => model.daemonSets(matcher))
    .filter(({ spec }) => daemonObstacle(spec, newNode, []))
    .flatMap(({ spec }) => requirementsOfPod(spec))
    .filter(({ key, operator }) => LATE_LABEL.test(key) && ['In', 'Exists'].includes(operator))
    .filter(({ key }) => own(newNode.labels, key) === undefined);
  return Object.fromEntries(wanted.map(({ key, values }) => [key, values?.[0] ?? 'true']));
}

/** The keys of `labels` that these DaemonSets select. */
export function lateLabelsFor(
  matchers: readonly PodMatcher[],
  labels: Labels,
  model: ClusterModel,
): string[] {
  const keys = matchers
    .flatMap((matcher) => model.daemonSets(matcher))
    .flatMap(({ spec }) => requirementsOfPod(spec).map(({ key }) => key));
  return [...new Set(keys)].filter((key) => Object.hasOwn(labels, key));
}

/**
 * Node Feature Discovery's worker begins the chain, so where it is installed it has to start first. Running nodes
 * that their pool's taint keeps it off have their labels from elsewhere.
 */
export function canBeLabelled(newNode: NewNode, { node, pods }: Simulated, model: ClusterModel): boolean {
  const workers = NFD_WORKERS.flatMap((matcher) => model.daemonSets(matcher)).filter(
    ({ spec }) => !daemonObstacle(spec, node, newNode.lateLabels ? newNode.taints : []),
  );
  return workers.length === 0 || workers.some(({ uid }) => pods.has(uid));
}

function withEvidence(node: NodeView, { nodeCondition, resource }: Evidence, now: number): NodeView {
  if (resource) return { ...node, resourcesSince: { ...node.resourcesSince, [resource]: now } };
  if (!nodeCondition) return node;
  return {
    ...node,
    conditions: { ...node.conditions, [nodeCondition.type]: nodeCondition.status },
    conditionsSince: { ...node.conditionsSince, [nodeCondition.type]: now },
  };
}

/** Gives the node a gate's evidence once its agents run. A pod that a DaemonSet makes has to start for itself. */
export function supplyEvidence(
  gate: Gate,
  state: Simulated,
  cluster: SimulatedCluster,
  now: number,
): Check[] {
  if (gate.spec.waitFor.length === 0) return [];
  const waiting = unready(checksOn(state.node, gate, cluster));
  if (waiting.some(({ evidence }) => !evidence)) return [];
  return waiting.filter(({ evidence = {}, name }) => {
    const { pod, nodeCondition } = evidence;
    if (pod && cluster.daemonSets(pod).length > 0) return false;
    // Two gates can want opposite statuses, and only one can be right.
    if (nodeCondition && own(state.node.conditions, nodeCondition.type)) return false;
    if (pod)
      state.otherPods.set(
        pod,
        readyPod({ namespace: pod.namespace, name, labels: {} }, state.node.name, now),
      );
    state.assumed.set(JSON.stringify(evidence), now);
    state.node = withEvidence(state.node, evidence, now);
    return true;
  });
}
