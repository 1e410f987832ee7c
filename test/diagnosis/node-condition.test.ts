import { expect, test } from 'vitest';
import { gate, gateTaint } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

function timedOut(spec = {}, ...others) {
  const scene = newScene(gate('a', { setNodeCondition: true, ...spec }), ...others);
  scene.addAgent('a');
  scene.addNode('n', [gateTaint('a')]);
  const condition = () => scene.settle().condition();
  scene.settle().settle(3600);
  expect(condition()).toBe('True');
  return { scene, condition };
}

test('the condition goes while its gate is invalid, and returns once that is mended', () => {
  const { scene, condition } = timedOut();
  scene.policies[0].spec.after = ['a'];
  expect(condition()).toBeUndefined();
  delete scene.policies[0].spec.after;
  expect(condition()).toBe('True');
});

test.each([
  ['an earlier gate closes', { onTimeout: 'Keep', after: ['b'] }, 'b'],
  ['the taint comes back', {}, 'a'],
])('a timeout is not over because %s, but once the agent is Ready', (_, spec, closing) => {
  const { scene, condition } = timedOut(spec, gate('b'));
  const node = scene.nodes.n.spec;
  node.taints = [...node.taints, gateTaint(closing)];
  expect(condition()).toBe('True');
  scene.startPod('a', 'n', true);
  expect(condition()).toBe('False');
});
