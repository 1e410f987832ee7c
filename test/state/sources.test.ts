import { expect, test } from 'vitest';
import { Sources } from '../../src/state/sources.ts';
import { app, compile, placement, pod } from '../builders.ts';
import { fakeApi } from '../kube/fake-api.ts';

test('an event among 5,000 source pods looks at no other pod, and the newest stays the source', async () => {
  const items = Array.from({ length: 5000 }, (_, index) =>
    pod(`p${1000 + index}`, {
      labels: { app: 'source' },
      spec: { nodeName: 'n' },
      metadata: { resourceVersion: '1' },
    }),
  );
  let watch;
  const context = await fakeApi(({ query, reply, response }) => {
    if (query.watch) watch = response;
    else reply(200, { metadata: { resourceVersion: '1' }, items });
  });
  let looks = 0;
  const sources = new Sources({ ...context, watchTimeoutMs: 60_000 }, pod('own'), {
    namespaceLabels: () => ({ looks: String(++looks) }),
    onChange() {},
  });
  const { placements } = compile(placement('p', { source: { namespace: 'default', ...app('source') } }));
  const expectSource = (name) =>
    expect.poll(() => sources.lastSeen(placements[0]!)?.pod, { timeout: 10_000 }).toBe(`default/${name}`);
  const send = (type, object) => watch.write(`${JSON.stringify({ type, object })}\n`);
  sources.follow(placements);
  await expectSource('p5999');
  await expect.poll(() => watch).toBeDefined();

  looks = 0;
  for (const object of items.splice(-500).toReversed()) send('DELETED', object);
  await expectSource('p5499');
  const newest = items.at(-1)!;
  send('MODIFIED', {
    ...newest,
    metadata: { ...newest.metadata, deletionTimestamp: '2026-01-01T00:00:00Z' },
  });
  await expectSource('p5498');
  send('ADDED', { ...newest, metadata: { ...newest.metadata, name: 'p9' } });
  await expectSource('p9');
  expect(looks).toBeLessThanOrEqual(502);
  sources.follow([]);
}, 30_000);
