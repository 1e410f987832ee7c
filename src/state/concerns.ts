// Whether a change to a DaemonSet or a namespace concerns any policy. No answer looks at another object.
import type { RepairContext } from '../admission/repair.ts';
import type { NamespaceView } from '../admission/whitelist.ts';
import { targetsNamespace } from '../diagnosis/placements.ts';
import { namesCloudTaint } from '../policy/cloud-taint.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { allGates, withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import { selects } from '../scheduling/selectors.ts';
import type { DaemonSetView } from '../model/view.ts';

export interface NamespaceChange {
  before: NamespaceView | undefined;
  after: NamespaceView | undefined;
}

/** A dry run can put a policy out of force, so neither set holds all. */
function bothSets(policies: PolicySet): PolicySet[] {
  return [...new Set([policies, withDryRuns(policies)])];
}

export function agentsOf(policies: PolicySet): PodMatcher[] {
  return allGates(policies).flatMap(({ agents }) => agents);
}

export function toleratedPods(policies: PolicySet): PodMatcher[] {
  return bothSets(policies).flatMap(({ gates, rules }) => [
    ...gates.flatMap(({ spec }) => spec.tolerate),
    ...rules.flatMap(({ tolerate }) => tolerate),
  ]);
}

/** Whether some gate or rule gives it tolerations, as each does to whatever it names and gates do to a cloud controller. */
export function isGranted({ namespace, labels, spec }: DaemonSetView, context: RepairContext): boolean {
  if (namesCloudTaint(spec)) return true;
  const subject = { namespace, labels, namespaceLabels: context.namespaceLabels(namespace) };
  return bothSets(context.policies).some(({ grants }) => grants.lookup(subject).length > 0);
}

/** Whether the matcher's namespaceSelector gains or loses the namespace. */
export function changesSelection({ before, after }: NamespaceChange, matcher: PodMatcher): boolean {
  const { namespace, namespaceSelector } = matcher;
  const picks = (view: NamespaceView | undefined): boolean =>
    !!view && (namespace ?? view.name) === view.name && selects(namespaceSelector, view.labels);
  return !!namespaceSelector && picks(before) !== picks(after);
}

/** Whether the namespace has or had a whitelist, which may forbid what some policy gives there. */
export function touchesWhitelist(
  { before, after }: NamespaceChange,
  policies: PolicySet,
  grantedNamespaces: ReadonlySet<string>,
): boolean {
  const isGivenTo = (view: NamespaceView): boolean =>
    grantedNamespaces.has(view.name) ||
    withDryRuns(policies).placements.some((policy) => targetsNamespace(policy, view));
  return [before, after].some((view) => view?.whitelist && isGivenTo(view));
}
