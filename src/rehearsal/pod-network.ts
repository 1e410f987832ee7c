// The pod network in a cold start. Until Cilium's operator runs, its nodes start only pods with hostNetwork.
import { agentDaemonSets } from '../policy/agents.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { PodSpec } from '../scheduling/objects.ts';
import type { ClusterModel } from './cluster-model.ts';
import type { NewNode } from './new-node.ts';
import { presetFor, type Remover } from './removers.ts';

export function providesNetwork({ key }: Remover): boolean {
  return presetFor(key)?.name === 'cilium';
}

/** `down` are the removers whose Deployments do not run yet. */
export function lacksNetwork(
  spec: PodSpec,
  node: NewNode,
  down: readonly Remover[],
  model: ClusterModel,
): boolean {
  return (
    !spec.hostNetwork &&
    down
      .filter(providesNetwork)
      .flatMap(({ gate }) => agentDaemonSets(gate, model))
      .some((agent) => !daemonObstacle(agent.spec, node, node.taints))
  );
}
