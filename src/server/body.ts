// From a body's bytes to a review, at a bounded cost.
import { readReview, type Review } from '../admission/review.ts';

/** Objects, lists and keys. JSON.parse cannot be interrupted, and 7 MiB of `{},` would take it 200 MiB. */
export const MAX_PARTS = 500_000;
const [QUOTE, BACKSLASH, BRACE, BRACKET, COLON] = Buffer.from('"\\{[:');

function hasTooManyParts(body: Buffer): boolean {
  if (body.length <= MAX_PARTS) return false;
  let parts = 0;
  let isInString = false;
  for (let index = 0; index < body.length && parts <= MAX_PARTS; index++) {
    const byte = body[index];
    if (byte === QUOTE) isInString = !isInString;
    else if (byte === BACKSLASH) index++;
    else if (!isInString && (byte === BRACE || byte === BRACKET || byte === COLON)) parts++;
  }
  return parts > MAX_PARTS;
}

/** Gives the review, or only the uid of one that is too intricate to parse, or why the body is none. */
export function readBody(body: Buffer | undefined): Review | { unparsed: string } | string {
  if (!body?.length) return 'the body is empty; it must be an AdmissionReview';
  if (hasTooManyParts(body)) {
    // The API server writes the uid first.
    const uid = /"request"\s*:\s*\{\s*"uid"\s*:\s*"([^"\\]+)"/.exec(body.toString('utf8', 0, 1024))?.[1];
    return uid ? { unparsed: uid } : `the body has over ${MAX_PARTS} objects, lists and keys`;
  }
  try {
    // Not Fastify's parser, which refuses `__proto__` keys. Nothing here merges objects, so they are harmless.
    return readReview(JSON.parse(body.toString()));
  } catch {
    // The parser's own message quotes the body, which may hold secrets.
    return 'the body is not JSON';
  }
}
