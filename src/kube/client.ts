// Requests to the API server, each with a deadline. client-node's own requests have none.
import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Call, Connection } from './connection.ts';
import { ApiError, hasStatus } from './errors.ts';
import { readPage, type Page } from './read-page.ts';
import { sleep, type Clock } from './timing.ts';

export type Query = Record<string, string | undefined>;

export interface RequestOptions {
  query?: Query;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** False where a 429 is an answer and not throttling, as it is for an eviction. */
  retryThrottled?: boolean;
}

/** Limits what a leader may write: `check` throws once its term is over, and no write outlives `timeoutMs`. */
export interface WriteGuard {
  check(): void;
  timeoutMs(): number;
}

export interface ListReader<T> {
  onItem(item: T): void;
  /** The list starts again, so discard the items received so far. */
  onRestart(): void;
}

const DEFAULT_TIMEOUT_MS = 15_000;
const LIST_TIMEOUT_MS = 60_000;

/** The API server keeps a whole page in memory, and must send it before the deadline even if the objects are huge. */
function pageSizeOf(path: string): number {
  return path.endsWith('/nodes') ? 500 : 100;
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};

function withQuery(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `${path}?${search.toString()}`;
}

/** JSON in and out. The caller names the type that the API server's own schema guarantees. */
export class KubeClient {
  constructor(
    private readonly connection: Connection,
    private readonly guard?: WriteGuard,
  ) {}

  /** The API server's time, once it has answered. */
  readonly now: Clock = () => this.connection.clock.now();

  guardedBy(guard: WriteGuard): KubeClient {
    return new KubeClient(this.connection, guard);
  }

  get<T>(path: string, options: RequestOptions = {}): Promise<T> {
    return this.#request({ method: 'GET', path }, options);
  }

  create<T>(path: string, body: object, options: RequestOptions = {}): Promise<T> {
    return this.#write('POST', path, 'application/json', body, options);
  }

  patch<T>(
    path: string,
    type: keyof typeof PATCH_TYPES,
    body: object,
    options: RequestOptions = {},
  ): Promise<T> {
    return this.#write('PATCH', path, PATCH_TYPES[type], body, options);
  }

  delete<T>(
    path: string,
    {
      preconditions,
      ...options
    }: RequestOptions & { preconditions?: { uid: string; resourceVersion: string } } = {},
  ): Promise<T> {
    if (preconditions) return this.#write('DELETE', path, 'application/json', { preconditions }, options);
    return this.#request({ method: 'DELETE', path }, options, this.guard);
  }

  /** One consistent list, an item at a time. Resolves with its resourceVersion. */
  async scan<T>(path: string, options: RequestOptions, reader: ListReader<T>): Promise<string> {
    let limit: string | undefined = String(pageSizeOf(path));
    let token: string | undefined;
    for (;;) {
      try {
        const query = { ...options.query, limit, continue: token };
        const page = await this.#page<T>(path, { ...options, query }, (item) => reader.onItem(item));
        if (!page.continue) return page.resourceVersion;
        token = page.continue;
      } catch (error) {
        if (!token || !limit || !hasStatus(error, 410)) throw error;
        // The token has expired, and the next might too. So the list is read in one piece, as client-go does.
        [limit, token] = [undefined, undefined];
        reader.onRestart();
      }
    }
  }

  /** What `keep` makes of each item. Without it the items are kept whole, which only suits lists that tenants cannot add to. */
  list<T>(path: string, options?: RequestOptions): Promise<T[]>;
  list<Raw, T>(path: string, options: RequestOptions, keep: (raw: Raw) => T | undefined): Promise<T[]>;
  async list(path: string, options: RequestOptions = {}, keep = (raw: unknown) => raw): Promise<unknown[]> {
    let items: unknown[] = [];
    await this.scan(path, options, {
      onItem(raw) {
        const item = keep(raw);
        if (item !== undefined) items.push(item);
      },
      onRestart: () => (items = []),
    });
    return items;
  }

