import { expect, test } from 'vitest';
import { WHITELIST_ANNOTATION } from '../../src/policy/names.ts';
import { presetPolicy } from '../../src/policy/presets.ts';
import { affinity, app, daemonSet, gate, gateTaint, requirement, rule, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { CASES } from './cases.ts';
import {
  findingOf,
  fixture,
  nodePool,
  onOs,
  outcomesOf,
  ownDeployment,
  reasonsOf,
  rehearsed,
} from './inventories.ts';

const gated = (...names) => nodePool('pool', { startupTaints: names.map(gateTaint) });
const stepsOf = ({ groups }) =>
  groups[0].timeline.slice(1).map(({ afterMs, type, names }) => `${afterMs / 1000} ${type} ${names}`);
const LINUX = { spec: { nodeSelector: { 'kubernetes.io/os': 'linux' } } };

test.each(Object.entries(CASES))('%s', (name, expected) => {
  const result = rehearsed(...fixture(`plan/${name}`));
  expect({
    outcomes: outcomesOf(result),
    problems: reasonsOf(result),
    notes: reasonsOf(result, 'note'),
    rolls: result.rolls,
  }).toEqual(expected);
});

test('agents start in the order of their gates, and the rest when the node is open', () => {
  const result = rehearsed(
    gated('cni', 'logs'),
    gate('cni', { settleTime: '30s' }),
    gate('logs', { after: ['cni'] }),
    ...['cni', 'logs', 'other'].map((name) => daemonSet(name)),
  );
  expect(stepsOf(result)).toEqual([
    '0 rolls default/cni,default/logs',
    '0 starts default/cni',
    '30 opens cni',
    '30 starts default/logs',
    '30 opens logs',
    '30 starts default/other',
  ]);
  expect(result).toMatchObject({
    groups: [
      {
        gates: [{ waitsFor: ['default/cni'] }, { waitsFor: ['default/logs'] }],
        heldBack: ['default/logs', 'default/other'],
      },
    ],
    findings: [],
  });
});

test.each([
  [{}, 'times-out, a times-out'],
  [{ onTimeout: 'Keep' }, 'stuck, a stuck'],
  [{ removal: 'External' }, 'stuck, a stuck'],
  [{ removal: 'External', whenNoAgent: 'Skip' }, 'stuck, a stuck'],
  [{ whenNoAgent: 'Skip' }, 'opens, a skipped'],
  [{ holdOpen: true }, 'opens, a opens'],
])('a Windows pool behind a gate for a Linux agent, with %j: %s', (spec, outcome) => {
  const pool = nodePool('win', { ...onOs('windows'), startupTaints: [gateTaint('a')] });
  expect(outcomesOf(rehearsed(pool, gate('a', spec), daemonSet('a', LINUX)))).toEqual({ win: outcome });
});

test("a pool's own taint that keeps an agent off is named with its fix, once for all such pools", () => {
  const pools = ['x', 'y'].map((name) =>
    nodePool(name, { taints: [taint('gpu:NoSchedule')], startupTaints: [gateTaint('a')] }),
  );
  const result = rehearsed(...pools, gate('a', { whenNoAgent: 'Skip' }), daemonSet('a'));
  expect([reasonsOf(result), result.rolls]).toEqual([['NoAgent'], []]);
  const { groups, message, fix } = findingOf(result, 'NoAgent');
  expect(groups).toEqual(['x', 'y']);
  expect(message).toContain('default/a does not tolerate gpu:NoSchedule');
  expect(fix).toMatch(/{key: gpu, operator: Exists, effect: NoSchedule}[^]*from their node pool too/);
});

test.each([
  ['no gate covers it', []],
  ['is a dry run', [gate('a', { dryRun: true })]],
  ['does not select the node', [gate('a', { nodeSelector: { matchLabels: { other: 'x' } } })]],
  ['declares example.com/a=x:NoSchedule', [gate('a', { taint: taint('example.com/a=x:NoSchedule') })]],
])('a startup taint is stuck where: %s', (cause, gates) => {
  const result = rehearsed(gated('a'), daemonSet('a'), ...gates);
  expect(outcomesOf(result)).toEqual({ pool: 'stuck' });
  expect(findingOf(result, 'TaintNeverLifted').message).toContain(cause);
});

test('a known agent lifts its own taint with no gate, and Kubernetes lifts its own', () => {
  const startupTaints = [
    'ebs.csi.aws.com/agent-not-ready:NoExecute',
    'node.kubernetes.io/not-ready:NoSchedule',
  ];
  const pool = nodePool('pool', { startupTaints: startupTaints.map(taint) });
  expect(outcomesOf(rehearsed(pool, ...fixture('agents/aws-ebs-csi')))).toEqual({ pool: 'opens' });
  expect(findingOf(rehearsed(pool), 'TaintNeverLifted').message).toContain('the agent of aws-ebs-csi');
});

test('a known taint that only a gate lifts is stuck, and the fix is its preset', () => {
  const pool = nodePool('pool', { startupTaints: [taint('cni.istio.io/not-ready:NoSchedule')] });
  const agents = fixture('agents/istio-cni');
  expect(findingOf(rehearsed(pool, ...agents), 'TaintNeverLifted').fix).toContain('Add istio-cni');
  expect(outcomesOf(rehearsed(pool, ...agents, presetPolicy('istio-cni')))).toEqual({
    pool: 'opens, istio-cni opens',
  });
});

test('gates that share a taint open together or not at all', () => {
  const sharing = gate('b', { taint: gateTaint('a'), onTimeout: 'Keep' });
  const objects = [gated('a'), gate('a'), sharing, daemonSet('a')];
  expect(outcomesOf(rehearsed(...objects))).toEqual({ pool: 'stuck, a stuck, b stuck' });
  expect(outcomesOf(rehearsed(...objects, daemonSet('b')))).toEqual({ pool: 'opens, a opens, b opens' });
});

test.each([
  ['refuses repair', [daemonSet('a', { metadata: { annotations: { 'taintkeeper.dev/repair': 'false' } } })]],
  ['has the ignore label', [daemonSet('a', { labels: { 'taintkeeper.dev/ignore': 'true' } })]],
  [
    'is in a cluster where repair is off',
    [
      daemonSet('a'),
      ownDeployment({ tolerations: [{ operator: 'Exists' }], containers: [{ args: ['--no-repair'] }] }),
    ],
  ],
])('an agent that %s is not rolled, and its gate times out', (_, workloads) => {
  const result = rehearsed(gated('a'), gate('a'), ...workloads);
  expect([outcomesOf(result), result.rolls]).toEqual([{ pool: 'times-out, a times-out' }, []]);
  expect(reasonsOf(result)).toEqual(expect.arrayContaining(['TimedOut', 'TolerationMissing']));
});

test("a namespace's whitelist keeps the toleration from an agent", () => {
  const annotations = { [WHITELIST_ANNOTATION]: '[{"key": "other", "operator": "Exists"}]' };
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default', annotations } };
  const result = rehearsed(gated('a'), gate('a'), daemonSet('a'), namespace);
  expect([outcomesOf(result), result.rolls]).toEqual([{ pool: 'times-out, a times-out' }, []]);
  expect(reasonsOf(result)).toContain('TolerationForbidden');
});

test("a namespaceSelector goes by the Namespaces' labels", () => {
  const agents = [{ ...app('a'), namespaceSelector: { matchLabels: { team: 'ops' } } }];
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'default', labels: { team: 'ops' } },
  };
  const objects = [gated('a'), gate('a', { agents }), daemonSet('a')];
  expect(rehearsed(...objects).groups[0]?.outcome).toBe('times-out');
  expect(rehearsed(...objects, namespace).groups[0]?.outcome).toBe('opens');
});

