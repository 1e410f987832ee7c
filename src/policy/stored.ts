import type * as z from 'zod';

/** The API server's limit on the keys and values of all of an object's annotations. It checks this only after admission. */
export const MAX_ANNOTATION_BYTES = 256 * 1024;

/** Reads JSON that was kept in an annotation. Anyone may have edited it, so undefined stands for unreadable. */
export function parseStored<T>(schema: z.ZodType<T>, text: unknown): T | undefined {
  if (typeof text !== 'string' || text.length > MAX_ANNOTATION_BYTES) return undefined;
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
