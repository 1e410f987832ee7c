import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { readBody } from '../../src/server/body.ts';
import { Uploads } from '../../src/server/uploads.ts';
import { pod, review } from '../builders.ts';

const MIB = 2 ** 20;

function upload(uploads, size, declared = size) {
  const stream = new PassThrough();
  const state: any = { stream };
  state.body = uploads.read(stream, declared).catch(({ statusCode }) => (state.status = statusCode));
  stream.emit('data', Buffer.alloc(size));
  return state;
}

test.each([
  ['declared', 7 * MIB],
  ['chunked', 0],
])('stalled %s uploads are shed, oldest first, and a small body gets through', async (_, declared) => {
  const uploads = new Uploads();
  const stalled = Array.from({ length: 12 }, () => upload(uploads, 4 * MIB, declared));
  const small = upload(uploads, 1000);
  small.stream.end();
  expect((await small.body).take()).toHaveLength(1000);
  expect(stalled.map(({ status }) => status ?? 'held').join()).toBe(
    '503,'.repeat(5) + 'held,'.repeat(6) + 'held',
  );
});

test('a body that is taken, cut off or over the limit frees its room', async () => {
  const uploads = new Uploads();
  const waiting = upload(uploads, 7 * MIB);
  for (let round = 0; round < 6; round++) {
    const [taken, cut] = [upload(uploads, 6 * MIB), upload(uploads, 6 * MIB)];
    taken.stream.end();
    cut.stream.destroy(new Error('reset'));
    (await taken.body).take();
    expect([await cut.body, await upload(uploads, 8 * MIB, 0).body]).toEqual([400, 413]);
  }
  expect(waiting.status).toBeUndefined();
});

const bodyWith = (later) => Buffer.from(JSON.stringify(review(pod('p', { spec: { later } }))));

test('a review of too many parts is not parsed, and text does not count as parts', () => {
  expect(readBody(bodyWith(Array.from({ length: 500_000 }, () => ({}))))).toEqual({ unparsed: 'uid-1' });
  expect(readBody(bodyWith('"{[:\\'.repeat(500_000)))).toMatchObject({ kind: 'Pod' });
});
