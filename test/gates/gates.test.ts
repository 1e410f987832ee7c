import { describe, expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { app, gate, gateTaint } from '../builders.ts';
import { WAS_READY } from './running.ts';
import { newScene } from '../taints/scene.ts';

const SHUT = ['example.com/a=wait:NoSchedule'];

function joined(spec = {}, ...others) {
  const scene = newScene(gate('a', spec), ...others);
  scene.addAgent('a', { spec: { tolerations: [{ key: 'example.com/a', operator: 'Exists' }] } });
  scene.addNode('n', SHUT);
  return scene.settle();
}

describe('opening', () => {
  test('a join takes two writes and two Events, and the second notes that the agents were Ready', () => {
    const scene = joined();
    scene.startPod('a', 'n');
    expect(scene.settle(5).taints()).toEqual(SHUT);
    scene.startPod('a', 'n', true);
    expect(scene.settle(5).taints()).toEqual([]);
    expect([scene.writes, scene.reasons(), scene.record()]).toEqual([
      2,
      ['GateClosed', 'GateOpened'],
      WAS_READY,
    ]);
    expect(scene.events[1].message).toContain('after 10s; Ready: default/a');
  });

  test('a DaemonSet that does not target the node is not awaited, and one that does is', () => {
    const scene = joined();
    scene.addAgent('gpu', { labels: { app: 'a' }, spec: { nodeSelector: { gpu: 'yes' } } });
    scene.addNode('gpu-node', SHUT, { gpu: 'yes' });
    for (const node of ['n', 'gpu-node']) scene.startPod('a', node, true);
    expect([scene.settle().taints(), scene.taints('gpu-node')]).toEqual([[], SHUT]);
  });

  test("a pool's own taint keeps an agent from targeting it, but lifecycle and startup taints do not", () => {
    const scene = joined();
    scene.addNode('pool', [...SHUT, 'dedicated=x:NoSchedule']);
    scene.addNode('new', [
      ...SHUT,
      'node.kubernetes.io/not-ready:NoSchedule',
      'readiness.k8s.io/cni:NoSchedule',
    ]);
    expect([scene.states('pool'), scene.states('new')]).toEqual([['waiting', 'no-agent'], ['waiting']]);
  });

  test.each([
    'node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule',
    'karpenter.sh/unregistered:NoExecute',
  ])('only a timeout opens a node that has %s', (initializing) => {
    const scene = joined();
    scene.addNode('n', [...SHUT, initializing]);
    scene.startPod('a', 'n', true);
    expect(scene.settle().settle(899).taints()).toContain(SHUT[0]);
    expect(scene.settle(1).taints()).toEqual([initializing]);
  });

  test('gates that share a taint open only when all that select the node agree', () => {
    const scene = joined(
      {},
      gate('b', { taint: gateTaint('a'), nodeSelector: { matchLabels: { pool: 'b' } } }),
    );
    scene.addAgent('b');
    scene.addNode('pool', SHUT, { pool: 'b' });
    for (const node of ['n', 'pool']) scene.startPod('a', node, true);
    expect([scene.settle().taints(), scene.taints('pool')]).toEqual([[], SHUT]);
    scene.startPod('b', 'pool', true);
    expect(scene.settle().taints('pool')).toEqual([]);
  });

  test('a dry run writes nothing, whatever happens', () => {
    const scene = joined({ dryRun: true });
    scene.startPod('a', 'n', true);
    expect([scene.settle(3600).writes, scene.states()[0]]).toEqual([0, 'waiting']);
  });

  test('an agent whose pod was there before a NoSchedule taint still counts', () => {
    const scene = joined({ onTimeout: 'Keep' });
    scene.nodes.n.spec.taints.push({ key: 'gpu', effect: 'NoSchedule' });
    scene.startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual(['gpu:NoSchedule']);
  });

  test("a Node that reuses a name does not open on the last machine's pod until its kubelet has had time to report", () => {
    const scene = joined();
    scene.startPod('a', 'n', true);
    scene.settle(3600).addNode('n', SHUT);
    expect([scene.settle(59).taints(), scene.settle(1).taints()]).toEqual([SHUT, []]);
  });

  test('a gate with no value lifts any value', () => {
    const scene = joined({ taint: { key: 'example.com/a' } });
    scene.startPod('a', 'n', true);
    expect(scene.settle().taints()).toEqual([]);
  });
});

describe('clocks', () => {
  test('the plan asks to be woken when the agents have settled', () => {
    const scene = joined({ settleTime: '30s' });
    scene.startPod('a', 'n', true);
    expect(scene.settle(1).plan('n').recheckAt).toBe(scene.now + 30_000);
    expect([scene.settle(29).taints(), scene.settle(1).taints()]).toEqual([SHUT, []]);
  });

  test('the readiness clock runs from the newest pod', () => {
    const scene = joined().settle(100);
    scene.startPod('a', 'n');
    expect([scene.settle(600).taints(), scene.settle(1).taints()]).toEqual([SHUT, []]);
    expect(scene.events.at(-1).message).toMatch(/readiness timeout.*default\/a: pod a-n is not Ready/);
  });

  test('a gap between two pods is not taken for a scheduling timeout', () => {
    const scene = joined();
    scene.startPod('a', 'n', false, { deletionTimestamp: 'now' });
    scene.settle(290).pods = [];
    expect([scene.settle(20).taints(), scene.settle(590).taints()]).toEqual([SHUT, []]);
  });

  test("a later gate's clocks start when the earlier one opens", () => {
    const scene = joined({ schedulingTimeout: '1h' }, gate('b', { after: ['a'] }));
    scene.addNode('n', [...SHUT, gateTaint('b')]);
    scene.settle().settle(3000).startPod('a', 'n', true);
    expect(scene.settle().settle(299).taints()).toEqual(['example.com/b=wait:NoSchedule']);
    expect(scene.settle(1).taints()).toEqual([]);
  });

  test('a recorded time in the future does not hold the node until then', () => {
    const scene = joined();
    scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = scene.record().replace('2030', '2099');
    expect(scene.settle().settle(300).taints()).toEqual([]);
  });

  test.each(['{', '{"version":2}', 'null'])('the unreadable record %s restarts them', (text) => {
    const scene = joined().settle(200);
    scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = text;
    expect([scene.settle().settle(299).taints(), scene.settle(1).taints()]).toEqual([SHUT, []]);
    expect(scene.reasons()).toContain('RecordReplaced');
  });
});

test.each(['daemonSets', 'agentPods'])(
  'a cache of %s that never warms does not stop the timeouts',
  (cache) => {
    const scene = joined();
    const blind = () => scene.plan('n', { [cache]: () => undefined, warmBy: 0 });
    expect([blind().isChange, blind().recheckAt]).toEqual([false, scene.now + 900_000]);
    scene.now += 900_000;
    expect([blind().taints, blind().changes[0]?.type]).toEqual([[], 'gate-timed-out']);
  },
);

describe('what removes nothing', () => {
  test.each(['daemonSets', 'agentPods'])(
    'a cache of %s that is still warming, even past the deadline',
    (cache) => {
      const scene = joined();
      scene.now += 3_600_000;
      expect(scene.plan('n', { [cache]: () => undefined }).isChange).toBe(false);
    },
  );

  test('an invalid gate', () => {
    const scene = joined();
    scene.policies = [gate('a', { after: ['a'] })];
    expect([scene.settle(3600).taints(), scene.writes]).toEqual([SHUT, 1]);
  });

  test("deleting a gate, when the taint is the node pool's", () => {
    const scene = joined();
    scene.policies = [];
    expect([scene.settle().taints(), scene.record()]).toEqual([SHUT, undefined]);
  });
});

test.each([
  ['unselected', { nodeSelector: { matchLabels: { pool: 'x' } } }],
  ['mismatch', { taint: { ...gateTaint('a'), value: 'other' } }],
  ['mismatch', { taint: { ...gateTaint('a'), effect: 'NoExecute' }, agents: [app('a')] }],
])('a stranded node is reported as %s and left alone', (state, spec) => {
  const scene = joined(spec).settle(3600);
  expect([scene.states(), scene.writes]).toEqual([[state], 0]);
});
