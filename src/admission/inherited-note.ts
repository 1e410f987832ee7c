// The annotation that tells a template's inherited constraints from its author's.
import * as z from 'zod';
import { parseStored } from '../policy/stored.ts';
import { andTerms, sameTerms, type NodeConstraints } from '../scheduling/affinity.ts';
import { labelsSchema, listOf, own, termSchema } from '../scheduling/objects.ts';

const noteSchema = z.object({
  version: z.literal(1),
  policy: z.string(),
  nodeSelector: labelsSchema.optional(),
  nodeAffinity: z.object({ own: listOf(termSchema).optional(), inherited: listOf(termSchema) }).optional(),
});
export type InheritedNote = z.infer<typeof noteSchema>;

/** The constraints as the author wrote them. Anything that no longer matches the annotation counts as the author's. */
export function withoutInherited(current: NodeConstraints, annotation: unknown): NodeConstraints {
  const note = parseStored(noteSchema, annotation);
  if (!note) return current;
  const authors = Object.entries(current.nodeSelector ?? {}).filter(
    ([key, value]) => own(note.nodeSelector, key) !== value,
  );
  const affinity = note.nodeAffinity;
  const noted = affinity && andTerms(affinity.own, affinity.inherited);
  const isAsNoted = noted && noted.length === current.terms?.length && sameTerms(current.terms, noted);
  return { nodeSelector: Object.fromEntries(authors), terms: isAsNoted ? affinity.own : current.terms };
}
