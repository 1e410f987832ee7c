// Agents that fail on nodes which are open.
import { describe, expect, test } from 'vitest';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { gate, gateTaint, taint } from '../builders.ts';
import { closingFor, joining, running, SHUT } from './running.ts';

const BACK_OFF = { restartCount: 5, state: { waiting: { reason: 'CrashLoopBackOff' } } };
const SHORT_RUN = {
  terminated: { exitCode: 1, startedAt: '2030-01-01T00:00:00Z', finishedAt: '2030-01-01T00:00:02Z' },
};
const RESTARTED = { restartCount: 6, lastState: SHORT_RUN };
const byCommands = (scene) =>
  summarize(scene.snapshot()).nodes.flatMap(({ findings }) => findings.map(({ reason }) => reason));

describe('an agent with no readiness probe that crash-loops', () => {
  test.each([
    ['waiting', BACK_OFF],
    ['terminated', { ...RESTARTED, state: SHORT_RUN }],
  ])('makes its node uncovered until it has been Ready for a minute (shown as %s)', (_, crashed) => {
    const scene = running({});
    for (let turn = 0; turn < 5; turn++) {
      expect(byCommands(scene.setPod('a', 'n', false, crashed).run(10))).toEqual(['Uncovered']);
      expect(byCommands(scene.setPod('a', 'n', true, RESTARTED).run(2).changeLeader())).toEqual([
        'Uncovered',
      ]);
    }
    expect([scene.writes, scene.reasons().slice(2)]).toEqual([3, ['Uncovered']]);
    expect([scene.run(57).states(), scene.run(3).states()]).toEqual([['uncovered'], []]);
  });

  test('does not open the node that it closed, though a new pod does at once', () => {
    const scene = closingFor('AgentUnready');
    for (let turn = 0; turn < 5; turn++)
      scene.setPod('a', 'n', false, BACK_OFF).run(40).setPod('a', 'n', true, RESTARTED).run(2);
    expect([scene.taints(), scene.reasons().slice(2)]).toEqual([SHUT, ['Uncovered', 'GateClosed']]);
    scene.startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual([]);
  });
});

test('a healthy rollout writes to no Node, however slowly its pods stop and start', () => {
  const scene = running({
    closeAgain: { when: ['Reboot', 'AgentUnready'] },
    waitFor: [{ pod: { namespace: 'default' } }],
  });
  scene.pods[0].metadata.deletionTimestamp = 'now';
  scene.setPod('a', 'n', false).run(120).pods = [];
  scene.run(2).startPod('a', 'n');
  scene.run(300).setPod('a', 'n', true).run(3600);
  expect([scene.writes, scene.states()]).toEqual([2, []]);
});

test('a missing agent is recorded after 30 seconds, and a node that was open before its gate costs one write', () => {
  const scene = running({});
  scene.policies.push(gate('b', { agents: scene.policies[0].spec.agents }));
  expect(scene.run(3600).changeLeader().run(3600).writes).toBe(3);
  scene.pods = [];
  expect([scene.run(29).writes, scene.run(1).writes]).toEqual([3, 4]);
});

test('a condition that fails on more nodes than maxNodes is BudgetExhausted to the commands too', () => {
  const scene = closingFor('AgentUnready', { maxNodes: 1, unreadyFor: '5s' }, ['n', 'm']);
  scene.policies[0].spec.waitFor = [{ nodeCondition: { type: 'Net' } }];
  for (const name of ['n', 'm']) scene.report('True', '', name, 'Net').settle();
  for (const name of ['n', 'm']) scene.nodes[name].status.conditions.pop();
  expect([byCommands(scene.run(6)), scene.states('m')]).toEqual([
    ['BudgetExhausted'],
    ['closing-over-budget'],
  ]);
});

