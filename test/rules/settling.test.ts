import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { explainNode } from '../../src/diagnosis/node-explanation.ts';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { modules, nodeFeature, rule, term } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const [EVICT, RESERVE] = ['bad:NoExecute', 'reserved:NoSchedule'];
const settling = (taints, spec = {}) => rule('r', taints, { settleTime: undefined, ...spec });

/** A node and a rule that have both been there for an hour. */
function old(taints, labels = {}, spec = {}) {
  const scene = newScene(settling(taints, spec));
  scene.addNode('n', [], labels);
  return scene.run(3600);
}
function match(scene, matches, name = 'n') {
  scene.nodes[name].metadata.labels = matches ? { r: '' } : {};
  return scene.settle();
}

test.each([0, 3600])('a label that is gone for 3 s evicts nothing, on a node that is %i s old', (age) => {
  const scene = newScene(settling([EVICT], { matchFeatures: [term('node.label', 'r', 'DoesNotExist')] }));
  scene.addNode('n', [], { r: '' });
  match(match(scene.run(age), false).run(3), true).run(60);
  expect([scene.events, scene.record()]).toEqual([[], undefined]);
});

test.each([0, 3600])('a change of leader during a dip evicts nothing, on a node that is %i s old', (age) => {
  const scene = newScene(settling([EVICT], { matchFeatures: [term('node.label', 'r', 'DoesNotExist')] }));
  scene.addNode('n', [], { r: '' });
  match(match(scene.run(age), false).run(3).changeLeader().run(20), true).run(60);
  expect(scene.events).toEqual([]);
});

test('NoExecute is added after 30 s, across a change of leader, and other taints at once', () => {
  const scene = match(old([EVICT, RESERVE]), true);
  expect(scene.run(20).changeLeader().run(9).taints()).toEqual([RESERVE]);
  expect(scene.run(1).taints()).toEqual([EVICT, RESERVE]);
  expect(scene.record()).not.toContain('settling');
});

test('a taint is removed after 30 s, and a match in between starts that again', () => {
  const scene = match(old([RESERVE], { r: '' }), false).run(20);
  match(match(scene, true), false);
  expect(scene.run(20).changeLeader().run(9).taints()).toEqual([RESERVE]);
  expect([scene.run(1).taints(), scene.record()]).toEqual([[], undefined]);
});

test('a new node and a new rule are tainted at once, and a deleted rule lets go at once', () => {
  const scene = old([EVICT], {}, { maxNoExecuteNodes: 2 });
  scene.addNode('joins', [], { r: '' });
  expect(scene.settle().taints('joins')).toEqual([EVICT]);
  scene.nodes.n.metadata.labels = { fresh: '' };
  const fresh = rule('fresh', ['fresh:NoExecute'], { settleTime: '1h' });
  fresh.metadata.creationTimestamp = new Date(scene.now).toISOString();
  scene.policies = [fresh];
  expect([scene.settle().taints(), scene.taints('joins')]).toEqual([['fresh:NoExecute'], []]);
});

test('a taint that is removed by hand, or replaced by an edit, leaves no gap', () => {
  const scene = old([EVICT], { r: '' });
  expect(scene.setTaints([]).settle().taints()).toEqual([EVICT]);
  scene.policies = [settling(['worse:NoExecute'])];
  expect(scene.settle().taints()).toEqual(['worse:NoExecute']);
});

test('a node that has waited for the budget does not wait again', () => {
  const scene = newScene(settling([EVICT], { maxNoExecuteNodes: 0 }));
  scene.addNode('n', [], { r: '' });
  expect(scene.run(100).states()).toEqual(['matched', 'over-budget']);
  scene.policies = [settling([EVICT])];
  expect(scene.changeLeader().settle().taints()).toEqual([EVICT]);
});

test('a record that has lost the pending change only delays it', () => {
  const scene = match(old([RESERVE], { r: '' }), false).run(20);
  const { settling: _, ...rest } = JSON.parse(scene.record());
  scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = JSON.stringify(rest);
  expect([scene.run(29).taints(), scene.run(1).taints()]).toEqual([[RESERVE], []]);
});

test("a new leader's cold cache of NodeFeatures restarts no clock", () => {
  const scene = old([EVICT], {}, { matchFeatures: [term('kernel.loadedmodule', 'dummy', 'Exists')] });
  scene.nodeFeatures = [nodeFeature('n', modules('dummy'))];
  expect(scene.run(10).record()).toContain('settling');
  expect(scene.plan('n', { nodeFeatures: () => undefined }).isChange).toBe(false);
});

test('explain shows a pending change and when it is due', () => {
  const explained = (scene) => explainNode(scene.listed().node('n'), scene.listed(), [], scene.now);
  const due = '2030-01-01T01:00:30.000Z';
  expect(explained(match(old([EVICT]), true).run(10)).notes).toEqual([
    expect.stringContaining(`${EVICT} is due to be added at ${due}`),
  ]);
  expect(explained(match(old([RESERVE], { r: '' }), false).run(10)).taints[0].owners).toMatchObject([
    { deadline: due, waitsFor: [expect.stringContaining('settleTime')] },
  ]);
});

test('the GPU example keeps its taint for as long as the device plugin is down', () => {
  const scene = newScene(parse(readFileSync('examples/policies/gpu-nodes.yaml', 'utf8')));
  scene.addNode('n').status.allocatable = { 'nvidia.com/gpu': '8' };
  scene.run(60).nodes.n.status.allocatable = { 'nvidia.com/gpu': '0' };
  expect(scene.run(3600).taints()).toEqual(['nvidia.com/gpu=present:NoSchedule']);
});
