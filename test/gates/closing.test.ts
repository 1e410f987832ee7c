import { describe, expect, test } from 'vitest';
import { gate, gateTaint, remediation, taint } from '../builders.ts';
import { closingFor, running, SHUT } from './running.ts';
import { newScene } from '../taints/scene.ts';

describe('Reboot', () => {
  test('a healthy join still takes two writes, and an idle node none', () => {
    const scene = closingFor('Reboot');
    expect([scene.changeLeader().settle(3600).writes, scene.taints()]).toEqual([2, []]);
  });

  test.each([false, true])(
    "it closes the node until the new boot's agent is Ready (unseen: %s)",
    (isUnseen) => {
      const scene = closingFor('Reboot').reboot();
      if (isUnseen) scene.changeLeader();
      expect(scene.settle().changeLeader().settle(200).taints()).toEqual(SHUT);
      scene.startPod('a', 'n', true);
      expect(scene.settle().taints()).toEqual([]);
    },
  );

  test('an unseen reboot closes the node though its agent was rolled since the boot was recorded', () => {
    const scene = closingFor('Reboot');
    scene.startPod('a', 'n', true);
    expect(scene.settle().settle(100).reboot().changeLeader().settle(1).taints()).toEqual(SHUT);
  });

  test('it closes a node that is behind another gate, and not one that its agent is not meant for', () => {
    const scene = closingFor('Reboot');
    scene.policies.push(gate('b'));
    scene.nodes.n.spec.taints = [gateTaint('b')];
    scene.addNode('pool', ['dedicated:NoSchedule']);
    scene.settle().reboot().reboot('pool').settle();
    expect([scene.taints(), scene.taints('pool')]).toEqual([
      expect.arrayContaining(SHUT),
      ['dedicated:NoSchedule'],
    ]);
  });

  test('a new leader closes no node before it has read the agents, unless it cannot read them', () => {
    const scene = closingFor('Reboot');
    for (const name of ['pool', 'silent']) scene.addNode(name, ['dedicated:NoSchedule']);
    scene.settle().reboot().reboot('pool').report('Unknown', undefined, 'silent').changeLeader();
    const cold = (name, warmBy) => scene.plan(name, { agentPods: () => undefined, warmBy });
    const warmBy = scene.now + 15_000;
    for (const name of ['n', 'pool', 'silent'])
      expect(cold(name, warmBy)).toMatchObject({ isChange: false, recheckAt: warmBy });
    expect(cold('n', scene.now).taints).toEqual([gateTaint('a')]);
    expect([scene.settle().taints(), scene.taints('pool')]).toEqual([SHUT, ['dedicated:NoSchedule']]);
  });

  test('it does not put back a taint that only an agent lifts', () => {
    const scene = closingFor('Reboot');
    scene.policies.push(gate('b', { taint: gateTaint('a'), removal: 'External' }));
    expect(scene.reboot().settle().taints()).toEqual([]);
  });

  test('a reboot during a long remediation closes the node at its end', () => {
    const scene = closingFor('Reboot');
    scene.policies.push(scene.pinned(remediation('n')));
    scene.settle().pods = [];
    scene.reboot().settle().settle(3600).policies.pop();
    expect(scene.plan('n').taints).toEqual([gateTaint('a')]);
  });

  test('a node that came back whole while nobody led stays open', () => {
    const scene = closingFor('Reboot').reboot().changeLeader();
    scene.now += 30_000;
    scene.startPod('a', 'n', true);
    expect(scene.settle(30).reasons()).toEqual(['GateClosed', 'GateOpened']);
  });
});

test("the gate's taint goes on in the write that takes the remediation's off", () => {
  const scene = closingFor('RemediationEnd');
  scene.policies.push(scene.pinned(remediation('n')));
  scene.settle().pods = [];
  scene.policies.pop();
  expect(scene.plan('n').taints).toEqual([gateTaint('a')]);
});

