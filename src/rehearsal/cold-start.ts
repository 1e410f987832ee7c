// The start in which every node is new, so that taintkeeper and the Deployments that remove taints need a place too.
import { grantsFor } from '../admission/tolerations.ts';
import { karpenterDisregards } from '../autoscaler/recognised-taints.ts';
import { named } from '../diagnosis/findings.ts';
import type { LockedOut } from '../diagnosis/rehearsal.ts';
import { taintsAtRegistration } from '../gates/membership.ts';
import { CLOUD_TAINT } from '../policy/cloud-taint.ts';
import type { Gate } from '../policy/gate-order.ts';
import { taintFor, taintsOf } from '../policy/shared-taint.ts';
import type { PodSpec, Taint } from '../scheduling/objects.ts';
import { obstacleTo } from '../scheduling/obstacles.ts';
import { firstUntolerated, tolerates } from '../scheduling/tolerations.ts';
import { cloudDeployments } from './cloud-controllers.ts';
import { admittedSpec, type ClusterModel, type Deployment } from './cluster-model.ts';
import { Join } from './join.ts';
import type { NewNode } from './new-node.ts';
import { providesNetwork } from './pod-network.ts';
import type { Remover } from './removers.ts';
import type { Found } from './report.ts';

interface ColdStart {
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

/** The gate whose `tolerate` could get the Deployment past the taint. `own` are the taints that it removes. */
function gateToEdit(
  deployment: Deployment,
  taint: Taint,
  own: readonly Remover[],
  { policies, admission }: ClusterModel,
): Gate | undefined {
  const subject = { ...deployment, namespaceLabels: admission.namespaceLabels(deployment.namespace) };
  const blocking = policies.gatesByKey.get(taint.key)?.[0];
  if (!blocking || grantsFor(subject, policies).some(({ toleration }) => tolerates(toleration, taint)))
    return undefined;
  return own.find(({ gate }) => policies.gates.includes(gate))?.gate ?? blocking;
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
    // A pool's own taint is no accident, so a group that only a startup taint closes comes closer.
    const distance = obstacleTo(spec, join.state.node, join.newNode.taints)?.type;
    return obstacle ? { join, obstacle, rank: distance ? (distance === 'taint' ? 1 : 2) : 0 } : [];
  });
  const [closest] = tries.toSorted((a, b) => a.rank - b.rank);
  if (!closest) return [];
  const { obstacle } = closest;
  const { newNode, model, remaining } = closest.join;
  const isTaintkeeper = deployment === model.own;
  const own = removers.filter(({ deployments }) => deployments.includes(deployment));
  const lifts = own.map(({ key }) => key);
  if (cloudDeployments(model).includes(deployment)) lifts.push(CLOUD_TAINT.key);
  const inTheWay = isTaintkeeper ? model.policies.gates.flatMap(taintsOf) : remaining;
  const isBehindTaint = lifts.length > 0 && obstacle.type === 'taint';
  return [
    {
      taints: inTheWay.filter((taint) => firstUntolerated(spec.tolerations ?? [], [taint])),
      deployment: named(deployment),
      lifts: isTaintkeeper ? undefined : lifts,
      providesNetwork: own.some(providesNetwork),
      group: newNode.group.name,
      obstacle,
      policy: isBehindTaint ? gateToEdit(deployment, obstacle.taint, own, model)?.id : undefined,
    },
  ];
}

/**
 * `warm` are the joins in a running cluster. `isTainted` says whether a node has the taints of `taintNewNodes` before
 * a replica answers. Without its Deployment in the input, taintkeeper is assumed to be running.
 */
function coldStart(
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

/** Rehearses the cold start as it is likely to go, and then two unluckier ones. The first deadlock is reported. */
export function rehearseColdStart(joins: readonly Join[], model: ClusterModel, removers: readonly Remover[]) {
  const specOf = (each: Deployment) => admittedSpec(each, model);
  // Karpenter sets the startup taints that it has to be told of.
  const mustList = (node: NewNode): boolean =>
    model.policies.gates.some(
      (gate) =>
        taintsAtRegistration(gate.spec, node) &&
        karpenterDisregards(taintFor(gate, node).key, model.inventory.karpenterVersion) !== 'yes',
    );
  const isTainted = (node: NewNode): boolean => model.hasBackstop || (!!node.group.pool && mustList(node));
  const result = coldStart(joins, model, removers, specOf, isTainted);
  const ways = [
    ['locked-out', () => result],
    [
      'locked-out-if-tainted',
      () =>
        joins.every(({ newNode }) => isTainted(newNode)) ? result : coldStart(joins, model, removers, specOf),
    ],
    ['locked-out-unpatched', () => coldStart(joins, model, removers, ({ pod }) => pod.spec)],
  ] as const;
  for (const [type, run] of ways) {
    const found = run().lockedOut.map((each): Found => ({
      finding: { type, ...each },
      isFailure: type === 'locked-out',
    }));
    if (found.length > 0) return { ...result, found };
  }
  return { ...result, found: [] };
}
