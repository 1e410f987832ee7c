// Which DaemonSets admission has missed, and where that keeps them off a node.
import type { PolicySet } from '../policy/policy-set.ts';
import { daemonTolerations, whyDaemonDoesNotFit } from '../scheduling/daemon-fit.ts';
import type { Taint, Toleration } from '../scheduling/objects.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { lastingTaints } from '../taints/known-taints.ts';
import type { DaemonSetView, NodeView } from '../taints/cluster-view.ts';
import type { AdmissionContext } from './types.ts';
import { tolerationsToAdd } from './workload.ts';

export interface Missed {
  daemonSet: DaemonSetView;
  missing: { policy: string; toleration: Toleration }[];
}

/** Undefined when admission would add nothing. */
export function missedBy(daemonSet: DaemonSetView, context: AdmissionContext): Missed | undefined {
  const { namespace, labels, spec, isIgnored } = daemonSet;
  const missing = isIgnored ? [] : tolerationsToAdd(namespace, { metadata: { labels }, spec }, context);
  return missing.length > 0 ? { daemonSet, missing } : undefined;
}

/**
 * The taint, on the node or `coming` to it, that a repair would get the DaemonSet past. There is none if the
 * DaemonSet would stay off the node anyway, since a repair rolls its pods.
 */
export function blockingTaint(
  { daemonSet: { spec }, missing }: Missed,
  node: NodeView,
  coming: readonly Taint[],
  policies: PolicySet,
): Taint | undefined {
  const repaired = {
    ...spec,
    tolerations: [...missing.map(({ toleration }) => toleration), ...(spec.tolerations ?? [])],
  };
  if (whyDaemonDoesNotFit(repaired, node, lastingTaints(node.taints, policies))) return undefined;
  return [...node.taints, ...coming].find(
    (taint) =>
      taint.effect !== 'PreferNoSchedule' &&
      !toleratesForGood(daemonTolerations(spec), taint) &&
      toleratesForGood(repaired.tolerations, taint),
  );
}
