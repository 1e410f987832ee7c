import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileMatch } from '../../src/policy/feature-match.ts';
import { covers, readsOf } from '../../src/policy/feature-reads.ts';
import { trimNode, trimNodeFeature } from '../../src/state/trim-node.ts';
import { discoveredFeatures, judgeFeatures } from '../../src/rules/node-features.ts';
import { compile, gate, nodeFeature, rule, term } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';

const NAMES = ['a', 'b', 'c', '1', '7', 'constructor'];
const name = fc.constantFrom(...NAMES);
const expression = fc.oneof(
  fc.record({ op: fc.constantFrom('Exists', 'DoesNotExist') }),
  fc.record({ op: fc.constantFrom('In', 'NotIn', 'InRegexp'), value: fc.array(name, { minLength: 1 }) }),
  fc.record({ op: fc.constantFrom('Gt', 'Lt'), value: fc.constant(['3']) }),
);
const terms: fc.Arbitrary<any[]> = fc.array(
  fc.record(
    {
      feature: fc.constantFrom('my.feature', 'My.Feature'),
      matchExpressions: fc.dictionary(name, expression, { maxKeys: 2 }),
      matchName: expression,
    },
    { requiredKeys: ['feature'] },
  ),
  { minLength: 1, maxLength: 2 },
);
const set = (elements) => fc.record({ 'my.feature': fc.record({ elements }) });
const texts = fc.dictionary(name, fc.oneof(name, fc.constant(5)));
const features = fc.record(
  {
    flags: set(fc.dictionary(name, fc.constant({}))),
    attributes: set(texts),
    instances: set(fc.array(fc.record({ attributes: texts }), { maxLength: 2 })),
  },
  { requiredKeys: [] },
);
const node = trimNode(nodeManifest('n'));
const trimmed = (published, reads) =>
  published.map((each, index) => trimNodeFeature(nodeFeature('n', each, `part-${index}`), reads));

test('what is kept for some terms, or for terms that cover them, gives the verdict of the whole NodeFeatures', () => {
  const everything = readsOf(NAMES.map((each) => term('my.feature', each, 'Exists')));
  fc.assert(
    fc.property(terms, terms, fc.array(features, { maxLength: 3 }), (matchFeatures, others, published) => {
      const match = compileMatch({ name: 'r', taints: [], matchFeatures });
      const verdict = (reads) => {
        const found = judgeFeatures(match, node, trimmed(published, reads), []);
        return typeof found === 'boolean' ? found : 'unknown';
      };
      const [own, theirs] = [readsOf(matchFeatures), readsOf(others)];
      expect(verdict(own)).toBe(verdict(everything));
      expect(verdict(covers(theirs, own) ? theirs : own)).toBe(verdict(everything));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('of 3,500 kernel options, those that are named are kept, and one for each matchName', () => {
  const elements = Object.fromEntries(Array.from({ length: 3500 }, (_, index) => [`OPTION_${index}`, 'y']));
  const reads = readsOf([
    term('kernel.config', 'OPTION_9', 'Exists'),
    { feature: 'kernel.config', matchName: { op: 'InRegexp', value: ['^OPTION_2'] } },
  ]);
  const [kept] = trimmed([{ attributes: { 'kernel.config': { elements } } }], reads);
  expect(kept.features.get('kernel.config').maps).toEqual([{ OPTION_2: 'y', OPTION_9: 'y' }]);
});

test('dry runs are read for, and so is a rule that a dry run would put out of force', () => {
  const reading = (element) => ({ matchFeatures: [term('kernel.config', element, 'Exists')] });
  const policies = compile(
    rule('live', ['example.com/shared:NoSchedule'], reading('LIVE')),
    rule('trial', ['example.com/trial:NoSchedule'], { ...reading('TRIAL'), dryRun: true }),
    gate('shared', { dryRun: true }),
  );
  expect(policies.dryRuns?.switchedOn.invalid.has('NodeTaintRule/live')).toBe(true);
  expect(discoveredFeatures(policies).get('kernel.config')?.elements).toEqual(new Set(['LIVE', 'TRIAL']));
});
