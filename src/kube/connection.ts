// HTTP to the API server. client-node supplies the address, TLS and the agent; its own requests have no deadline,
// open a connection each and drop fields that they do not know.
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIPv6 } from 'node:net';
import { json } from 'node:stream/consumers';
import { urlToHttpOptions } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { KubeConfig } from '@kubernetes/client-node';
import { z } from 'zod';
import { valueAt } from '../scheduling/objects.ts';
import { ApiError, messageOf } from './errors.ts';
import { checkIdentity } from './server-identity.ts';
import { ServerClock } from './server-clock.ts';

/** Loading credentials reads files, so the answer is kept for a moment. */
const CREDENTIALS_TTL_MS = 5000;

/** The same as client-go's TLS handshake timeout. A list may take a minute, but a dead route should fail sooner. */
const SEND_TIMEOUT_MS = 10_000;

const text = z.string().optional();
const causesSchema = z.array(z.object({ reason: text, message: text, field: text }));

export interface Call {
  method: string;
  /** Includes the query string. */
  path: string;
  headers?: Record<string, string>;
  body?: string;
  /** Covers the whole exchange, the response's body included. */
  timeoutMs: number;
  signal?: AbortSignal;
  /** Called when `timeoutMs` starts to run, which is once the credentials are there: a plugin may wait for a person. */
  onSend?: () => void;
}

export interface LoginResult {
  options: Pick<https.RequestOptions, 'headers' | 'cert' | 'key'>;
  validForMs: number;
}

/** Credentials in addition to those that client-node finds. Only one `load` runs at a time. */
export interface Login {
  load(): Promise<LoginResult>;
  /** The API server refused what was loaded. */
  forget(): void;
}

interface Credentials {
  options: Promise<https.RequestOptions>;
  expires: number;
}

export class Connection {
  readonly server: URL;
  readonly clock = new ServerClock();
  readonly #route: string;
  #credentials?: Credentials;
  #pool?: { agent: http.Agent; identity: unknown[] };

  constructor(
    private readonly config: KubeConfig,
    private readonly login?: Login,
  ) {
    const { server = '', proxyUrl } = config.getCurrentCluster() ?? {};
    this.server = new URL(server);
    this.#route = this.server.origin + (proxyUrl ? ` through the proxy ${new URL(proxyUrl).host}` : '');
  }

  /** Resolves with a successful response, whose body `read` consumes. Everything else is an ApiError. */
  async call<T>(call: Call, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const deadlines: NodeJS.Timeout[] = [];
    let timedOutMs: number | undefined;
    let onAbort: (() => void) | undefined;
    try {
      const used = this.#currentCredentials();
      const credentials = await used.options;
      call.onSend?.();
      const sentAt = performance.now();
      const request = (this.server.protocol === 'http:' ? http : https).request({
        ...urlToHttpOptions(this.server),
        ...credentials,
        method: call.method,
        path: this.server.pathname.replace(/\/$/, '') + call.path,
        headers: Object.assign(
          { 'user-agent': 'taintkeeper', accept: 'application/json' },
          credentials.headers,
          call.headers,
        ),
        signal: call.signal,
      });
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        // A request that is still waiting for a proxy's tunnel has no socket, and reports neither of these itself.
        const giveUpAfter = (ms: number): NodeJS.Timeout =>
          setTimeout(() => {
            timedOutMs = ms;
            request.destroy(new Error('deadline'));
            this.#dropIdleSockets();
            reject(new Error('deadline'));
          }, ms);
        const sending = giveUpAfter(SEND_TIMEOUT_MS);
        deadlines.push(sending, giveUpAfter(call.timeoutMs));
        onAbort = () => reject(new Error('The operation was aborted'));
        call.signal?.addEventListener('abort', onAbort);
        // With a string for a body, Node.js would encode the headers along with it.
        request
          .on('finish', () => clearTimeout(sending))
          .on('response', resolve)
          .on('error', reject)
          .end(call.body && Buffer.from(call.body));
      });
      if (response.statusCode === 401 && used === this.#credentials) {
        this.#credentials = undefined;
        this.login?.forget();
      }
      if ((response.statusCode ?? 0) >= 300) throw await this.#refusal(response);
      // An error response may come from a proxy, whose Date header is not the API server's time.
      this.clock.observe(response.headers.date, sentAt, performance.now());
      return await read(response);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const cause = timedOutMs ? `no answer within ${timedOutMs / 1000}s` : messageOf(error);
      throw new ApiError(`cannot reach the API server at ${this.#route}: ${cause}`, 0);
    } finally {
      for (const each of deadlines) clearTimeout(each);
      if (onAbort) call.signal?.removeEventListener('abort', onAbort);
    }
  }

  async #refusal(response: IncomingMessage): Promise<ApiError> {
    const status = response.statusCode ?? 0;
    const body = await json(response).catch(() => {});
    const message = valueAt(body, ['message']);
    const retryAfter = response.headers['retry-after'] ?? '';
    const mayRetry = status === 429 || (status >= 500 && Number.parseInt(retryAfter) >= 0);
    return new ApiError(
      typeof message === 'string' ? message : `${status} ${response.statusMessage}`,
      status,
      mayRetry ? (Number(retryAfter) || 1) * 1000 : 0,
      causesSchema.safeParse(valueAt(body, ['details', 'causes'])).data,
    );
  }

  /** When one connection has gone silent, the idle ones probably have too. */
  #dropIdleSockets(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  #currentCredentials(): Credentials {
    if (this.#credentials && performance.now() < this.#credentials.expires) return this.#credentials;
    let keepMs = CREDENTIALS_TTL_MS;
    const load = async (): Promise<https.RequestOptions> => {
      const login = await this.login?.load().catch((error: unknown) => {
        throw new ApiError(`cannot get credentials for ${this.server.origin}: ${messageOf(error)}`, 0);
      });
      keepMs = Math.min(keepMs, login?.validForMs ?? Infinity);
      return this.#withAgent({ ...login?.options });
    };
    // Until the load ends every request shares it, so a plugin prompts once.
    const credentials: Credentials = {
      expires: Infinity,
      options: load().finally(() => {
        credentials.expires = performance.now() + keepMs;
      }),
    };
    return (this.#credentials = credentials);
  }

  async #withAgent(options: https.RequestOptions): Promise<https.RequestOptions> {
    await this.config.applyToHTTPSOptions(options);
    // client-node makes a new agent each time. One is kept, with its connections, while the certificates stay the same.
    const identity = [options.ca, options.cert, options.key];
    if (options.agent instanceof http.Agent && !isDeepStrictEqual(identity, this.#pool?.identity)) {
      this.#dropIdleSockets();
      this.#pool = { agent: Object.assign(options.agent, { keepAlive: true }), identity };
    }
    const name = options.servername || (urlToHttpOptions(this.server).hostname ?? '');
    if (isIPv6(name) && options.agent instanceof https.Agent)
      options.agent.options.checkServerIdentity = (_, certificate) => checkIdentity(name, certificate);
    // The SOCKS agent takes its TLS options from the request, and would check an IP address as "localhost".
    if (this.config.getCurrentCluster()?.proxyUrl?.startsWith('socks')) {
      options.checkServerIdentity = (_, certificate) => checkIdentity(name, certificate);
    }
    return { ...options, agent: this.#pool?.agent ?? options.agent };
  }
}
