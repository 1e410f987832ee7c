// Reads a page of a list as it arrives. A page is limited in objects, and each of those may run to megabytes.
// The API's own streaming of lists is not used, because some supported versions of Kubernetes have it switched off.
import { parseChunked } from '@discoveryjs/json-ext';

export interface Page<T> {
  items?: (T | undefined)[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

/** The parser walks a map's keys again for each piece that ends inside the map, so pieces must not be small. */
const PIECE_LENGTH = 512 * 1024;

/** The parser loses its place at this key, which some maps of a pod accept. Nothing here reads it. */
const withoutProto = (text: string): string => text.replaceAll('"__proto__":', '"__proto__ ":');

/** Each piece ends at a comma, so that `withoutProto` sees the key whole. */
async function* inPieces(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let piece = '';
  for await (const chunk of chunks) {
    const end = piece.length < PIECE_LENGTH ? 0 : chunk.lastIndexOf(',') + 1;
    if (end > 0) yield withoutProto(piece + chunk.slice(0, end));
    piece = end > 0 ? chunk.slice(end) : piece + chunk;
  }
  yield withoutProto(piece);
}

/** Passes on each item once it is complete, and keeps no reference to it. */
export async function readPage<T>(
  chunks: AsyncIterable<string>,
  onItem: (item: T) => void,
): Promise<Page<T>['metadata']> {
  let next = 0;
  const passOn = (page: Page<T> | undefined, unfinished: number): void => {
    const items = page?.items ?? [];
    for (; next < items.length - unfinished; next++) {
      const item = items[next];
      items[next] = undefined;
      if (item) onItem(item);
    }
  };
  const whole: Page<T>[] = [];
  await parseChunked(inPieces(chunks), {
    onRootValue: (page) => void whole.push(page),
    onChunk: (_parsed, _chunk, _pending, state) => passOn(state.currentRootValue, 1),
  });
  const [page] = whole;
  if (!page) throw new Error('the JSON of a list ends too early');
  passOn(page, 0);
  return page.metadata;
}
