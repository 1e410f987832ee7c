// Reads the manual's pages, for the tests that check or follow them.
import { readFileSync } from 'node:fs';

/** As GitHub makes it from a heading. */
const anchorOf = (title: string) =>
  title
    .toLowerCase()
    .replaceAll(/[^\w -]/g, '')
    .replaceAll(' ', '-');

/** By the anchor of each heading, the text up to the next one. A comment in a code block is no heading. */
export function sectionsOf(page: string): Map<string, string> {
  const text = readFileSync(page, 'utf8');
  const headings = [...text.matchAll(/^```[^]*?^```|^#+ (.*)/gm)].filter(([, title]) => title);
  return new Map(
    headings.map(({ 1: title, index }, at) => [anchorOf(title), text.slice(index, headings[at + 1]?.index)]),
  );
}
