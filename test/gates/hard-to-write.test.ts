// Nodes whose writes are refused, whose annotations are full, or that are on their way out.
import { describe, expect, test } from 'vitest';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { roomForRecord } from '../../src/model/record.ts';
import { planRegistration } from '../../src/taints/node-registration.ts';
import { compile, gate, gateTaint, remediation, rule } from '../builders.ts';
import { newScene } from '../taints/scene.ts';
import { joining, SHUT } from './running.ts';

test.each([true, false])(
  'a timeout whose removal is refused is counted, and sets the condition (recorded: %s)',
  (isRecorded) => {
    const scene = joining({ setNodeCondition: true });
    if (!isRecorded) scene.nodes.n.metadata.annotations = {};
    scene.setTaints(SHUT).writeRefusals = { n: 'denied' };
    scene.run(400);
    expect([scene.taints(), scene.condition(), scene.states()]).toEqual([
      SHUT,
      'True',
      ['write-refused', 'waiting', 'timed-out'],
    ]);
    expect(summarize(scene.snapshot()).gates).toMatchObject([{ timedOut: 1 }]);
  },
);

test("lifting a waiting node's taint while it is down gives one Event, and it stays lifted", () => {
  const scene = joining({ closeAgain: { when: ['Reboot'] } })
    .report('Unknown')
    .run(10);
  expect([scene.setTaints([]).run(3600).taints(), scene.reasons()]).toEqual([
    [],
    ['GateClosed', 'GateOpenedByHand'],
  ]);
});

test.each([
  ['has a deletion time', ({ nodes }) => (nodes.n.metadata.deletionTimestamp = 'now')],
  [
    'is being scaled down',
    (scene) => scene.setTaints([...SHUT, 'ToBeDeletedByClusterAutoscaler=1:NoSchedule']),
  ],
])('a timed-out node that %s is not called stuck', (_, leave) => {
  const scene = joining({ onTimeout: 'Keep' }).run(1000);
  leave(scene);
  expect(summarize(scene.settle().snapshot()).nodes[0]!.findings).toMatchObject([
    { reason: 'NodeBeingDeleted', severity: 'note' },
  ]);
});

describe('a Node whose annotations are full', () => {
  const FULL = { a: 'é'.repeat(128 * 1024 - 20) };
  function full(spec = {}, ...others) {
    const scene = newScene(gate('a', spec), ...others);
    scene.addAgent('a', { spec: { tolerations: [{ operator: 'Exists' }] } });
    scene.addNode('n', [], { hot: '' }).metadata.annotations = { ...FULL };
    return scene.setTaints(SHUT).run(5);
  }

  test('opens, and is reported', () => {
    const scene = full();
    expect([scene.writes, scene.states()]).toEqual([0, ['waiting', 'no-room-for-record']]);
    scene.startPod('a', 'n', true);
    expect([scene.settle().taints(), scene.record(), scene.reasons()]).toEqual([
      [],
      undefined,
      ['GateOpened'],
    ]);
  });

  test('times out under any leader, one gate after another', () => {
    const scene = full({}, gate('b', { after: ['a'] })).setTaints([...SHUT, gateTaint('b')]);
    expect(scene.run(200).changeLeader().run(100).taints()).toHaveLength(2);
    expect([scene.run(2).taints().length, scene.run(297).taints().length, scene.run(5).taints()]).toEqual([
      1,
      1,
      [],
    ]);
  });

  test('is not called fine once it has opened without its agent', () => {
    expect(summarize(full().run(3600).snapshot()).nodes).toMatchObject([
      { findings: [{ reason: 'WriteRefused' }] },
    ]);
  });

  test('gets no new taint, and loses one that is no longer wanted', () => {
    const scene = full({ closeAgain: { when: ['AgentUnready'] } }, rule('hot', ['hot:NoSchedule']));
    expect(scene.crash('a', 'n').run(3600).taints()).toEqual([]);
    scene.nodes.n.metadata.annotations = {};
    scene.policies = [scene.pinned(remediation('n'))];
    expect(scene.settle().taints()).toHaveLength(1);
    scene.nodes.n.metadata.annotations.a = 'x'.repeat(256 * 1024 - scene.record().length - 30);
    scene.policies = [rule('hot', ['hot:NoSchedule', 'hotter:NoSchedule'])];
    expect([scene.settle().taints(), scene.record()]).toEqual([[], undefined]);
  });

  test('registers without the taint, rather than not at all', () => {
    const node = { labels: {}, taints: [], recordText: undefined, isFromKubelet: true };
    const policies = compile(gate('a', { taintNewNodes: true }));
    expect(planRegistration({ ...node, roomForRecord: roomForRecord(FULL) }, policies)).toEqual({
      additions: [],
      recordText: undefined,
    });
  });
});
