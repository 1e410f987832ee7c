import { expect, test } from 'vitest';
import { formatProblem } from '../../src/policy/problems.ts';
import { compile, gate, modules, nodeFeature, policy, rule, taint, term } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const ATTRIBUTES = {
  n: '5',
  yes: 'true',
  no: 'false',
  text: 'abc',
  kernel: '5.15.0-91-generic',
  big: '9007199254740993',
};
const DEVICES = [
  { vendor: '10de', class: '0300' },
  { vendor: '8086', class: '0200' },
];

function verdict(match) {
  const scene = newScene(policy('NodeTaintRule', 'r', { rules: [{ name: 'r', ...match }] }));
  scene.addNode('n', [], { pool: 'gpu' }).status.allocatable = { memory: '32Gi', cpu: '3920m' };
  scene.nodeFeatures = [
    nodeFeature('n', { ...modules('dummy'), attributes: { 'My.Feature': { elements: ATTRIBUTES } } }),
    nodeFeature(
      'n',
      {
        ...modules('second'),
        instances: { 'pci.device': { elements: DEVICES.map((attributes) => ({ attributes })) } },
      },
      'more',
    ),
  ];
  expect([...scene.view().policies.invalid.values()]).toEqual([]);
  return { matched: true, unknown: 'unknown' }[scene.states()[0]] ?? false;
}

test.each([
  ['n Exists', true],
  ['absent Exists', false],
  ['constructor Exists', false],
  ['absent DoesNotExist', true],
  ['n DoesNotExist', false],
  ['text In x abc', true],
  ['text In x', false],
  ['absent In x', false],
  ['text NotIn x', true],
  ['text NotIn abc', false],
  ['absent NotIn x', false],
  ['text InRegexp ^x b', true],
  ['text InRegexp ^b', false],
  ['text InRegexp (?i)ABC', true],
  ['n Gt 4', true],
  ['n Gt 5', false],
  ['n Ge 5', true],
  ['n Lt 5', false],
  ['n Le 5', true],
  ['n Gt -1', true],
  ['big Gt 9007199254740992', true],
  ['text Gt 1', 'unknown'],
  ['absent Gt 1', false],
  ['n GtLt 4 6', true],
  ['n GtLt 5 6', false],
  ['n GeLe 5 6', true],
  ['n GeLe 6 7', false],
  ['n GeLe 5 5', true],
  ['yes IsTrue', true],
  ['no IsTrue', false],
  ['no IsFalse', true],
  ['text IsFalse', false],
  ['absent IsFalse', false],
])('%s is %s', (text, expected) => {
  expect(verdict({ matchFeatures: [term('my.FEATURE', ...(text.split(' ') as [string, string]))] })).toBe(
    expected,
  );
});

test.each([
  ['Ge', ['5.15'], true],
  ['Gt', ['5.15'], false],
  ['Gt', ['5.9'], true],
  ['Lt', ['v6'], true],
  ['GeLe', ['5.4', '5.15.0-1'], true],
])('as a version, 5.15.0-91-generic %s %j is %s', (op, value, expected) => {
  const matchExpressions = { kernel: { op, value, type: 'version' } };
  expect(verdict({ matchFeatures: [{ feature: 'my.feature', matchExpressions }] })).toBe(expected);
});

const device = (vendor, type) => ({
  feature: 'pci.device',
  matchExpressions: { vendor: { op: 'In', value: [vendor] }, class: { op: 'In', value: [type] } },
});
const [YES, NO, ERROR] = [
  term('node.label', 'pool', 'Exists'),
  term('node.label', 'x', 'Exists'),
  term('node.label', 'pool', 'Gt', '1'),
];
const anyOf = (...terms) => terms.map((each) => ({ matchFeatures: [each] }));

