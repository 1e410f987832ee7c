import { expect, test } from 'vitest';
import { grantsFor } from '../../src/admission/tolerations.ts';
import { ruleReport } from '../../src/diagnosis/reports.ts';
import { StateIndex } from '../../src/diagnosis/state-index.ts';
import { whyPatternsTooLarge } from '../../src/policy/feature-patterns.ts';
import { compile, nodeFeature, rule, term } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const matchFeatures = [term('my.feature', 'e', 'In', 'wins')];
const attribute = (e) => ({ attributes: { 'my.feature': { elements: { e } } } });

function published(source, features) {
  const [namespace, name] = source.split('/');
  const object: any = nodeFeature('n', features, name);
  object.metadata.namespace = namespace;
  if (source === 'nfd/n')
    object.metadata.annotations = { 'nfd.node.kubernetes.io/worker.version': 'v0.18.0' };
  return object;
}

test.each([
  ['a third party overrides the worker', 'a/a', { 'nfd/n': attribute('x') }],
  ["also under the node's name", 'a/n', { 'nfd/n': attribute('x') }],
  ["all of NFD's namespace comes first", 'a/a', { 'nfd/n': {}, 'nfd/z': attribute('x') }],
  ['names count before namespaces', 'a/z', { 'z/a': attribute('x') }],
  ['a flag hides no value', 'nfd/n', { 'z/z': { flags: { 'my.feature': { elements: { e: {} } } } } }],
])('merging: %s', (_, winner, others) => {
  const scene = newScene(rule('r', [], { matchFeatures }));
  scene.addNode('n');
  scene.nodeFeatures = Object.entries({ [winner]: attribute('wins'), ...others }).map(([source, features]) =>
    published(source, features),
  );
  expect(scene.states()).toEqual(['matched']);
});

test.each([
  [{ app: 'nfd-worker' }, { matchFeatures }, 1],
  [{ 'app.kubernetes.io/name': 'node-feature-discovery', role: 'worker' }, { matchFeatures }, 1],
  [{ 'app.kubernetes.io/name': 'node-feature-discovery', role: 'master' }, { matchFeatures }, 0],
  [{ app: 'nfd-worker' }, {}, 0],
])('only the worker is let through, by rules that need it: %j %j', (labels, spec, count) => {
  const subject = { namespace: 'nfd', labels, namespaceLabels: {} };
  expect(grantsFor(subject, compile(rule('r', ['a:NoExecute'], spec)))).toHaveLength(count);
});

test('status lists the taints that NFD drops', () => {
  const keys = [
    'foo',
    'a.kubernetes.io/b',
    'feature.node.kubernetes.io/c',
    'd.feature.node.kubernetes.io/e',
    'example.com/f',
  ];
  const policies = compile(
    rule(
      'r',
      keys.map((key) => `${key}:NoSchedule`),
      { matchFeatures },
    ),
  );
  expect(
    ruleReport(policies.rules[0], { policies, daemonSets: () => [] }, new StateIndex()).ready.message,
  ).toContain('keys foo, a.kubernetes.io/b;');
});

test.each([
  ['the worker', {}, []],
  ['a pod of another namespace', { namespace: 'tenant' }, ['a:NoExecute']],
  ['a pod of no DaemonSet', { ownerReferences: [] }, ['a:NoExecute']],
])("only NFD's own worker holds an eviction off: %s", (_, metadata, taints) => {
  const scene = newScene(rule('r', ['a:NoExecute'], { matchFeatures }));
  scene.addNode('n');
  scene.nodeFeatures = [published('nfd/n', attribute('wins'))];
  scene.startPod('nfd-worker', 'n', true, { namespace: 'nfd', ...metadata });
  expect(scene.settle().taints()).toEqual(taints);
});

test.each(['i', 'sssssssssi'])('a folded range counts against the limit behind the flags %s', (flags) => {
  const value = [`(?${flags})${'[a-\\x{ffff}]'.repeat(6)}`];
  expect(whyPatternsTooLarge({ op: 'InRegexp', value })).toBeDefined();
});
