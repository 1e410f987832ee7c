import { expect, test } from 'vitest';
import { AUTOSCALER_TAINT, KARPENTER_TAINT, SHARED_KEYS } from '../../src/policy/shared-taint.ts';
import { passes } from '../../src/rehearsal/rehearse.ts';
import { affinity, daemonSet, gate, gateTaint, requirement, taint, workload } from '../builders.ts';
import {
  findingOf,
  nodePool,
  outcomesOf,
  ownDeployment,
  reasonsOf,
  rehearsed,
  runningNode,
} from './inventories.ts';

const karpenter = (tag) =>
  workload('Deployment', 'karpenter', {
    spec: { containers: [{ name: 'main', image: `karpenter/controller:${tag}` }] },
  });
const shared = (name, spec = {}) => gate(name, { taint: undefined, taintNewNodes: true, ...spec });
const AGENT = daemonSet('a');
const AUTO_MODE = { nodeClassRef: { group: 'eks.amazonaws.com' } };
const requiring = (...term) =>
  daemonSet('a', { spec: { affinity: affinity(term), tolerations: [{ operator: 'Exists' }] } });

test.each([
  ['a key of its own', gate('a', { taintNewNodes: true }), '1.13.0', 'example.com/a'],
  ['the shared taint before 1.13', shared('a'), '1.12.3', KARPENTER_TAINT.key],
])('a pool that does not list %s fails, with one patch for all such pools', (_, policy, tag, key) => {
  const result = rehearsed(nodePool('p'), nodePool('q'), policy, AGENT, karpenter(tag));
  expect([passes(result), reasonsOf(result)]).toEqual([false, ['NodePoolTaintsWrong']]);
  expect(result.groups[0].launchLoop).toEqual([expect.stringContaining(key)]);
  expect(result.findings[0].message).toContain('node after node');
  expect(result.findings[0].fix).toMatch(new RegExp(`nodepools.karpenter.sh p q .*startupTaints.*${key}`));
});

test.each([
  ['Karpenter is 1.13', [], '1.13.0'],
  ["the pool lists Karpenter's key", [KARPENTER_TAINT], '1.12.0'],
  ['the pool lists the other key', [AUTOSCALER_TAINT], '1.12.0'],
])('the shared taint needs no patch where %s', (_, startupTaints, tag) => {
  const result = rehearsed(nodePool('p', { startupTaints }), shared('a'), AGENT, karpenter(tag));
  expect([outcomesOf(result), result.groups[0].guesses]).toEqual([{ p: 'opens, a opens' }, []]);
  expect(result.findings.filter(({ fix }) => fix.includes('nodepools'))).toEqual([]);
  expect(passes(result)).toBe(true);
});

test("where Karpenter's version cannot be seen, the shared taint passes on a guess, with the patch in a note", () => {
  const result = rehearsed(nodePool('p'), shared('a'), AGENT);
  expect([passes(result), result.groups[0].guesses]).toEqual([true, ['Karpenter is 1.13 or later']]);
  expect(findingOf(result, 'KarpenterVersionUnseen')).toMatchObject({
    severity: 'note',
    fix: expect.stringContaining(KARPENTER_TAINT.key),
  });
});

test("a partly gated pool is told to list the shared taint, but not a gate's own, which would strand its other nodes", () => {
  const pool = nodePool('p', { requirements: [requirement('team', 'In', 'x', 'y')] });
  const spec = { taintNewNodes: true, nodeSelector: { matchLabels: { team: 'x' } } };
  const problems = (policy) => reasonsOf(rehearsed(pool, policy, AGENT, karpenter('1.12.0')));
  expect([problems(gate('a', spec)), problems(shared('a', spec))]).toEqual([
    ['LaunchLoop'],
    ['NodePoolTaintsWrong'],
  ]);
});

test('a dry run that would make Karpenter loop is a note', () => {
  const result = rehearsed(nodePool('p'), gate('a', { taintNewNodes: true, dryRun: true }), AGENT);
  expect(passes(result)).toBe(true);
  expect(findingOf(result, 'LaunchLoop').message).toMatch(/^If the dry runs were in force: /);
});

