// What a Node's record keeps for `audit`. Times are seconds from the Node's creation.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readRecord } from '../../src/model/record.ts';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { gate } from '../builders.ts';
import { newScene } from '../taints/scene.ts';
import { live, lives, NODES } from './lives.ts';
import { closingFor, joining, running, SHUT } from './running.ts';

const A = 'default/a';
const BACK_OFF = { restartCount: 5, state: { waiting: { reason: 'CrashLoopBackOff' } } };
const START = newScene().now / 1000;
const logOf = (scene, node = 'n') =>
  JSON.parse(scene.record(node), (_, value) => (typeof value === 'number' ? value - START : value)).logs?.[0];
const period = (cause, from, to?, agent = A) => ({ cause, from, to, agents: { [agent]: { from, to } } });

function withAgents(names, spec = {}) {
  const scene = newScene(gate('a', { agents: [{ namespace: 'default' }], ...spec }));
  for (const name of names) scene.addAgent(name, { spec: { tolerations: [{ operator: 'Exists' }] } });
  scene.addNode('n', SHUT);
  for (const name of names) scene.startPod(name, 'n');
  return scene.report('True').settle();
}

function runningAgents(names) {
  const scene = withAgents(names).run(10);
  for (const name of names) scene.setPod(name, 'n', true);
  return scene.run(990);
}

describe("a node's start", () => {
  test('is stored in the two writes of a join, and outlasts a rollout and a reboot', () => {
    const scene = newScene(gate('a', { closeAgain: { when: ['Reboot'] } }));
    scene.addAgent('a');
    scene.addNode('n', SHUT);
    scene.startPod('a', 'n');
    scene.report('False').run(12).report('True').run(19).setPod('a', 'n', true).run(69);
    const start = `"policy":"StartupGate/a","since":1893456000,"ready":{"default/a":1893456031},"join":{"from":1893456000,"to":1893456031,"nodeReady":1893456012}`;
    expect([scene.writes, scene.record()]).toEqual([2, expect.stringContaining(`"logs":[{${start}}]`)]);

    scene.startPod('a', 'n');
    expect(scene.run(40).setPod('a', 'n', true).run(60).changeLeader().run(100).writes).toBe(2);
    scene.reboot().setPod('a', 'n', false).run(20).setPod('a', 'n', true).run(100);
    const closed = `"closed":{"from":1893456300,"to":1893456320,"ready":{"default/a":1893456320}}`;
    expect(scene.record()).toContain(`"logs":[{${start},${closed}}]`);
  });

  test('has a time for each agent, and its Event names the slowest', () => {
    const scene = withAgents(['a', 'b']).run(5).setPod('b', 'n', true).run(20).setPod('a', 'n', true).run(5);
    expect([scene.writes, logOf(scene).ready]).toEqual([2, { [A]: 25, 'default/b': 5 }]);
    expect(scene.events.at(-1).message).toContain('slowest: default/a;');
  });

  test('is not made up for a node that is older than its gate, or whose record was lost', () => {
    const scene = newScene();
    scene.addAgent('a');
    scene.addNode('n');
    scene.startPod('a', 'n', true);
    scene
      .run(100)
      .policies.push({ ...gate('a'), metadata: { name: 'a', creationTimestamp: '2030-01-01T00:01:40Z' } });
    expect(logOf(scene.run(1))).toEqual({ policy: 'StartupGate/a', since: 100 });

    const lost = running({});
    delete lost.nodes.n.metadata.annotations[RECORD_ANNOTATION];
    expect(logOf(lost.run(1))).toEqual({ policy: 'StartupGate/a', since: 3606 });
  });

  test('gains no time for an agent that came later', () => {
    const scene = runningAgents(['a']);
    scene.addAgent('b');
    scene.startPod('b', 'n', true);
    expect(logOf(scene.setPod('a', 'n', false, BACK_OFF).run(5)).ready).toEqual({ [A]: 10 });
  });
});