describe('AgentUnready', () => {
  test('an agent that fails for unreadyFor closes the node, and a timeout opens it for good', () => {
    const scene = closingFor('AgentUnready').crash('a', 'n').settle();
    expect([scene.settle(59).taints(), scene.settle(1).taints()]).toEqual([[], SHUT]);
    expect([scene.settle(600).taints(), scene.changeLeader().settle(3600).taints()]).toEqual([[], []]);
    scene.startPod('a', 'n', true);
    expect(scene.settle().crash('a', 'n').settle(61).taints()).toEqual(SHUT);
  });

  test('a rollout closes nothing, though its pod starts slowly', () => {
    const scene = closingFor('AgentUnready');
    scene.pods = [];
    scene.run(29).startPod('a', 'n');
    expect(scene.run(500).writes).toBe(2);
  });

  test('the budget holds across a change of leader', () => {
    const scene = closingFor('AgentUnready', { maxNodes: 1 }, ['n', 'm']).crash('a', 'n').crash('a', 'm');
    scene.settle(61).changeLeader().settle(61);
    expect([scene.taints(), scene.taints('m'), scene.states('m')]).toEqual([
      SHUT,
      [],
      ['closing-over-budget'],
    ]);
  });
});

test('holdOpen lifts the taint even from a node that the gate does not select, and closes nothing', () => {
  const scene = running({
    holdOpen: true,
    nodeSelector: { matchLabels: { pool: 'x' } },
    closeAgain: { when: ['Reboot'] },
  });
  scene.addNode('m', SHUT, { pool: 'x' });
  expect([scene.taints(), scene.settle().reboot('m').settle().taints('m'), scene.states('m')]).toEqual([
    [],
    [],
    ['uncovered'],
  ]);
});

describe('catching up', () => {
  function missed(spec = {}, taints: string[] = []) {
    const scene = newScene(gate('a', { taintNewNodes: true, ...spec }));
    scene.addAgent('a');
    scene.settle(100).changeLeader().settle(5).addNode('n', taints);
    return scene;
  }

  test('a node that registered while nobody led is closed, on the clock of its join', () => {
    const scene = missed().settle(100);
    expect([scene.taints(), scene.settle(201).taints()]).toEqual([SHUT, []]);
  });

  test.each([
    ['its agents are Ready', (scene) => scene.startPod('a', 'n', true)],
    ['its timeouts have run out', (scene) => (scene.now += 301_000)],
    [
      'the gate has been edited since, as to end a dry run',
      ({ policies: [{ metadata }] }) =>
        Object.assign(metadata, {
          generation: 2,
          managedFields: [{ time: '2031-01-01T00:00:00Z', fieldsV1: { 'f:spec': {} } }],
        }),
    ],
    [
      'it is older than the gate',
      (scene) => (scene.policies[0].metadata.creationTimestamp = '2031-01-01T00:00:00Z'),
    ],
  ])('it is not if %s', (_, prepare) => {
    const scene = missed();
    prepare(scene);
    expect(scene.settle(2).taints()).toEqual([]);
  });

  test('it is not if it joined in the second in which the gate was created, unless it was seen to come later', () => {
    const scene = newScene(gate('a', { taintNewNodes: true }));
    scene.addAgent('a');
    scene.addNode('n');
    expect(scene.settle(2).taints()).toEqual([]);
  });

  test('it is not once it has carried the taint', () => {
    const scene = missed().settle(2);
    scene.startPod('a', 'n', true);
    expect(scene.settle(2).crash('a', 'n').settle(2).changeLeader().settle(2).taints()).toEqual([]);
  });

  test.each([
    [['karpenter.sh/unregistered:NoExecute'], SHUT],
    [['node.cluster.x-k8s.io/uninitialized:NoSchedule'], SHUT],
    [[], []],
  ])('a label that comes late counts only while the node has %j', (taints, result) => {
    const scene = missed({ nodeSelector: { matchLabels: { pool: 'x' } } }, taints).settle(2);
    Object.assign(scene.nodes.n, { spec: { taints: [] } }).metadata.labels = { pool: 'x' };
    expect(scene.changeLeader().settle(2).taints()).toEqual(result);
  });

  test('it is not if its agent lifted the taint while nobody led', () => {
    const scene = missed({ removal: 'External' }).settle(2);
    scene.nodes.n.spec.taints = [];
    expect(scene.changeLeader().settle(2).taints()).toEqual([]);
  });

  test('with NoExecute it is only reported', () => {
    const scene = missed({ taint: taint('k:NoExecute') }).settle(2);
    expect([scene.taints(), scene.states()]).toEqual([[], ['uncovered']]);
  });
});
