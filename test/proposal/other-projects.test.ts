import { expect, test } from 'vitest';
import { app, daemonSet, gate, requirement, taint, term } from '../builders.ts';
import { nodePool, proposed, WINDOWS } from './proposals.ts';

const TAINT = taint('readiness.k8s.io/net=pending:NoSchedule');
const NET = { type: 'example.com/Net', requiredStatus: 'True' };
const readinessRule = (spec = {}, name = 'net') => ({
  apiVersion: 'readiness.node.x-k8s.io/v1alpha1',
  kind: 'NodeReadinessRule',
  metadata: { name },
  spec: { conditions: [NET], enforcementMode: 'bootstrap-only', taint: TAINT, nodeSelector: {}, ...spec },
});
const nidhogg = (config = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'nidhogg', namespace: 'ops' },
  data: {
    'config.json': JSON.stringify({ daemonsets: [{ namespace: 'default', name: 'kiam' }], ...config }),
  },
});
const featureRule = (...rules) => ({
  apiVersion: 'nfd.k8s-sigs.io/v1alpha1',
  kind: 'NodeFeatureRule',
  metadata: { name: 'nfd' },
  spec: { rules },
});
const kiam = daemonSet('kiam', {
  labels: { version: '4' },
  spec: { nodeSelector: { 'kubernetes.io/os': 'linux' } },
});
const matchFeatures = [term('kernel.loadedmodule', 'dummy', 'Exists')];

test('a NodeReadinessRule becomes a gate that waits for its conditions, for as long as it takes', () => {
  const nodeSelector = { matchLabels: { role: 'worker' } };
  expect(
    proposed([readinessRule({ enforcementMode: 'continuous', nodeSelector, dryRun: true })]).specs,
  ).toEqual({
    net: {
      taint: TAINT,
      waitFor: [{ nodeCondition: { type: NET.type, status: 'True' } }],
      nodeSelector,
      taintNewNodes: true,
      onTimeout: 'Keep',
      closeAgain: { when: ['AgentUnready'] },
      dryRun: true,
    },
  });
});

test("nidhogg's DaemonSets become gates with its taints, found by their selectors", () => {
  const config = {
    nodeSelector: ['role in (a, b),!spot'],
    taintNamePrefix: 'example.com',
    taintRemovalDelayInSeconds: 10,
  };
  expect(proposed([nidhogg(config), kiam]).specs).toEqual({
    'default.kiam': {
      taint: taint('example.com/default.kiam:NoSchedule'),
      agents: [{ namespace: 'default', ...app('kiam') }],
      nodeSelector: {
        matchExpressions: [requirement('role', 'In', 'a', 'b'), requirement('spot', 'DoesNotExist')],
      },
      taintNewNodes: true,
      settleTime: '10s',
      onTimeout: 'Keep',
      closeAgain: { when: ['AgentUnready'] },
    },
  });
});

test("with no nodeSelector nidhogg goes by the DaemonSet's, and so does the gate", () => {
  const { specs } = proposed([nidhogg(), kiam, nodePool('a'), nodePool('win', { requirements: WINDOWS })]);
  expect(specs['default.kiam'].nodeSelector.matchExpressions).toEqual([
    requirement('kubernetes.io/os', 'In', 'linux'),
  ]);
});

test('of a NodeFeatureRule, only what taints is taken', () => {
  const taints = [taint('example.com/dummy:NoSchedule')];
  const rules = [
    { name: 'labels', labels: { a: 'b' }, matchFeatures },
    { name: 'both', labels: { a: 'b' }, taints, matchFeatures },
  ];
  expect(proposed([featureRule(...rules)]).specs).toEqual({
    nfd: { rules: [{ name: 'both', taints, matchFeatures }] },
  });
});

test.each([
  [
    'conditionPolicy anyOf',
    [readinessRule({ conditionPolicy: 'anyOf', conditions: [NET, { ...NET, type: 'B' }] })],
  ],
  [
    'a node without example.com/Net passes',
    [readinessRule({ conditions: [{ ...NET, defaultStatus: 'True' }] })],
  ],
  ['enforcementMode', [readinessRule({ enforcementMode: 'sometimes' })]],
  ['are reserved', [readinessRule({ taint: taint('node.kubernetes.io/x:NoSchedule') })]],
  ['StartupGate/mine covers it already', [readinessRule(), gate('mine', { taint: TAINT })]],
  ['That DaemonSet was not found', [nidhogg()]],
  ['no nodeSelector for "cores>4"', [nidhogg({ nodeSelector: ['cores>4'] }), kiam]],
  [
    'NFD never sets such a key',
    [featureRule({ name: 'a', taints: [taint('bare:NoSchedule')], matchFeatures })],
  ],
  ['the rule always', [featureRule({ name: 'always', taints: [taint('example.com/a:NoSchedule')] })]],
])('what is not translated says %j', (why, objects) => {
  expect(proposed(objects)).toMatchObject({ proposal: { drafts: [] }, notes: expect.stringContaining(why) });
});

test.each([
  ['the unknown field later', [readinessRule({ later: 1 })]],
  [
    'enforcementMode continuous',
    [readinessRule({ enforcementMode: 'continuous', taint: { ...TAINT, effect: 'NoExecute' } })],
  ],
  ['tainting again', [nidhogg({ taintEffect: 'NoExecute' }), kiam]],
])('a gate says that %s does not carry over', (what, objects) => {
  const { proposal, notes } = proposed(objects);
  expect([proposal.drafts.length, notes]).toEqual([
    1,
    expect.stringContaining(`Does not carry over: ${what}`),
  ]);
});

test('the taint of a rule that is not translated is still left to the rule', () => {
  const reporter = daemonSet('reporter', { spec: { tolerations: [{ key: TAINT.key, operator: 'Exists' }] } });
  const rule = readinessRule({ conditions: [{ ...NET, defaultStatus: 'True' }] });
  const pool = nodePool('a', { startupTaints: [`${TAINT.key}=pending:NoSchedule`] });
  expect(proposed([rule, reporter, pool]).specs.reporter.removal).toBe('External');
});

test("a NodeFeatureRule of OpenShift's, as large as NFD's sample, is translated, and a refusal names the field", () => {
  const withTerms = (length) => ({
    ...featureRule({
      name: 'big',
      taints: [taint('example.com/a:NoSchedule')],
      matchFeatures: Array.from({ length }, () => matchFeatures[0]),
    }),
    apiVersion: 'nfd.openshift.io/v1alpha1',
  });
  expect(proposed([withTerms(18)]).specs.nfd.rules[0].matchFeatures).toHaveLength(18);
  expect(proposed([withTerms(33)]).notes).toContain('big in NodeFeatureRule nfd. matchFeatures: ');
});
