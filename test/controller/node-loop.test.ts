// A compilation is pending for milliseconds, so a real server cannot be relied on to delete a node just then.
import { EventEmitter } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { NodeLoop } from '../../src/controller/nodes/loop.ts';

test.each([
  ['a policy changes', (_, state, isOver) => (state.isCompiled = isOver)],
  ['the nodes are being listed', (cache, _, isOver) => (cache.nodes.synced = isOver)],
])('a node that is deleted while %s is not counted, and holds up no status', async (_, setOver) => {
  const state = { isCompiled: true };
  const cache: any = Object.assign(new EventEmitter(), {
    isWarm: true,
    nodes: { synced: true, values: () => [{ name: 'unplanned' }] },
    node: () => undefined,
  });
  const context: any = { state, now: () => 0, metrics: { nodePlans: { inc() {} } } };
  const loop = new NodeLoop(context, cache);
  onTestFinished(() => loop.queue.stop());
  loop.index.update('counted', [{ type: 'waiting', policy: 'StartupGate/g' } as any]);

  setOver(cache, state, false);
  cache.emit('all');
  cache.nodes.values = () => [];
  for (const name of ['unplanned', 'counted']) cache.emit('node', name);
  await expect.poll(() => loop.queue.depth).toBe(0);
  setOver(cache, state, true);
  cache.emit('all');

  await expect
    .poll(() => [loop.isCurrent(), loop.index.count('StartupGate/g', 'waiting')])
    .toEqual([true, 0]);
});
