import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sharing } from '../../src/state/sharing.ts';

const parsing = () => {
  const trim = sharing((text: string) => JSON.parse(text));
  return (value) => trim(JSON.stringify(value), undefined);
};

test('pods that are alike hold one copy of what they have in common', () => {
  const keep = parsing();
  const [a, b] = ['a', 'b'].map((name) => keep({ name, tolerations: [{ key: 'k' }], labels: { name } }));
  expect(b.tolerations).toBe(a.tolerations);
  expect([a.labels, b.labels]).toEqual([{ name: 'a' }, { name: 'b' }]);
});

test('no object comes out changed, then or later', () => {
  const key = fc.constantFrom('a', 'b', '0', '__proto__', 'length');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      fc.constantFrom(0, '0', null),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 2 }),
    ),
  }));
  fc.assert(
    fc.property(fc.array(value), (values) => {
      expect(JSON.stringify(values.map(parsing()))).toBe(JSON.stringify(values));
    }),
    { seed: 14, numRuns: 500 },
  );
});
