// A unified diff, made a piece at a time: comparing two whole files costs the square of the lines that differ.
import { diffLines, FILE_HEADERS_ONLY, formatPatch, type StructuredPatchHunk } from 'diff';
import { applyEdits, type Edit } from './yaml-splice.ts';

const CONTEXT = 3;

/** Whole lines of a file, and what they become. */
export type Piece = readonly [before: string, after: string];

/** `text` ends in a newline. */
export function editedPieces(text: string, edits: readonly Edit[]): Piece[] {
  const spans: { from: number; to: number; edits: Edit[] }[] = [];
  for (const edit of edits.toSorted((a, b) => a.from - b.from)) {
    const from = edit.from && text.lastIndexOf('\n', edit.from - 1) + 1;
    const to = text.indexOf('\n', edit.to) + 1 || text.length;
    const last = spans.at(-1);
    const span = last && from < last.to ? last : { from, to, edits: [] };
    if (span !== last) spans.push(span);
    span.to = to;
    span.edits.push({ ...edit, from: edit.from - span.from, to: edit.to - span.from });
  }
  const untouched = (index: number): Piece => {
    const between = text.slice(spans[index - 1]?.to, spans[index]?.from);
    return [between, between];
  };
  const edited = spans.flatMap((span, index): Piece[] => {
    const before = text.slice(span.from, span.to);
    return [untouched(index), [before, applyEdits(before, span.edits)]];
  });
  return [...edited, untouched(spans.length)];
}

/** A piece for each object, or item of a List. Patches add neither. */
export function jsonPieces(before: unknown, after: unknown): Piece[] {
  const split = (value: unknown): string[] =>
    `${JSON.stringify(value, undefined, 2)}\n`.split(/(?<=\n {4}\{\n)/);
  const patched = split(after);
  return split(before).map((piece, index) => [piece, patched[index] ?? '']);
}

function markedLines([before, after]: Piece): string[] {
  return diffLines(before, after).flatMap(({ value, added, removed }) => {
    const mark = added ? '+' : removed ? '-' : ' ';
    return value
      .split('\n')
      .slice(0, -1)
      .map((line) => mark + line);
  });
}

/** Empty if nothing differs. */
export function unifiedDiff(name: string, pieces: readonly Piece[]): string {
  const lines = pieces.flatMap(markedLines);
  const hunks: StructuredPatchHunk[] = [];
  let hunk: StructuredPatchHunk | undefined;
  let [oldStart, newStart] = [1, 1];
  for (const [index, line] of lines.entries()) {
    const [isOld, isNew] = [Number(!line.startsWith('+')), Number(!line.startsWith('-'))];
    const near = lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1);
    if (near.every((each) => each.startsWith(' '))) hunk = undefined;
    else {
      if (!hunk) hunks.push((hunk = { oldStart, newStart, oldLines: 0, newLines: 0, lines: [] }));
      hunk.lines.push(line);
      hunk.oldLines += isOld;
      hunk.newLines += isNew;
    }
    oldStart += isOld;
    newStart += isNew;
  }
  const names = { oldFileName: name, newFileName: name, oldHeader: undefined, newHeader: undefined };
  return hunks.length > 0 ? formatPatch({ ...names, hunks }, FILE_HEADERS_ONLY) : '';
}
