// Keeps an update from rolling pods that its author did not mean to roll.
import type { Grant } from '../policy/grants.ts';
import { INHERITED_ANNOTATION, TOLERATIONS_ANNOTATION } from '../policy/names.ts';
import { isPodsOwn } from '../policy/placement.ts';
import { requiredTerms, sameTerms } from '../scheduling/affinity.ts';
import { podSchema, valueAt, type Pod, type Toleration } from '../scheduling/objects.ts';
import type { Need } from '../scheduling/tolerations.ts';
import { withoutInherited } from './inherited-note.ts';
import { Patch } from './patch.ts';
import { addTolerations } from './tolerations.ts';
import { unchanged, type Mutation, type Workload } from './types.ts';
import { spellingOf } from './whitelist.ts';
import { refusesRepair } from './repair-refusal.ts';
import { hasGrantsForm } from './tolerations-note.ts';

const PATCHED_FIELDS = ['tolerations', 'nodeSelector', 'affinity'];
const UNPATCHED_AFFINITIES = [
  ['podAffinity'],
  ['podAntiAffinity'],
  ['nodeAffinity', 'preferredDuringSchedulingIgnoredDuringExecution'],
];
const NOTE_PATH = ['metadata', 'annotations', INHERITED_ANNOTATION];

function storedPod({ request, templatePath }: Workload): Pod | undefined {
  if (request.operation !== 'UPDATE') return undefined;
  return podSchema.safeParse(valueAt(request.oldObject, templatePath)).data;
}

function without(object: unknown, keys: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object ?? {}).filter(([key]) => !keys.includes(key)));
}

function isSameJson(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return a === b;
  const entries = Object.entries(a);
  return (
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => isSameJson(value, valueAt(b, [key])))
  );
}

/** Order decides only which of several tolerations times an eviction. */
function isOrderKept(written: readonly Toleration[], stored: readonly Toleration[]): boolean {
  if (written.every(({ tolerationSeconds }) => typeof tolerationSeconds !== 'number')) return true;
  const wanted = written.map(spellingOf);
  let found = 0;
  for (const each of stored) if (spellingOf(each) === wanted[found]) found++;
  return found === wanted.length;
}

/** The tolerations that admission gives a workload, or is known to have given it. */
type Given = readonly Toleration[];

/** Whether `stored` is what admission could once have made of `written`. */
function isAdmittedForm(
  stored: readonly Toleration[],
  written: readonly Toleration[],
  given: Given,
): boolean {
  const present = new Set(stored.map(spellingOf));
  const explained = new Set([...written, ...given].map(spellingOf));
  return (
    written.every((each) => present.has(spellingOf(each))) &&
    [...present].every((each) => explained.has(each)) &&
    isOrderKept(written, stored)
  );
}

/**
 * The stored tolerations, if the update would end with the same ones. Their order depends on when each policy
 * was created.
 */
export function storedOrder(
  workload: Workload,
  needs: readonly Need[],
  given: Given,
): Toleration[] | undefined {
  const stored = storedPod(workload)?.spec.tolerations;
  if (!stored || !isAdmittedForm(stored, workload.pod.spec.tolerations ?? [], given)) return undefined;
  if (isSameJson(stored, workload.pod.spec.tolerations)) return undefined;
  return addTolerations(stored, needs).added.length === 0 ? stored : undefined;
}

/** A manifest that is applied again lacks what admission added. That does not count as a change by its author. */
function isSameTemplate(workload: Workload, stored: Pod, given: Given): boolean {
  const { request, pod, templatePath } = workload;
  const read = (object: unknown, { spec }: Pod) => {
    const at = (...path: string[]): unknown => valueAt(object, [...templatePath, ...path]);
    const current = { nodeSelector: spec.nodeSelector, terms: requiredTerms(spec) };
    const { nodeSelector, terms } = withoutInherited(current, valueAt(object, NOTE_PATH));
    const affinities = UNPATCHED_AFFINITIES.map((path) => at('spec', 'affinity', ...path));
    return {
      terms,
      rest: [at('metadata'), without(at('spec'), PATCHED_FIELDS), affinities, { ...nodeSelector }],
    };
  };
  const [before, after] = [read(request.oldObject, stored), read(request.object, pod)];
  return (
    isSameJson(before.rest, after.rest) &&
    sameTerms(before.terms, after.terms) &&
    isAdmittedForm(stored.spec.tolerations ?? [], pod.spec.tolerations ?? [], given)
  );
}

