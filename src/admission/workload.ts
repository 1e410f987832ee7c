// Admission of a Pod, or of a workload's pod template.
import { matches, type Subject } from '../policy/matcher.ts';
import {
  INHERIT_LABEL,
  INHERITED_ANNOTATION,
  NOTE_MANAGER,
  REPAIR_MANAGER,
  UNGATED_REPAIR_MANAGER,
} from '../policy/names.ts';
import { inheritable, isPodsOwn } from '../policy/placement.ts';
import type { PlacementPolicy } from '../policy/policy-set.ts';
import { NO_GATE } from '../policy/shared-taint.ts';
import { isTiedToOneNode, requiredTerms, type NodeConstraints } from '../scheduling/affinity.ts';
import { daemonSetOwner, own, type PodSpec, type Toleration } from '../scheduling/objects.ts';
import type { Need } from '../scheduling/tolerations.ts';
import type { Action } from './actions.ts';
import { patchConstraints, type Inheritance } from './constraints.ts';
import { withoutInherited, type InheritedNote } from './inherited-note.ts';
import { suitedToOs } from './os.ts';
import { Patch } from './patch.ts';
import { addTolerations, cloudGrantsFor, grantsFor, isDaemon } from './tolerations.ts';
import { unchanged, type AdmissionContext, type Mutation, type Workload } from './types.ts';
import { alreadyGiven, dueNow, holdInherited, holdTemplate, keptFrom, storedOrder } from './update.ts';
import { isAllowed, refusedIn } from './whitelist.ts';
import { impliedFor, inheritBeside } from './implied.ts';
import { refusesRepair } from './repair-refusal.ts';
import { addedEarlier, isAmong, withNote } from './tolerations-note.ts';

interface Choice {
  policy: PlacementPolicy;
  narrowDaemonSets: boolean;
}

/** What one placement policy does to one workload. */
interface Inherited extends Inheritance {
  policy: string;
  needs: (Need & { policy: string })[];
  /** The source's tolerations that a stored template may have inherited, but that are not inheritable. */
  withheld: Toleration[];
}

function isOptedOut({ labels }: Subject): boolean {
  return own(labels, INHERIT_LABEL) === 'false';
}

/** The first policy, in order of precedence, that targets a subject. Within it, a narrowing target wins. */
function choiceFor(subject: Subject, context: AdmissionContext): Choice | undefined {
  if (isOptedOut(subject)) return undefined;
  const choices = context.policies.targets.lookup(subject).filter(({ policy }) => {
    const source = policy.spec.source ?? context.ownPods;
    return !source || !matches(source, subject);
  });
  const [first] = choices;
  return (
    choices.find(({ policy, narrowDaemonSets }) => policy === first?.policy && narrowDaemonSets) ?? first
  );
}

/** Nearly every chart sets these, and they name no pool. */
const PLATFORM_LABEL = /^(beta\.)?kubernetes\.io\/(os|arch)$/;

function isPlaced({ nodeSelector, terms }: NodeConstraints, counts = (_key: string) => true): boolean {
  return (
    Object.keys(nodeSelector ?? {}).some(counts) ||
    !!terms?.some((term) => term.matchFields?.length || term.matchExpressions?.some(({ key }) => counts(key)))
  );
}

function takesConstraints({ request, pod }: Workload, authors: NodeConstraints, choice: Choice): boolean {
  if (pod.spec.nodeName || daemonSetOwner(pod.metadata) || isTiedToOneNode(authors)) return false;
  if (choice.policy.spec.whenPlaced === 'Skip' && isPlaced(authors)) return false;
  return request.kind !== 'DaemonSet' || choice.narrowDaemonSets;
}

