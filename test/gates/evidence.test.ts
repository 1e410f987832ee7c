import { describe, expect, test } from 'vitest';
import { doctorFindings } from '../../src/diagnosis/doctor.ts';
import { planRegistration } from '../../src/taints/node-registration.ts';
import { app, compile, gate, gateTaint, taint } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const SHUT = ['example.com/a=wait:NoSchedule'];
const TOLERANT = { tolerations: [{ key: 'example.com/a', operator: 'Exists' }] };

function joined(spec = {}, taints: string[] = []) {
  const scene = newScene(gate('a', spec));
  scene.addAgent('a', { spec: TOLERANT });
  scene.addNode('n', [...SHUT, ...taints], { os: 'windows' });
  return scene.settle().settle(5);
}
const setCondition = (scene, status, times = { lastTransitionTime: new Date(scene.now).toISOString() }) =>
  (scene.nodes.n.status.conditions[1] = { type: 'Net', status, ...times });

describe('waitFor', () => {
  test.each([
    [{ nodeCondition: { type: 'Net' } }, (scene) => setCondition(scene, 'True')],
    [
      { resource: 'example.com/gpu' },
      (scene) => (scene.nodes.n.status.allocatable = { 'example.com/gpu': '1' }),
    ],
    [{ csiDriver: 'efs' }, (scene) => scene.csiNodes.push({ node: 'n', drivers: { efs: scene.now } })],
    [
      { pod: { namespace: 'default', ...app('static') } },
      (scene) => scene.startPod('static', 'n', true, { ownerReferences: [] }),
    ],
  ])('%j alone holds a node, settles and opens it', (entry, arrive) => {
    const scene = joined({ agents: undefined, waitFor: [entry], settleTime: '10s' });
    scene.nodes.n.status.allocatable = { 'example.com/gpu': '0' };
    setCondition(scene, 'False');
    expect(scene.settle(400).taints()).toEqual(SHUT);
    arrive(scene);
    expect([scene.settle().settle(9).taints(), scene.settle(2).taints()]).toEqual([SHUT, []]);
  });

  test('it runs on the readiness clock, and the timeout names it', () => {
    const scene = joined({ agents: undefined, waitFor: [{ csiDriver: 'efs' }] }).settle(595);
    expect(scene.events.at(-1).message).toMatch(/readiness timeout.*CSI driver efs is not listed/);
  });

  test('a gate needs something to wait for, and closeAgain never evicts', () => {
    const closeAgain = { when: ['Reboot'] };
    const bad = [
      { agents: undefined },
      { waitFor: [{}] },
      { waitFor: [{ pod: app('x') }] },
      { closeAgain, taint: taint('k:NoExecute') },
    ];
    expect(bad.map((spec) => compile(gate('a', spec)).invalid.size)).toEqual([1, 1, 1, 1]);
  });
});

describe('evidence belongs to a boot', () => {
  const waitFor = [{ nodeCondition: { type: 'Net' } }];
  test.each([false, true])("a pod's Ready from before the reboot opens nothing (new leader: %s)", (isNew) => {
    const scene = joined({ waitFor, onTimeout: 'Keep' });
    scene.startPod('a', 'n', true);
    scene.settle(5).reboot().settle().settle(2);
    setCondition(scene, 'True');
    if (isNew) scene.changeLeader();
    expect(scene.settle(120).taints()).toEqual(SHUT);
    scene.startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual([]);
  });

  test('a condition counts again once it is reported in the new boot', () => {
    const scene = joined({ waitFor });
    const condition = setCondition(scene, 'True');
    scene.settle(5).reboot().settle().settle(5).startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual(SHUT);
    Object.assign(condition, { lastHeartbeatTime: new Date(scene.now).toISOString() });
    expect(scene.settle().taints()).toEqual([]);
  });
});

describe('which agents are awaited', () => {
  test("an agent that another's startup taint keeps off for now is awaited", () => {
    const scene = joined({}, ['ebs.csi.aws.com/agent-not-ready:NoExecute']);
    scene.addAgent('second', { labels: { app: 'a' }, spec: { tolerations: [{ operator: 'Exists' }] } });
    scene.startPod('second', 'n', true);
    expect(scene.settle().taints()).toContain(SHUT[0]);
  });

  test('one that a lasting taint under node.kubernetes.io/ keeps off is not', () => {
    const scene = joined({}, ['node.kubernetes.io/os=windows:NoSchedule']);
    scene.addAgent('win', { labels: { app: 'a' }, spec: { tolerations: [{ operator: 'Exists' }] } });
    scene.startPod('win', 'n', true);
    expect(scene.settle().taints()).toEqual(['node.kubernetes.io/os=windows:NoSchedule']);
  });

  test('Skip passes over a selector and counts it, but not over a missing toleration or DaemonSet', () => {
    const scene = joined({ whenNoAgent: 'Skip' }, ['dedicated:NoSchedule']);
    expect(scene.taints()).toContain(SHUT[0]);
    const [agent] = scene.daemonSets.splice(0);
    expect(scene.settle().taints()).toContain(SHUT[0]);
    agent.spec.template.spec.nodeSelector = { os: 'linux' };
    scene.daemonSets.push(agent);
    expect([scene.settle().taints(), scene.settle(3600).states()]).toEqual([
      ['dedicated:NoSchedule'],
      ['skipped'],
    ]);
  });
});

test.each([
  { labels: { 'eks.amazonaws.com/compute-type': 'fargate' }, taints: [] },
  { labels: {}, taints: [taint('virtual-kubelet.io/provider=azure:NoSchedule')] },
])('taintNewNodes passes over the virtual node %j', (node) => {
  const policies = compile(gate('a', { taintNewNodes: true }));
  expect(
    planRegistration({ ...node, recordText: undefined, isFromKubelet: true }, policies).additions,
  ).toEqual([]);
});

test('a taint whose value keeps being rewritten has one clock', () => {
  const scene = joined({ taint: { key: 'example.com/a' } });
  for (const value of ['1', '2', '3']) {
    scene.nodes.n.spec.taints = [{ ...gateTaint('a'), value }];
    scene.settle().settle(100);
  }
  expect([scene.taints(), scene.reasons()]).toEqual([[], ['GateClosed', 'GateTimedOut']]);
});

test('settling is no timeout', () => {
  const scene = joined({ settleTime: '20m' });
  scene.startPod('a', 'n', true);
  expect([scene.settle(1200).taints(), scene.settle(1).reasons()]).toEqual([
    SHUT,
    ['GateClosed', 'GateOpened'],
  ]);
});

test('two gates that would give a new node one key with two values clash, unless no node has both', () => {
  const found = (...selectors) => {
    const gates = selectors.map((nodeSelector, index) =>
      gate(`g${index}`, { taint: { key: 'k', value: `v${index}` }, taintNewNodes: true, nodeSelector }),
    );
    const input = { nodePools: [], autoscalers: [], sourceOf: () => undefined };
    return doctorFindings(newScene(...gates).snapshot(), input).filter(({ type }) => type === 'taint-clash');
  };
  expect(found(undefined, { matchLabels: { pool: 'a' } })).toMatchObject([{ policy: 'StartupGate/g1' }]);
  expect(found({ matchLabels: { pool: 'b' } }, { matchLabels: { pool: 'a' } })).toEqual([]);
});