test('a bad release marks no more nodes for replacement than maxNodes allows', () => {
  const names = ['n0', 'n1', 'n2', 'n3', 'n4', 'n5'];
  const scene = running(
    { setNodeCondition: true, closeAgain: { when: ['AgentUnready'], maxNodes: 1 } },
    names,
  );
  for (const name of names) scene.crash('a', name);
  const marked = () => names.filter((name) => scene.condition(name) === 'True');
  scene.run(3600).changeLeader().run(3600);
  expect(marked()).toEqual(['n0']);
  scene.startPod('a', 'n0', true);
  scene.run(3600);
  expect(marked()).toEqual(['n1']);
});

test('a health check that deletes a marked node frees its place, and holdOpen stops further marks', () => {
  const scene = running({ setNodeCondition: true, closeAgain: { when: ['AgentUnready'], maxNodes: 1 } }, [
    'n0',
    'n1',
    'n2',
  ]);
  const marked = () => Object.keys(scene.nodes).filter((name) => scene.condition(name) === 'True');
  const replaceMarked = () => {
    for (const name of marked()) {
      delete scene.nodes[name];
      scene.addNode(`${name}-new`, SHUT);
      scene.crash('a', `${name}-new`);
    }
    scene.run(1000);
  };
  for (const name in scene.nodes) scene.crash('a', name);
  scene.run(1000);
  replaceMarked();
  expect(marked()).toEqual(['n1', 'n0-new']);
  scene.policies[0].spec.holdOpen = true;
  replaceMarked();
  expect(marked()).toEqual([]);
});

test.each([
  ['PreferNoSchedule', ['waiting', 'uncovered']],
  ['NoSchedule', ['waiting']],
])('behind another gate with the effect %s, a crashed agent gives %j', (effect, states) => {
  const scene = running({});
  const other = taint(`other:${effect}`);
  scene.policies.push(
    gate('b', { taint: other, agents: undefined, waitFor: [{ resource: 'x' }], readinessTimeout: '2h' }),
  );
  expect(scene.setTaints([other]).crash('a', 'n').run(700).states()).toEqual(states);
});

test('a moment of Ready in a crash loop neither ends a timeout nor earns another reboot', () => {
  const scene = joining({ onTimeout: 'Keep', setNodeCondition: true });
  scene.startPod('a', 'n');
  scene.setPod('a', 'n', false, BACK_OFF).run(1000);
  expect([scene.setPod('a', 'n', true, RESTARTED).run(59).condition(), scene.taints()]).toEqual([
    'True',
    SHUT,
  ]);
  expect([scene.run(2).condition(), scene.taints()]).toEqual(['False', []]);
});

test('a sidecar that keeps crashing after a few minutes does not open the node as it restarts', () => {
  const scene = closingFor('AgentUnready').setPod('a', 'n', false, BACK_OFF).run(100).setPod('a', 'n', true);
  const lastState = { terminated: { ...SHORT_RUN.terminated, finishedAt: '2030-01-01T00:03:00Z' } };
  scene.pods[0].status.initContainerStatuses = [{ name: 'sidecar', restartCount: 6, lastState }];
  expect(scene.run(50).taints()).toEqual(SHUT);
});

test('an agent that is Ready only now and then is reported, though it never restarts', () => {
  const scene = running({});
  for (let turn = 0; turn < 2; turn++) scene.setPod('a', 'n', true).run(2).setPod('a', 'n', false).run(400);
  expect(scene.states()).toEqual(['uncovered']);
});

test('a gate that only shares the taint does not hold a node that another closed again', () => {
  const scene = closingFor('AgentUnready');
  scene.policies.push(gate('b', { taint: gateTaint('a'), onTimeout: 'Keep' }));
  expect(scene.crash('a', 'n').run(100).taints()).toEqual(SHUT);
  scene.startPod('a', 'n', true);
  expect(scene.run(1).taints()).toEqual([]);
});

test('a node that is being deleted is not closed, and takes no place in maxNodes', () => {
  const scene = closingFor('AgentUnready');
  scene.nodes.n.metadata.deletionTimestamp = 'now';
  expect(scene.crash('a', 'n').run(100).taints()).toEqual([]);
});
