import { applyPatch, createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { editedPieces, jsonPieces, unifiedDiff } from '../../src/manifests/unified-diff.ts';
import { applyEdits } from '../../src/manifests/yaml-splice.ts';

const TEXT = Array.from({ length: 40 }, (_, index) => `line ${index}\n`).join('');
const printed = (value) => `${JSON.stringify(value, undefined, 2)}\n`;

test('the diff of any edits turns the file into the edited one', () => {
  const edit = fc.tuple(fc.nat(60), fc.nat(20), fc.constantFrom('', 'x', 'new\n', '\na\nb'));
  const applies = (steps) => {
    let position = 0;
    const edits = steps
      .map(([gap, length, text]) => ({ from: (position += gap), to: (position += length), text }))
      .filter(({ to }) => to < TEXT.length);
    expect(applyPatch(TEXT, unifiedDiff('file', editedPieces(TEXT, edits)))).toBe(applyEdits(TEXT, edits));
  };
  fc.assert(fc.property(fc.array(edit), applies), { seed: 1 });
});

test('the diff of a List is that of the whole file', () => {
  const items = Array.from({ length: 12 }, (_, index) => ({ index }));
  const after = {
    items: items.map((each) => ([0, 1, 4, 11].includes(each.index) ? { a: [{}], ...each } : each)),
  };
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  expect(unifiedDiff('file', jsonPieces({ items }, after))).toBe(
    createTwoFilesPatch('file', 'file', printed({ items }), printed(after), undefined, undefined, options),
  );
});
