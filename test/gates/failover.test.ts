import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diagnoseCluster } from '../../src/diagnosis/cluster.ts';
import { explainNode } from '../../src/diagnosis/node-explanation.ts';
import { BAD_RELEASE, live, lives, NODES } from './lives.ts';

test('a change of leader at any point changes no eventual outcome', () => {
  const outcomeOf = (scene) => {
    scene.run(7200);
    return NODES.map((name) =>
      JSON.stringify([scene.taints(name), scene.states(name), scene.condition(name)]),
    );
  };
  fc.assert(
    fc.property(lives, (life) => {
      const steady = { ...life, steps: life.steps.map((step) => ({ ...step, failover: undefined })) };
      expect(outcomeOf(live(life))).toEqual(outcomeOf(live(steady)));
    }),
    { seed: 17, numRuns: 100, examples: [[BAD_RELEASE]] },
  );
});

test("the commands, which have none of the leader's memory, report what the leader does", () => {
  const seen = new Set();
  const agree = (scene) => {
    const snapshot = scene.snapshot();
    const { index } = diagnoseCluster(snapshot);
    for (const node of snapshot.nodes) {
      expect(index.on(node.name)).toEqual(scene.diagnose(node.name).states);
      // The leader has written all that it means to.
      expect(JSON.stringify(explainNode(node, snapshot.cluster, [], scene.now))).not.toContain(' due ');
      for (const { type } of index.on(node.name)) seen.add(type);
    }
  };
  fc.assert(
    fc.property(lives, (life) => void live(life, agree)),
    { seed: 17, numRuns: 100, examples: [[BAD_RELEASE]] },
  );
  expect([...seen]).toEqual(
    expect.arrayContaining([
      'waiting',
      'timed-out',
      'uncovered',
      'blocked',
      'closing-over-budget',
      'no-agent',
    ]),
  );
});
