import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { applyOperations } from '../../src/admission/patch.ts';
import { parseManifests } from '../../src/manifests/read.ts';
import { applyEdits, spliceDocument } from '../../src/manifests/yaml-splice.ts';

const HEAD = 'apiVersion: v1\nkind: X\n';
const add = (path, value) => ({ op: 'add', path: path.split('.'), value });

function splice(body, ...operations) {
  const { text, documents } = parseManifests('test', HEAD + body);
  const [{ document, value }] = documents;
  const after = applyOperations(value, operations);
  const result = applyEdits(text, spliceDocument(text, document!, value, after));
  expect(parseManifests('result', result).documents[0].value).toEqual(after);
  return result.slice(HEAD.length);
}

test.each([
  [
    'a key, above the comment that follows',
    'a:\n    b: 1 # one\n# about c\nc:   2',
    add('a.d', 'on'),
    'a:\n    b: 1 # one\n    d: "on"\n# about c\nc:   2\n',
  ],
  [
    'an item in an unindented list',
    'a:\n- x # x\nb: 1\n',
    add('a.-', { k: 1, l: 2 }),
    'a:\n- x # x\n- k: 1\n  l: 2\nb: 1\n',
  ],
  ['an item ahead of the first', 'a:\n  - x\n', add('a.0', 'w'), 'a:\n  - w\n  - x\n'],
  [
    'after a block scalar',
    'a:\n  b: |\n    text\nc: 1\n',
    add('a.d', 1),
    'a:\n  b: |\n    text\n  d: 1\nc: 1\n',
  ],
  ['an empty list', 'a: [] # none\nb:  1\n', add('a.-', 'x'), 'a:\n  - x # none\nb:  1\n'],
  ['a null', 'a:\nb:  1\n', add('a', ['x']), 'a:\n  - x\nb:  1\n'],
  ['a null with a comment', 'a: # none\nb:  1\n', add('a', ['x']), 'a:\n  - x # none\nb:  1\n'],
  ['a flow map', 'a: {b: 1}\nc:  1\n', add('a.d', 2), 'a: {b: 1, d: 2}\nc:  1\n'],
  [
    'an anchor, whose alias keeps the old value',
    'a: &x\n  b: 1\nc:  *x\n',
    add('a.d', 2),
    'a: &x\n  b: 1\n  d: 2\nc:  {"b":1}\n',
  ],
  [
    'an alias, whose anchor stays',
    'a:  &x {b: 1}\nc: *x\n',
    add('c.d', 2),
    'a:  &x {b: 1}\nc:\n  b: 1\n  d: 2\n',
  ],
  [
    'what a merge key brought',
    'a: &x {l: [1]}\nc:\n  <<: *x\n',
    add('c.l.-', 2),
    'a: &x {l: [1]}\nc:\n  <<: *x\n  l:\n    - 1\n    - 2\n',
  ],
  ['a removal', 'a:\n  b: 1\n  c:  2\n', { op: 'remove', path: ['a', 'b'] }, 'a:\n  c:  2\n'],
])('only what changes is rewritten: %s', (_, before, operation, after) => {
  expect(splice(before, operation)).toBe(after);
});

test('whatever the two values and the layout, the result reads as the new value', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, 'a', 'on', 'two\nlines\n', '# x'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  const layout = fc.record({ indent: fc.constantFrom(2, 4), indentSeq: fc.boolean() });
  fc.assert(
    fc.property(value, value, layout, (before, after, options) => {
      expect(
        splice(stringify({ spec: before }, { ...options, compat: 'yaml-1.1' }), add('spec', after)),
      ).toMatch(/^spec:/);
    }),
    { seed: 6, numRuns: 1000 },
  );
});
