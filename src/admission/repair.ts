// Which DaemonSets admission has missed, and where that keeps them off a node.
import { mayInitialise } from '../policy/cloud-taint.ts';
import type { Grant } from '../policy/grants.ts';
import { subjectOfDaemonSet } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { daemonObstacle, daemonTolerations } from '../scheduling/daemon-fit.ts';
import type { PodSpec, Taint, Toleration } from '../scheduling/objects.ts';
import { firstUntolerated, tolerates, toleratesForGood } from '../scheduling/tolerations.ts';
import { lastingTaints } from '../model/known-taints.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { addTolerations, cloudGrantsFor, trustedGrantsFor } from './tolerations.ts';
import type { AdmissionContext } from './types.ts';
import { isAllowed, refusedIn } from './whitelist.ts';

export interface Missed {
  daemonSet: DaemonSetView;
  missing: Grant[];
}

export type RepairContext = Pick<AdmissionContext, 'policies' | 'namespaceLabels' | 'whitelistOf'>;

/** `refused` is what the namespace's whitelist would have to allow. */
export interface Forbidden extends Missed {
  refused: Toleration[];
}

/**
 * Classifies the tolerations that a DaemonSet is granted but lacks. If its new pods would be refused, it must
 * not be repaired.
 */
function lacking(daemonSet: DaemonSetView, context: RepairContext) {
  const { namespace, spec } = daemonSet;
  const subject = subjectOfDaemonSet(daemonSet, context);
  const whitelist = context.whitelistOf?.(namespace);
  const isRefused = (toleration: Toleration): boolean => !isAllowed(toleration, whitelist);
  const named = trustedGrantsFor(subject, context.policies);
  const grants = [...named, ...cloudGrantsFor(spec, named, context.policies)];
  const refusedAlready = grants.length > 0 ? refusedIn(spec, whitelist) : [];
  const allowed = refusedAlready.length > 0 ? [] : grants.filter(({ toleration }) => !isRefused(toleration));
  const { tolerations, added } = addTolerations(spec.tolerations ?? [], allowed);
  const forbidden = whitelist ? addTolerations(tolerations, grants).added : [];
  const refused = [...forbidden.map(({ toleration }) => toleration).filter(isRefused), ...refusedAlready];
  return { added, forbidden, refused };
}

/** What a repair would add to a DaemonSet. Undefined when that is nothing. */
export function missedBy(daemonSet: DaemonSetView, context: RepairContext): Missed | undefined {
  const missing = lacking(daemonSet, context).added;
  return missing.length > 0 ? { daemonSet, missing } : undefined;
}

/** What a DaemonSet lacks and its namespace's whitelist keeps from it. Undefined when that is nothing. */
export function forbiddenTo(daemonSet: DaemonSetView, context: RepairContext): Forbidden | undefined {
  if (!context.whitelistOf?.(daemonSet.namespace)) return undefined;
  const { forbidden: missing, refused } = lacking(daemonSet, context);
  return missing.length > 0 ? { daemonSet, missing, refused } : undefined;
}

/**
 * Whether the grant is needed on a node with these taints. A cloud controller needs it only until the node is
 * initialised.
 */
export function isNeededOn(grant: Grant, spec: PodSpec, taints: readonly Taint[]): boolean {
  return !grant.isForCloudController || mayInitialise(spec, taints);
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
  const taints = [...node.taints, ...coming];
  const needed = missing.filter((grant) => isNeededOn(grant, spec, taints));
  const repaired = {
    ...spec,
    tolerations: [...needed.map(({ toleration }) => toleration), ...(spec.tolerations ?? [])],
  };
  if (daemonObstacle(repaired, node, lastingTaints(node.taints, policies))) return undefined;
  const [before, after] = [daemonTolerations(spec), repaired.tolerations];
  const letsOn = (taint: Taint): boolean =>
    !!firstUntolerated(before, [taint]) && !firstUntolerated(after, [taint]);
  const letsStay = (taint: Taint): boolean =>
    !toleratesForGood(before, taint) && toleratesForGood(after, taint);
  return taints.find((taint) => taint.effect !== 'PreferNoSchedule' && (letsOn(taint) || letsStay(taint)));
}

/** The missing tolerations to report. A deferred one is reported only if its taint is what blocks the DaemonSet. */
export function pressing(missing: readonly Grant[], blockage: Taint): Grant[] {
  return missing.filter(({ isDeferred, toleration }) => !isDeferred || tolerates(toleration, blockage));
}
