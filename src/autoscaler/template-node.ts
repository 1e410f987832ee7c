// The node that Cluster Autoscaler expects when it grows a group.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { isSharedKey, NO_GATE, taintFor } from '../policy/shared-taint.ts';
import { whyDaemonDoesNotFit } from '../scheduling/daemon-fit.ts';
import { impliedSelector, type SelectorLookup } from '../scheduling/implied-selector.ts';
import {
  compareText,
  daemonSetOwner,
  HOSTNAME_LABEL,
  isMirrorPod,
  labelsOf,
  type Metadata,
  type Taint,
} from '../scheduling/objects.ts';
import { formatQuantity } from '../scheduling/quantity.ts';
import { podRequests, sum, type Resources } from '../scheduling/requests.ts';
import { hasLabels, selects } from '../scheduling/selectors.ts';
import { isAnnotatedDaemon, type DaemonSet, type NodePod } from './inputs.ts';
import type { NodeGroup } from './node-groups.ts';
import { unreadyWarnings } from './readiness.ts';
import {
  flagFor,
  STATUS_TAINT_COST,
  whyDropped,
  type AutoscalerFlags,
  type DropReason,
} from './recognised-taints.ts';
import { CRITICAL_DAEMON_SETS_SINCE, isBefore, type Version } from './versions.ts';

export interface TemplateInput {
  daemonSets: readonly DaemonSet[];
  podsOn(node: string): Iterable<NodePod>;
  policies: PolicySet;
  selectors?: SelectorLookup;
  flags: AutoscalerFlags;
  /** The newest if undefined. */
  version: Version | undefined;
  /** The sample is the group's own template, and not a running node. */
  isTemplate: boolean;
}

export interface TemplateNode {
  name: string;
  node: string;
  nodeCount: number;
  taints: Taint[];
  droppedTaints: (Taint & { reason: DropReason })[];
  daemonSets: string[];
  mirrorPods: string[];
  /** Pods that are annotated to count as a DaemonSet's. */
  daemonPods: string[];
  excludedDaemonSets: { name: string; reason: string }[];
  allocatable: Record<string, string>;
  requests: Record<string, string>;
  remaining: Record<string, string>;
  warnings: string[];
}

function qualified({ namespace }: Metadata, name: string | null | undefined): string {
  return `${namespace || 'default'}/${name ?? ''}`;
}

function formatAll(resources: Resources): Record<string, string> {
  const sorted = [...resources].toSorted(([a], [b]) => compareText(a, b));
  return Object.fromEntries(sorted.map(([name, milli]) => [name, formatQuantity(name, milli)]));
}

/** Of a running node's pods, those that a new node would have too. */
function podsKept(pods: Iterable<NodePod>) {
  const daemons = new Map<string, Resources>();
  const mirrors = new Map<string, Resources>();
  const annotated = new Map<string, Resources>();
  for (const { metadata, spec, status } of pods) {
    if (metadata.deletionTimestamp || status?.phase === 'Succeeded' || status?.phase === 'Failed') continue;
    const owner = daemonSetOwner(metadata);
    if (owner) daemons.set(qualified(metadata, owner.name), podRequests(spec));
    else if (isMirrorPod(metadata)) mirrors.set(qualified(metadata, metadata.name), podRequests(spec));
    else if (isAnnotatedDaemon(metadata))
      annotated.set(qualified(metadata, metadata.name), podRequests(spec));
  }
  return { daemons, mirrors, annotated };
}

