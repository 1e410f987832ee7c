// What a group's next node looks like as it registers, before admission.
import type { SampleNode } from '../autoscaler/inputs.ts';
import {
  poolListsValues,
  possibleLabels,
  requirementsIn,
  UNNAMED,
  type NodePoolView,
} from '../autoscaler/node-pools.ts';
import { LATE_LABEL, withLabelsSeen } from '../diagnosis/pool-fit.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { allGates, withDryRuns } from '../policy/policy-set.ts';
import { PRESETS } from '../policy/presets.ts';
import { requiredTerms } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { own, type Labels, type PodSpec, type Requirement, type Taint } from '../scheduling/objects.ts';
import { requirementsOf, selects } from '../scheduling/selectors.ts';
import { sameTaint, taintId } from '../scheduling/taints.ts';
import { AUTOSCALER_STARTUP_PREFIXES, lastingTaints, READINESS_PREFIX } from '../taints/known-taints.ts';
import { readRecord } from '../taints/record.ts';
import type { Group } from './groups.ts';
import type { Setting } from './setting.ts';

export interface NewNode {
  group: Group;
  name: string;
  labels: Labels;
  /** What the group's running nodes have from an operator. Undefined where none is running. */
  lateLabels: Labels | undefined;
  /** The pool's own, which stay. */
  taints: Taint[];
  /** Those that someone has to lift. */
  startupTaints: Taint[];
  /** The labels that tell it from the pool's other kinds of node. */
  kind: string[];
}

/** A Node that someone wrote for the rehearsal stands as it registers. One from a cluster has had time to change. */
export function runningNodes({ nodes }: Group): SampleNode[] {
  return nodes.filter(({ metadata }) => metadata.creationTimestamp);
}

export function requirementsOfPod(spec: PodSpec): Requirement[] {
  return requirementsIn({ nodeSelector: spec.nodeSelector, terms: requiredTerms(spec) });
}

function isStartupKey(key: string, { policies }: Setting): boolean {
  return (
    withDryRuns(policies).gatesByKey.has(key) ||
    PRESETS.some(({ spec }) => spec.taint.key === key) ||
    [...AUTOSCALER_STARTUP_PREFIXES, READINESS_PREFIX].some((prefix) => key.startsWith(prefix))
  );
}

/** Without those that taintkeeper added, which it would decide on afresh. */
function poolTaintsOn({ metadata, spec }: SampleNode): Taint[] {
  const added = readRecord(own(metadata.annotations, RECORD_ANNOTATION))?.taints.filter((each) => each.added);
  return (spec?.taints ?? []).filter((taint) => !added?.some((each) => sameTaint(each, taint)));
}

/** Kubernetes' lifecycle taints and the like are left out: they lift unaided. */
function taintsOf(group: Group, setting: Setting): Pick<NewNode, 'taints' | 'startupTaints'> {
  const isStartup = ({ key }: Taint): boolean => isStartupKey(key, setting);
  const lasting = (taints: readonly Taint[]): Taint[] =>
    lastingTaints(taints, setting.policies).filter((taint) => !isStartup(taint));
  const distinct = (taints: Taint[]): Taint[] => [
    ...new Map(
      taints.map(({ key, value, effect }) => [taintId({ key, effect }), { key, value, effect }]),
    ).values(),
  ];
  const { pool } = group;
  const all = pool ? [...pool.startupTaints, ...pool.taints] : group.nodes.flatMap(poolTaintsOn);
  return {
    taints: distinct(lasting(pool ? pool.taints : poolTaintsOn(group.sample))),
    startupTaints: distinct([...all.filter(isStartup), ...lasting(pool?.startupTaints ?? [])]),
  };
}

/** Every kubelet sets these. */
const PLATFORM_KEYS = ['kubernetes.io', 'beta.kubernetes.io'].flatMap((each) => [
  `${each}/os`,
  `${each}/arch`,
]);

/**
 * A set of labels for each way in which the values that a pool lists bear on the gates. Labels that it leaves to the
 * provider are taken at their best, as `doctor` takes them.
 */
function kindsOf(pool: NodePoolView, seen: Labels[], placed: readonly PodSpec[], setting: Setting) {
  const gates = allGates(setting.policies);
  const agents = gates.flatMap(({ spec }) => spec.agents).flatMap((each) => setting.daemonSets(each));
  const specs = [...new Set(agents.map(({ spec }) => spec)), ...placed];
  const decisive = [
    ...gates.flatMap(({ spec }) => requirementsOf(spec.nodeSelector)),
    ...specs.flatMap(requirementsOfPod),
  ];
  const others = [
    ...PLATFORM_KEYS,
    ...pool.requirements.map(({ key }) => key),
    ...Object.keys(seen[0] ?? {}),
  ];
  const known = withLabelsSeen(pool, seen, [
    ...decisive,
    ...others.map((key) => ({ key, operator: 'Exists' })),
  ]);
  const certain = others.filter((key) => PLATFORM_KEYS.includes(key) || poolListsValues(pool, key));
  const possible = possibleLabels(known, [
    ...decisive,
    ...certain.map((key) => ({ key, operator: 'Exists' })),
  ]);

  const listed = [...new Set(decisive.map(({ key }) => key))].filter((key) => poolListsValues(pool, key));
  const varying = listed.filter((key) => new Set(possible.map((each) => own(each, key))).size > 1);
  const best = new Map<string, { labels: Labels; kind: string[]; score: number }>();
  for (const labels of possible) {
    const kind = varying.map((key) => `${key}=${own(labels, key)}`);
    const score =
      specs.filter((spec) => !daemonObstacle(spec, { name: UNNAMED, labels }, [])).length +
      gates.filter(({ spec }) => selects(spec.nodeSelector, labels)).length;
    if (score > (best.get(kind.join())?.score ?? -1)) best.set(kind.join(), { labels, kind, score });
  }
  // Requirements that contradict each other make no node, and Karpenter refuses them.
  return best.size > 0 ? [...best.values()] : [{ labels: pool.labels, kind: [] }];
}

/** `placed` are the pods besides the agents that must find a node. */
export function newNodesOf(group: Group, placed: readonly PodSpec[], setting: Setting): NewNode[] {
  const running = runningNodes(group).map(({ metadata }) => metadata.labels ?? {});
  const { pool } = group;
  const kinds = pool
    ? kindsOf(
        pool,
        group.nodes.map(({ metadata }) => metadata.labels ?? {}),
        placed,
        setting,
      )
    : [{ labels: { 'kubernetes.io/os': 'linux', ...group.sample.metadata.labels }, kind: [] }];
  const selected = allGates(setting.policies).flatMap(({ spec }) => requirementsOf(spec.nodeSelector));
  const isLate = ([key]: [string, string]): boolean =>
    running.length > 0 &&
    LATE_LABEL.test(key) &&
    !(pool && poolListsValues(pool, key)) &&
    !selected.some((each) => each.key === key);
  const late = Object.entries(group.sample?.metadata.labels ?? {}).filter(isLate);
  return kinds.map(({ labels, kind }) => ({
    group,
    name: pool ? UNNAMED : group.sample.metadata.name,
    labels: Object.fromEntries(Object.entries(labels).filter((label) => !isLate(label))),
    lateLabels: running.length > 0 ? Object.fromEntries(late) : undefined,
    ...taintsOf(group, setting),
    kind,
  }));
}