/** Leaves out the deferred grants that alone would roll a stored template's pods. */
export function dueNow(workload: Workload, grants: readonly Grant[], given: Given): readonly Grant[] {
  const { request, templatePath } = workload;
  const stored = grants.some(({ isDeferred }) => isDeferred) ? storedPod(workload) : undefined;
  if (!stored) return grants;
  const isUntouched = isSameJson(
    valueAt(request.oldObject, templatePath),
    valueAt(request.object, templatePath),
  );
  if (!isUntouched && !isSameTemplate(workload, stored, given)) return grants;
  const present = new Set(stored.spec.tolerations?.map(spellingOf));
  return grants.filter(({ isDeferred, toleration }) => !isDeferred || present.has(spellingOf(toleration)));
}

/** What an author can change in a DaemonSet besides its template. An empty patch changes none of it. */
function outsideTemplate(object: unknown): unknown[] {
  const at = (field: string): unknown => valueAt(object, ['metadata', field]);
  return [
    ...['labels', 'finalizers', 'ownerReferences'].map(at),
    without(at('annotations'), [
      'deprecated.daemonset.template.generation',
      INHERITED_ANNOTATION,
      TOLERATIONS_ANNOTATION,
    ]),
    without(valueAt(object, ['spec']), ['template']),
  ];
}

const BY_HAND = ['kubectl-edit', 'kubectl-patch'];
const KEPT =
  "the stored tolerations are kept, so that this DaemonSet's pods do not restart; to remove a toleration, use kubectl edit or change something else in the template";

/** Those of the grants that the stored template has. An update keeps them, unless it takes them out by hand. */
export function alreadyGiven(workload: Workload, grants: readonly Grant[]): Grant[] {
  if (grants.length === 0 || BY_HAND.includes(workload.request.fieldManager ?? '')) return [];
  const present = new Set(storedPod(workload)?.spec.tolerations?.map(spellingOf));
  return grants.filter(({ toleration }) => present.has(spellingOf(toleration)));
}

/** The tolerations that admission added earlier and keeps, because removing only them would restart the pods. */
export function keptFrom(workload: Workload, earlier: Given, given: Given): Given {
  if (earlier.length === 0 || BY_HAND.includes(workload.request.fieldManager ?? '')) return [];
  const stored = storedPod(workload);
  return stored && isSameTemplate(workload, stored, [...given, ...earlier]) ? earlier : [];
}

/** If a rollout is forbidden, any toleration that looks like a policy's is treated as one. */
function presumedGiven({ request, metadata }: Workload, stored: Pod): Toleration[] {
  if (!refusesRepair(metadata, request.object) || BY_HAND.includes(request.fieldManager ?? '')) return [];
  return (stored.spec.tolerations ?? []).filter((each) => isPodsOwn(each) || hasGrantsForm(each));
}

function restoreTemplate({ request: { object, oldObject }, templatePath }: Workload): Mutation {
  const patch = new Patch(object);
  for (const field of PATCHED_FIELDS) {
    const path = [...templatePath, 'spec', field];
    const value = valueAt(oldObject, path);
    if (isSameJson(value, valueAt(object, path))) continue;
    if (value === undefined) patch.remove(path);
    else patch.set(path, value);
  }
  patch.annotate(INHERITED_ANNOTATION, valueAt(oldObject, NOTE_PATH));
  return { ...unchanged(), operations: patch.operations };
}

/** The patch that leaves a DaemonSet's template as it is stored. Undefined if this update may bring it up to date. */
export function holdTemplate(workload: Workload, given: Given): Mutation | undefined {
  const { request, metadata, templatePath } = workload;
  const { object, oldObject, kind } = request;
  const stored = kind === 'DaemonSet' ? storedPod(workload) : undefined;
  if (!stored) return undefined;
  if (!refusesRepair(metadata, object) && isSameJson(outsideTemplate(oldObject), outsideTemplate(object)))
    return undefined;
  if (isSameJson(valueAt(oldObject, templatePath), valueAt(object, templatePath))) return unchanged();
  const isCertain = isSameTemplate(workload, stored, given);
  if (!isCertain && !isSameTemplate(workload, stored, [...given, ...presumedGiven(workload, stored)]))
    return undefined;
  return { ...restoreTemplate(workload), warnings: isCertain ? [] : [KEPT] };
}

/** For a DaemonSet that no placement decides any more: an unchanged manifest gets back what it had inherited. */
export function holdInherited(
  workload: Workload,
  needs: readonly Need[],
  given: Given,
): Mutation | undefined {
  const { kind, oldObject, fieldManager = '' } = workload.request;
  if (kind !== 'DaemonSet' || !valueAt(oldObject, NOTE_PATH) || BY_HAND.includes(fieldManager))
    return undefined;
  const stored = storedPod(workload);
  if (!stored || addTolerations(stored.spec.tolerations ?? [], needs).added.length > 0) return undefined;
  return isSameTemplate(workload, stored, given) ? restoreTemplate(workload) : undefined;
}
