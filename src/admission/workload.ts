// Admission of a Pod, or of a workload's pod template.
import { matches, type Subject } from '../policy/matcher.ts';
import { INHERIT_LABEL, INHERITED_ANNOTATION, REPAIR_MANAGER } from '../policy/names.ts';
import { inheritable, type Placement } from '../policy/placement.ts';
import type { Grant, PlacementPolicy } from '../policy/policy-set.ts';
import { isTiedToOneNode, requiredTerms, type NodeConstraints } from '../scheduling/affinity.ts';
import { daemonSetOwner, own, type Metadata, type Pod } from '../scheduling/objects.ts';
import type { Need } from '../scheduling/tolerations.ts';
import { inheritConstraints, patchConstraints, type Inheritance } from './constraints.ts';
import { withoutInherited, type InheritedNote } from './inherited-note.ts';
import { Patch, type Path } from './patch.ts';
import { addTolerations } from './tolerations.ts';
import type { Action, Mutation, Request, AdmissionContext } from './types.ts';

export interface Workload {
  request: Request;
  /** The object's own metadata. For a Pod, that is `pod.metadata`. */
  metadata: Metadata | null | undefined;
  pod: Pod;
  /** From the object to `pod`; empty for a Pod. */
  templatePath: Path;
}

interface Choice {
  policy: PlacementPolicy;
  narrowDaemonSets: boolean;
}

/** What one placement policy does to one workload. */
interface Inherited extends Inheritance {
  policy: string;
  needs: (Need & { policy: string })[];
}

function grantsFor(subject: Subject, { policies }: Pick<AdmissionContext, 'policies'>): Grant[] {
  const grants: Grant[] = [];
  for (const list of policies.grants.lookup(subject)) for (const grant of list()) grants.push(grant);
  return grants;
}

function subjectOf(namespace: string, pod: Pod, context: AdmissionContext): Subject {
  return {
    namespace,
    labels: pod.metadata?.labels ?? {},
    namespaceLabels: context.namespaceLabels(namespace),
  };
}

function isOptedOut({ labels }: Subject): boolean {
  return own(labels, INHERIT_LABEL) === 'false';
}

/** The policies that target a subject, in order of precedence. Within a policy, a narrowing target leads. */
function choicesFor(subject: Subject, context: AdmissionContext): Choice[] {
  const choices: Choice[] = [];
  if (isOptedOut(subject)) return choices;
  for (const choice of context.policies.targets.lookup(subject)) {
    const source = choice.policy.spec.source ?? context.ownPods;
    if (source && matches(source, subject)) continue;
    if (choices.at(-1)?.policy !== choice.policy) choices.push(choice);
    else if (choice.narrowDaemonSets) choices[choices.length - 1] = choice;
  }
  return choices;
}

/** A dry run must not change what happens, so it does not displace the policy behind it. */
function inForce(choices: readonly Choice[]): Choice | undefined {
  return choices.find(({ policy }) => !policy.spec.dryRun);
}

function placementOf({ policy }: Choice, context: AdmissionContext): Placement | undefined {
  const source = context.sourceOf(policy);
  return source && inheritable(source.placement, policy.spec, context.policies.guardedKeys);
}

function needsOf({ policy }: Choice, placement: Placement | undefined): Inherited['needs'] {
  return (placement?.tolerations ?? []).map((toleration) => ({ toleration, policy: policy.id }));
}

/** The tolerations that admission would add to a pod or template. */
export function tolerationsToAdd(namespace: string, pod: Pod, context: AdmissionContext): Inherited['needs'] {
  const subject = subjectOf(namespace, pod, context);
  const choice = inForce(choicesFor(subject, context));
  return addTolerations(pod.spec.tolerations ?? [], [
    ...grantsFor(subject, context).filter(({ dryRun }) => !dryRun),
    ...(choice ? needsOf(choice, placementOf(choice, context)) : []),
  ]).added;
}

function takesConstraints({ request, pod }: Workload, authors: NodeConstraints, choice: Choice): boolean {
  if (pod.spec.nodeName || daemonSetOwner(pod.metadata) || isTiedToOneNode(authors)) return false;
  return request.kind !== 'DaemonSet' || choice.narrowDaemonSets;
}

