import { expect, test } from 'vitest';
import { remediation, taint } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const TAINT = 'taintkeeper.dev/remediation:NoExecute';
const FENCED = ['node.kubernetes.io/out-of-service=nodeshutdown:NoExecute', TAINT];
const CONTROL_PLANE = { 'node-role.kubernetes.io/control-plane': '' };

function requested(names, maxRemediations, labels = {}) {
  const scene = newScene();
  scene.settings.maxRemediations = maxRemediations;
  for (const name of names.toSorted()) scene.addNode(name, [], labels[name]);
  for (const name of names) {
    scene.now += 1000;
    scene.policies.push(scene.pinned(remediation(name)));
  }
  return scene;
}
const tainted = (scene) => Object.keys(scene.settle().nodes).filter((name) => scene.taints(name).length > 0);
const setReady = (scene, status, name = 'n') => (scene.nodes[name].status.conditions[0].status = status);

test('no taint comes before the finalizer and the pin', () => {
  const scene = requested(['n'], 1);
  const [whole] = scene.policies;
  for (const partial of [
    { ...whole, status: {} },
    { ...whole, metadata: { ...whole.metadata, finalizers: [] } },
  ]) {
    scene.policies = [partial];
    expect(scene.settle().taints()).toEqual([]);
  }
});

test('the oldest requests go first, and a freed slot passes on', () => {
  const scene = requested(['c', 'b', 'a'], 2);
  expect(tainted(scene)).toEqual(['b', 'c']);
  scene.policies.shift();
  expect(tainted(scene)).toEqual(['a', 'b']);
});

test('at most one is a control-plane node, and those behind it are not held up', () => {
  const scene = requested(['a', 'b', 'c'], 2, { a: CONTROL_PLANE, b: CONTROL_PLANE });
  expect(tainted(scene)).toEqual(['a', 'c']);
});

test('a fenced node needs no slot, unless it is in fact Ready', () => {
  const scene = requested(['a', 'b'], 1);
  scene.policies[1].spec.fenced = true;
  expect(tainted(scene)).toEqual(['a']);
  setReady(scene, 'Unknown', 'b');
  expect(scene.settle().taints('b')).toEqual(FENCED);
});

test('a node that came back is not put out of service again until it is fenced afresh', () => {
  const scene = requested(['n'], 1);
  const { spec } = scene.policies[0];
  spec.fenced = true;
  const after = (status) => setReady(scene, status) && scene.settle().taints();
  expect([after('Unknown'), after('True'), after('Unknown')]).toEqual([FENCED, [TAINT], [TAINT]]);
  spec.fenced = false;
  scene.settle();
  spec.fenced = true;
  expect(scene.settle().taints()).toEqual(FENCED);
});

test("a fenced node needs no slot when out-of-service is an administrator's, and that taint outlasts the request", () => {
  const scene = requested(['n', 'next'], 1);
  scene.policies[0].spec.fenced = true;
  scene.nodes.n.spec.taints = [taint(FENCED[0])];
  setReady(scene, 'Unknown');
  expect(tainted(scene)).toEqual(['n', 'next']);
  scene.policies = [];
  expect(scene.settle().taints()).toEqual([FENCED[0]]);
});

test("a request that finds its taint to be someone else's does not fence", () => {
  const scene = requested(['n'], 1);
  scene.policies[0].spec.fenced = true;
  scene.nodes.n.spec.taints = [taint(TAINT)];
  setReady(scene, 'Unknown');
  expect(scene.settle().taints()).toEqual([TAINT]);
});
