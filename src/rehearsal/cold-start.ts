// The start in which every node is new, so that taintkeeper and the Deployments that lift taints need a place too.
import { named } from '../diagnosis/findings.ts';
import type { LockedOut } from '../diagnosis/rehearsal.ts';
import { CLOUD_TAINT } from '../policy/cloud-taint.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import type { PodSpec } from '../scheduling/objects.ts';
import { obstacleTo } from '../scheduling/obstacles.ts';
import { firstUntolerated, tolerates } from '../scheduling/tolerations.ts';
import { grantsFor } from '../admission/tolerations.ts';
import { cloudDeployments } from './cloud-controllers.ts';
import { Join } from './join.ts';
import type { Remover } from './removers.ts';
import type { NewNode } from './new-node.ts';
import { providesNetwork } from './pod-network.ts';
import type { Deployment, ClusterModel } from './cluster-model.ts';

export interface ColdStart {
  /** Each Deployment that found a place, in the order in which they did. */
  placed: { deployment: Deployment; group: string }[];
  /** Empty unless it deadlocks. */
  lockedOut: LockedOut[];
}

export function neededIn(model: ClusterModel, removers: readonly Remover[]): Deployment[] {
  const lifting = [...removers.flatMap(({ deployments }) => deployments), ...cloudDeployments(model)];
  return [...new Set([...(model.own ? [model.own] : []), ...lifting])];
}

function obstacleOn({ state: { node } }: Join, spec: PodSpec) {
  return obstacleTo(spec, node, node.taints);
}

function lockedOut(
  deployment: Deployment,
  spec: PodSpec,
  joins: readonly Join[],
  removers: readonly Remover[],
): LockedOut[] {
  // One that has a place, and lacks only the pod network, needs no fix of its own.
  if (joins.some((join) => !obstacleOn(join, spec))) return [];
  const tries = joins.flatMap((join) => {
    const obstacle = obstacleOn(join, spec);
    // A pool's own taint is no accident, so a group that only a startup taint shuts comes closer.
    const distance = obstacleTo(spec, join.state.node, join.newNode.taints)?.type;
    return obstacle ? { join, obstacle, rank: distance ? (distance === 'taint' ? 1 : 2) : 0 } : [];
  });
  return tries
    .toSorted((a, b) => a.rank - b.rank)
    .slice(0, 1)
    .map(({ join: { newNode, model, remaining }, obstacle }) => {
      const own = removers.filter(({ deployments }) => deployments.includes(deployment));
      const lifts = own.map(({ key }) => key);
      if (cloudDeployments(model).includes(deployment)) lifts.push(CLOUD_TAINT.key);
      const subject = {
        ...deployment,
        namespaceLabels: model.admission.namespaceLabels(deployment.namespace),
      };
      const isGateTaint = obstacle.type === 'taint' && model.policies.gatesByKey.has(obstacle.taint.key);
      const isGranted =
        obstacle.type === 'taint' &&
        grantsFor(subject, model.policies).some(({ toleration }) => tolerates(toleration, obstacle.taint));
      const gate = own.find((each) => model.policies.gates.includes(each.gate))?.gate;
      const blocking =
        obstacle.type === 'taint' ? model.policies.gatesByKey.get(obstacle.taint.key)?.[0] : undefined;
      const inTheWay = deployment === model.own ? model.policies.gates.flatMap(taintsOf) : remaining;
      return {
        taints: inTheWay.filter((taint) => firstUntolerated(spec.tolerations ?? [], [taint])),
        deployment: named(deployment),
        lifts: deployment === model.own ? undefined : lifts,
        providesNetwork: own.some(providesNetwork),
        group: newNode.group.name,
        obstacle,
        policy: lifts.length > 0 && isGateTaint && !isGranted ? (gate ?? blocking)?.id : undefined,
      };
    });
}

/**
 * `warm` are the joins in a running cluster. `isTainted` says whether a node has the taints of `taintNewNodes` before
 * a replica answers. Without its Deployment in the input, taintkeeper is taken to be running.
 */
export function coldStart(
  warm: readonly Join[],
  model: ClusterModel,
  removers: readonly Remover[],
  specOf: (deployment: Deployment) => PodSpec,
  isTainted: (node: NewNode) => boolean = () => true,
): ColdStart {
  const waiting = new Map(neededIn(model, removers).map((each) => [each, specOf(each)]));
  const placed: ColdStart['placed'] = [];
  const network = removers.filter(providesNetwork).flatMap(({ deployments }) => deployments);
  const cloud = cloudDeployments(model);
  const start = (): Join[] => {
    const down = removers.filter(({ deployments }) => deployments.some((each) => waiting.has(each)));
    const running = {
      hasLeader: !model.own || !waiting.has(model.own),
      removers: removers.filter((each) => !down.includes(each)),
      down,
      lacksCloudController: cloud.some((each) => waiting.has(each)),
    };
    return warm.map(
      ({ newNode }) =>
        new Join(newNode, model, { ...running, skipsAdmission: !running.hasLeader && !isTainted(newNode) }),
    );
  };
  const place = (joins: readonly Join[]): boolean => {
    const before = waiting.size;
    for (const [deployment, spec] of waiting) {
      const host = joins.find(
        (join) => !obstacleOn(join, spec) && (network.includes(deployment) || !join.lacksNetwork(spec)),
      );
      if (host && waiting.delete(deployment)) placed.push({ deployment, group: host.newNode.group.name });
    }
    return waiting.size < before;
  };

  if (waiting.size > 0) place(start());
  while (waiting.size > 0) {
    const joins = start().map((join) => join.run());
    if (place(joins)) continue;
    const isDeadlock = joins.some(
      (join, index) => join.remaining.length > (warm[index]?.remaining.length ?? 0),
    );
    const stranded = isDeadlock ? [...waiting] : [];
    return { placed, lockedOut: stranded.flatMap(([each, spec]) => lockedOut(each, spec, joins, removers)) };
  }
  return { placed, lockedOut: [] };
}
