import { expect, test } from 'vitest';
import { customResourceDefinition } from '../../src/policy/crd.ts';
import { durationMs } from '../../src/policy/duration.ts';
import { KIND_NAMES } from '../../src/policy/kinds.ts';
import { parseStoredPolicy } from '../../src/policy/parse.ts';
import { compilePolicies } from '../../src/policy/policy-set.ts';
import { formatProblem } from '../../src/policy/problems.ts';
import { compareText } from '../../src/scheduling/objects.ts';
import { compile, gate, gateTaint, placement, rule } from '../builders.ts';

const problems = (...policies) =>
  Object.fromEntries(
    [...compile(...policies).invalid.values()].map(({ name, problem }) => [name, formatProblem(problem)]),
  );

test.each([
  [gate('p', { agents: [{}] }), 'spec.agents[0]: a pod matcher needs'],
  [gate('p', { agents: [{ podSelector: {} }] }), 'spec.agents[0].podSelector: a selector needs'],
  [gate('p', { agents: [{ podSelector: { matchLabel: { a: 'b' } } }] }), 'matchLabel: unknown field'],
  [gate('p', { agents: [{ podSelector: { matchLabels: { a: 'b,c=d' } } }] }), 'must be letters, digits'],
  [gate('p', { agents: [{ podSelector: { matchLabels: { a: true } } }] }), 'put it in quotes'],
  [
    gate('p', { taint: { key: 'node.kubernetes.io/not-ready' } }),
    'spec.taint.key: taintkeeper.dev/remediation and',
  ],
  [gate('p', { settleTime: '5 minutes' }), 'spec.settleTime: must be a duration'],
  [placement('p', { targets: undefined }), 'spec.targets: is required'],
])('a bad policy is refused with its field and cause: %#', (policy, expected) => {
  expect(problems(policy).p).toContain(expected);
});

test('a cycle of `after` makes its gates invalid, and leaves the others in force', () => {
  const policies = [gate('a', { after: ['b'] }), gate('b', { after: ['a'] }), gate('c', { after: ['a'] })];
  expect(Object.keys(problems(...policies))).toEqual(['a', 'b']);
  expect(compile(...policies).gates).toMatchObject([{ name: 'c', unknownAfter: ['a'] }]);
});

test('a gate cannot come after one that shares its taint', () => {
  expect(problems(gate('a'), gate('b', { taint: gateTaint('a'), after: ['a'] })).b).toContain('cycle');
});

test("durations are Go's", () => {
  expect(['0', '90s', '1h30m', '1.5s', '250ms'].map(durationMs)).toEqual([0, 90_000, 5_400_000, 1500, 250]);
});

test('an unknown field deeper in a stored gate, or in a stored rule, makes it invalid, and the key stays guarded', () => {
  const stored = [
    parseStoredPolicy('StartupGate', 'g', { taint: { key: 'k', later: 1 }, agents: [{ namespace: 'a' }] }),
    parseStoredPolicy('NodeTaintRule', 'r', { ...rule('r', []).spec, later: 1 }),
    parseStoredPolicy('NodeRemediation', 'n', { later: 1 }),
  ];
  const { invalid, guardedKeys } = compilePolicies(stored);
  expect([invalid.size, guardedKeys.has('k')]).toEqual([3, true]);
});

test('a field that an earlier release does not know has no default in the CRD', () => {
  const defaults = (schema, path) => [
    ...('default' in schema ? [path] : []),
    ...Object.entries({ ...schema.properties, ...(schema.items && { '[]': schema.items }) }).flatMap(
      ([name, field]) => defaults(field, `${path}.${name}`),
    ),
  ];
  const found = KIND_NAMES.flatMap((kind) =>
    defaults(customResourceDefinition(kind).spec.versions[0]!.schema.openAPIV3Schema.properties.spec, kind),
  );
  expect(found.toSorted(compareText)).toEqual([
    'NodeRemediation',
    ...['dryRun', 'effect', 'fenced'].map((name) => `NodeRemediation.${name}`),
    ...['dryRun', 'maxNoExecuteNodes', 'rules.[].taints', 'tolerate'].map((name) => `NodeTaintRule.${name}`),
    ...['dryRun', 'inherit', 'priority', 'targets.[].narrowDaemonSets'].map(
      (name) => `PlacementPolicy.${name}`,
    ),
    ...[
      'after',
      'dryRun',
      'onTimeout',
      'readinessTimeout',
      'removal',
      'schedulingTimeout',
      'settleTime',
      'taint.effect',
      'taintNewNodes',
      'tolerate',
    ].map((name) => `StartupGate.${name}`),
  ]);
});
