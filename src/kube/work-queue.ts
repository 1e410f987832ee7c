import { hasStatus } from './errors.ts';
import { backoffMs, MAX_TIMER_MS } from './timing.ts';

export interface WorkQueueOptions {
  concurrency: number;
  /** Reconciles one key from current state. A rejection is retried with backoff. */
  work(key: string): Promise<void>;
  onError(key: string, error: unknown): void;
  maxBackoffMs?: number;
}

/** Keys to reconcile, each queued at most once and never worked on twice at a time. */
export class WorkQueue {
  readonly #ready = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  /** Keys that were added again while they ran. */
  readonly #dirty = new Set<string>();
  readonly #timers = new Map<string, { due: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  #pause: NodeJS.Timeout | undefined;
  #isPumpScheduled = false;
  #isStopped = false;

  constructor(private readonly options: WorkQueueOptions) {}

  /** Keys that wait or run. */
  get depth(): number {
    return this.#ready.size + this.#running.size;
  }

  isRunning(key: string): boolean {
    return this.#running.has(key);
  }

  add(key: string): void {
    if (this.#isStopped) return;
    if (this.#running.has(key)) this.#dirty.add(key);
    else this.#ready.add(key);
    this.#schedulePump();
  }

  /** The earliest time asked for wins, so repeated calls throttle and never postpone. */
  addAfter(key: string, delayMs: number): void {
    const due = performance.now() + delayMs;
    const existing = this.#timers.get(key);
    if (this.#isStopped || (existing && existing.due <= due)) return;
    clearTimeout(existing?.timer);
    const timer = setTimeout(
      () => {
        this.#timers.delete(key);
        this.add(key);
      },
      Math.min(Math.max(1, Math.ceil(delayMs)), MAX_TIMER_MS),
    );
    this.#timers.set(key, { due, timer });
  }

  /** Drops the queued keys, and resolves when the running ones have finished. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#ready.clear();
    clearTimeout(this.#pause);
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  /** Work starts on a later turn of the event loop, so a cache is never read in the middle of its update. */
  #schedulePump(): void {
    if (this.#isPumpScheduled) return;
    this.#isPumpScheduled = true;
    setImmediate(() => {
      this.#isPumpScheduled = false;
      for (const key of this.#ready) {
        if (this.#pause || this.#running.size >= this.options.concurrency) return;
        this.#ready.delete(key);
        clearTimeout(this.#timers.get(key)?.timer);
        this.#timers.delete(key);
        this.#running.set(
          key,
          Promise.resolve(key).then((each) => this.#run(each)),
        );
      }
    });
  }

  async #run(key: string): Promise<void> {
    try {
      await this.options.work(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      this.options.onError(key, error);
      this.#dirty.delete(key);
      this.addAfter(key, backoffMs(failures, 100, this.options.maxBackoffMs ?? 15_000));
      if (hasStatus(error, 429)) this.#pauseFor(error.retryAfterMs);
    }
    this.#running.delete(key);
    if (this.#dirty.delete(key)) this.add(key);
    this.#schedulePump();
  }

  /** A 429 means that the server is overloaded, so every key waits. */
  #pauseFor(ms: number): void {
    if (this.#isStopped) return;
    clearTimeout(this.#pause);
    this.#pause = setTimeout(
      () => {
        this.#pause = undefined;
        this.#schedulePump();
      },
      Math.min(ms, MAX_TIMER_MS),
    );
  }
}
