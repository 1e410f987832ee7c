import type * as z from 'zod';

/** The most that the API server stores. It checks this limit only after admission. */
const MAX_ANNOTATIONS = 256 * 1024;

/** Reads JSON that was kept in an annotation. Anyone may have edited it, so undefined stands for unreadable. */
export function parseStored<T>(schema: z.ZodType<T>, text: unknown): T | undefined {
  if (typeof text !== 'string' || text.length > MAX_ANNOTATIONS) return undefined;
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
