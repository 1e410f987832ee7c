import { namesCloudTaint } from '../policy/cloud-taint.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { Grant } from '../policy/grants.ts';
import type { Subject } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { NO_GATE } from '../policy/shared-taint.ts';
import { trusts } from '../policy/trust.ts';
import { daemonSetOwner, type PodSpec, type Toleration } from '../scheduling/objects.ts';
import { placeFor, secondsTolerated, type Need } from '../scheduling/tolerations.ts';
import type { Workload } from './types.ts';

/** The deferred ones come last, so that a toleration which is also granted normally does not count as deferred. */
export function grantsFor(
  subject: Subject,
  policies: PolicySet,
  counts?: (matcher: PodMatcher) => boolean,
): Grant[] {
  const grants: Grant[] = [];
  for (const list of policies.grants.lookup(subject, counts)) for (const grant of list()) grants.push(grant);
  return grants.toSorted((a, b) => Number(!!a.isDeferred) - Number(!!b.isDeferred));
}

/** What a DaemonSet may be repaired for: the grants of the matchers that trust its namespace. */
export function trustedGrantsFor(daemonSet: Subject, policies: PolicySet): Grant[] {
  return grantsFor({ ...daemonSet, isDaemon: true }, policies, (matcher) =>
    trusts(matcher, daemonSet.namespace),
  );
}

/** The controller manager, with and without a service account for each controller. */
const DAEMON_SET_CONTROLLERS = [
  'system:serviceaccount:kube-system:daemon-set-controller',
  'system:kube-controller-manager',
];

/** Any author can name an owner, so a pod must also come from the DaemonSet controller. A file has no user. */
export function isDaemon({ request: { kind, user }, pod }: Workload): boolean {
  if (kind !== 'Pod') return kind === 'DaemonSet';
  return !!daemonSetOwner(pod.metadata) && (!user || DAEMON_SET_CONTROLLERS.includes(user));
}

/**
 * What a repair gives a DaemonSet besides its `grants`, if it may be a cloud controller. One that a gate names passes
 * every gate already, apart from those that `after` tells it to wait for. It lacks only a shared taint that has no gate.
 */
export function cloudGrantsFor(spec: PodSpec, grants: readonly Grant[], policies: PolicySet): Grant[] {
  if (!namesCloudTaint(spec)) return [];
  const isNamed = grants.some(({ taint }) => policies.gatesByKey.has(taint.key));
  return policies.cloudGrants.filter(({ policy }) => !isNamed || policy === NO_GATE);
}

/**
 * Above this many pairs of needed and existing tolerations, only an exact copy counts as present, and missing
 * ones are appended.
 */
const MAX_COMPARISONS = 250_000;

function identify({ key, operator, value, effect, tolerationSeconds }: Toleration): string {
  return `${key ?? ''} ${operator || 'Equal'} ${value ?? ''} ${effect ?? ''} ${tolerationSeconds ?? ''}`;
}

function appendMissing<N extends Need>(existing: readonly Toleration[], needs: readonly N[]) {
  const missing = new Map<string, N>();
  for (const need of needs)
    if (!missing.has(identify(need.toleration))) missing.set(identify(need.toleration), need);
  for (const toleration of existing) missing.delete(identify(toleration));
  // The longest-lived come first, because eviction goes by the first match.
  const added = [...missing.values()].toReversed();
  return { tolerations: [...existing, ...added.map(({ toleration }) => toleration)], added };
}

/**
 * Adds each needed toleration that the list does not cover yet. The shortest-lived go in first: none can then land
 * ahead of a longer one and cut it short, which would make a second pass add more.
 */
export function addTolerations<N extends Need>(
  existing: readonly Toleration[],
  needs: readonly N[],
): { tolerations: Toleration[]; added: N[] } {
  const tolerations = [...existing];
  const added: N[] = [];
  const byLifetime = needs.toSorted(
    (a, b) => secondsTolerated(a.toleration) - secondsTolerated(b.toleration) || 0,
  );
  if (needs.length * (existing.length + needs.length) > MAX_COMPARISONS)
    return appendMissing(existing, byLifetime);
  for (const need of byLifetime) {
    const index = placeFor(tolerations, need);
    if (index === undefined) continue;
    tolerations.splice(index, 0, need.toleration);
    added.push(need);
  }
  return { tolerations, added };
}
