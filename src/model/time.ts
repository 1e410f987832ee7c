/** Milliseconds since the epoch. */
export type Time = number;

/** Kubernetes cuts its timestamps to the second. Going by the end of that second, no clock runs out early. */
export function endOfSecond(timestamp: number, now = Infinity): number {
  return Math.min(timestamp + 1000, now);
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
