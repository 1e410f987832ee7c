import { EventEmitter } from 'node:events';

export interface WatchFault {
  resource: string;
  cause: string;
  /** The API server does not know the resource. */
  isMissing: boolean;
}

/** The watches of one process that keep failing. */
export class WatchHealth extends EventEmitter<{ change: [] }> {
  readonly #faults = new Map<object, WatchFault>();

  get faults(): WatchFault[] {
    return [...this.#faults.values()];
  }

  /** Undefined: the watch works, or has been stopped. */
  report(watch: object, fault: WatchFault | undefined): void {
    if (this.#faults.get(watch)?.cause === fault?.cause) return;
    if (fault) this.#faults.set(watch, fault);
    else this.#faults.delete(watch);
    this.emit('change');
  }
}
