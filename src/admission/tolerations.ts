import { namesCloudTaint } from '../policy/cloud-taint.ts';
import type { Grant } from '../policy/grants.ts';
import type { Subject } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { PodSpec, Toleration } from '../scheduling/objects.ts';
import { placeFor, secondsTolerated, type Need } from '../scheduling/tolerations.ts';

/** The deferred ones come last, so that a toleration which is granted both ways does not count as one. */
export function grantsFor(subject: Subject, policies: PolicySet): Grant[] {
  const grants: Grant[] = [];
  for (const list of policies.grants.lookup(subject)) for (const grant of list()) grants.push(grant);
  return grants.toSorted((a, b) => Number(!!a.isDeferred) - Number(!!b.isDeferred));
}

/**
 * What a repair gives a DaemonSet besides its `grants`, if it may be a cloud controller. One that a gate names gets
 * nothing more: it passes every gate already, apart from those that `after` tells it to wait for.
 */
export function cloudGrantsFor(spec: PodSpec, grants: readonly Grant[], policies: PolicySet): Grant[] {
  if (!namesCloudTaint(spec)) return [];
  return grants.some(({ taint }) => policies.gatesByKey.has(taint.key)) ? [] : policies.cloudGrants;
}

/** Past this many pairs of a need and a toleration, a need is served only by its exact copy, and goes last. */
const MAX_COMPARISONS = 250_000;

function identify({ key, operator, value, effect, tolerationSeconds }: Toleration): string {
  return `${key ?? ''} ${operator || 'Equal'} ${value ?? ''} ${effect ?? ''} ${tolerationSeconds ?? ''}`;
}

function appendMissing<N extends Need>(existing: readonly Toleration[], needs: readonly N[]) {
  const missing = new Map<string, N>();
  for (const need of needs)
    if (!missing.has(identify(need.toleration))) missing.set(identify(need.toleration), need);
  for (const toleration of existing) missing.delete(identify(toleration));
  // The longest-lived lead, because eviction goes by the first match.
  const added = [...missing.values()].toReversed();
  return { tolerations: [...existing, ...added.map(({ toleration }) => toleration)], added };
}

/**
 * Adds each needed toleration that nothing in the list serves. The shortest-lived go in first: none can then land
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
