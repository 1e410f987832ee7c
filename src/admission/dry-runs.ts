import { describeAction, type Action } from './actions.ts';
import type { AdmissionContext, Mutation } from './types.ts';

/** The actions that only the first mutation has, compared by their descriptions. */
function onlyIn({ actions }: Mutation, other: Mutation, dryRun: Action['dryRun']): Action[] {
  const shared = new Set(other.actions.map(describeAction));
  return actions.filter((each) => !shared.has(describeAction(each))).map((each) => ({ ...each, dryRun }));
}

/** Decides with the policies in force, and adds to the actions what switching the dry runs on would change. */
export function reportingDryRuns(
  context: AdmissionContext,
  decide: (context: AdmissionContext) => Mutation,
): Mutation {
  const actual = decide(context);
  if (!context.policies.dryRuns) return actual;
  const switchedOn = decide({
    policies: context.policies.dryRuns.switchedOn,
    selectors: context.selectors,
    ownPods: context.ownPods,
    sourceOf: (policy) => context.sourceOf(policy),
    namespaceLabels: (namespace) => context.namespaceLabels(namespace),
    whitelistOf: (namespace) => context.whitelistOf?.(namespace),
  });
  const differences = [...onlyIn(switchedOn, actual, 'starts'), ...onlyIn(actual, switchedOn, 'stops')];
  return { ...actual, actions: [...actual.actions, ...differences] };
}
