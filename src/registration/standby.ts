// Keeps this release from acting while the cluster has an older one.
import { EventEmitter, once } from 'node:events';
import { paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import { aborted, sleep } from '../kube/timing.ts';
import { oldestFirst, releaseOf, type InstalledRelease, type RawRegistration } from '../state/releases.ts';

export class Standby extends EventEmitter<{ change: [] }> {
  /** Resolves once `isStandingBy` is known. */
  readonly ready: Promise<unknown> = once(this, 'change');
  /** Undefined until the registrations have been read. */
  isStandingBy: boolean | undefined;
  readonly #releases: Reflector<RawRegistration, InstalledRelease>;

  constructor(
    private readonly context: WatchContext,
    private readonly webhookName: string,
  ) {
    super();
    const judge = (): void => this.#judge();
    this.#releases = new Reflector(context, {
      path: paths.webhooks(),
      trim: releaseOf,
      onChange: judge,
      onSynced: judge,
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#releases.run(signal);
  }

  /** Runs `act` whenever this release is the oldest. After another has gone, its last writes get `handoverMs` to end. */
  async whileOldest(
    act: (signal: AbortSignal) => Promise<void>,
    handoverMs: number,
    stop: AbortSignal,
  ): Promise<void> {
    for (let waitMs = 0; !stop.aborted; waitMs = handoverMs) {
      const changed = new AbortController();
      const signal = AbortSignal.any([stop, changed.signal]);
      this.once('change', () => changed.abort());
      if (this.isStandingBy === false) {
        await sleep(waitMs, signal);
        await act(signal);
      }
      await aborted(signal);
    }
  }

  #judge(): void {
    if (!this.#releases.synced) return;
    const [oldest] = oldestFirst(this.#releases.values());
    const other = oldest?.registration === this.webhookName ? undefined : oldest;
    if (this.isStandingBy === !!other) return;
    const { log } = this.context;
    if (other)
      log.warn(
        { release: `${other.namespace}/${other.name}` },
        'standing by: another release of taintkeeper was installed first, so this one changes nothing until that is uninstalled',
      );
    else if (this.isStandingBy) log.info('taking over: the older release is gone');
    this.isStandingBy = !!other;
    this.emit('change');
  }
}
