// Leader election on a Lease.
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { OWN_LABELS } from '../policy/names.ts';
import type { KubeClient, RequestOptions } from './client.ts';
import { hasStatus, messageOf, unlessMissing } from './errors.ts';
import { paths, type KubeObject } from './paths.ts';
import { sleep, type Clock } from './timing.ts';

export interface Lease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** As in a merge patch, where null removes one. */
export type Annotations = Record<string, string | null>;

export interface ElectionOptions {
  client: KubeClient;
  log: Logger;
  now: Clock;
  namespace: string;
  name: string;
  identity: string;
  /** The duration while the API server answers promptly. A slower server gets a longer lease. */
  durationMs: number;
  /** Asked at each renewal, with the Lease as it stands. The first set that the API server accepts is written, or none. */
  annotations(lease: Lease | undefined): Annotations[];
}

/** One period as leader. The client refuses to write once the signal has aborted. */
export interface Term {
  client: KubeClient;
  signal: AbortSignal;
}

// Fractions of the lease's duration. The last write starts by 0.6 and ends by 0.6 + 0.33, before a successor may
// begin at 1, so a new leader's first list shows everything that the old one wrote.
const RETRY = 0.13;
const RENEW_DEADLINE = 0.6;
const WRITE_TIMEOUT = 0.33;

// From one renewal's write to the next one's answer there are three requests and a pause, which must fit in 0.6.
const DURATION_IN_REQUESTS = 8;
const MAX_STRETCHED_MS = 120_000;
/** How much of a slow answer's time still counts at the next request. */
const LATENCY_DECAY = 0.8;

/** For the commands, which have only the Lease's timestamps. Candidates for leader use their own clocks instead. */
export function isHeld({ spec }: Lease, now: number): boolean {
  return (
    !!spec.holderIdentity && now < Date.parse(spec.renewTime ?? '') + (spec.leaseDurationSeconds ?? 0) * 1000
  );
}

const NOT_OBSERVED = { state: '', at: 0, durationMs: 0 };

export class Election {
  /** When this process first saw the lease in its present state. Comparing that needs no agreement between clocks. */
  #observed = NOT_OBSERVED;
  /** What the last renewal allows: until when a write may start, and how long it may take. */
  #grant = { until: 0, timeoutMs: 0 };
  /** When every write that any renewal has allowed will have ended. */
  #writesEndBy = 0;
  /** How long the API server has lately taken to answer, and how long the last request ran if it failed. */
  #latency = { answeredMs: 0, failedMs: 0 };
  #wereAnnotationsRefused = false;

  constructor(private readonly options: ElectionOptions) {}

