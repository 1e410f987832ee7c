/** A Date header is cut to whole seconds. */
const PRECISION_MS = 1000;

function localOffset(): number {
  return Date.now() - performance.now();
}

/**
 * The API server's time. It starts at the local time and runs on the monotonic clock, so setting the local clock does
 * not move it. It is corrected only when a response shows that it is more than a second off.
 */
export class ServerClock {
  #offset = localOffset();

  now(): number {
    return Math.round(performance.now() + this.#offset);
  }

  /** The header was written between `sentAt` and `receivedAt`, which are readings of `performance.now`. */
  observe(header: string | undefined, sentAt: number, receivedAt: number): void {
    const date = Date.parse(header ?? '');
    if (Number.isNaN(date)) return;
    const [least, most] = [date - receivedAt, date + PRECISION_MS - sentAt];
    const fits = (offset: number): boolean => offset >= least - PRECISION_MS && offset <= most + PRECISION_MS;
    this.#offset = [this.#offset, localOffset()].find(fits) ?? least + PRECISION_MS / 2;
  }
}
