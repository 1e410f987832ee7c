import { expect, test } from 'vitest';
import { Reflector } from '../../src/kube/reflector.ts';
import { WatchHealth } from '../../src/kube/watch-health.ts';
import { fakeApi } from './fake-api.ts';

const thing = (name, version, value = 'v'): any => ({
  metadata: { name, resourceVersion: String(version) },
  value,
});
const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
const list = (version, ...items) => ({ metadata: { resourceVersion: String(version) }, items });

function reflect(api, options = {}) {
  const reflector = new Reflector<any, any>(api, {
    path: '/things',
    trim: ({ metadata, value }) => `${metadata.name}=${value}`,
    ...options,
  });
  void reflector.run(api.signal);
  return reflector;
}

test.each([
  ['a 500', ({ reply }) => reply(500, { message: 'boom' })],
  ['a reset', ({ request }) => request.socket.resetAndDestroy()],
  ['silence', ({ response }) => response.writeHead(200).flushHeaders()],
  ['a garbled line', ({ response }) => response.write('{"type"\n')],
  ['an early end', ({ response }) => response.end()],
])('after %s, it lists again, since etcd may have been restored', async (_, fault) => {
  const resumedAt: string[] = [];
  const api = await fakeApi((call) => {
    if (!call.query.watch)
      call.reply(200, resumedAt.length > 0 ? list(1, thing('a', 1)) : list(1, thing('lost', 1)));
    else if (resumedAt.push(call.query.resourceVersion) === 1) fault(call);
    else call.response.write(line('ADDED', thing('b', 2)));
  });
  const reflector = reflect(api);
  await expect.poll(() => reflector.values()).toEqual(['a=v', 'b=v']);
  expect(resumedAt.slice(0, 2)).toEqual(['1', '1']);
});

test.each([
  ['repeats its last change, it goes on from there', line('ADDED', thing('b', 2)), ['a=v', 'b=v', 'c=v']],
  ['tells its last change differently, it lists again', line('ADDED', thing('b', 2, 'other')), ['listed=v']],
  ['has forgotten its last change, it lists again', line('ERROR', { code: 410 }), ['listed=v']],
  ['says nothing of its last change, it lists again', '', ['listed=v']],
])('where a watch ends early and the server %s', async (_, repeated, expected) => {
  let watches = 0;
  const api = await fakeApi(({ query, reply, response }) => {
    if (!query.watch) reply(200, watches > 0 ? list(9, thing('listed', 9)) : list(1, thing('a', 1)));
    else if (++watches === 1) response.end(line('ADDED', thing('b', 2)));
    else response.write({ 1: repeated, 2: line('ADDED', thing('c', 3)) }[query.resourceVersion] ?? '');
  });
  const reflector = reflect(api);
  await expect.poll(() => reflector.values()).toEqual(expected);
});

test('after a 410 it lists again, page by page, and forgets what has gone', async () => {
  let isCompacted = false;
  const api = await fakeApi(({ query, reply, response }) => {
    if (query.watch && !isCompacted) response.end(line('ERROR', { code: 410, message: 'too old' }));
    else if (query.watch) response.writeHead(200);
    else if (query.continue) reply(200, list(9, thing('c', 9)));
    else if (isCompacted) reply(200, { metadata: { continue: 'next' }, items: [thing('b', 8)] });
    else reply(200, list(1, thing('a', 1)));
    isCompacted ||= !!query.watch;
  });
  const reflector = reflect(api);
  await expect.poll(() => reflector.values()).toEqual(['b=v', 'c=v']);
});

test('a failing server is asked less and less often, and the cache stays cold', async () => {
  const times: number[] = [];
  const api = await fakeApi(({ reply }) => reply(500, { count: times.push(performance.now()) }));
  const reflector = reflect(api);
  await expect.poll(() => times.length).toBeGreaterThan(3);
  expect(times[3] - times[2]).toBeGreaterThan(500);
  expect(reflector.synced).toBe(false);
});

test('a change outside the trimmed fields wakes nothing, and the watch does not undo a newer response', async () => {
  const changes: string[] = [];
  let watch;
  const api = await fakeApi(({ query, reply, response }) =>
    query.watch ? (watch = response) : reply(200, list(1, thing('a', 1))),
  );
  const reflector = reflect(api, { onChange: (_, after) => changes.push(after) });
  await expect.poll(() => watch).toBeDefined();
  reflector.offer(thing('a', 3, 'new'));
  watch.write(
    line('MODIFIED', thing('a', 2, 'old')) +
      line('MODIFIED', thing('a', 4, 'new')) +
      line('ADDED', thing('b', 5)),
  );
  await expect.poll(() => changes).toEqual(['a=v', 'a=new', 'b=v']);
});

test.each([
  ['is resumed with no list', 9, ['9', '9']],
  ['is given up if it is ahead of the server', 4, ['9', '4']],
])('a silent watch that ends on time %s', async (_, later, expected) => {
  const resumedAt: string[] = [];
  let lists = 0;
  const api = await fakeApi(({ query, reply, response }) => {
    if (query.watch) {
      resumedAt.push(query.resourceVersion);
      setTimeout(() => response.end(), query.timeoutSeconds * 1000);
    } else {
      lists += Number(query.limit !== '1');
      reply(200, list(resumedAt.length > 0 ? later : 9));
    }
  });
  reflect(api);
  await expect.poll(() => resumedAt.slice(0, 2)).toEqual(expected);
  expect(lists).toBe(new Set(expected).size);
});

test('it reads a resource from an older version of its API, and reports when none is served', async () => {
  let served = '/v1beta1/things';
  const api = await fakeApi(({ request, response, reply, query }) => {
    if (!request.url.startsWith(served)) reply(404, { message: 'not found' });
    else if (query.watch) response.end();
    else reply(200, list(1, thing('a', 1)));
  });
  const health = new WatchHealth();
  const olderPaths = ['/v1beta2/things', '/v1beta1/things'];
  const reflector = reflect({ ...api, health }, { path: '/v1/things', olderPaths, optional: true });
  await expect.poll(() => reflector.synced).toBe(true);
  expect([reflector.values(), health.faults]).toEqual([['a=v'], []]);
  served = '/nothing';
  await expect.poll(() => health.faults).toMatchObject([{ resource: 'things', isMissing: true }]);
});
