/** Milliseconds since the epoch. */
export type Time = number;

/** Long enough for a new kubelet to have reported on the pods that it finds bound to its name. */
export const INHERITED_STATUS_MS = 60_000;

/** How long an agent that has been in a crash loop must stay Ready to be believed. */
export const STABLE_MS = 60_000;

/** Kubernetes cuts its timestamps to the second. Going by the end of that second, no clock runs out early. */
export function endOfSecond(timestamp: number, now = Infinity): number {
  return Math.min(timestamp + 1000, now);
}

/** Whole seconds, cut as Kubernetes cuts its own timestamps. */
export function unixTime(ms: Time): number {
  return Math.floor(ms / 1000);
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
