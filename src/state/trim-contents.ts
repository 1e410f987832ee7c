// What is kept of the objects that a drain reads.
import type { KubeObject } from '../kube/paths.ts';
import type { Attachment, DisruptionBudget, DrainPod } from '../model/contents.ts';
import { CLOSING_TAINT, EVICTING_TAINT } from '../model/known-taints.ts';
import { namespaceOf } from '../policy/placement.ts';
import { daemonSetOwner, isMirrorPod, type LabelSelector } from '../scheduling/objects.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import type { RawPod } from './trim-pod.ts';

export type RawDrainPod = RawPod & { spec: { priority?: number }; status?: { phase?: string } };

export type RawBudget = KubeObject & {
  spec?: { selector?: LabelSelector | null; unhealthyPodEvictionPolicy?: string };
  status?: Partial<
    Record<
      'observedGeneration' | 'disruptionsAllowed' | 'currentHealthy' | 'desiredHealthy' | 'expectedPods',
      number
    >
  > & { conditions?: { type: string; status: string; lastTransitionTime: string }[] };
};

export type RawAttachment = KubeObject & {
  spec: { nodeName: string; source?: { persistentVolumeName?: string } };
};

/** The priority of system-cluster-critical. Only that class and system-node-critical can be this high. */
const CRITICAL_PRIORITY = 2_000_000_000;

/** A terminating pod counts, since it may still run. */
export function trimDrainPod(raw: RawDrainPod): DrainPod | undefined {
  const { metadata, spec, status } = raw;
  const tolerations = spec.tolerations ?? [];
  if (!spec.nodeName || isMirrorPod(metadata) || toleratesForGood(tolerations, EVICTING_TAINT))
    return undefined;
  return {
    namespace: namespaceOf(raw),
    name: metadata.name,
    uid: metadata.uid,
    node: spec.nodeName,
    labels: metadata.labels ?? {},
    createdAt: Date.parse(metadata.creationTimestamp),
    deletionAt: metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) : undefined,
    isDaemon: !!daemonSetOwner(metadata),
    isCritical: (spec.priority ?? 0) >= CRITICAL_PRIORITY,
    isReady: !!status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'),
    isIdle: ['Pending', 'Succeeded', 'Failed'].includes(status?.phase ?? ''),
    mayReturn: toleratesForGood(tolerations, CLOSING_TAINT),
  };
}

/** A budget with no selector matches no pod. One whose status is out of date allows nothing. */
export function trimBudget({ metadata, spec, status = {} }: RawBudget): DisruptionBudget | undefined {
  if (!spec?.selector) return undefined;
  const { observedGeneration = 0, disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  const exhausted = status.conditions?.find(
    (each) => each.type === 'DisruptionAllowed' && each.status === 'False',
  );
  const mayRecover = (status.expectedPods ?? 0) > desiredHealthy;
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    selector: spec.selector,
    allowed: observedGeneration < (metadata.generation ?? 0) ? 0 : disruptionsAllowed,
    allowsUnready:
      spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' ||
      (desiredHealthy > 0 && currentHealthy >= desiredHealthy),
    exhaustedAt: exhausted && mayRecover ? Date.parse(exhausted.lastTransitionTime) : undefined,
  };
}

export function trimAttachment({ metadata, spec }: RawAttachment): Attachment {
  return { node: spec.nodeName, volume: spec.source?.persistentVolumeName ?? metadata.name };
}
