// What is wrong with a NodeTaintRule as a whole, whichever node is looked at.
import { taintLockingOut } from '../model/own-replicas.ts';
import type { ClusterView } from '../model/view.ts';
import { withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import type { PolicyFinding } from './findings.ts';

/** Dry runs are included, since that is how a rule is tried out. */
export function ruleMistakes(policies: PolicySet): PolicyFinding[] {
  const dryRuns = withDryRuns(policies).rules.filter(({ id }) => policies.dryRuns?.ids.has(id));
  return [...policies.rules, ...dryRuns].flatMap(({ id, mistakes }) =>
    mistakes.map((mistake) => ({ type: 'never-matches' as const, policy: id, ...mistake })),
  );
}

/** With `only`, for that one policy. */
export function diagnoseRules(cluster: ClusterView, only?: string): PolicyFinding[] {
  const isAsked = (policy: string): boolean => (only ?? policy) === policy;
  const lockouts = cluster.policies.rules.flatMap(({ id: policy }): PolicyFinding[] => {
    const taint = isAsked(policy) && taintLockingOut(policy, cluster);
    return taint ? [{ type: 'no-usable-node', policy, taint }] : [];
  });
  return [...lockouts, ...ruleMistakes(cluster.policies).filter(({ policy }) => isAsked(policy))];
}
