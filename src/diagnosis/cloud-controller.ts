// A gate that waits for the cloud's controller to initialise a node, and keeps that controller off it.
import { lastingTaints } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import { isCloudTaint, mayInitialise } from '../policy/cloud-taint.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { isSharedTaint, NO_GATE } from '../policy/shared-taint.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { named, type NodeFinding } from './findings.ts';
import { awaitsRepair } from './gates-on-node.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import type { Observed } from '../model/observed.ts';

export function cloudControllersKeptOff(node: NodeView, cluster: Observed): NodeFinding[] {
  if (!node.taints.some(isCloudTaint)) return [];
  const { policies } = cluster;
  const lasting = lastingTaints(node.taints, policies);
  const controllers = (cluster.daemonSets(EVERYTHING) ?? []).filter(
    ({ spec }) => mayInitialise(spec, node.taints) && !daemonObstacle(spec, node, lasting),
  );
  return node.taints.flatMap((taint) => {
    const gate = policies.gatesByKey.get(taint.key)?.find((each) => isTaintOf(each, taint));
    if (!gate && !isSharedTaint(taint)) return [];
    const subject = { node: node.name, policy: gate?.id ?? NO_GATE, isCloudController: true };
    return controllers.flatMap((daemonSet) => {
      const obstacle = daemonObstacle(daemonSet.spec, node, [taint]);
      if (!obstacle) return [];
      const type = awaitsRepair(daemonSet, node, cluster) ? 'awaits-repair' : 'kept-off';
      return { type, ...subject, daemonSet: named(daemonSet), obstacle };
    });
  });
}
