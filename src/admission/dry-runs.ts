import type { Action, AdmissionContext, Mutation } from './types.ts';

function onlyIn({ actions }: Mutation, other: Mutation): Action[] {
  const shared = new Set(other.actions.map(({ what }) => what));
  return actions.filter(({ what }) => !shared.has(what)).map((action) => ({ ...action, dryRun: true }));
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
    ownPods: context.ownPods,
    sourceOf: (policy) => context.sourceOf(policy),
    namespaceLabels: (namespace) => context.namespaceLabels(namespace),
    whitelistOf: (namespace) => context.whitelistOf?.(namespace),
  });
  const lost = onlyIn(actual, switchedOn).map((action) => ({ ...action, what: `no longer ${action.what}` }));
  return { ...actual, actions: [...actual.actions, ...onlyIn(switchedOn, actual), ...lost] };
}