function inherit(
  workload: Workload,
  authors: NodeConstraints,
  choice: Choice,
  context: AdmissionContext,
): Inherited | undefined {
  const placement = placementOf(choice, context);
  if (!placement) return undefined;
  const constraints: Placement = takesConstraints(workload, authors, choice) ? placement : {};
  return {
    policy: choice.policy.id,
    needs: needsOf(choice, placement),
    ...inheritConstraints(authors, constraints),
  };
}

function describe(
  added: readonly (Need & { policy: string })[],
  inherited: Inherited | undefined,
  dryRun: boolean,
): Action[] {
  const actions = added.map(({ policy, toleration }) => ({
    policy,
    dryRun,
    what: `tolerate ${toleration.key}`,
  }));
  if (!inherited) return actions;
  const { policy, taken } = inherited;
  for (const [key, value] of Object.entries(taken.nodeSelector ?? {})) {
    actions.push({ policy, dryRun, what: `select ${key}=${value}` });
  }
  if (taken.nodeAffinity) actions.push({ policy, dryRun, what: 'require node affinity' });
  return actions;
}

function noteOf(inherited: Inherited | undefined): string | undefined {
  if (!(inherited?.taken.nodeSelector ?? inherited?.taken.nodeAffinity)) return undefined;
  return JSON.stringify({ version: 1, policy: inherited.policy, ...inherited.taken } satisfies InheritedNote);
}

export function mutateWorkload(workload: Workload, context: AdmissionContext): Mutation {
  const { request, pod, templatePath } = workload;
  const { namespace } = request;
  const subject = subjectOf(namespace, pod, context);
  const isTemplate = templatePath.length > 0;
  const note = isTemplate ? own(workload.metadata?.annotations, INHERITED_ANNOTATION) : undefined;
  const current = { nodeSelector: pod.spec.nodeSelector, terms: requiredTerms(pod.spec) };
  const authors = withoutInherited(current, note);

  const choices = choicesFor(subject, context);
  const choice = inForce(choices);
  const inherited = choice && inherit(workload, authors, choice, context);
  const grants = grantsFor(subject, context);
  const { tolerations, added } = addTolerations(pod.spec.tolerations ?? [], [
    ...grants.filter(({ dryRun }) => !dryRun),
    ...(inherited?.needs ?? []),
  ]);

  const patch = new Patch(request.object);
  const specPath = [...templatePath, 'spec'];
  patch.grow([...specPath, 'tolerations'], pod.spec.tolerations, tolerations);
  const tolerationOperations = patch.operations.length;
  // With no placement to go by, what was inherited stays: dropping it would spread a DaemonSet to every node.
  // A repair adds tolerations only, since nobody asked for the DaemonSet to move.
  if ((inherited || isOptedOut(subject)) && request.fieldManager !== REPAIR_MANAGER) {
    patchConstraints(patch, specPath, { current, authors, result: inherited?.result ?? authors });
    if (isTemplate) patch.annotate(INHERITED_ANNOTATION, noteOf(inherited));
  }
  const actions = describe(
    added,
    patch.operations.length > tolerationOperations ? inherited : undefined,
    false,
  );

  const rehearsed =
    choices[0] && choices[0] !== choice ? inherit(workload, authors, choices[0], context) : undefined;
  const rehearsedNeeds = [...grants.filter(({ dryRun }) => dryRun), ...(rehearsed?.needs ?? [])];
  actions.push(...describe(addTolerations(tolerations, rehearsedNeeds).added, rehearsed, true));

  const reasons =
    inherited?.overruled ?? (choice ? ['nothing is inherited: its source pod has not been seen'] : []);
  const warnings = reasons.map((reason) => `${choice?.policy.id}: ${reason}`);
  if (!subject.namespaceLabels && context.policies.usesNamespaceLabels) {
    warnings.push(
      `namespace ${JSON.stringify(namespace)} could not be read, so no namespaceSelector matched`,
    );
  }
  return { operations: patch.operations, actions, warnings };
}
