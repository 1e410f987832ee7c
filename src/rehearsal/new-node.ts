// What a group's next node looks like as it registers, before admission.
import type { SampleNode } from '../autoscaler/inputs.ts';
import { INITIALIZED_LABEL, poolListsValues, UNNAMED } from '../autoscaler/node-pools.ts';
import { LATE_LABEL } from '../diagnosis/pool-fit.ts';
import { hasStartupName, lastingTaints } from '../model/known-taints.ts';
import { readRecord } from '../model/record.ts';
import { CLOUD_TAINT } from '../policy/cloud-taint.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { NIDHOGG_PREFIX } from '../policy/nidhogg-config.ts';
import { allGates, withDryRuns } from '../policy/policy-set.ts';
import { PRESETS } from '../policy/presets.ts';
import { distinctBy, labelsOf, own, type Labels, type PodSpec, type Taint } from '../scheduling/objects.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import { sameTaint, taintId } from '../scheduling/taints.ts';
import { cloudControllersIn } from './cloud-controllers.ts';
import type { ClusterModel } from './cluster-model.ts';
import type { Group } from './groups.ts';
import { kindsAmong, kindsOf } from './node-kinds.ts';

export interface NewNode {
  group: Group;
  name: string;
  labels: Labels;
  /** What the group's running nodes have from an operator. Undefined where none is running. */
  lateLabels: Labels | undefined;
  /** The pool's own, which stay. */
  taints: Taint[];
  /** Those that someone has to remove. */
  startupTaints: Taint[];
  /** The labels that tell it from the pool's other kinds of node. */
  kind: string[];
}

/** A Node that someone wrote for the rehearsal stands as it registers. One from a cluster has had time to change. */
export function runningNodes({ nodes }: Group): SampleNode[] {
  return nodes.filter(({ metadata }) => metadata.creationTimestamp);
}

function isStartupKey(key: string, { policies, otherRemovers }: ClusterModel): boolean {
  return (
    otherRemovers.some((each) => each.key === key && each.daemonSet) ||
    key.startsWith(`${NIDHOGG_PREFIX}/`) ||
    withDryRuns(policies).gatesByKey.has(key) ||
    PRESETS.some(({ spec }) => spec.taint.key === key) ||
    hasStartupName(key)
  );
}

/** Without those that taintkeeper added, which it would decide on afresh. */
export function poolTaintsOn({ metadata, spec }: SampleNode): Taint[] {
  const added = readRecord(own(metadata.annotations, RECORD_ANNOTATION))?.taints.filter((each) => each.added);
  return (spec?.taints ?? []).filter((taint) => !added?.some((each) => sameTaint(each, taint)));
}

/**
 * Kubernetes' lifecycle taints and the like are left out: they go by themselves. The cloud provider's taint counts
 * where its controller runs in the cluster.
 */
function taintsOf(group: Group, model: ClusterModel): Pick<NewNode, 'taints' | 'startupTaints'> {
  const isStartup = ({ key }: Taint): boolean => isStartupKey(key, model);
  const lasting = (taints: readonly Taint[]): Taint[] =>
    lastingTaints(taints, model.policies).filter((taint) => !isStartup(taint));
  const distinct = (taints: Taint[]): Taint[] =>
    distinctBy(taints, taintId).map(({ key, value, effect }) => ({ key, value, effect }));
  const { pool } = group;
  const all = pool ? [...pool.startupTaints, ...pool.taints] : group.nodes.flatMap(poolTaintsOn);
  // One that some running node lacks was put on by hand.
  const isOnAll = (taint: Taint): boolean =>
    runningNodes(group).every(({ spec }) => spec?.taints?.some((each) => sameTaint(each, taint)));
  const { daemonSets, deployments } = cloudControllersIn(model.inventory);
  const cloud = daemonSets.length + deployments.length > 0 ? [CLOUD_TAINT] : [];
  return {
    taints: distinct(lasting(pool ? pool.taints : poolTaintsOn(group.sample).filter(isOnAll))),
    startupTaints: distinct([...cloud, ...all.filter(isStartup), ...lasting(pool?.startupTaints ?? [])]),
  };
}

/** `placed` are the pods besides the agents that must find a node. */
export function newNodesOf(group: Group, placed: readonly PodSpec[], model: ClusterModel): NewNode[] {
  const running = runningNodes(group).map(labelsOf);
  const { pool } = group;
  const kinds = pool
    ? kindsOf(pool, group.nodes.map(labelsOf), placed, model)
    : kindsAmong([group.sample, ...group.nodes], placed, model);
  const selected = allGates(model.policies).flatMap(({ spec }) => requirementsOf(spec.nodeSelector));
  const isLate = ([key]: [string, string]): boolean =>
    running.length > 0 &&
    LATE_LABEL.test(key) &&
    !(pool && poolListsValues(pool, key)) &&
    !selected.some((each) => each.key === key);
  const late = Object.entries(group.sample?.metadata.labels ?? {}).filter(isLate);
  return kinds.map(({ labels, kind }) => ({
    group,
    name: pool ? UNNAMED : group.sample.metadata.name,
    labels: Object.fromEntries(
      Object.entries(labels).filter((label) => !isLate(label) && label[0] !== INITIALIZED_LABEL),
    ),
    lateLabels: running.length > 0 ? Object.fromEntries(late) : undefined,
    ...taintsOf(group, model),
    kind,
  }));
}