function inherit(
  workload: Workload,
  authors: NodeConstraints,
  choice: Choice,
  context: AdmissionContext,
): Inherited | undefined {
  const { id: policy, spec } = choice.policy;
  const source = context.sourceOf(choice.policy);
  if (!source) return undefined;
  const placement = inheritable(source.placement, spec, context.policies.guardedKeys);
  const implied = impliedFor(workload, context.selectors);
  const whole = implied.selector
    ? { ...authors, nodeSelector: { ...implied.selector, ...authors.nodeSelector } }
    : authors;
  const suited = suitedToOs(takesConstraints(workload, whole, choice) ? placement : {}, workload.pod.spec);
  const inheritance = inheritBeside(implied, authors, suited.placement);
  return {
    policy,
    needs: (placement.tolerations ?? []).map((toleration) => ({ toleration, policy })),
    withheld: spec.inherit.includes('tolerations')
      ? (source.placement.tolerations ?? []).filter(isPodsOwn)
      : [],
    ...inheritance,
    overruled: [...suited.overruled, ...inheritance.overruled],
  };
}

function actionsOf(added: Inherited['needs'], inherited: Inherited | undefined): Action[] {
  const actions = added.map(({ policy, toleration }): Action => ({ policy, type: 'toleration', toleration }));
  if (!inherited) return actions;
  const { policy, taken, result } = inherited;
  for (const [key, value] of Object.entries(taken.nodeSelector ?? {}))
    actions.push({ policy, type: 'nodeSelector', key, value });
  if (taken.nodeAffinity) actions.push({ policy, type: 'affinity', terms: result.terms ?? [] });
  return actions;
}

function noteOf(inherited: Inherited | undefined): string | undefined {
  if (!(inherited?.taken.nodeSelector ?? inherited?.taken.nodeAffinity)) return undefined;
  return JSON.stringify({ version: 1, policy: inherited.policy, ...inherited.taken } satisfies InheritedNote);
}

/**
 * Two selectors that do not contradict each other may still match no node together, and admission cannot see
 * the nodes. So warn.
 */
function narrowing(authors: NodeConstraints, { policy, taken }: Inherited): string[] {
  if (!(taken.nodeSelector ?? taken.nodeAffinity) || !isPlaced(authors, (key) => !PLATFORM_LABEL.test(key)))
    return [];
  return [
    `${policy}: a node must now match both the workload's own placement and the inherited one; to keep only its own, set whenPlaced: Skip`,
  ];
}

/** Whether a template has a toleration that some policy gives it. */
export function hasGivenToleration(subject: Subject, spec: PodSpec, context: AdmissionContext): boolean {
  if (!spec.tolerations?.length) return false;
  const policy = choiceFor(subject, context)?.policy;
  const handedOn = (policy && context.sourceOf(policy)?.placement.tolerations) ?? [];
  const granted = grantsFor(subject, context.policies).map(({ toleration }) => toleration);
  return spec.tolerations.some(isAmong([...granted, ...handedOn]));
}

