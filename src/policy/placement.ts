// What a workload can inherit from an operator's pod.
import * as z from 'zod';
import { isEmptyTerm, requiredTerms } from '../scheduling/affinity.ts';
import {
  compareText,
  daemonSetOwner,
  own,
  termSchema,
  tolerationSchema,
  type Labels,
  type Pod,
  type Toleration,
} from '../scheduling/objects.ts';
import { daemonSetTolerations, isApiServerDefault } from '../scheduling/tolerations.ts';
import type { PodMatcher } from './fields.ts';
import { NOT_INHERITED_ANNOTATION } from './names.ts';
import type { PlacementPolicySpec } from './placement-policy.ts';

export const placementSchema = z.object({
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z.array(tolerationSchema).optional(),
  nodeAffinity: z.array(termSchema).optional(),
});
export type Placement = z.infer<typeof placementSchema>;

/** A source pod and the placement that its author gave it. */
export interface Source {
  pod: string;
  placement: Placement;
}

export function namespaceOf(pod: Pod): string {
  return pod.metadata?.namespace || 'default';
}

function offeredSelector({ metadata, spec }: Pod): Labels | undefined {
  const withheld = own(metadata?.annotations, NOT_INHERITED_ANNOTATION);
  if (typeof withheld !== 'string') return spec.nodeSelector ?? undefined;
  const keys = new Set(withheld.split(',').map((key) => key.trim()));
  const offered = Object.entries(spec.nodeSelector ?? {}).filter(([key]) => !keys.has(key));
  return offered.length > 0 ? Object.fromEntries(offered) : undefined;
}

/** Leaves out what the pod withholds, and what the API server and the DaemonSet controller added to it. */
export function sourceFrom(pod: Pod): Source {
  const { spec } = pod;
  const isDaemon = daemonSetOwner(pod.metadata) !== undefined;
  const automatic = isDaemon ? daemonSetTolerations(!!spec.hostNetwork) : [];
  const isAutomatic = (each: Toleration): boolean =>
    isApiServerDefault(each) ||
    automatic.some(
      ({ key, effect, operator }) => each.key === key && each.effect === effect && each.operator === operator,
    );
  return {
    pod: `${namespaceOf(pod)}/${pod.metadata?.name ?? ''}`,
    placement: {
      nodeSelector: offeredSelector(pod),
      tolerations: spec.tolerations?.filter((each) => !isAutomatic(each)),
      // The DaemonSet controller replaces the affinity with its node's name.
      nodeAffinity: isDaemon ? undefined : requiredTerms(spec)?.filter((term) => !isEmptyTerm(term)),
    },
  };
}

/**
 * Each pod decides for itself how soon it leaves a lost node, and the API server derives `memory-pressure`
 * from its QoS class.
 */
export function isPodsOwn({ key, tolerationSeconds }: Toleration): boolean {
  if (key === 'node.kubernetes.io/memory-pressure') return true;
  const isLostNode = key === 'node.kubernetes.io/not-ready' || key === 'node.kubernetes.io/unreachable';
  return isLostNode && typeof tolerationSeconds === 'number';
}

/**
 * The parts that workloads inherit. A toleration with no key is never inherited, because it would pass every
 * gate and cordon.
 */
export function inheritable(
  { nodeSelector, tolerations, nodeAffinity }: Placement,
  { inherit }: PlacementPolicySpec,
  guardedKeys: ReadonlySet<string>,
): Placement {
  const safe = tolerations?.filter((each) => each.key && !guardedKeys.has(each.key) && !isPodsOwn(each));
  return {
    nodeSelector: inherit.includes('nodeSelector') ? nodeSelector : undefined,
    tolerations: inherit.includes('tolerations') && safe?.length ? safe : undefined,
    nodeAffinity: inherit.includes('nodeAffinity') && nodeAffinity?.length ? nodeAffinity : undefined,
  };
}

export function canBeSource(pod: Pod): boolean {
  return !!pod.spec.nodeName && !pod.metadata?.deletionTimestamp;
}

/** Oldest first. Only two versions of one pod are equal. */
export function compareAge(a: Pod, b: Pod): number {
  const by = (field: 'creationTimestamp' | 'name' | 'namespace'): number =>
    compareText(a.metadata?.[field] ?? '', b.metadata?.[field] ?? '');
  return by('creationTimestamp') || by('name') || -by('namespace');
}

/** Of several pods, the newest scheduled one that is not terminating. */
export function pickSourcePod<P extends Pod>(pods: readonly P[]): P | undefined {
  return pods.filter(canBeSource).toSorted(compareAge).at(-1);
}

const RELEASE_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/instance'];

/** Picks taintkeeper's own pod and its fellow replicas. The chart's other labels change in an upgrade. */
export function replicasOf(ownPod: Pod): PodMatcher | undefined {
  const all = Object.entries(ownPod.metadata?.labels ?? {}).filter(([key]) => key !== 'pod-template-hash');
  const ofRelease = all.filter(([key]) => RELEASE_LABELS.includes(key));
  const labels = ofRelease.length === RELEASE_LABELS.length ? ofRelease : all;
  if (labels.length === 0) return undefined;
  return { namespace: namespaceOf(ownPod), podSelector: { matchLabels: Object.fromEntries(labels) } };
}
