import fc from 'fast-check';
import { expect, test } from 'vitest';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';

const HEAD = 'apiVersion: v1\nkind: X\n';
const json = (fields) => `{\n"apiVersion": "v1",\n"kind": "X",\n${fields}\n}\n`;
const objectsIn = (text) => manifestsOf([parseManifests('file', text)]).map(({ object }) => object);

test.each([
  ['a block map', `${HEAD}data:\n  a: 1\n  b: 2\n  "a": 3\n`, 'file:6: document 1'],
  ['a flow map in a list', `${HEAD}---\n${HEAD}data:\n- {a: 1,\n  a: 1}\n`, 'file:8: document 2'],
  ['JSON', json('"data": {"a": 1,\n"a": 1}'), 'file:5: document 1'],
  ['JSON, spelt with an escape', json('"a": 1,\n"\\u0061": "\\u003A"'), 'file:5: document 1'],
  ['a stream of JSON', json('"a": 1') + json('"kind": "X"'), 'file:9: document 2'],
])('a repeated key in %s is refused with its line', (_, text, place) => {
  expect(() => objectsIn(text)).toThrow(`${place}: Map keys must be unique`);
});

test('a problem in JSON names its line and document', () => {
  const [, second] = manifestsOf([parseManifests('file', json('"a": 1') + json('"b": [1,\n2]'))]);
  expect(second.error({ path: ['b', 1], message: 'is odd' }).message).toBe(
    'file:10: document 2: b[1]: is odd',
  );
  expect(() => objectsIn(json('"a": [1}'))).toThrow(/^file:4: document 1: /);
});

test('JSON with a comment and a trailing comma is read as YAML', () => {
  expect(objectsIn(json('"a": 1, # one'))).toEqual(objectsIn(json('"a": 1')));
});

test('JSON gives the same objects as when it is read as YAML', () => {
  const sameEitherWay = (value, indent) => {
    const text = JSON.stringify({ apiVersion: 'v1', kind: 'X', value }, undefined, indent);
    expect(objectsIn(text)).toEqual(objectsIn(`--- ${text}`));
  };
  fc.assert(fc.property(fc.jsonValue(), fc.nat(4), sameEitherWay), { seed: 1 });
});

test('an alias takes the last anchor of its name before it, and keys may override several merges', () => {
  const text = `${HEAD}a: &x {k: 1}\nb: *x\nc: &x {k: 2, l: 2}\nd: &y {m: *x}\ne: {<<: *x, <<: *y, l: 3}\n`;
  expect(objectsIn(text)).toMatchObject([{ b: { k: 1 }, e: { k: 2, l: 3, m: { k: 2 } } }]);
  expect(() => objectsIn(`${HEAD}a: *x\nb: &x 1\n`)).toThrow('has no anchor before it');
  expect(() => objectsIn(`${HEAD}a: &x [*x]\n`)).toThrow('cannot expand its aliases');
});

test.each([
  ['LIST', 'List'],
  ['Podlist', 'PodList'],
])('the kind %s is refused, since its items would be passed over', (kind, meant) => {
  expect(() => objectsIn(`apiVersion: v1\nkind: ${kind}\nitems: []\n`)).toThrow(
    `file:2: document 1: kind: must be spelt ${meant}`,
  );
});

test.each(['a: *typo', '<<: *typo'])('an alias without an anchor is named with its own line: %s', (line) => {
  expect(() => parseManifests('f', `apiVersion: v1\nkind: ConfigMap\ndata:\n  ${line}\n`)).toThrow(
    'f:4: document 1: the alias *typo has no anchor before it',
  );
});
