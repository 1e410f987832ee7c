import { Session } from 'node:inspector/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parsePolicy } from '../../src/policy/parse.ts';
import { nodeSchema, podSchema } from '../../src/scheduling/objects.ts';
import { isSatisfiable } from '../../src/scheduling/satisfiability.ts';
import { satisfies } from '../../src/scheduling/selectors.ts';
import { daemonSet, placement, pod, requirement, term } from '../builders.ts';
import { admit, contextOf } from './admit.ts';
import { AS_KUBELET, MISTYPED, OBJECTS, POLICIES, SPECS, times } from './large-objects.ts';

const session = new Session();
beforeAll(async () => {
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
});
afterAll(() => session.disconnect());

/** The calls and blocks that V8 counts, in the program and the libraries that it parses with. */
async function stepsOf(work) {
  await session.post('Profiler.takePreciseCoverage');
  work();
  const { result } = await session.post('Profiler.takePreciseCoverage');
  return result
    .filter(({ url }) => /\/src\/|\/zod\/|\/re2js\//.test(url))
    .flatMap(({ functions }) => functions.flatMap(({ ranges }) => ranges))
    .reduce((sum, { count }) => sum + count, 0);
}

test('the work for a review is linear in the size of the object and its source, whatever their shapes', async () => {
  const shapes = [fc.constantFrom(...Object.keys(OBJECTS)), fc.constantFrom(...Object.keys(SPECS))] as const;
  const examples = [
    ...Object.keys(OBJECTS).map((name) => [name, 'selector keys', 2000]),
    ...Object.keys(SPECS).map((name) => [name, name, 900]),
  ] as [string, string, number][];
  await fc.assert(
    fc.asyncProperty(...shapes, fc.integer({ min: 600, max: 3000 }), async (shape, source, n) => {
      const [object, context] = [OBJECTS[shape](n), contextOf(POLICIES, SPECS[source](n, 'source'))];
      const steps = await stepsOf(() => admit(object, context, AS_KUBELET));
      expect(steps).toBeGreaterThan(0);
      expect(steps).toBeLessThan(1000 * n);
    }),
    { seed: 1, numRuns: 50, examples, endOnFailure: true },
  );
}, 60_000);

test.each(Object.keys(MISTYPED))('reading stops at the first of many %s', (shape) => {
  const object = MISTYPED[shape](1000);
  expect((object.kind === 'Node' ? nodeSchema : podSchema).safeParse(object).error?.issues).toHaveLength(1);
  expect(admit(object, contextOf(POLICIES)).unreadable.path.at(-1).toString()).toBe('0');
});

test.each([
  ['terms', 40, 'terms', 40, '1000 terms or 128 KiB'],
  ['In and NotIn', 5000, 'terms', 3, '1000 terms or 128 KiB'],
  ['ordinary', 1, 'selector keys', 10_000, '64 KiB'],
  ['terms', 12_000, 'selector keys', 1, '512 KiB'],
])('past a limit, %s (%i) with %s (%i) gets its tolerations and a warning', (shape, n, source, m, limit) => {
  const { patch, warnings } = admit(OBJECTS[shape](n), contextOf(POLICIES, SPECS[source](m, 'source')));
  expect(patch.map(({ path }) => path)).toEqual([expect.stringContaining('/spec/tolerations')]);
  expect(warnings).toEqual([expect.stringContaining(`over the limit of ${limit}`)]);
});

test('a large pod inherits, and a merge just under the limit is not made twice', () => {
  expect(admit(OBJECTS['selector keys'](20_000), contextOf(POLICIES)).spec.nodeSelector.pool).toBe('ops');
  const context = contextOf(POLICIES, SPECS.terms(30, 'source'));
  const { result, warnings } = admit(OBJECTS.terms(30), context);
  expect(warnings).toEqual([expect.stringContaining('must now match both')]);
  expect(admit(result, context)).toMatchObject({ patch: [], warnings: [] });
});

test('a DaemonSet keeps what it inherited when its source outgrows the limit', () => {
  const policies = [placement('p', { targets: [{ namespace: 'default', narrowDaemonSets: true }] })];
  const { result } = admit(daemonSet('d'), contextOf(policies));
  const grown = contextOf(policies, SPECS['selector keys'](10_000, 'source'));
  expect(admit(result, grown, { operation: 'UPDATE' }).patch).toEqual([]);
});

test('thousands of tolerations are inherited once', () => {
  const context = contextOf([placement('p')], SPECS.tolerations(2000, 'source'));
  const { result, spec } = admit(pod('p', { spec: SPECS.tolerations(2000, 'own') }), context);
  expect(spec.tolerations).toHaveLength(4000);
  expect(admit(result, context).patch).toEqual([]);
});

test('requirements are satisfiable exactly when some value meets them all', () => {
  const values = fc.array(fc.constantFrom('1', '2', '3', '4', 'a'), { maxLength: 3 });
  const operator = fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt', 'Odd');
  const one = fc.tuple(operator, values).map(([op, list]) => requirement('k', op, ...list));
  fc.assert(
    fc.property(fc.array(one, { minLength: 1, maxLength: 4 }), (matchExpressions) => {
      const canHold = [undefined, 'a', 'b', ...times(6, String)].some((value) =>
        matchExpressions.every((each) => satisfies(value, each)),
      );
      expect(isSatisfiable({ terms: [{ matchExpressions }] })).toBe(canHold);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

const withPatterns = (rules, patterns): any =>
  parsePolicy('NodeTaintRule', 'r', {
    rules: times(rules, (i) => ({ name: `r${i}`, matchFeatures: [term('f', 'e', 'InRegexp', ...patterns)] })),
  });

test("the limit on patterns is summed over a policy's rules, and leaves room for hundreds of ordinary ones", () => {
  const large = times(10, () => '[a-z]{900}');
  expect(withPatterns(1, large).problem).toBeUndefined();
  expect(withPatterns(6, large).problem.message).toContain('limit of 50000 instructions');
  expect(
    withPatterns(
      3,
      times(256, (i) => `(?i)^pool-${i}-[a-z0-9]{1,8}$`),
    ).problem,
  ).toBeUndefined();
});

test('a policy is loaded or refused in bounded work, whatever its patterns', async () => {
  const atoms = [
    'a',
    '[a-z]{900}',
    '(ab|cd){0,500}',
    '((a{9}){9}){9}',
    '\\pL',
    '(?i)[B-\\x{1E942}]',
    '(',
    `(${'x'.repeat(900)}){1000}`,
  ];
  const sizes = [
    fc.integer({ min: 1, max: 100 }),
    fc.integer({ min: 1, max: 256 }),
    fc.integer({ min: 1, max: 32 }),
  ] as const;
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...atoms), ...sizes, async (atom, repeats, values, rules) => {
      const pattern = atom.repeat(Math.min(repeats, Math.floor(1024 / atom.length)));
      expect(
        await stepsOf(() =>
          withPatterns(
            rules,
            times(values, () => pattern),
          ),
        ),
      ).toBeLessThan(20_000_000);
    }),
    {
      seed: 1,
      numRuns: 30,
      examples: atoms.map((atom): [string, number, number, number] => [atom, 1, 4, 1]),
      endOnFailure: true,
    },
  );
}, 60_000);
