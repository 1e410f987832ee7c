import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ReviewQueue } from '../../src/server/review-queue.ts';

const KIB = 1024;

/** Reviews that note their name, and move the clock by what they cost. */
function reviewing() {
  let now = 0;
  const queue = new ReviewQueue(() => now);
  const order: string[] = [];
  const decide = (name, size, ms = 0) =>
    queue.decide(size, () => {
      now += ms;
      order.push(name);
    });
  return { queue, order, decide };
}

test.each([20 * KIB, 200 * KIB])(
  'a small review passes costly ones of %d bytes that came first',
  async (size) => {
    const { order, decide } = reviewing();
    const costly = [decide('first', size, 200), decide('second', size)];
    await costly[0];
    await Promise.all([decide('small', KIB), ...costly]);
    expect(order).toEqual(['first', 'small', 'second']);
  },
);

test('ordinary reviews of middling size are all decided in one turn', async () => {
  const { order, decide } = reviewing();
  for (const name of ['a', 'b', 'c']) void decide(name, 70 * KIB, 1);
  await setImmediate();
  expect(order).toEqual(['a', 'b', 'c']);
});

test('a review of middling size that fails, or waits for its namespace, holds up no other', async () => {
  const { queue } = reviewing();
  void queue.decide(70 * KIB, () => new Promise(() => {}));
  await expect(queue.decide(70 * KIB, () => JSON.parse('{'))).rejects.toThrow(SyntaxError);
  expect(await queue.decide(70 * KIB, () => 'answered')).toBe('answered');
});
