// A group's column in the table of `plan`: what each DaemonSet is to a new node there, and why.
import { possibleLabels } from '../autoscaler/node-pools.ts';
import { LATE_LABEL } from '../diagnosis/pool-fit.ts';
import { describeObstacle } from '../diagnosis/wording/obstacles.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import type { Gate } from '../policy/gate-order.ts';
import { allGates } from '../policy/policy-set.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { compareText, own } from '../scheduling/objects.ts';
import type { Obstacle } from '../scheduling/obstacles.ts';
import { satisfies, selects } from '../scheduling/selectors.ts';
import type { Join } from './join.ts';

export interface Coverage {
  name: string;
  role: 'awaited' | 'ungated' | 'absent';
  /** The gates that await it, or else those that name it. */
  gates: string[];
  /** Unless it is awaited. */
  why?: string;
}

function whyNotAwaitedBy({ id, spec }: Gate, { newNode }: Join): string {
  if (spec.dryRun) return `${id} is a dry run`;
  if (spec.holdOpen) return `${id} is held open`;
  if (!selects(spec.nodeSelector, newNode.labels)) return `${id} does not select the node`;
  return newNode.group.pool
    ? "the pool does not set its gate's taint"
    : "no Node of the group has its gate's taint";
}

/** A rehearsed node has only those of the provider's labels that a gate or its agents ask about. */
function fitsSomeNode({ spec }: DaemonSetView, { newNode, state: { node } }: Join): boolean {
  const { pool } = newNode.group;
  return (pool ? possibleLabels(pool, requirementsOfPod(spec)) : []).some(
    (labels) => !daemonObstacle(spec, { ...node, labels: { ...node.labels, ...labels } }, node.taints),
  );
}

function whyAbsent({ spec }: DaemonSetView, obstacle: Obstacle, { newNode, state: { node } }: Join): string {
  const why = `it ${describeObstacle(obstacle)}`;
  // With no node running, only the labels that a gate's DaemonSets need are assumed to come.
  if (obstacle.type === 'nodeSelector' && LATE_LABEL.test(obstacle.key) && !newNode.lateLabels)
    return 'it selects a label that an operator sets, which the node is assumed not to get';
  if (obstacle.type !== 'affinity') return why;
  const unmet = requirementsOfPod(spec).filter((each) => !satisfies(own(node.labels, each.key), each));
  const labels = unmet.map(({ key }) =>
    Object.hasOwn(node.labels, key) ? `${key}=${node.labels[key]}` : `no ${key}`,
  );
  return labels.length > 0 ? `${why}: the node has ${[...new Set(labels)].join(', ')}` : why;
}

export function coverageOf(join: Join): Coverage[] {
  const { cluster, model, state, waits } = join;
  const agents = allGates(model.policies).map((gate) => ({
    gate,
    uids: new Set(agentDaemonSets(gate, model).map(({ uid }) => uid)),
  }));
  const checks = [...waits].flatMap(([gate, wait]) => wait.agents.map((check) => ({ gate, ...check })));
  const exclusions = checks.flatMap(({ excluded }) => excluded ?? []);

  const cover = (daemonSet: DaemonSetView): Coverage => {
    const { uid, spec } = daemonSet;
    const name = nameOf(daemonSet);
    const awaiting = checks.filter((check) => (check.daemonSet?.uid ?? check.pod?.ownerUid) === uid);
    if (awaiting.length > 0)
      return { name, role: 'awaited', gates: [...new Set(awaiting.map(({ gate }) => gate.name))] };

    const naming = agents.filter(({ uids }) => uids.has(uid)).map(({ gate }) => gate);
    const gates = naming.map((gate) => gate.name);
    const isMet = naming.some((gate) => waits.has(gate));
    const obstacle = state.pods.has(uid) ? undefined : daemonObstacle(spec, state.node, state.node.taints);
    if (obstacle && (isMet || !fitsSomeNode(daemonSet, join)))
      return { name, role: 'absent', gates, why: whyAbsent(daemonSet, obstacle, join) };
    if (!obstacle && !state.pods.has(uid))
      return { name, role: 'absent', gates, why: cluster.podRefusal(daemonSet)?.message };

    const earlier = exclusions.find((each) => each.daemonSet.uid === uid)?.obstacle;
    const why = isMet
      ? `while the gate is closed it ${earlier ? describeObstacle(earlier) : 'cannot start'}`
      : naming.map((gate) => whyNotAwaitedBy(gate, join))[0];
    const excepting = allGates(model.policies).find((gate) => gate.spec.except?.includes(name));
    const unnamed = excepting ? `${excepting.id} has it in except` : 'no gate names it';
    return { name, role: 'ungated', gates, why: why ?? unnamed };
  };
  return cluster
    .daemonSets(EVERYTHING)
    .map(cover)
    .toSorted((a, b) => compareText(a.name, b.name));
}
