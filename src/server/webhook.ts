// The HTTPS side of admission: routes, limits and shutdown.
import { TLSSocket } from 'node:tls';
import Fastify, { type FastifyError } from 'fastify';
import { sleep } from '../kube/timing.ts';
import type { KeyPair } from '../tls/pem.ts';
import { readBody } from './body.ts';
import { addHealthRoutes, type Readiness } from './health.ts';
import { listen, type Address } from './listen.ts';
import { answerReview, answerUnparsed, type ReviewerDependencies } from './reviewer.ts';
import { ReviewQueue } from './review-queue.ts';
import { Uploads, type Body } from './uploads.ts';

/** Go keeps an idle connection for 90 s. Closing it sooner would race with its next request. */
const KEEP_ALIVE_MS = 120_000;

export interface WebhookOptions extends ReviewerDependencies {
  pair: KeyPair;
  /** When given, `/mutate` needs a client certificate from this CA. */
  clientCa?: string;
  whyNotReady: Readiness;
  /** For a handshake, and for a whole request to arrive. */
  requestTimeoutMs: number;
}

export interface Webhook {
  port: number;
  useCertificate(pair: KeyPair): void;
  /** Keeps serving for `drainMs` while endpoints drain, then finishes what is in flight. */
  shutDown(drainMs: number): Promise<void>;
}

export async function startWebhook(options: WebhookOptions, address: Address): Promise<Webhook> {
  const { pair, clientCa: ca, requestTimeoutMs, log, metrics } = options;
  const app = Fastify({
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionTimeout: KEEP_ALIVE_MS + requestTimeoutMs,
    requestTimeout: requestTimeoutMs,
    https: {
      ...pair,
      ca,
      // The certificate is checked for each route, so that probes need none.
      requestCert: ca !== undefined,
      rejectUnauthorized: false,
      handshakeTimeout: requestTimeoutMs,
      headersTimeout: requestTimeoutMs,
      connectionsCheckingInterval: Math.min(1000, requestTimeoutMs),
    },
  });
  const uploads = new Uploads();
  const queue = new ReviewQueue(() => performance.now());
  let isDraining = false;

  const refusal = (code: number, error: string): { error: string } => {
    metrics.refused.inc({ code });
    log.warn({ code, cause: error }, 'refused a request');
    return { error };
  };
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(['application/json', '*'], ({ headers, is404 }, stream, done) => {
    // No handler would take the body, and free its room.
    if (is404) done(null);
    else uploads.read(stream, Number(headers['content-length'] ?? 0)).then((body) => done(null, body), done);
  });
  app.setErrorHandler<FastifyError>(({ statusCode = 500, message }, _, reply) => {
    reply.code(statusCode);
    return refusal(statusCode, message);
  });
  // While draining, each answer also ends its connection, so the API server moves on to another replica.
  app.addHook('onSend', (_, reply, __, done) => {
    if (isDraining) reply.header('connection', 'close');
    done();
  });

  addHealthRoutes(app, options.whyNotReady);
  app.post<{ Body: Body | undefined }>(
    '/mutate',
    {
      onRequest: ({ socket }, reply, done) => {
        if (ca === undefined || (socket instanceof TLSSocket && socket.authorized)) done();
        else
          reply.code(401).send(refusal(401, 'a client certificate signed by the configured CA is required'));
      },
    },
    ({ body }, reply) =>
      queue.decide(body?.size ?? 0, () => {
        const review = readBody(body?.take());
        if (typeof review !== 'string')
          return 'unparsed' in review
            ? answerUnparsed(review.unparsed, options)
            : answerReview(review, options);
        reply.code(400);
        return refusal(400, review);
      }),
  );

  return {
    port: await listen(app, address),
    useCertificate: (next) => app.server.setSecureContext({ ...next, ca }),
    async shutDown(drainMs) {
      isDraining = true;
      await sleep(drainMs);
      const cutOff = setTimeout(() => app.server.closeAllConnections(), requestTimeoutMs);
      await new Promise((resolve) => app.server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}