test.each([[[]], [[shared('a', { nodeSelector: { matchLabels: { team: 'x' } } }), AGENT]]])(
  'a pool may list the shared taint although no gate selects it: %#',
  (objects) => {
    const result = rehearsed(nodePool('p', { startupTaints: [KARPENTER_TAINT] }), ...objects);
    expect([outcomesOf(result), reasonsOf(result)]).toEqual([{ p: 'opens' }, []]);
    expect(findingOf(result, 'NodePoolTaintsWrong')).toBeUndefined();
  },
);

test('a cold start behind the shared taint needs only the tolerations that the chart always gives', () => {
  const objects = [nodePool('p', { startupTaints: [KARPENTER_TAINT] }), shared('a'), AGENT];
  const tolerations = SHARED_KEYS.map((key) => ({ key, operator: 'Exists' }));
  expect(rehearsed(...objects, ownDeployment({ tolerations })).coldStart.outcome).toBe('starts');
  const { fix } = findingOf(rehearsed(...objects, ownDeployment()), 'ColdStartDeadlock');
  for (const key of SHARED_KEYS) expect(fix).toContain(key);
});

test("an Auto Mode pool with the EBS driver's taint is stuck, since the driver shuns it", () => {
  const driver = daemonSet('ebs-csi-node', {
    namespace: 'kube-system',
    spec: {
      tolerations: [{ operator: 'Exists' }],
      affinity: affinity([requirement('eks.amazonaws.com/compute-type', 'NotIn', 'fargate', 'auto')]),
    },
  });
  const startupTaints = [taint('ebs.csi.aws.com/agent-not-ready:NoExecute')];
  const pools = [nodePool('auto', { ...AUTO_MODE, startupTaints }), nodePool('own', { startupTaints })];
  const result = rehearsed(...pools, driver);
  expect(outcomesOf(result)).toEqual({ auto: 'stuck', own: 'opens' });
  expect(result.groups[0].agents[0].why).toContain('the node has eks.amazonaws.com/compute-type=auto');
});

test('a pool that cannot be changed gets no patch', () => {
  const result = rehearsed(nodePool('general-purpose', AUTO_MODE), gate('a', { taintNewNodes: true }), AGENT);
  expect(passes(result)).toBe(false);
  expect(result.findings[0].fix).toMatch(/^# .*cannot change it.*$/);
});

test.each([
  ['eks.amazonaws.com', requirement('eks.amazonaws.com/compute-type', 'In', 'auto')],
  ['karpenter.azure.com', requirement('kubernetes.azure.com/cluster', 'Exists')],
])('an agent may select a label that %s always sets', (group, wanted) => {
  const pool = nodePool('p', { nodeClassRef: { group }, startupTaints: [gateTaint('a')] });
  const result = rehearsed(pool, gate('a', { onTimeout: 'Keep' }), requiring(wanted));
  expect([outcomesOf(result), result.groups[0].guesses]).toEqual([{ p: 'opens, a opens' }, []]);
});

test.each([
  [[]],
  [[runningNode('n', 'p', { labels: { 'karpenter.sh/nodepool': 'p', 'karpenter.sh/initialized': 'true' } })]],
])('an agent that waits for karpenter.sh/initialized never starts behind its gate: %#', (nodes) => {
  const agent = requiring(requirement('karpenter.sh/initialized', 'In', 'true'));
  const result = rehearsed(nodePool('p', { startupTaints: [gateTaint('a')] }), ...nodes, gate('a'), agent);
  expect(outcomesOf(result)).toEqual({ p: 'times-out, a times-out' });
  expect(reasonsOf(result)).toContain('LabelComesAfterGate');
});

test('a gate that selects a label which the pool leaves open is said to open on a guess', () => {
  const key = 'karpenter.k8s.aws/instance-category';
  const policy = gate('a', { nodeSelector: { matchLabels: { [key]: 'g' } } });
  const { groups } = rehearsed(nodePool('p', { startupTaints: [gateTaint('a')] }), policy, AGENT);
  expect(groups).toMatchObject([{ outcome: 'opens', guesses: [expect.stringContaining(key)] }]);
});

test('a pool that runs only a DaemonSet in except is not said to lack its agent', () => {
  const pool = nodePool('pool', { startupTaints: [gateTaint('a')] });
  const elsewhere = daemonSet('a', { spec: { nodeSelector: { pool: 'other' } } });
  const broad = gate('a', { agents: [{ namespace: 'default' }], except: ['default/b'] });
  expect(rehearsed(pool, broad, elsewhere, daemonSet('b')).findings).toEqual([]);
});
