import { expect, test } from 'vitest';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { rule, term } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

function sceneWith(matching, spec = {}) {
  const scene = newScene(rule('r', ['r:NoSchedule'], { matchFeatures: [matching], ...spec }));
  scene.addNode('n');
  return scene.settle();
}
const findingsOf = (scene) => summarize(scene.snapshot()).findings;

test.each([
  [term('node.condition', 'Ready', 'IsTrue'), 'Write Ready: {op: In, value: ["True"]}'],
  [term('Node.Condition', 'Ready', 'IsFalse'), 'Write Ready: {op: In, value: ["False"]}'],
  [term('node.condition', 'Ready', 'In', 'False', 'unknown'), 'value: ["False", "Unknown"]}'],
  [term('node.condition', 'Ready', 'InRegexp', '^true$'), 'Write Ready: {op: In, value: ["True"]}'],
  [term('node.condition', 'Deadlock', 'Gt', '0'), 'Write Deadlock: {op: In, value: ["True"]}'],
  [term('node.condition', 'ready', 'IsTrue'), 'Write Ready: {op: In, value: ["True"]}'],
  [term('node.info', 'kernelVerison', 'Exists'), 'Write kernelVersion: {op: Exists}'],
  [term('node.info', 'arch', 'In', 'aarch64'), 'Write architecture: {op: In, value: ["arm64"]}'],
  [term('node.info', 'zzz', 'Exists'), 'its elements are kernelVersion'],
  [term('node.info', 'kernelVersion', 'Lt', '6'), '{op: Lt, value: ["6"], type: version}'],
  [term('node.info', 'osImage', 'Gt', '20'), 'osImage is text'],
  [term('node.label', 'kubernetes.io/os', 'In', 'Linux'), 'value: ["linux"]'],
  [term('node.info', 'architecture', 'InRegexp', '^x86_64$'), 'names such as linux'],
  [term('node.label', 'kubernetes.io/os', 'IsTrue'), 'names such as linux'],
  [term('node.label', 'type', 'In', 'm5.*'), 'use InRegexp'],
  [term('node.label', 'pool=gpu', 'Exists'), 'no label can have that key'],
  [term('node.allocatable', 'nvidia.com/gpu', 'IsTrue'), '{op: Gt, value: ["0"]}'],
  [term('kernel.loadedmodule', 'dummy', 'IsTrue'), 'Write dummy: {op: Exists}'],
  [term('kernel.config', 'X86', 'IsTrue'), 'value: ["y", "m"]'],
  [{ feature: 'node.label', matchName: { op: 'DoesNotExist' } }, 'matchExpressions'],
])('%j is reported, stays valid and matches nothing', (matching, advice) => {
  const scene = sceneWith(matching);
  expect(findingsOf(scene)).toMatchObject([
    { reason: 'NeverMatches', message: expect.stringContaining(advice) },
  ]);
  expect(scene.taints()).toEqual([]);
});

test('a mistake that matches every node is reported, in a dry run too', () => {
  const scene = sceneWith(term('node.condition', 'Ready', 'NotIn', 'true'), { dryRun: true });
  expect(findingsOf(scene)[0].message).toContain('Write Ready: {op: NotIn, value: ["True"]}');
});

test.each([
  term('node.condition', 'KernelDeadlock', 'In', 'True', 'Unknown'),
  term('node.condition', 'Ready', 'InRegexp', '(?i)true'),
  term('node.condition', 'Ready', 'DoesNotExist'),
  term('node.info', 'architecture', 'NotIn', 'amd64'),
  term('node.label', 'nvidia.com/gpu.present', 'IsTrue'),
  term('node.label', 'role', 'In', '', 'True'),
  term('node.allocatable', 'memory', 'Gt', '1000'),
  term('cpu.cpuid', 'AVX10_VERSION', 'Gt', '1'),
  term('vendor.feature', 'on', 'IsTrue'),
])('%j is not reported', (matching) => {
  expect(findingsOf(sceneWith(matching))).toEqual([]);
});