test.each([
  ['one instance satisfies all', { matchFeatures: [device('10de', '0300')] }, true],
  ['two instances satisfy one each', { matchFeatures: [device('10de', '0200')] }, false],
  [
    'flags from two NodeFeatures',
    { matchFeatures: ['dummy', 'second'].map((name) => term('kernel.loadedmodule', name, 'Exists')) },
    true,
  ],
  ['In on a flag', { matchFeatures: [term('kernel.loadedmodule', 'dummy', 'In', '')] }, false],
  ['NotIn on a flag', { matchFeatures: [term('kernel.loadedmodule', 'dummy', 'NotIn', 'x')] }, false],
  ['a missing feature', { matchFeatures: [term('usb.device', 'x', 'DoesNotExist')] }, false],
  [
    'matchName',
    { matchFeatures: [{ feature: 'kernel.loadedmodule', matchName: { op: 'InRegexp', value: ['^sec'] } }] },
    true,
  ],
  [
    'matchName with no such name',
    { matchFeatures: [{ ...YES, matchName: { op: 'In', value: ['x'] } }] },
    false,
  ],
  ['matchAny', { matchFeatures: [YES], matchAny: anyOf(NO, YES) }, true],
  ['matchAny with no match', { matchFeatures: [YES], matchAny: anyOf(NO) }, false],
  ['an error beside a match in matchAny', { matchAny: anyOf(ERROR, YES) }, true],
  ['an error beside a match', { matchFeatures: [ERROR, YES] }, 'unknown'],
  ['a condition', { matchFeatures: [term('node.condition', 'Ready', 'In', 'True')] }, true],
  ['node info', { matchFeatures: [term('node.info', 'bootID', 'In', 'boot-1')] }, true],
  [
    'quantities',
    {
      matchFeatures: [
        term('node.allocatable', 'memory', 'Ge', '34359738368'),
        term('node.allocatable', 'cpu', 'GtLt', '3', '4'),
      ],
    },
    true,
  ],
])('%s', (_, match, expected) => {
  expect(verdict(match)).toBe(expected);
});

test('a pattern that would make a backtracking engine run for ever is answered', () => {
  const scene = newScene(rule('r', [], { matchFeatures: [term('node.label', 'a', 'InRegexp', '^(a+)+$')] }));
  scene.addNode('n', [], { a: `${'a'.repeat(62)}b` });
  expect(scene.states()).toEqual([]);
});

const withTerm = (...args: [string, string, string, ...string[]]) => [
  rule('r', [], { matchFeatures: [term(...args)] }),
];

test.each([
  ['take no value', withTerm('f', 'e', 'Exists', 'x')],
  ['GtLt and GeLe two', withTerm('f', 'e', 'GtLt', '1')],
  ['must be below the second', withTerm('f', 'e', 'GtLt', '2', '2')],
  ['must not be above the second', withTerm('f', 'e', 'GeLe', '3', '2')],
  ['"1.5" is not an integer', withTerm('f', 'e', 'Gt', '1.5')],
  ['not an RE2 pattern', withTerm('f', 'e', 'InRegexp', '(?=x)')],
  ['rule.matched is not supported', withTerm('Rule.Matched', 'e', 'IsTrue')],
  ['needs matchExpressions', [rule('r', [], { matchFeatures: [{ feature: 'node.label' }] })]],
  ["the Node's own features are", withTerm('node.labels', 'e', 'Exists')],
  ['needs a term', [rule('r', [], { matchFeatures: [] })]],
  ['reserved', [rule('r', ['node.kubernetes.io/unreachable:NoExecute'])]],
  ['NoSchedule', [rule('r', ['a:Never'])]],
  ['the taint of StartupGate/g', [gate('g'), rule('r', ['example.com/g:NoExecute'])]],
  [
    'NodeTaintRule/first sets a=1:NoSchedule',
    [rule('first', ['a=1:NoSchedule']), rule('r', ['a=2:NoSchedule'])],
  ],
])('a bad rule is named with its cause: %s', (cause, policies) => {
  const { invalid } = compile(...policies);
  expect([...invalid.keys()]).toEqual(['NodeTaintRule/r']);
  const message = formatProblem(invalid.get('NodeTaintRule/r')!.problem);
  expect([message.includes(cause), message.endsWith('(rule "r")')]).toEqual([true, true]);
});

test('a rule in force is not displaced by an older one that is edited to clash with it', () => {
  const ready = (observedGeneration) => ({
    conditions: [{ type: 'Ready', status: 'True', observedGeneration }],
  });
  const stored = (name, text, generation) => ({
    ...rule(name, [text]),
    metadata: { name, generation },
    status: ready(1),
  });
  const { rules } = newScene(stored('a', 'k=1:NoSchedule', 2), stored('b', 'k=2:NoSchedule', 1)).view()
    .policies;
  expect(rules.flatMap(({ entries }) => entries[0].taints)).toEqual([taint('k=2:NoSchedule')]);
});
