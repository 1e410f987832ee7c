import { setTimeout as delay } from 'node:timers/promises';

/** Milliseconds since the epoch. */
export type Clock = () => number;

/** Node.js fires a timer with a longer delay immediately. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Ends early, and quietly, when the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(Math.min(ms, MAX_TIMER_MS), undefined, { signal }).catch(() => {});
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}

/** Doubles with each failure. The jitter keeps replicas from retrying in step. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** (failures - 1)) * (0.75 + Math.random() / 4);
}
