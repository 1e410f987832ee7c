import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ServerClock } from '../../src/kube/server-clock.ts';

const START = Date.parse('2030-01-01T00:00:00.250Z');
const HOURS_2 = 7_200_000;

beforeEach(() => void vi.useFakeTimers({ now: START, toFake: ['Date', 'performance'] }));
afterEach(() => void vi.useRealTimers());

function answer(clock, serverTime, tookMs = 0) {
  clock.observe(new Date(serverTime).toUTCString(), performance.now() - tookMs, performance.now());
}

test.each([-900, 0, 900, NaN])('a server that is %d ms ahead causes no correction', (ahead) => {
  const clock = new ServerClock();
  for (let step = 0; step < 20; step++) {
    vi.advanceTimersByTime(137);
    answer(clock, Date.now() + ahead);
    expect(clock.now()).toBe(Date.now());
  }
});

test.each([-HOURS_2, HOURS_2])('a server that is %d ms ahead is followed, smoothly', (ahead) => {
  const clock = new ServerClock();
  answer(clock, START + ahead);
  const first = clock.now();
  expect(Math.abs(first - START - ahead)).toBeLessThanOrEqual(500);
  for (let step = 1; step < 20; step++) {
    vi.advanceTimersByTime(137);
    answer(clock, Date.now() + ahead);
    expect(clock.now()).toBe(first + step * 137);
  }
});

test('neither a jump of the local clock nor an answer that was read late moves it', () => {
  const clock = new ServerClock();
  vi.setSystemTime(START + HOURS_2);
  expect(clock.now()).toBe(START);
  answer(clock, START - 30_000, 30_000);
  expect(clock.now()).toBe(START);
});
