// Clocks on nodes where no agent could start, and the second chance that a reboot gives.
import { describe, expect, test } from 'vitest';
import { app, remediation } from '../builders.ts';
import { joining, running, SHUT } from './running.ts';

const FENCING = 'remediation.medik8s.io/fence-agents-remediation:NoSchedule';

describe('a node that has never been Ready', () => {
  test.each(['False', 'Unknown'])('gets both timeouts and no more, while it is %s', (status) => {
    const scene = joining({}, 'False').report(status);
    expect([scene.run(899).taints(), scene.changeLeader().run(1).taints()]).toEqual([SHUT, []]);
  });

  test('starts its clocks afresh as it first turns Ready, under any leader', () => {
    const scene = joining({}, 'False').run(800).report('True').run(100).changeLeader();
    expect([scene.run(199).taints(), scene.run(2).taints()]).toEqual([SHUT, []]);
  });

  test('does not start them again when it turns Ready a second time', () => {
    const scene = joining({}, 'False').run(100).report('True').run(100).report('False').run(100);
    expect([scene.changeLeader().report('True').run(99).taints(), scene.run(2).taints()]).toEqual([SHUT, []]);
  });

  test('is known to have been Ready, though the write that pauses its clocks is tried twice', () => {
    const scene = joining({}, 'False').run(100).report('True').run(100);
    scene.writeRefusals = { n: 'conflict' };
    scene.report('Unknown').settle().writeRefusals = {};
    expect([scene.run(3600).taints(), scene.states()]).toEqual([SHUT, ['waiting', 'blocked']]);
  });

  test('is still reported if its first Ready ends between two leaders, and opens only for its agent under Keep', () => {
    const scene = joining({ onTimeout: 'Keep' }, 'False').run(30).report('True').run(30);
    expect(scene.report('Unknown').changeLeader().run(3600).states()).toEqual(['waiting', 'timed-out']);
    expect([scene.report('True').run(5).states(), scene.taints()]).toEqual([['waiting'], SHUT]);
    scene.startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual([]);
  });

  test('still joins in two writes', () => {
    const scene = joining({}, 'False').run(400).report('True').run(10);
    scene.startPod('a', 'n', true);
    expect([scene.settle().taints(), scene.writes]).toEqual([[], 2]);
  });
});

describe('no clock runs', () => {
  const own = (scene) => scene.pinned(remediation('n'));
  const fenced = (text) => [
    (scene) => scene.setTaints([...scene.taints(), text]),
    (scene) => scene.setTaints(scene.taints().filter((each) => each !== text)),
  ];
  const blockers: any[] = [
    ['is down', (scene) => scene.report('Unknown'), (scene) => scene.report('True')],
    ['has a NodeRemediation', (scene) => scene.policies.push(own(scene)), (scene) => scene.policies.pop()],
    ['is being fenced', ...fenced(FENCING)],
    ['is being drained for maintenance', ...fenced('medik8s.io/drain:NoSchedule')],
  ];

  test.each(blockers)(
    'while a waiting node %s, which is reported after both timeouts',
    (_, block, unblock) => {
      const scene = joining().run(100);
      block(scene);
      expect(scene.run(899).states()).not.toContain('blocked');
      expect(scene.changeLeader().run(2).states()).toContain('blocked');
      unblock(scene.run(86_400));
      expect([scene.run(199).taints(), scene.states()]).toEqual([SHUT, ['waiting']]);
      expect(scene.run(2).taints()).toEqual([]);
    },
  );

  test.each(blockers)('while an open node whose agent has failed %s', (_, block, unblock) => {
    const scene = running({}).setPod('a', 'n', false).run(100);
    block(scene);
    unblock(scene.run(3600).changeLeader());
    expect([scene.run(499).states(), scene.run(3).states()]).toEqual([[], ['uncovered']]);
  });

  test('but a node that keeps going down still times out', () => {
    const scene = joining();
    for (let turn = 0; turn < 4; turn++) scene.run(100).report('Unknown').run(1000).report('True');
    expect(scene.reasons()).toContain('GateTimedOut');
  });

  test('on an open node that is down, which is reported as that', () => {
    const scene = running({}).report('Unknown').setPod('a', 'n', false);
    expect([scene.run(899).states(), scene.run(2).states()]).toEqual([[], ['blocked']]);
    expect([scene.report('True').run(599).states(), scene.run(2).states()]).toEqual([[], ['uncovered']]);
  });
});

