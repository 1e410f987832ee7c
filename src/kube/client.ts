import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Call, Connection } from './connection.ts';
import { hasStatus } from './errors.ts';
import { sleep, type Clock } from './timing.ts';

export type Query = Record<string, string | undefined>;

export interface RequestOptions {
  query?: Query;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Limits what a leader may write: `check` throws once its term is over, and no write outlives `timeoutMs`. */
export interface WriteGuard {
  check(): void;
  timeoutMs: number;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

const DEFAULT_TIMEOUT_MS = 15_000;

/** A page is parsed whole, so it should be a megabyte or two. A Node has 10 to 20 KB, and a NodeFeature 200. */
function pageSizeOf(path: string): number {
  return path.endsWith('/nodefeatures') ? 10 : 100;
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

  delete<T>(path: string, options: RequestOptions = {}): Promise<T> {
    return this.#request({ method: 'DELETE', path }, options, this.guard);
  }

  /** One consistent list, a page at a time. */
  async *pages<T>(path: string, options: RequestOptions = {}): AsyncGenerator<Page<T>> {
    let token: string | undefined;
    do {
      const query = { ...options.query, limit: String(pageSizeOf(path)), continue: token };
      const page = await this.get<Page<T>>(path, { timeoutMs: 60_000, ...options, query });
      token = page.metadata.continue;
      yield page;
    } while (token);
  }

  async list<T>(path: string, options: RequestOptions = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(path, options)) items.push(...page.items);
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
        const lines = (rest + String(chunk)).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) if (line) onLine(line);
      }
    });
  }

  #write<T>(method: string, path: string, type: string, body: object, options: RequestOptions): Promise<T> {
    const call = { method, path, headers: { 'content-type': type }, body: JSON.stringify(body) };
    return this.#request(call, { timeoutMs: this.guard?.timeoutMs, ...options }, this.guard);
  }

  /** Waits out a 429 for as long as the deadline allows. */
  async #request<T>(call: Omit<Call, 'timeoutMs'>, options: RequestOptions, guard?: WriteGuard): Promise<T> {
    const { query, signal, timeoutMs: budgetMs = DEFAULT_TIMEOUT_MS } = options;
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
        // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the one place where API JSON gets its type
        return (await this.connection.call({ ...call, path, timeoutMs, signal, onSend }, json)) as T;
      } catch (error) {
        if (!hasStatus(error, 429) || performance.now() + error.retryAfterMs >= deadline) throw error;
        await sleep(error.retryAfterMs, signal);
      }
    }
  }
}