/** Any node of the group may be the one that is copied, and so may one that has just joined. */
function misleadingTaints({ nodes, sample }: NodeGroup, { policies, flags }: TemplateInput): string[] {
  const node = { labels: labelsOf(sample), taints: sample.spec?.taints ?? [] };
  const coming = policies.gates
    .filter(({ spec }) => spec.taintNewNodes && !spec.dryRun && selects(spec.nodeSelector, node.labels))
    .map((gate) => taintFor(gate, node));
  const keys = new Set([...nodes.flatMap(({ spec }) => spec?.taints ?? []), ...coming].map(({ key }) => key));
  return [...keys].flatMap((key) => {
    const owner =
      key === REMEDIATION_TAINT
        ? 'NodeRemediations'
        : isSharedKey(key)
          ? NO_GATE
          : policies.gatesByKey.get(key)?.[0]?.id;
    const dropped = whyDropped(key, flags);
    if (owner && dropped === 'status taint' && key !== REMEDIATION_TAINT)
      return `the autoscaler would treat ${key}, the taint of ${owner}, as a status taint: ${STATUS_TAINT_COST}; give it ${flagFor(key)} instead`;
    if (!owner || dropped) return [];
    return `the autoscaler would treat ${key}, the taint of ${owner}, as permanent; give it ${flagFor(key)}`;
  });
}

export function templateNodeOf(group: NodeGroup, input: TemplateInput): TemplateNode {
  const { flags, isTemplate } = input;
  const { metadata, spec, status } = group.sample;
  // Taints go first. Fitting DaemonSets before that would leave some out, and the new node would turn out too small.
  const judged = (spec?.taints ?? []).map((taint) => ({ taint, reason: whyDropped(taint.key, flags) }));
  const taints = judged.filter(({ reason }) => !reason).map(({ taint }) => taint);
  const name = `template-node-for-${group.name}`;
  const fresh = { name, labels: { ...metadata.labels, [HOSTNAME_LABEL]: name } };

  const addsCritical = !isBefore(input.version, CRITICAL_DAEMON_SETS_SINCE);
  const { daemons, mirrors, annotated } = podsKept(isTemplate ? [] : input.podsOn(metadata.name));
  const excluded: TemplateNode['excludedDaemonSets'] = [];
  const overcounted: string[] = [];
  for (const daemonSet of input.daemonSets) {
    const id = qualified(daemonSet.metadata, daemonSet.metadata.name);
    if (daemons.has(id)) continue;
    const pod = daemonSet.spec.template.spec;
    const isCritical = pod.priorityClassName === 'system-node-critical' && pod.preemptionPolicy !== 'Never';
    const unforced = `it fits, but has no pod on ${metadata.name}, so it counts only with --force-ds`;
    const reason =
      whyDaemonDoesNotFit(pod, fresh, taints) ??
      (isTemplate || flags.forceDs || (isCritical && addsCritical) ? undefined : unforced);
    if (reason) excluded.push({ name: id, reason });
    else daemons.set(id, podRequests(pod));
    // The autoscaler goes by the template alone.
    const implied = impliedSelector(daemonSet.metadata.namespace || 'default', pod, input.selectors);
    if (!reason && !hasLabels(fresh.labels, implied)) overcounted.push(id);
  }

  const requests = sum([...daemons.values(), ...mirrors.values(), ...annotated.values()]);
  const allocatable: Resources =
    (status?.allocatable.size ? status.allocatable : status?.capacity) ?? new Map();
  const remaining = new Map(
    [...allocatable].map(([resource, milli]) => [resource, milli - (requests.get(resource) ?? 0)]),
  );
  const short = [...remaining].filter(([, milli]) => milli < 0);
  return {
    name: group.name,
    node: metadata.name,
    nodeCount: group.nodes.length,
    taints,
    droppedTaints: judged.flatMap(({ taint, reason }) => (reason ? [{ ...taint, reason }] : [])),
    daemonSets: [...daemons.keys()].toSorted(),
    mirrorPods: [...mirrors.keys()].toSorted(),
    daemonPods: [...annotated.keys()].toSorted(),
    excludedDaemonSets: excluded.toSorted((a, b) => compareText(a.name, b.name)),
    allocatable: formatAll(allocatable),
    requests: formatAll(requests),
    remaining: formatAll(remaining),
    warnings: [
      ...misleadingTaints(group, input),
      ...(isTemplate ? [] : unreadyWarnings(group.nodes, flags, 'group')),
      ...overcounted.map(
        (id) =>
          `the autoscaler counts ${id}, but the selector of its RuntimeClass or namespace keeps its pod off these nodes; put that selector in its template`,
      ),
      ...short.map(([resource]) => `the DaemonSets ask for more ${resource} than the node has`),
    ],
  };
}
