// When each review is decided, so that costly ones leave time for the rest.
import { setImmediate } from 'node:timers/promises';
import { sleep } from '../kube/timing.ts';

/** The costliest shape takes about half a millisecond for each KiB. */
const SMALL_BODY = 16 * 1024;
const LARGE_BODY = 128 * 1024;
/** An ordinary review of 128 KiB takes about one. */
const COSTLY_MS = 5;

/**
 * One at a time, and after costly work a rest as long. Ending the turn would not do: Node accepts one connection in
 * each, so a new client would wait for the work of all before it.
 */
class Lane {
  #free: Promise<unknown> = Promise.resolve();

  constructor(private readonly now: () => number) {}

  run<T>(work: () => T | Promise<T>): Promise<T> {
    let started = 0;
    const done = this.#free.then(() => {
      started = this.now();
      return work();
    });
    const rest = (): Promise<void> | undefined => {
      const ms = this.now() - started;
      return ms > COSTLY_MS ? sleep(ms) : undefined;
    };
    this.#free = done.then(rest, rest);
    return done;
  }
}

export class ReviewQueue {
  readonly #medium: Lane;
  readonly #large: Lane;
  #endOfTurn: Promise<void> | undefined;

  constructor(now: () => number) {
    [this.#medium, this.#large] = [new Lane(now), new Lane(now)];
  }

  async decide<T>(size: number, answer: () => T | Promise<T>): Promise<T> {
    // Even while it waits for its namespace, since a parsed body takes many times its size.
    if (size > LARGE_BODY) return this.#large.run(answer);
    // Requests that arrive together wait for the end of the event loop's turn, and are then decided back to
    // back and sent back to back. Under load that is much faster than alternating between deciding and system calls.
    await (this.#endOfTurn ??= setImmediate().then(() => (this.#endOfTurn = undefined)));
    if (size <= SMALL_BODY) return answer();
    // Wrapped, so that one which waits for its namespace holds up no other.
    const { answered } = await this.#medium.run(() => ({ answered: answer() }));
    return answered;
  }
}
