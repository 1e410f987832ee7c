import { describe, expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { app, gate, modules, nodeFeature, rule, taint, term } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const FOO = 'foo=abc:NoSchedule';
const EVICT = 'bad:NoExecute';

function matching(...policies) {
  const scene = newScene(...policies);
  scene.addNode('n', [], { r: '' });
  return scene.settle();
}

test('a new value replaces the old in one write', () => {
  const scene = matching(rule('r', [FOO]));
  scene.policies = [rule('r', ['foo=new:NoSchedule'])];
  expect([scene.settle().taints(), scene.writes]).toEqual([['foo=new:NoSchedule'], 2]);
});

test('a taint whose value someone changed has become theirs', () => {
  const scene = matching(rule('r', [FOO]));
  scene.nodes.n.spec.taints = [{ key: 'foo', value: 'mine', effect: 'NoSchedule' }];
  expect(scene.settle().states()).toEqual(['matched', 'conflict']);
  scene.policies = [];
  expect(scene.settle().taints()).toEqual(['foo=mine:NoSchedule']);
});

test('an unreadable record removes nothing, and is not overwritten without need', () => {
  const scene = matching(rule('r', [FOO]));
  scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = '{"version":2}';
  scene.policies = [];
  expect([scene.settle().taints(), scene.record()]).toEqual([[FOO], '{"version":2}']);
});

test('a failed evaluation keeps the taint and adds none', () => {
  const scene = newScene(rule('r', [FOO], { matchFeatures: [term('node.label', 'size', 'Gt', '1')] }));
  scene.addNode('n', [], { size: '2' });
  scene.addNode('other', [], { size: 'big' });
  scene.settle().nodes.n.metadata.labels.size = 'big';
  expect([scene.settle().taints(), scene.taints('other'), scene.states()]).toEqual([
    [FOO],
    [],
    ['tainted', 'unknown'],
  ]);
});

describe('NodeFeatures', () => {
  function discovered() {
    const scene = newScene(
      rule('r', [FOO], { matchFeatures: [term('kernel.loadedmodule', 'dummy', 'Exists')] }),
    );
    scene.addNode('n');
    scene.nodeFeatures = [nodeFeature('n', modules('vendor'), 'vendor'), nodeFeature('n', modules('dummy'))];
    return scene.settle();
  }

  test("the one that matched vanishing is unknown, even while a vendor's remains", () => {
    const scene = discovered();
    scene.nodeFeatures.pop();
    expect([scene.settle().taints(), scene.states()]).toEqual([[FOO], ['tainted', 'unknown']]);
  });

  test('one that no longer has the feature is a mismatch', () => {
    const scene = discovered();
    scene.nodeFeatures[1] = nodeFeature('n', {});
    expect(scene.settle().taints()).toEqual([]);
  });

  test('one that has been renamed takes over', () => {
    const scene = discovered();
    scene.nodeFeatures[1] = nodeFeature('n', modules('dummy'), 'renamed');
    scene.settle().nodeFeatures[1] = nodeFeature('n', modules(), 'renamed');
    expect(scene.settle().taints()).toEqual([]);
  });

  test('a cold cache changes nothing', () => {
    expect(discovered().plan('n', { nodeFeatures: () => undefined }).isChange).toBe(false);
  });

  function labelOrModule(text) {
    const terms = [term('node.label', 'r', 'Exists'), term('kernel.loadedmodule', 'dummy', 'Exists')];
    const matchAny = terms.map((each) => ({ matchFeatures: [each] }));
    return rule('r', [], { rules: [{ name: 'r', taints: [taint(text)], matchAny }] });
  }

  test('a cold cache rewrites no record where a label decides', () => {
    const scene = newScene(labelOrModule(FOO));
    scene.addNode('n', [], { r: '' });
    scene.nodeFeatures = [nodeFeature('n', modules('dummy'))];
    expect(scene.settle().taints()).toEqual([FOO]);
    expect(scene.plan('n', { nodeFeatures: () => undefined }).isChange).toBe(false);
  });

  test("a cold cache does not let NoExecute evict NFD's worker", () => {
    const scene = newScene(labelOrModule(EVICT));
    scene.addNode('n', [], { r: '' });
    const worker = { namespace: 'nfd', name: 'worker', node: 'n', labels: {}, tolerations: [] };
    const taintsBeside = (isDaemon) =>
      scene.plan('n', { nodeFeatures: () => undefined, boundPods: () => [{ ...worker, isDaemon }] }).taints;
    expect(taintsBeside(true)).toEqual([]);
    expect(taintsBeside(false)).toHaveLength(1);
  });
});

describe('NoExecute', () => {
  test('a freed slot rests, so a condition that flaps does not walk through the fleet', () => {
    const scene = matching(rule('r', [EVICT], { maxNoExecuteNodes: 1 }));
    scene.addNode('next', [], { r: '' });
    scene.nodes.n.metadata.labels = {};
    expect([scene.settle().taints(), scene.settle(299).taints('next')]).toEqual([[], []]);
    expect([scene.settle(1).taints('next'), scene.record()]).toEqual([[EVICT], undefined]);
  });

  test('a node takes its own resting slot again', () => {
    const scene = matching(rule('r', [EVICT], { maxNoExecuteNodes: 1 }));
    scene.nodes.n.metadata.labels = {};
    scene.settle().nodes.n.metadata.labels = { r: '' };
    expect(scene.settle(1).taints()).toEqual([EVICT]);
  });

  test("a share is rounded up, and the rule's other taints do not wait", () => {
    const scene = newScene(rule('r', [EVICT, FOO]));
    for (let index = 0; index < 11; index++) scene.addNode(`n${index}`, [], { r: '' });
    const taints = Object.keys(scene.settle().nodes).flatMap((name) => scene.taints(name));
    expect([EVICT, FOO].map((each) => taints.filter((other) => other === each).length)).toEqual([2, 11]);
  });

  test('it waits for the agent of a gate whose agents tolerate rules', () => {
    const scene = newScene(rule('r', [EVICT]), gate('agent', { agentsTolerate: ['NodeTaintRule'] }));
    scene.addNode('n', [], { r: '' });
    scene.addAgent('agent');
    scene.startPod('agent', 'n', true);
    expect(scene.settle().taints()).toEqual([]);
    scene.pods[0].spec.tolerations = [{ key: 'bad', operator: 'Exists' }];
    expect(scene.settle().taints()).toEqual([EVICT]);
  });

  test('it waits for a `tolerate` pod whose toleration runs out', () => {
    const scene = newScene(rule('r', [EVICT], { tolerate: [app('keep')] }));
    scene.addNode('n', [], { r: '' });
    scene.addAgent('keep');
    scene.startPod('keep', 'n');
    scene.pods[0].spec.tolerations = [{ key: 'bad', operator: 'Exists', tolerationSeconds: 60 }];
    expect([scene.settle().taints(), scene.states()]).toEqual([[], ['matched', 'would-evict']]);
    scene.pods[0].spec.tolerations = [{ key: 'bad', operator: 'Exists' }];
    expect(scene.settle().taints()).toEqual([EVICT]);
  });
});
