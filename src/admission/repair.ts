// Which DaemonSets admission has missed, and where that keeps them off a node.
import type { Grant, PolicySet } from '../policy/policy-set.ts';
import { daemonTolerations, whyDaemonDoesNotFit } from '../scheduling/daemon-fit.ts';
import type { Taint } from '../scheduling/objects.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { lastingTaints } from '../taints/known-taints.ts';
import type { DaemonSetView, NodeView } from '../taints/cluster-view.ts';
import { addTolerations, grantsFor } from './tolerations.ts';
import type { AdmissionContext } from './types.ts';

export interface Missed {
  daemonSet: DaemonSetView;
  missing: Grant[];
}

/** What gates and rules grant a DaemonSet and it lacks. Undefined when that is nothing. */
export function missedBy(
  daemonSet: DaemonSetView,
  context: Pick<AdmissionContext, 'policies' | 'namespaceLabels'>,
): Missed | undefined {
  const { namespace, labels, spec } = daemonSet;
  const subject = { namespace, labels, namespaceLabels: context.namespaceLabels(namespace) };
  const missing = addTolerations(spec.tolerations ?? [], grantsFor(subject, context.policies)).added;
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
