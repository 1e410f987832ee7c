import { expect, test } from 'vitest';
import { RECORD_ANNOTATION, REPAIR_MANAGER } from '../../src/policy/names.ts';
import { daemonSet, gate, gateTaint, placement } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { newScene } from '../taints/scene.ts';
import { admit, contextOf } from './admit.ts';

const KUBELET = { userInfo: { username: 'system:node:n' } };
const GATE = gate('a', { taintNewNodes: true, nodeSelector: { matchLabels: { pool: 'a' } } });
const context = contextOf([GATE]);
const inPool = (taints: any = []) => nodeManifest('n', { labels: { pool: 'a' }, taints });

test.each([{}, KUBELET])('a selected node is tainted once, however often admission runs: %j', (user) => {
  const { result } = admit(inPool(null), context, user);
  expect(result.spec.taints).toEqual([gateTaint('a')]);
  expect(admit(result, context, user).patch).toEqual([]);
});

test.each([
  ['is not selected', nodeManifest('n'), {}],
  ['has the key and effect already', inPool([{ ...gateTaint('a'), value: 'other' }]), {}],
  ['is running', inPool(), { operation: 'UPDATE' }],
])('a node that %s is left alone', (_, node, request) => {
  expect(admit(node, context, request).patch).toEqual([]);
});

test('a dry run only says what it would add', () => {
  const { patch, actions } = admit(inPool(), contextOf([gate('a', { taintNewNodes: true, dryRun: true })]));
  expect([patch, actions[0].dryRun]).toEqual([[], 'starts']);
});

test('a record that a kubelet brings is dropped', () => {
  const node: any = nodeManifest('n', { taints: [{ key: 'x', effect: 'NoSchedule' }] });
  const forged = {
    version: 1,
    taints: [{ key: 'x', effect: 'NoSchedule', added: true, owners: [{ policy: 'StartupGate/a' }] }],
  };
  node.metadata.annotations = { [RECORD_ANNOTATION]: JSON.stringify(forged) };
  expect(admit(node, context, KUBELET).result.metadata.annotations).toEqual({});
});

test('a taint from registration goes with its gate', () => {
  const { metadata, spec } = admit(inPool(), context).result;
  const scene = newScene(GATE);
  scene.addNode('n', spec.taints, metadata.labels).metadata.annotations = metadata.annotations;
  expect(scene.settle().taints()).toHaveLength(1);
  scene.policies = [];
  expect(scene.settle().taints()).toEqual([]);
});

test('a repair adds what gates grant, and nothing of a placement', () => {
  const narrowing = contextOf([
    placement('p', { targets: [{ namespace: 'default', narrowDaemonSets: true }] }),
    gate('d'),
  ]);
  const { spec } = admit(daemonSet('d'), narrowing, {
    operation: 'UPDATE',
    options: { fieldManager: REPAIR_MANAGER },
  });
  expect([spec.tolerations.map(({ key }) => key), spec.nodeSelector]).toEqual([['example.com/d'], undefined]);
});
