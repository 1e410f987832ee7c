// Which nodes the DaemonSet controller gives a pod.
import type { Labels, PodSpec, Taint, Toleration } from './objects.ts';
import { obstacleTo, type Obstacle } from './obstacles.ts';
import { formatTaint } from './taints.ts';
import { daemonSetTolerations } from './tolerations.ts';

/** The template's tolerations, and those that the controller adds. */
export function daemonTolerations(spec: PodSpec): Toleration[] {
  return [...(spec.tolerations ?? []), ...daemonSetTolerations(!!spec.hostNetwork)];
}

/** Undefined when a DaemonSet with this template gets a pod on the node. */
export function daemonObstacle(
  spec: PodSpec,
  node: { name: string; labels: Labels },
  taints: readonly Taint[],
): Obstacle | undefined {
  return obstacleTo(spec, node, taints, taints.length > 0 ? daemonTolerations(spec) : []);
}

export function whyDaemonDoesNotFit(...question: Parameters<typeof daemonObstacle>): string | undefined {
  const obstacle = daemonObstacle(...question);
  if (obstacle?.type === 'taint') return `it does not tolerate ${formatTaint(obstacle.taint)}`;
  return obstacle && `its ${obstacle.type === 'affinity' ? 'node affinity' : obstacle.type} does not match`;
}
