import { expect, test } from 'vitest';
import { app, daemonSet, gate, gateTaint, taint, workload } from '../builders.ts';
import {
  findingOf,
  nodePool,
  outcomesOf,
  ownDeployment,
  reasonsOf,
  rehearsed,
  runningNode,
} from './inventories.ts';

const shared = (name, spec = {}) => gate(name, { taint: undefined, taintNewNodes: true, ...spec });
const TOLERANT = { spec: { tolerations: [{ operator: 'Exists' }] } };
const GPU = nodePool('gpu', { taints: [taint('nvidia.com/gpu:NoSchedule')] });
const cellsOf = ({ groups }) =>
  groups.flatMap((group) =>
    group.agents.map(({ name, role, why }) => [group.name, name, role, why ?? []].flat().join(' ')),
  );

test('each DaemonSet is awaited, runs ungated or does not run on a group, with the reason', () => {
  const policy = shared('all', { agents: [{ namespace: 'default' }], except: ['default/b'] });
  const objects = [
    daemonSet('a', TOLERANT),
    daemonSet('b'),
    daemonSet('c', { namespace: 'other', ...TOLERANT }),
  ];
  expect(cellsOf(rehearsed(nodePool('general'), GPU, policy, ...objects))).toEqual([
    'general default/a awaited',
    'general default/b ungated StartupGate/all has it in except',
    'general other/c ungated no gate names it',
    'gpu default/a awaited',
    'gpu default/b absent it does not tolerate nvidia.com/gpu:NoSchedule',
    'gpu other/c ungated no gate names it',
  ]);
});

test.each([
  [{ dryRun: true }, 'StartupGate/a is a dry run'],
  [{ nodeSelector: { matchLabels: { team: 'x' } } }, 'StartupGate/a does not select the node'],
  [{ taintNewNodes: false }, "the pool does not set its gate's taint"],
])('an agent runs ungated under %j', (spec, why) => {
  expect(cellsOf(rehearsed(nodePool('p'), shared('a', spec), daemonSet('a')))).toEqual([
    `p default/a ungated ${why}`,
  ]);
});

test('extraTolerations take an agent onto a reserved pool, where it is awaited', () => {
  const extraTolerations = [{ key: 'nvidia.com/gpu', operator: 'Exists' }];
  const result = rehearsed(GPU, shared('a', { extraTolerations }), daemonSet('a'));
  expect([outcomesOf(result), cellsOf(result), result.rolls]).toEqual([
    { gpu: 'opens, a opens' },
    ['gpu default/a awaited'],
    ['default/a'],
  ]);
});

test('a DaemonSet with no gate runs on a pool whose provider may give it the label that it selects', () => {
  const spec = { nodeSelector: { 'topology.kubernetes.io/zone': 'a' } };
  expect(cellsOf(rehearsed(nodePool('p'), daemonSet('a', { spec })))).toEqual([
    'p default/a ungated no gate names it',
  ]);
});

test('the workloads that can pass a gate without being its agents are named, with how', () => {
  const { bypasses } = rehearsed(
    nodePool('p'),
    shared('a', { tolerate: [app('operator')] }),
    shared('b'),
    ...['a', 'b', 'held'].map((name) => daemonSet(name)),
    workload('Deployment', 'anywhere', TOLERANT),
    workload('Deployment', 'elsewhere', { spec: { ...TOLERANT.spec, nodeSelector: { team: 'x' } } }),
    workload('Deployment', 'operator'),
    ownDeployment(TOLERANT.spec),
  );
  expect(bypasses).toEqual([
    { kind: 'DaemonSet', name: 'default/a', gates: ['b'], why: 'other-agent' },
    { kind: 'Deployment', name: 'default/anywhere', gates: ['a', 'b'], why: 'tolerates-all' },
    { kind: 'DaemonSet', name: 'default/b', gates: ['a'], why: 'other-agent' },
    { kind: 'Deployment', name: 'default/operator', gates: ['a', 'b'], why: 'granted' },
  ]);
});

test('nidhogg lifts its taint once the DaemonSet has started, and not otherwise', () => {
  const config = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'nidhogg' },
    data: { 'config.json': JSON.stringify({ daemonsets: [{ namespace: 'default', name: 'a' }] }) },
  };
  const pool = nodePool('p', { startupTaints: [taint('nidhogg.uswitch.com/default.a:NoSchedule')] });
  expect(rehearsed(pool, config, daemonSet('a', TOLERANT)).groups).toMatchObject([
    { outcome: 'opens', guesses: ['nidhogg removes nidhogg.uswitch.com/default.a'] },
  ]);
  expect(findingOf(rehearsed(pool, config, daemonSet('a')), 'TaintNeverLifted').message).toContain(
    'once default/a is Ready',
  );
  expect(findingOf(rehearsed(pool, daemonSet('a', TOLERANT)), 'TaintNeverLifted').fix).toContain('ConfigMap');
});

test.each([
  [63, 'TaintUnseen', 1],
  [64, 'TaintKeyTooLong', 0],
])('an EKS node group and a key of %d characters get the note %s', (length, reason, supposed) => {
  const node = runningNode('n', 'g', { labels: { 'eks.amazonaws.com/nodegroup': 'g' } });
  const policy = gate('a', { taint: gateTaint('a'.repeat(length - 'example.com/'.length)) });
  const result = rehearsed(node, policy, daemonSet('a', TOLERANT));
  expect([reasonsOf(result, 'note'), result.groups[0].supposed.length]).toEqual([[reason], supposed]);
});
