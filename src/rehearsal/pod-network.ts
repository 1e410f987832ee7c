// The pod network in a cold start. Until Cilium's operator runs, its nodes start only pods with hostNetwork.
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { PodSpec } from '../scheduling/objects.ts';
import { presetFor, type Lifter } from './lifters.ts';
import type { NewNode } from './new-node.ts';
import type { ClusterModel } from './cluster-model.ts';

export function providesNetwork({ key }: Lifter): boolean {
  return presetFor(key)?.name === 'cilium';
}

/** `down` are the lifters whose Deployments do not run yet. */
export function lacksNetwork(
  spec: PodSpec,
  node: NewNode,
  down: readonly Lifter[],
  model: ClusterModel,
): boolean {
  return (
    !spec.hostNetwork &&
    down
      .filter(providesNetwork)
      .flatMap(({ gate }) => gate.spec.agents.flatMap((matcher) => model.daemonSets(matcher)))
      .some((agent) => !daemonObstacle(agent.spec, node, node.taints))
  );
}