describe('an uncovered period', () => {
  test.each([
    ['TimedOut', { schedulingTimeout: '100s', onTimeout: 'Remove' }, (scene) => scene],
    ['OpenedByHand', {}, (scene) => scene.setTaints([])],
    ['HeldOpen', {}, (scene) => ((scene.policies[0].spec.holdOpen = true), scene)],
  ])('is %s from the opening until the agent is Ready', (cause, spec, open) => {
    const scene = open(joining(spec).run(100)).run(50);
    expect(logOf(scene).periods).toEqual([period(cause, 100)]);
    scene.startPod('a', 'n', true);
    expect(logOf(scene.run(1))).toMatchObject({
      ready: { [A]: 150 },
      join: { from: 0, to: 100 },
      periods: [period(cause, 100, 150)],
    });
  });

  test('is Missed from the creation of a node that got its taint late', () => {
    const scene = newScene(gate('a', { taintNewNodes: true }));
    scene.addAgent('a');
    scene.run(10).addNode('n');
    scene.settle(7).run(13).startPod('a', 'n', true);
    expect(logOf(scene.run(1))).toMatchObject({
      join: { from: 17, to: 30 },
      periods: [period('Missed', 10, 30)],
    });
  });

  test('runs from when the agent failed until it was Ready, not between the writes that say so', () => {
    const scene = runningAgents(['a']).setPod('a', 'n', false).run(100);
    scene.changeLeader().setPod('a', 'n', true).run(100);
    expect([scene.writes, logOf(scene).periods]).toEqual([4, [period('AgentDown', 1000, 1100)]]);
  });

  test('starts when the agent failed, even if no leader saw that', () => {
    const scene = runningAgents(['a']).setPod('a', 'n', false).changeLeader().settle(100);
    expect(logOf(scene).periods).toEqual([period('AgentDown', 1000)]);
  });

  test('covers a bad release from the end of the old pod until its rollback', () => {
    const scene = runningAgents(['a']);
    scene.pods = [];
    scene.run(5).startPod('a', 'n');
    scene.run(15).setPod('a', 'n', false, BACK_OFF).run(80).setPod('a', 'n', true).run(2);
    scene.setPod('a', 'n', false, BACK_OFF).run(98).startPod('a', 'n', true);
    expect(logOf(scene.run(3600)).periods).toEqual([period('AgentDown', 1000, 1200)]);
  });

  test('goes on while the gate closes the node for it', () => {
    const scene = closingFor('AgentUnready', { unreadyFor: '5s' }).setPod('a', 'n', false).run(50);
    expect(logOf(scene.setPod('a', 'n', true).run(1))).toMatchObject({
      closed: { from: 3611, to: 3656 },
      periods: [period('AgentDown', 3606, 3656)],
    });
  });

  test("of one agent does not hide another's failure, and is not blamed for its rollout", () => {
    const scene = runningAgents(['a', 'b']).setPod('a', 'n', false, BACK_OFF).run(100);
    scene.startPod('b', 'n');
    expect(scene.run(50).setPod('b', 'n', true).run(150).writes).toBe(3);
    scene.setPod('b', 'n', false).run(100).setPod('b', 'n', true).run(100).startPod('b', 'n', true);
    expect(logOf(scene.run(100).setPod('a', 'n', true).run(100)).periods).toEqual([
      period('AgentDown', 1000, 1600),
      period('AgentDown', 1300, 1400, 'default/b'),
    ]);
  });

  test("of one agent does not hide that another's pod has gone", () => {
    const scene = runningAgents(['a', 'b']).setPod('a', 'n', false, BACK_OFF).run(100);
    scene.pods.pop();
    expect(logOf(scene.run(30)).periods.at(-1)).toEqual(period('AgentDown', 1100, undefined, 'default/b'));
  });

  test('says that it cannot name the agent whose DaemonSet was deleted', () => {
    const scene = runningAgents(['a']);
    scene.daemonSets = [];
    expect(logOf(scene.run(100)).periods).toEqual([
      { cause: 'AgentDown', from: 1000, agents: {}, more: true },
    ]);
  });

  test('is one of the last five, and the log says when the dropped ones ended', () => {
    const scene = runningAgents(['a']);
    for (let turn = 0; turn < 7; turn++)
      scene.setPod('a', 'n', false).run(100).setPod('a', 'n', true).run(900);
    const { periods, dropped } = logOf(scene);
    expect([periods.map(({ from }) => from), dropped]).toEqual([[3000, 4000, 5000, 6000, 7000], 2100]);
  });

  test('that still lasts is never dropped', () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    const scene = runningAgents(names);
    for (const name of names) scene.setPod(name, 'n', false, BACK_OFF).run(100);
    const { periods, dropped } = logOf(scene);
    expect([periods.length, periods[0].from, periods[4].more, dropped]).toEqual([5, 1000, true, undefined]);
  });
});

describe('the log', () => {
  test('keeps the 50 slowest of 200 agents', () => {
    const names = Array.from({ length: 200 }, (_, index) => `agent-${index}`);
    const scene = withAgents(names);
    for (const name of names) {
      scene.now += 1000;
      scene.startPod(name, 'n', true);
    }
    scene.settle().pods = [];
    const { ready, periods } = logOf(scene.run(100));
    expect([Object.keys(ready).length, ready['default/agent-199']]).toEqual([50, 200]);
    expect([Object.keys(periods[0].agents).length, periods[0].more]).toEqual([50, true]);
  });

  test('goes before anything else on a Node whose annotations are nearly full', () => {
    const scene = runningAgents(['a']);
    scene.nodes.n.metadata.annotations.big = 'x'.repeat(256 * 1024 - 700);
    scene.setPod('a', 'n', false, BACK_OFF).run(100);
    expect([scene.states(), logOf(scene), scene.run(3600).writes]).toEqual([['uncovered'], undefined, 3]);
  });

  test('is harmless when it is garbled', () => {
    const scene = joining({ schedulingTimeout: '100s', onTimeout: 'Remove' }).run(50);
    scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = scene
      .record()
      .replace('"since":18', '"since":-18');
    expect([scene.run(49).taints(), scene.run(1).taints()]).toEqual([SHUT, []]);
  });

  test('stays while its gate is invalid, and goes with it', () => {
    const scene = running({});
    const before = scene.record();
    scene.policies[0].spec.readinessTimeout = 'soon';
    expect(scene.run(10).record()).toBe(before);
    scene.policies = [];
    expect(scene.run(10).record()).toBeUndefined();
  });

  test('agrees with the taint and the findings throughout any life of a node', () => {
    const check = (scene) => {
      for (const name of NODES) {
        const { join, closed, periods = [] } = readRecord(scene.record(name)).logs?.[0] ?? {};
        const lasts = (span) => !!span && span.to === undefined;
        expect(lasts(join) || lasts(closed)).toBe(
          scene.taints(name).some((each) => each.startsWith('example')),
        );
        const { next, checks } = scene.plan(name).gates[0];
        const areReady = checks.every(({ readySince }) => readySince <= scene.now);
        const isUncovered = next.phase === 'Uncovered' && checks.length === 1 && !checks[0].readySince;
        expect(isUncovered && !periods.some(lasts)).toBe(false);
        expect(next.phase === 'Open' && areReady && periods.some(lasts)).toBe(false);
      }
    };
    fc.assert(
      fc.property(lives, (life) => void live(life, check)),
      { numRuns: 25, seed: 17 },
    );
  });
});
