// The annotation that tells a DaemonSet's added tolerations from its author's, after the policy that gave them has gone.
import * as z from 'zod';
import { TOLERATIONS_ANNOTATION } from '../policy/names.ts';
import { MAX_ANNOTATION_BYTES, parseStored } from '../policy/stored.ts';
import { listOf, podSchema, tolerationSchema, valueAt, type Toleration } from '../scheduling/objects.ts';
import { tolerationFor } from '../scheduling/tolerations.ts';
import { applyOperations, Patch } from './patch.ts';
import type { Mutation, Request } from './types.ts';
import { spellingOf } from './whitelist.ts';

const tolerations = listOf(tolerationSchema);
/** `own` is the author's. One in neither list came with a repair, or while no replica answered. */
const noteSchema = z.object({ version: z.literal(1), added: tolerations, own: tolerations });
const manifestSchema = z.object({ spec: z.object({ template: podSchema }) });

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

function annotationOf(object: unknown, key: string): unknown {
  return valueAt(object, ['metadata', 'annotations', key]);
}

function tolerationsOf(daemonSet: unknown): Toleration[] {
  return tolerations.safeParse(valueAt(daemonSet, ['spec', 'template', 'spec', 'tolerations'])).data ?? [];
}

export function isAmong(list: readonly Toleration[]): (toleration: Toleration) => boolean {
  const spellings = new Set(list.map(spellingOf));
  return (toleration) => spellings.has(spellingOf(toleration));
}

/** Whether it is spelt as gates and rules spell theirs. */
export function hasGrantsForm(toleration: Toleration): boolean {
  const { key, value, effect } = toleration;
  return !!key && !!effect && spellingOf(tolerationFor({ key, value, effect })) === spellingOf(toleration);
}

/** The stored DaemonSet's tolerations that admission added. `given` is what the policies give it now. */
export function addedEarlier({ oldObject }: Request, given: readonly Toleration[]): Toleration[] {
  const note = parseStored(noteSchema, annotationOf(oldObject, TOLERATIONS_ANNOTATION));
  if (!note && given.length === 0) return [];
  const applied = parseStored(manifestSchema, annotationOf(oldObject, LAST_APPLIED));
  const isAuthors = isAmong([...(note?.own ?? []), ...tolerationsOf(applied)]);
  const isKnown = isAmong([...(note?.added ?? []), ...given]);
  const others = tolerationsOf(oldObject).filter((each) => !isAuthors(each));
  // With no note, go by position: admission appends, so any toleration after one that it added was added by it too.
  const first = note ? -1 : others.findIndex(isKnown);
  return others.filter(
    (each, index) => isKnown(each) || (first >= 0 && index > first && hasGrantsForm(each)),
  );
}

function hasRoomFor(text: string, object: unknown): boolean {
  const annotations = {
    ...Object(valueAt(object, ['metadata', 'annotations'])),
    [TOLERATIONS_ANNOTATION]: text,
  };
  return new TextEncoder().encode(JSON.stringify(annotations)).length <= MAX_ANNOTATION_BYTES;
}

/** Extends a DaemonSet's patch with the annotation that describes its final tolerations. */
export function withNote(
  mutation: Mutation,
  request: Request,
  { given, earlier }: Record<'given' | 'earlier', readonly Toleration[]>,
): Mutation {
  if (given.length + earlier.length === 0) return mutation;
  const patched = applyOperations(request.object, mutation.operations);
  const [isWritten, wasAdded] = [isAmong(tolerationsOf(request.object)), isAmong(earlier)];
  const isAdded = (each: Toleration): boolean => wasAdded(each) || !isWritten(each);
  const result = tolerationsOf(patched);
  const added = result.filter(isAdded);
  const own = result.filter((each) => !isAdded(each));
  const text = JSON.stringify({ version: 1, added, own });
  const patch = new Patch(patched);
  const isWanted = (added.length > 0 || own.some(isAmong(given))) && hasRoomFor(text, patched);
  patch.annotate(TOLERATIONS_ANNOTATION, isWanted ? text : undefined);
  return { ...mutation, operations: [...mutation.operations, ...patch.operations] };
}
