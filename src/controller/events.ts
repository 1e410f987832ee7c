// Records Kubernetes Events, in the background and at a pace that leaves the API server to the writes that matter.
import { randomBytes } from 'node:crypto';
import type { EventText } from '../diagnosis/wording/events.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { backoffMs, sleep, type Clock } from '../kube/timing.ts';

export interface Subject {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export interface EventOptions {
  client: KubeClient;
  now: Clock;
  instance: string;
  onError(error: unknown): void;
}

/** Two Events for each of 5,000 nodes. */
const MAX_BACKLOG = 10_000;
const MAX_MESSAGE_LENGTH = 1024;
const ATTEMPTS = 5;
const YIELD_MS = 100;

/** It outlives a term as leader: an Event tells of a change that has been made, so it is still true afterwards. */
export class EventRecorder {
  /** While this holds, one Event is sent every `YIELD_MS`. */
  shouldYield: () => boolean = () => false;
  readonly #backlog: { metadata: { namespace: string } }[] = [];
  #sending: Promise<void> | undefined;

  constructor(private readonly options: EventOptions) {}

  record(involvedObject: Subject, { type, reason, message }: EventText): void {
    if (this.#backlog.length >= MAX_BACKLOG) {
      this.options.onError(new Error('too many Events are waiting, so one was dropped'));
      return;
    }
    const time = new Date(this.options.now()).toISOString();
    // A name of its own makes a retry harmless.
    const name = `${involvedObject.name.slice(0, 200).replace(/\W+$/, '')}.${randomBytes(8).toString('hex')}`;
    const event = {
      metadata: { name, namespace: involvedObject.namespace ?? 'default' },
      involvedObject,
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      source: { component: 'taintkeeper' },
      reportingComponent: 'taintkeeper',
      reportingInstance: this.options.instance,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    this.#backlog.push(event);
    this.#sending ??= this.#sendAll();
  }

  /** Gives what is waiting a moment to be sent. */
  async flush(timeoutMs: number): Promise<void> {
    if (this.#sending) await Promise.race([this.#sending, sleep(timeoutMs)]);
  }

  async #sendAll(): Promise<void> {
    for (let event = this.#backlog.shift(); event; event = this.#backlog.shift()) {
      if (this.shouldYield()) await sleep(YIELD_MS);
      await this.#send(event);
    }
    this.#sending = undefined;
  }

  async #send(event: { metadata: { namespace: string } }, attempt = 1): Promise<void> {
    try {
      await this.options.client.create(paths.events({ namespace: event.metadata.namespace }), event);
    } catch (error) {
      if (hasStatus(error, 409)) return;
      if (attempt === ATTEMPTS || hasStatus(error, 400, 403, 404, 422)) {
        this.options.onError(error);
        return;
      }
      await sleep(backoffMs(attempt, 500, 8000));
      await this.#send(event, attempt + 1);
    }
  }
}
