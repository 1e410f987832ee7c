import { expect, test } from 'vitest';
import { rememberGates, removedGatesOn } from '../../src/diagnosis/removed-gates.ts';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { gate, gateTaint, remediation, rule } from '../builders.ts';
import { WAS_READY } from './running.ts';
import { newScene } from '../taints/scene.ts';

function open(spec = {}, taints: any[] = [], ...others) {
  const scene = newScene(gate('a', spec), ...others);
  scene.addAgent('a');
  scene.addNode('n', taints, { hot: '' });
  return scene.settle();
}

test('an agent that is unready for less than readinessTimeout, as in a rollout, is no finding and no write', () => {
  const scene = open();
  scene.startPod('a', 'n');
  expect([scene.settle(599).states(), scene.writes]).toEqual([[], 0]);
  expect([scene.settle(1).states(), scene.reasons()]).toEqual([['uncovered'], ['Uncovered']]);
  scene.startPod('a', 'n', true);
  expect([scene.settle().states(), scene.record()]).toEqual([[], WAS_READY]);
});

test('an agent with no pod at all is timed from when the leader missed it', () => {
  const scene = open();
  expect([scene.settle(599).states(), scene.settle(1).states()]).toEqual([[], ['uncovered']]);
});

test.each([
  ['skips its agent', 'gpu', ['skipped']],
  ['has its agent', 'hot', ['uncovered']],
])('a node that never waited, lacks the evidence and %s: label %s gives %j', (_, label, states) => {
  const scene = open({ whenNoAgent: 'Skip', waitFor: [{ resource: 'nvidia.com/gpu' }] });
  scene.daemonSets[0].spec.template.spec.nodeSelector = { [label]: '' };
  expect(scene.settle().settle(600).states()).toEqual(states);
});

test.each([
  ['is deleted', (scene) => (scene.daemonSets = [])],
  [
    'gets a mistyped selector',
    (scene) => (scene.daemonSets[0].spec.template.spec.nodeSelector = { os: 'linxu' }),
  ],
  [
    'is evicted by a later taint',
    (scene) => (scene.nodes.n.spec.taints = [{ key: 'x', effect: 'NoExecute' }]),
  ],
])('a node that had its agent is uncovered when the DaemonSet %s', (_, lose) => {
  const scene = open({}, [gateTaint('a')]);
  scene.startPod('a', 'n', true);
  lose(scene.settle());
  scene.pods = [];
  // One leader never sees the agent missing, one is gone before it records that, and one after.
  for (const seconds of [0, 20, 300]) expect(scene.changeLeader().run(seconds).states()).toEqual([]);
  expect(scene.changeLeader().run(300).states()).toEqual(['uncovered']);
});

test("a deleted External gate's taint is stranded once its agent has gone too", () => {
  const scene = open({ removal: 'External' }, [gateTaint('a')]);
  const knownGates = rememberGates([], scene.view().policies);
  const found = () =>
    removedGatesOn(scene.settle().snapshot().nodes[0]!, [gateTaint('a')], { ...scene.view(), knownGates });
  scene.policies = [];
  expect(found()).toEqual([]);
  scene.daemonSets = [];
  expect(found()).toMatchObject([{ type: 'gate-removed', fate: 'deleted' }]);
});

test('a node that a timeout opened counts at once, and again after readinessTimeout if its record is lost', () => {
  const scene = open({}, [gateTaint('a')]);
  expect(scene.settle(300).states()).toEqual(['uncovered']);
  scene.startPod('a', 'n');
  scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = undefined;
  expect([scene.settle().states(), scene.settle(601).states()]).toEqual([[], ['uncovered']]);
});

test("a rule's taint that keeps the agent off counts at once, and a pool's own does not", () => {
  expect(open({}, [], rule('hot', ['hot:NoSchedule'])).states()).toContain('uncovered');
  expect(open({}, ['dedicated:NoSchedule'], rule('hot', ['hot:NoSchedule'])).states()).not.toContain(
    'uncovered',
  );
  expect(open({}, ['dedicated:NoSchedule']).settle(3600).states()).toEqual(['not-covered']);
});

test('a node in remediation is not open', () => {
  const scene = open();
  scene.policies.push(scene.pinned(remediation('n')));
  scene.startPod('a', 'n');
  expect(scene.settle().settle(3600).states()).toEqual(['tainted']);
});

test('an External gate never lifts its taint, and its agent lifting it is not "by hand"', () => {
  const scene = open({ removal: 'External' }, ['example.com/a:NoExecute']);
  scene.startPod('a', 'n', true);
  expect([scene.settle(3600).taints(), scene.states()]).toEqual([
    ['example.com/a:NoExecute'],
    ['waiting', 'overdue'],
  ]);
  scene.nodes.n.spec.taints = [];
  expect([scene.settle().reasons(), scene.record()]).toEqual([['GateClosed', 'GateTimedOut'], WAS_READY]);
});