export function mutateWorkload(workload: Workload, context: AdmissionContext): Mutation {
  const { request, pod, templatePath } = workload;
  const { namespace } = request;
  const subject = {
    namespace,
    labels: pod.metadata?.labels ?? {},
    namespaceLabels: context.namespaceLabels(namespace),
    isDaemon: isDaemon(workload),
    daemonSet: request.kind === 'DaemonSet' ? workload.metadata?.name : daemonSetOwner(pod.metadata)?.name,
  };
  const isTemplate = templatePath.length > 0;
  const note = isTemplate ? own(workload.metadata?.annotations, INHERITED_ANNOTATION) : undefined;
  const current = { nodeSelector: pod.spec.nodeSelector, terms: requiredTerms(pod.spec) };
  const authors = withoutInherited(current, note);

  // A repair gives what gates and rules grant and nothing else, since nobody asked for the DaemonSet to move.
  const isUngatedRepair = request.fieldManager === UNGATED_REPAIR_MANAGER;
  const isRepair = isUngatedRepair || request.fieldManager === REPAIR_MANAGER;
  const whitelist = context.whitelistOf?.(namespace);
  if (
    isRepair &&
    (refusesRepair(workload.metadata, request.object) || refusedIn(pod.spec, whitelist).length > 0)
  )
    return unchanged();
  const choice = isRepair ? undefined : choiceFor(subject, context);
  const inherited = choice && inherit(workload, authors, choice, context);
  const grants = grantsFor(subject, context.policies);
  if (request.kind === 'DaemonSet') {
    const forCloud = cloudGrantsFor(pod.spec, grants, context.policies);
    const due = isRepair ? forCloud.filter(({ policy }) => isUngatedRepair || policy !== NO_GATE) : [];
    grants.push(...new Set([...due, ...alreadyGiven(workload, forCloud)]));
  }
  const handedOn = inherited?.needs ?? [];
  const isPermitted = ({ toleration }: Need): boolean => isAllowed(toleration, whitelist);
  const permitted = [...grants, ...handedOn].filter(isPermitted);
  const givenNow = [...permitted.map(({ toleration }) => toleration), ...(inherited?.withheld ?? [])];
  const isDaemonSet = request.kind === 'DaemonSet';
  const earlier = isDaemonSet ? addedEarlier(request, givenNow) : [];
  // What `mutate` writes becomes the author's manifest. A repair must not depend on the right to write the note.
  const noted = (mutation: Mutation): Mutation =>
    isDaemonSet && request.user && !isRepair
      ? withNote(mutation, request, { given: givenNow, earlier })
      : mutation;
  if (isDaemonSet && request.fieldManager === NOTE_MANAGER) return noted(unchanged());
  const kept = keptFrom(workload, earlier, givenNow);
  const given = [...givenNow, ...kept];
  const held = holdTemplate(workload, given);
  if (held) return noted(held);
  const wanted = [...(isRepair ? grants : dueNow(workload, grants, given)), ...handedOn];
  const needs = wanted.filter(isPermitted);
  const isUndecided = inherited ? inherited.isUndecided : !isOptedOut(subject);
  const restored = isUndecided && holdInherited(workload, needs, given);
  if (restored && restored.operations.length > 0) return noted(restored);
  const { tolerations, added } = addTolerations(pod.spec.tolerations ?? [], needs);

  const patch = new Patch(request.object);
  const specPath = [...templatePath, 'spec'];
  const stored =
    added.length + kept.length > 0 || inherited?.withheld.length
      ? storedOrder(workload, needs, given)
      : undefined;
  if (stored) patch.set([...specPath, 'tolerations'], stored);
  else patch.grow([...specPath, 'tolerations'], pod.spec.tolerations, tolerations);
  const tolerationOperations = patch.operations.length;
  // With no placement to go by, what was inherited stays: dropping it would spread a DaemonSet to every node.
  if (!isUndecided && !isRepair) {
    patchConstraints(patch, specPath, { current, authors, result: inherited?.result ?? authors });
    if (isTemplate) patch.annotate(INHERITED_ANNOTATION, noteOf(inherited));
  }
  const moved = patch.operations.length > tolerationOperations ? inherited : undefined;
  const actions = actionsOf(added, moved);

  const reasons =
    inherited?.overruled ?? (choice ? ['nothing is inherited: its source pod has not been seen'] : []);
  const warnings = reasons.map((reason) => `${choice?.policy.id}: ${reason}`);
  if (moved) warnings.push(...narrowing(authors, moved));
  const forbidden = needs.length < wanted.length ? addTolerations(tolerations, wanted).added : [];
  for (const { policy, toleration } of forbidden) {
    warnings.push(
      `${policy}: ${toleration.key} is not tolerated: the namespace's tolerationsWhitelist forbids it`,
    );
  }
  if (!subject.namespaceLabels && context.policies.usesNamespaceLabels) {
    warnings.push(
      `namespace ${JSON.stringify(namespace)} could not be read, so no namespaceSelector matched`,
    );
  }
  return noted({ operations: patch.operations, actions, warnings });
}