  /** Runs `lead` for each term won, until `stop` aborts. `lead` must return only when its writes have ended. */
  async run(lead: (term: Term) => Promise<void>, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      if ((await this.#claim()) === 'held') await this.#serveTerm(lead, stop);
      await sleep(this.options.durationMs * RETRY, stop);
    }
  }

  async #serveTerm(lead: (term: Term) => Promise<void>, stop: AbortSignal): Promise<void> {
    const { client, log, durationMs, identity } = this.options;
    const term = new AbortController();
    const { signal } = term;
    setMaxListeners(0, signal);
    const end = (): void => term.abort();
    // The time is checked on each write as well, because a paused process wakes up before its timers do.
    const isOver = (): boolean => signal.aborted || stop.aborted || performance.now() > this.#grant.until;
    const check = (): void => {
      if (isOver()) throw new Error('no longer the leader');
    };
    stop.addEventListener('abort', end);
    log.info({ identity }, 'became the leader');

    const renew = async (): Promise<void> => {
      while (!isOver()) {
        const deadline = setTimeout(end, this.#grant.until - performance.now());
        await sleep(durationMs * RETRY, signal);
        if (!isOver() && (await this.#claim()) === 'lost') end();
        clearTimeout(deadline);
      }
      end();
    };
    const guarded = client.guardedBy({ check, timeoutMs: () => this.#grant.timeoutMs });
    await Promise.all([lead({ client: guarded, signal }), renew()]);
    stop.removeEventListener('abort', end);
    if (stop.aborted) await this.#release();
    log.info({ identity }, 'stopped leading');
  }

  /** A lease that is too short for a slow API server would end each term before any work is done. */
  get #durationMs(): number {
    const neededMs = Math.max(this.#latency.answeredMs, this.#latency.failedMs) * DURATION_IN_REQUESTS;
    return Math.max(this.options.durationMs, Math.min(neededMs, MAX_STRETCHED_MS));
  }

  async #timed<T>(request: (options: RequestOptions) => Promise<T>): Promise<T> {
    const started = performance.now();
    try {
      const answer = await request({ timeoutMs: this.#durationMs * WRITE_TIMEOUT });
      const answeredMs = Math.max(performance.now() - started, this.#latency.answeredMs * LATENCY_DECAY);
      this.#latency = { answeredMs, failedMs: 0 };
      return answer;
    } catch (error) {
      this.#latency.failedMs = performance.now() - started;
      throw error;
    }
  }

  /** Takes or renews the lease. */
  async #claim(): Promise<'held' | 'lost' | 'unknown'> {
    const { client, log, namespace, name, identity } = this.options;
    const path = paths.leases({ namespace, name });
    try {
      const lease = await this.#timed((options) => unlessMissing(client.get<Lease>(path, options)));
      const isMine = lease?.spec.holderIdentity === identity;
      if (!isMine && !this.#isFree(lease)) return 'lost';
      // Count from the moment of sending: no other candidate can have seen this renewal any earlier.
      const started = performance.now();
      const durationMs = this.#durationMs;
      // A Lease's times must have six fractional digits.
      const time = new Date(this.options.now()).toISOString().replace('Z', '000Z');
      const takeover = { acquireTime: time, leaseTransitions: (lease?.spec.leaseTransitions ?? -1) + 1 };
      const metadata = { name, labels: OWN_LABELS, resourceVersion: lease?.metadata.resourceVersion };
      const spec = {
        holderIdentity: identity,
        // A lease that shrinks again still covers the writes that a longer one allowed.
        leaseDurationSeconds: Math.ceil(Math.max(durationMs, this.#writesEndBy - started) / 1000),
        renewTime: time,
        ...(!isMine && takeover),
      };
      await this.#writeAnnotated(this.options.annotations(lease), (annotations) => {
        const body = { metadata: { ...metadata, annotations }, spec };
        return this.#timed((options) =>
          lease
            ? client.patch(path, 'merge', body, options)
            : client.create(paths.leases({ namespace }), body, options),
        );
      });
      this.#observed = NOT_OBSERVED;
      this.#grant = { until: started + durationMs * RENEW_DEADLINE, timeoutMs: durationMs * WRITE_TIMEOUT };
      this.#writesEndBy = Math.max(this.#writesEndBy, this.#grant.until + this.#grant.timeoutMs);
      return 'held';
    } catch (error) {
      if (!hasStatus(error, 409)) log.warn({ cause: messageOf(error) }, 'cannot take or renew the lease');
      return 'unknown';
    }
  }

  /** Others may have filled the Lease's annotations, or a policy may forbid ours. The renewal must succeed anyway. */
  async #writeAnnotated(
    choices: Annotations[],
    write: (annotations?: Annotations) => Promise<unknown>,
  ): Promise<void> {
    let refusal: string | undefined;
    for (const annotations of [...choices, undefined]) {
      try {
        await write(annotations);
        break;
      } catch (error) {
        if (!annotations || !hasStatus(error, 400, 403, 413, 422)) throw error;
        refusal ??= error.message;
      }
    }
    if (refusal !== undefined && !this.#wereAnnotationsRefused)
      this.options.log.warn(
        { cause: refusal },
        "the lease's annotations are refused by the API server, so status, explain and doctor cannot show the leader's settings and findings",
      );
    this.#wereAnnotationsRefused = refusal !== undefined;
  }

  #isFree(lease: Lease | undefined): boolean {
    const { holderIdentity, renewTime, leaseDurationSeconds = 0 } = lease?.spec ?? {};
    if (lease && !holderIdentity) return true;
    // Deleting a Lease does not stop its holder, so wait until the deleted one would have expired.
    const state = lease ? `${holderIdentity} ${renewTime}` : this.#observed.state;
    if (state !== this.#observed.state)
      this.#observed = { state, at: performance.now(), durationMs: leaseDurationSeconds * 1000 };
    return !state || performance.now() - this.#observed.at > this.#observed.durationMs;
  }

  async #release(): Promise<void> {
    const { client, log, namespace, name, identity } = this.options;
    const operations = [
      { op: 'test', path: '/spec/holderIdentity', value: identity },
      { op: 'replace', path: '/spec/holderIdentity', value: '' },
    ];
    try {
      await client.patch(paths.leases({ namespace, name }), 'json', operations, {
        timeoutMs: this.#grant.timeoutMs,
      });
    } catch (error) {
      log.warn({ cause: messageOf(error) }, 'cannot release the lease; it will expire');
    }
  }
}
