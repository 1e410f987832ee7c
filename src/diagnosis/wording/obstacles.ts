import type { Toleration } from '../../scheduling/objects.ts';
import type { Obstacle } from '../../scheduling/obstacles.ts';
import { formatTaint } from '../../scheduling/taints.ts';

/** As `kubectl describe` writes it. */
export function formatToleration({ key, operator, value, effect }: Toleration): string {
  const test = !operator || operator === 'Equal' ? '' : ` op=${operator}`;
  return `${key ?? ''}${value ? `=${value}` : ''}${effect ? `:${effect}` : ''}${test}`;
}

/** A clause whose subject is the pod or its DaemonSet. */
export function describeObstacle(obstacle: Obstacle): string {
  switch (obstacle.type) {
    case 'nodeName':
      return 'names another node';
    case 'nodeSelector':
      return `has the nodeSelector ${obstacle.key}=${obstacle.value}, which the node does not match`;
    case 'affinity':
      return 'has a node affinity that the node does not match';
    case 'taint': {
      const { taint, nearest } = obstacle;
      const hint = nearest ? ` (its closest toleration is ${formatToleration(nearest)})` : '';
      return `does not tolerate ${formatTaint(taint)}${hint}`;
    }
  }
}