test("a gate waits for the agent that a remediator's taint keeps off, though another tolerates it", () => {
  const scene = joining().setTaints([...SHUT, FENCING]);
  scene.addAgent('tolerant', {
    labels: app('a').podSelector.matchLabels,
    spec: { tolerations: [{ operator: 'Exists' }] },
  });
  scene.startPod('tolerant', 'n', true);
  expect(scene.run(3600).taints()).toContain(SHUT[0]);
});

describe.each([
  ['Keep', undefined],
  ['Remove', undefined],
  ['Remove', { when: ['Reboot'] }],
])('a node that timed out under %s with closeAgain %j', (onTimeout, closeAgain) => {
  const timedOut = () => joining({ onTimeout, closeAgain, setNodeCondition: true }).run(1000);
  /** As Fence Agents Remediation does it: the taint stays until the condition is no longer True. */
  function fence(scene) {
    scene
      .setTaints([...scene.taints(), FENCING])
      .report('Unknown')
      .run(120);
    expect(scene.condition()).toBe('True');
    const condition = scene.changeLeader().reboot().report('True').run(3600).condition();
    scene.setTaints(scene.taints().filter((each) => each !== FENCING)).settle();
    return condition;
  }

  test('recovers when a remediator reboots it', () => {
    const scene = timedOut();
    expect(fence(scene)).toBe('False');
    scene.run(200).startPod('a', 'n', true);
    expect([scene.run(3600).condition(), scene.taints(), scene.states()]).toEqual(['False', [], []]);
  });

  test('gets one more chance, and another only once its agents have been Ready', () => {
    const scene = timedOut();
    fence(scene);
    expect([scene.run(299).condition(), scene.run(2).condition()]).toEqual(['False', 'True']);
    expect(fence(scene)).toBe('True');
    expect(scene.reasons().filter((reason) => reason.includes('Time'))).toEqual([
      'GateTimedOut',
      'TimeoutsRestarted',
      'GateTimedOut',
    ]);
    scene.run(5).startPod('a', 'n', true);
    scene.run(5).pods = [];
    expect(fence(scene.setTaints(SHUT).run(1000))).toBe('False');
  });
});

test("an open node under a remediator's taint is reported: a crash loop at once, and no agent after both timeouts", () => {
  const [crashing, empty] = [running({}).setTaints([FENCING]), running({}).setTaints([FENCING])];
  crashing.setPod('a', 'n', false, { state: { waiting: { reason: 'CrashLoopBackOff' } } });
  empty.pods = [];
  expect([crashing.run(1).states(), empty.run(899).states(), empty.run(2).states()]).toEqual([
    ['uncovered'],
    [],
    ['blocked'],
  ]);
});

test('a node that timed out before it was ever Ready gets its timeouts as it turns Ready', () => {
  const scene = joining({ onTimeout: 'Keep', setNodeCondition: true }, 'False').run(1000);
  expect([scene.condition(), scene.report('True').run(299).condition(), scene.run(2).condition()]).toEqual([
    'True',
    'False',
    'True',
  ]);
});

test('the second chance pauses while the node is down', () => {
  const scene = joining({ onTimeout: 'Keep', setNodeCondition: true }).run(1000);
  expect(scene.reboot().report('False').run(5).report('Unknown').run(3600).condition()).toBe('False');
});

test('a pause before a pod started does not lengthen its readinessTimeout', () => {
  const scene = joining().run(10).report('Unknown').run(1000).report('True').run(10);
  scene.startPod('a', 'n');
  expect([scene.run(599).taints(), scene.run(3).taints()]).toEqual([SHUT, []]);
});
