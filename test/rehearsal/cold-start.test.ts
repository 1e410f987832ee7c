import { expect, test } from 'vitest';
import { API_VERSION } from '../../src/policy/names.ts';
import { presetPolicy, PRESETS } from '../../src/policy/presets.ts';
import { asPolicy, propose } from '../../src/proposal/propose.ts';
import { passes } from '../../src/rehearsal/rehearse.ts';
import { daemonSet, gate, gateTaint, taint } from '../builders.ts';
import {
  findingOf,
  fixture,
  inventoryOf,
  nodePool,
  onOs,
  ownDeployment,
  reasonsOf,
  rehearsed,
  runningNode,
} from './inventories.ts';

const gated = (options = {}) => nodePool('pool', { startupTaints: [gateTaint('a')], ...options });
const AGENT = [gate('a'), daemonSet('a')];
const ANY_A = { tolerations: [{ key: 'example.com/a', operator: 'Exists' }] };

test('taintkeeper behind its own gate deadlocks, though a node joins a running cluster', () => {
  const result = rehearsed(gated(), ...AGENT, ownDeployment());
  expect(result).toMatchObject({
    groups: [{ outcome: 'opens' }],
    coldStart: { outcome: 'deadlocks', lockedOut: ['default/taintkeeper'] },
  });
  expect(passes(result)).toBe(false);
  expect(findingOf(result, 'ColdStartDeadlock').fix).toMatch(/chart's values[^]*example.com\/a/);
});

test.each([
  ['a toleration', [gated(), ownDeployment(ANY_A)], 'pool'],
  ['a group with no gate', [gated(), nodePool('system'), ownDeployment()], 'system'],
])('%s lets taintkeeper in', (_, objects, group) => {
  const { coldStart } = rehearsed(...objects, ...AGENT);
  expect(coldStart).toMatchObject({ outcome: 'starts', placed: [{ name: 'default/taintkeeper', group }] });
});

test.each([
  ['does not tolerate gpu:NoSchedule', gated({ taints: [taint('gpu:NoSchedule')] }), ANY_A],
  ['has the nodeSelector pool=system', gated(), { ...ANY_A, nodeSelector: { pool: 'system' } }],
])('taintkeeper finds no place where it %s', (cause, pool, spec) => {
  expect(findingOf(rehearsed(pool, ...AGENT, ownDeployment(spec)), 'ColdStartDeadlock').message).toContain(
    cause,
  );
});

test('taintkeeper can wait for an agent to lift its taint, but not for one that it has to repair', () => {
  const outcome = (spec) =>
    rehearsed(gated(), gate('a', { removal: 'External' }), daemonSet('a', { spec }), ownDeployment())
      .coldStart.outcome;
  expect([outcome(ANY_A), outcome({})]).toEqual(['starts', 'deadlocks']);
});

const TAINTING = [gate('a', { taintNewNodes: true }), daemonSet('a')];

test('a taint that only the webhook adds locks nobody out while no replica answers, which is noted', () => {
  const result = rehearsed(runningNode('n', 'x'), ...TAINTING, ownDeployment());
  expect(result.coldStart).toMatchObject({ outcome: 'starts', placed: [{ group: 'x' }] });
  expect(findingOf(result, 'ColdStartNeedsUntaintedNode').severity).toBe('note');
});

test('it does with the backstop, and on a NodePool, which has to declare it', () => {
  const own: any = ownDeployment();
  const backed = {
    ...own,
    metadata: { ...own.metadata, annotations: { 'taintkeeper.dev/backstop': 'true' } },
  };
  expect(rehearsed(runningNode('n', 'x'), ...TAINTING, backed).coldStart.outcome).toBe('deadlocks');
  expect(rehearsed(nodePool('pool'), ...TAINTING, own).coldStart.outcome).toBe('deadlocks');
});

test('the fix names every toleration that taintkeeper lacks', () => {
  const pool = gated({ startupTaints: [gateTaint('a'), gateTaint('b')] });
  const result = rehearsed(pool, ...AGENT, gate('b'), daemonSet('b'), ownDeployment());
  expect(findingOf(result, 'ColdStartDeadlock').fix).toMatch(/example.com\/a[^]*example.com\/b/);
});

test('without its Deployment, taintkeeper is said to be taken for granted', () => {
  expect(rehearsed(gated(), ...AGENT).coldStart).toMatchObject({ outcome: 'starts', hasTaintkeeper: false });
});

const CILIUM = [
  ...fixture('agents/cilium'),
  gated({ startupTaints: [taint('node.cilium.io/agent-not-ready=true:NoExecute'), gateTaint('a')] }),
  daemonSet('a'),
];

test("Cilium's operator, behind a gate that comes after Cilium's, deadlocks", () => {
  const result = rehearsed(
    ...CILIUM,
    presetPolicy('cilium', { spec: { tolerate: null } }),
    gate('a', { after: ['cilium'] }),
  );
  expect(result.coldStart).toMatchObject({
    outcome: 'deadlocks',
    lockedOut: ['kube-system/cilium-operator'],
  });
  expect(findingOf(result, 'ColdStartDeadlock').fix).toContain('kubectl edit startupgate cilium');
});

test('with the preset it starts, and a note says that this needs the webhook', () => {
  const result = rehearsed(...CILIUM, presetPolicy('cilium'), gate('a', { after: ['cilium'] }));
  expect([passes(result), reasonsOf(result, 'note')]).toEqual([true, ['ColdStartNeedsWebhook']]);
});

test("with no order, Cilium's operator starts once the other gate has opened", () => {
  expect(rehearsed(...CILIUM, gate('a'))).toMatchObject({
    coldStart: { outcome: 'starts', placed: [{ name: 'kube-system/cilium-operator' }] },
    findings: [],
  });
});

const tolerating = (keys: string[]) => (object) => {
  if (object.metadata.name !== 'cilium-operator') return object;
  const copy = structuredClone(object);
  copy.spec.template.spec.tolerations.push(...keys.map((key) => ({ key, operator: 'Exists' })));
  return copy;
};
const TOLERANT = { tolerations: [{ operator: 'Exists' }], nodeSelector: { 'kubernetes.io/os': 'linux' } };

test("taintkeeper cannot open a gate for Cilium's operator unless it has hostNetwork", () => {
  const notes = (spec) =>
    reasonsOf(rehearsed(...CILIUM, presetPolicy('cilium'), gate('a'), ownDeployment(spec)), 'note');
  expect(notes(TOLERANT)).toEqual(['ColdStartNeedsWebhook']);
  expect(notes({ ...TOLERANT, hostNetwork: true })).toEqual([]);
});

test('taintkeeper that only lacks the pod network is not told to add tolerations', () => {
  const windows = nodePool('windows', { ...onOs('windows'), taints: [taint('os:NoSchedule')] });
  const result = rehearsed(...CILIUM, windows, gate('a'), ownDeployment(TOLERANT));
  expect(result.coldStart).toMatchObject({
    outcome: 'deadlocks',
    lockedOut: ['kube-system/cilium-operator'],
  });
  expect(findingOf(result, 'ColdStartDeadlock').message).toContain('no pod without hostNetwork starts');
});

test('taintkeeper has a network on a node that Cilium does not serve', () => {
  const own = ownDeployment({ nodeSelector: { 'kubernetes.io/os': 'windows' } });
  const windows = nodePool('windows', onOs('windows'));
  expect(rehearsed(...CILIUM, windows, gate('a'), own).coldStart.placed).toEqual([
    { name: 'default/taintkeeper', group: 'windows' },
    { name: 'kube-system/cilium-operator', group: 'pool' },
  ]);
});

test("the EBS driver cannot lift its taint for Cilium's operator, but the EFS driver has hostNetwork", () => {
  const outcome = (driver) => {
    const keys = ['node.cilium.io', `${driver}.csi.aws.com`];
    const pool = gated({ startupTaints: keys.map((key) => taint(`${key}/agent-not-ready:NoExecute`)) });
    return rehearsed(pool, ...fixture('agents/cilium'), ...fixture(`agents/aws-${driver}-csi`)).coldStart
      .outcome;
  };
  expect([outcome('ebs'), outcome('efs')]).toEqual(['deadlocks', 'starts']);
});

test("what init proposes for the example pools needs the webhook, until init's advice or plan's is followed", () => {
  const objects = [
    ...PRESETS.flatMap(({ name }) => fixture(`agents/${name}`)),
    ...fixture('../../examples/node-pools'),
    ownDeployment(TOLERANT),
  ];
  const { drafts, notes } = propose(inventoryOf(objects));
  const policies = drafts.map((draft) => ({ apiVersion: API_VERSION, ...asPolicy(draft) }));
  const planned = (keys) => rehearsed(...objects.map(tolerating(keys)), ...policies);
  const { message, fix } = findingOf(planned([]), 'ColdStartNeedsWebhook');
  expect(message).toContain('kube-system/cilium-operator');

  const byInit = /add to its own tolerations: (.*)\./.exec(notes.join('\n'))![1].split(', ');
  for (const keys of [byInit, fix.match(/(?<=key: )[^,]+/g)]) {
    const result = planned(keys);
    expect([passes(result), reasonsOf(result, 'note').filter((each) => /ColdStart/.test(each))]).toEqual([
      true,
      [],
    ]);
  }
});
