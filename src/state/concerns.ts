// Which pods, DaemonSets and namespaces the policies are concerned with.
import type { RepairContext } from '../admission/repair.ts';
import type { NamespaceView } from '../admission/whitelist.ts';
import { targetsNamespace } from '../diagnosis/placements.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import { namesCloudTaint } from '../policy/cloud-taint.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { subjectOfDaemonSet } from '../policy/matcher.ts';
import { allGates, withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import { awaitedPods } from '../policy/startup-gate.ts';
import { selects } from '../scheduling/selectors.ts';
import type { ClusterView, DaemonSetView } from '../model/view.ts';

export interface NamespaceChange {
  before: NamespaceView | undefined;
  after: NamespaceView | undefined;
}

/**
 * The policies with and without the dry runs. Both are needed, because switching on a dry run can make
 * another policy invalid.
 */
function bothSets(policies: PolicySet): PolicySet[] {
  return [...new Set([policies, withDryRuns(policies)])];
}

export function agentsOf(policies: PolicySet): PodMatcher[] {
  return allGates(policies).flatMap(({ agents }) => agents);
}

/** The pods that some gate awaits: those of its agents, and those in `waitFor`. */
export function podsOfGates(policies: PolicySet, cluster: Pick<ClusterView, 'daemonSets'>): PodMatcher[] {
  return allGates(policies).flatMap((gate) => [
    ...agentDaemonSets(gate, cluster).map(({ pods }) => pods),
    ...awaitedPods(gate.spec),
  ]);
}

export function toleratedPods(policies: PolicySet): PodMatcher[] {
  return bothSets(policies).flatMap(({ gates, rules }) => [
    ...gates.flatMap(({ spec }) => spec.tolerate),
    ...rules.flatMap(({ tolerate }) => tolerate),
  ]);
}

/** Whether a policy gives the DaemonSet tolerations: a gate or rule matches it, trusted or not, or it is a cloud controller. */
export function isGranted(daemonSet: DaemonSetView, context: RepairContext): boolean {
  if (namesCloudTaint(daemonSet.spec)) return true;
  const subject = subjectOfDaemonSet(daemonSet, context);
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
