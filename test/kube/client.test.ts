import { expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { fakeApi } from './fake-api.ts';

test('a 429 is waited out', async () => {
  const times: number[] = [];
  const { client } = await fakeApi(({ reply }) =>
    times.push(performance.now()) === 1 ? reply(429, {}, { 'retry-after': '1' }) : reply(200, { ok: true }),
  );
  expect(await client.get('/x')).toEqual({ ok: true });
  expect(times[1] - times[0]).toBeGreaterThan(900);
});

test('a 503 is tried again if it has Retry-After, and only then', async () => {
  const headers = [{ 'retry-after': '0' }, undefined, {}];
  const { client } = await fakeApi(({ reply }) => {
    const next = headers.shift();
    reply(next ? 503 : 200, { ok: true }, next);
  });
  expect(await client.get('/x')).toEqual({ ok: true });
  await expect(client.get('/x')).rejects.toMatchObject({ status: 503 });
});

test('a leader learns of a 5xx on a write, which may have landed', async () => {
  let requests = 0;
  const { client } = await fakeApi(({ reply }) =>
    reply(++requests === 1 ? 504 : 409, {}, { 'retry-after': '1' }),
  );
  const leader = client.guardedBy({ check() {}, timeoutMs: () => 10_000 });
  await expect(leader.patch('/x', 'merge', {})).rejects.toMatchObject({ status: 504 });
});

test('a caller can take a 429 for an answer, and gets its causes', async () => {
  const causes = [{ reason: 'DisruptionBudget', message: 'needs 2 healthy pods' }];
  let requests = 0;
  const { client } = await fakeApi(({ reply }) =>
    reply(++requests === 1 ? 429 : 200, { details: { causes } }),
  );
  await expect(client.create('/x', {}, { retryThrottled: false })).rejects.toMatchObject({
    status: 429,
    causes,
  });
});

test('a list whose page token expires is read afresh', async () => {
  const { client } = await fakeApi(({ reply, query }) => {
    if (query.continue) reply(410, { message: 'too old' });
    else if (query.limit) reply(200, { metadata: { continue: 'next' }, items: [{ n: 'gone' }, { n: 'a' }] });
    else reply(200, { metadata: {}, items: [{ n: 'a' }, { n: 'b' }] });
  });
  expect(await client.list('/x')).toEqual([{ n: 'a' }, { n: 'b' }]);
});

test('the items of a large page are passed on before the page has ended', async () => {
  const item = JSON.stringify({ value: 'x'.repeat(1_300_000), after: [] });
  let end;
  const { client } = await fakeApi(({ response }) => {
    response.write(`{"metadata":{},"items":[${`${item},`.repeat(4)}`);
    end = () => response.writableEnded || response.end(`${item}]}`);
  });
  const lengths = await client.list('/x', {}, ({ value }: any) => (end(), value.length));
  expect(lengths).toEqual(Array.from({ length: 5 }, () => 1_300_000));
});

test('a large page reads the same wherever it is cut, whatever its keys and texts', async () => {
  const text = (length) => JSON.stringify('é"},{\\,'.repeat(length));
  const items = Array.from(
    { length: 12 },
    (_, n) => `{"n":${n},"map":{"__proto__":${text(n * 9000)},"b":${text(60_000)},"c":[[1,2],{"d":null}]}}`,
  );
  const { client } = await fakeApi(({ response }) =>
    response.end(`{"items":[${items.join()}],"metadata":{}}`),
  );
  const summary = ({ n, map }: any) => [n, map.b, map.c];
  expect(await client.list('/x', {}, summary)).toEqual(items.map((each) => summary(JSON.parse(each))));
});

test('a list that is cut off fails, rather than passing for a short one', async () => {
  const { client } = await fakeApi(({ response }) => response.end('{"metadata":{},"items":[{"a":1},{"a":2}'));
  await expect(client.list('/x')).rejects.toThrow(/JSON/);
});

test('a request that gets no answer ends, and names the server', async () => {
  const { client } = await fakeApi(() => {});
  await expect(client.get('/x', { timeoutMs: 50 })).rejects.toThrow(
    /cannot reach the API server at .*no answer/,
  );
});

test('a name stays one step of the path', () => {
  expect(paths.nodes({ name: '../secrets?x' })).toBe('/api/v1/nodes/..%2Fsecrets%3Fx');
});
