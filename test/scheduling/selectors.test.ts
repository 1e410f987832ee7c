import { expect, test } from 'vitest';
import { isSatisfiable } from '../../src/scheduling/satisfiability.ts';
import { whyNotSelected } from '../../src/scheduling/affinity.ts';
import { formatSelector, selects } from '../../src/scheduling/selectors.ts';
import { requirement } from '../builders.ts';

test.each([
  [requirement('a', 'In', '1', '2'), true],
  [requirement('b', 'In', ''), false],
  [requirement('b', 'NotIn', '1'), true],
  [requirement('a', 'Gt', '0'), true],
  [requirement('a', 'Lt', '9223372036854775808'), false],
  [requirement('constructor', 'Exists'), false],
  [requirement('toString', 'DoesNotExist'), true],
])('%j selects a=1: %s', (each, expected) => {
  expect(selects({ matchExpressions: [each] }, { a: '1' })).toBe(expected);
});

test("a selector is written in the API server's query syntax", () => {
  const matchExpressions = [requirement('b', 'NotIn', 'x', 'y'), requirement('c', 'DoesNotExist')];
  expect(formatSelector({ matchLabels: { a: '1' }, matchExpressions })).toBe('!c,a=1,b notin (x,y)');
});

test('one term must hold, and an empty term matches no node', () => {
  const node = { name: 'n', labels: { a: '1' } };
  expect(whyNotSelected({ terms: [{}] }, node)).toBe('node affinity');
  expect(
    whyNotSelected({ terms: [{}, { matchFields: [requirement('metadata.name', 'In', 'n')] }] }, node),
  ).toBeUndefined();
  expect(whyNotSelected({ nodeSelector: { a: '2' } }, node)).toBe('nodeSelector');
});

test.each([
  [[requirement('pool', 'NotIn', 'a')], false],
  [[requirement('pool', 'DoesNotExist')], false],
  [[requirement('pool', 'In', 'a', 'b')], true],
  [[requirement('n', 'Gt', '1'), requirement('n', 'Lt', '2')], false],
  [[requirement('n', 'Gt', '1'), requirement('n', 'Lt', '3')], true],
])('pool=a can hold together with %j: %s', (matchExpressions, expected) => {
  expect(isSatisfiable({ nodeSelector: { pool: 'a' }, terms: [{ matchExpressions }] })).toBe(expected);
});