test('a NodePool that lists several values is shown by the kind of node that fares worst', () => {
  const pool = nodePool('pool', {
    requirements: [requirement('kubernetes.io/arch', 'In', 'amd64', 'arm64')],
  });
  const agent = daemonSet('a', { spec: { nodeSelector: { 'kubernetes.io/arch': 'amd64' } } });
  const result = rehearsed(pool, gate('a', { taintNewNodes: true }), agent);
  expect(result.groups).toMatchObject([
    { name: 'pool', outcome: 'times-out', kind: ['kubernetes.io/arch=arm64'] },
  ]);
  expect(result.rolls).toEqual(['default/a']);
});

test('an agent that shuns a few instance types runs on a pool that leaves them to the provider', () => {
  const spec = { affinity: affinity([requirement('node.kubernetes.io/instance-type', 'NotIn', 'a1.large')]) };
  expect(outcomesOf(rehearsed(gated('a'), gate('a'), daemonSet('a', { spec })))).toEqual({
    pool: 'opens, a opens',
  });
});

test("a pool's requirements give the labels that other DaemonSets select", () => {
  const pool = nodePool('pool', {
    requirements: [requirement('team', 'In', 'x')],
    startupTaints: [gateTaint('a')],
  });
  const [mine, theirs] = ['x', 'y'].map((team) => daemonSet(team, { spec: { nodeSelector: { team } } }));
  const { groups } = rehearsed(pool, gate('a'), daemonSet('a'), daemonSet('linux', LINUX), mine, theirs);
  expect(groups[0]?.heldBack).toEqual(['default/linux', 'default/x']);
});

test('taintNewNodes passes over a virtual node', () => {
  const node = nodeManifest('fargate', { labels: { 'eks.amazonaws.com/compute-type': 'fargate' } });
  expect(outcomesOf(rehearsed(node, gate('a', { taintNewNodes: true })))).toEqual({ fargate: 'opens' });
});

test('a timeout of centuries is rehearsed, and one of nothing', () => {
  const after = (schedulingTimeout) => stepsOf(rehearsed(gated('a'), gate('a', { schedulingTimeout })))[0];
  expect([after('2000000h'), after('0s')]).toEqual(['7200000000 times-out a', '0 times-out a']);
});

test('a rule that puts back what an agent has lifted does not keep the rehearsal going', () => {
  const text = 'ebs.csi.aws.com/agent-not-ready:NoSchedule';
  const keeper = ownDeployment({
    tolerations: [{ operator: 'Exists' }],
    containers: [{ args: ['--enable-taints'] }],
  });
  const pool = nodePool('pool', { labels: { x: 'y' }, startupTaints: [taint(text)] });
  const steps = stepsOf(rehearsed(pool, keeper, rule('x', [text]), ...fixture('agents/aws-ebs-csi')));
  expect(steps.slice(1)).toEqual([`0 lifted ${text}`, `0 tainted ${text}`]);
});

test('evidence is not assumed while what the gate lets through is kept off and may not be repaired', () => {
  const outcomeWith = (annotations) =>
    rehearsed(
      gate('gpu', { taintNewNodes: true, waitFor: [{ resource: 'gpu' }], tolerate: [app('driver')] }),
      daemonSet('gpu'),
      daemonSet('driver', { metadata: { annotations } }),
      nodeManifest('n'),
    ).groups[0]!.outcome;
  expect([{}, { 'taintkeeper.dev/repair': 'false' }].map(outcomeWith)).toEqual(['opens', 'times-out']);
});