  /** Passes on each line of a watch until the server ends it. */
  async watch(
    path: string,
    options: RequestOptions & { timeoutMs: number; onOpen?: () => void },
    onLine: (line: string) => void,
  ): Promise<void> {
    const call = { ...options, method: 'GET', path: withQuery(path, { ...options.query, watch: 'true' }) };
    await this.connection.call(call, async (response: IncomingMessage) => {
      options.onOpen?.();
      let rest = '';
      for await (const chunk of response.setEncoding('utf8')) {
        // Only the new text is searched, or a long line would be copied again for each chunk.
        const [first = '', ...others] = String(chunk).split('\n');
        const lines = [rest + first, ...others];
        rest = lines.pop() ?? '';
        for (const line of lines) if (line) onLine(line);
      }
    });
  }

  /** The first line of a watch. Undefined if it fails, or sends none in time. */
  async firstEvent(
    path: string,
    options: RequestOptions & { timeoutMs: number; signal: AbortSignal },
  ): Promise<string | undefined> {
    const done = new AbortController();
    let first: string | undefined;
    await this.watch(path, { ...options, signal: AbortSignal.any([options.signal, done.signal]) }, (line) => {
      first ??= line;
      done.abort();
    }).catch(() => {});
    return first;
  }

  async #page<T>(
    path: string,
    options: RequestOptions,
    onItem: (item: T) => void,
  ): Promise<Page<T>['metadata']> {
    // An error thrown by the caller must not be reported as a connection error.
    let failure: unknown;
    const passOn = (item: T): void => {
      try {
        onItem(item);
      } catch (error) {
        throw (failure = error);
      }
    };
    const read = (response: IncomingMessage) => readPage(response.setEncoding('utf8'), passOn);
    try {
      return await this.#send({ method: 'GET', path }, { timeoutMs: LIST_TIMEOUT_MS, ...options }, read);
    } catch (error) {
      throw failure ?? error;
    }
  }

  #write<T>(method: string, path: string, type: string, body: object, options: RequestOptions): Promise<T> {
    const text = JSON.stringify(body);
    // Node.js does not set Content-Length on a DELETE, and the API server then ignores its body.
    const headers = { 'content-type': type, 'content-length': String(Buffer.byteLength(text)) };
    const call = { method, path, headers, body: text };
    return this.#request(call, { timeoutMs: this.guard?.timeoutMs(), ...options }, this.guard);
  }

  async #request<T>(call: Omit<Call, 'timeoutMs'>, options: RequestOptions, guard?: WriteGuard): Promise<T> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- where API JSON gets its type
    return (await this.#send(call, options, json, guard)) as T;
  }

  /** Waits out a 429, or a 5xx that has Retry-After, for as long as the deadline allows. */
  async #send<T>(
    call: Omit<Call, 'timeoutMs'>,
    options: RequestOptions,
    read: (response: IncomingMessage) => Promise<T>,
    guard?: WriteGuard,
  ): Promise<T> {
    const { query, signal, timeoutMs: budgetMs = DEFAULT_TIMEOUT_MS, retryThrottled = true } = options;
    let deadline = Infinity;
    const onSend = (): void => {
      deadline = Math.min(deadline, performance.now() + budgetMs);
    };
    for (
      let timeoutMs = Math.ceil(budgetMs);
      ;
      timeoutMs = Math.max(1, Math.ceil(deadline - performance.now()))
    ) {
      guard?.check();
      try {
        // `timeout` makes the server give up too, so an abandoned write cannot land much later.
        const path = withQuery(call.path, { ...query, timeout: `${timeoutMs}ms` });
        return await this.connection.call({ ...call, path, timeoutMs, signal, onSend }, read);
      } catch (error) {
        if (!(error instanceof ApiError) || !error.retryAfterMs) throw error;
        // A write may have been applied despite a 5xx. The leader must know that, because the write may count
        // against a budget.
        const mayRetry = error.status === 429 ? retryThrottled : !guard;
        if (!mayRetry || performance.now() + error.retryAfterMs >= deadline) throw error;
        await sleep(error.retryAfterMs, signal);
      }
    }
  }
}
