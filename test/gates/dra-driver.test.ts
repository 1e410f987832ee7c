import { expect, test } from 'vitest';
import { trimResourceSlice } from '../../src/state/resource-slices.ts';
import { gate } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const slice = ({ driver = 'gpu', pool = 'n', generation = 1, count = 1, owner = 'uid-n' }) =>
  trimResourceSlice({
    metadata: { ownerReferences: owner ? [{ kind: 'Node', name: 'n', uid: owner }] : [] },
    spec: { driver, nodeName: 'n', pool: { name: pool, generation, resourceSliceCount: count } },
  } as any);

test.each([
  ['no slice', [], false],
  ['a whole pool', [{ count: 2 }, { count: 2 }], true],
  ['a pool that no Node owns', [{ owner: '' }], true],
  ['one whole pool of two', [{ count: 2 }, { pool: 'other' }], true],
  ["another driver's pool", [{ driver: 'nic' }], false],
  ['half of each of two pools', [{ count: 2 }, { count: 2, pool: 'other' }], false],
  ['a whole generation, and half of a newer one', [{}, { generation: 2, count: 2 }], false],
  ["a former Node's pool", [{ owner: 'former' }], false],
  [
    "a whole pool, beside a former Node's later generation",
    [{}, { owner: 'former', generation: 9, count: 2 }],
    true,
  ],
])('whether a node opens with %s', (_, slices, opens) => {
  const scene = newScene(gate('a', { agents: undefined, waitFor: [{ draDriver: 'gpu' }] }));
  scene.addNode('n', ['example.com/a=wait:NoSchedule']);
  Object.assign(scene, { resourceSlices: slices.map(slice) });
  expect(scene.settle(5).taints().length === 0).toBe(opens);
});
