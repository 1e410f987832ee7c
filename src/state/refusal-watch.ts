import type { PodRefusal } from '../model/observed.ts';
import { paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import {
  latestRefusals,
  REFUSED_PODS,
  trimRefusal,
  type RawEvent,
  type RefusalEvent,
} from './pod-refusals.ts';

/** Why each DaemonSet's last pod was refused, by `refusalKey`. */
export class RefusalWatch {
  readonly #events: Reflector<RawEvent, RefusalEvent>;
  #latest: Map<string, PodRefusal> | undefined;

  constructor(context: WatchContext, onChange: (key: string | undefined, isRepeat: boolean) => void) {
    this.#events = new Reflector(context, {
      path: paths.events(),
      query: REFUSED_PODS,
      trim: trimRefusal,
      onChange: (before, after) => {
        this.#latest = undefined;
        onChange((after ?? before)?.key, before?.message === after?.message);
      },
    });
  }

  of(key: string): PodRefusal | undefined {
    return (this.#latest ??= latestRefusals(this.#events.values())).get(key);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#events.run(signal);
  }
}
