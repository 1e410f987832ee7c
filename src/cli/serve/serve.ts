// `serve`: starts the servers and the background work, and stops them in order.
import { setMaxListeners } from 'node:events';
import { readFile } from 'node:fs/promises';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { messageOf } from '../../kube/errors.ts';
import { aborted } from '../../kube/timing.ts';
import { UsageError } from '../../policy/usage-error.ts';
import { createMetricsApp } from '../../server/health.ts';
import { listen } from '../../server/listen.ts';
import { admissionMetrics } from '../../server/metrics.ts';
import { startWebhook, type Webhook } from '../../server/webhook.ts';
import { readKeyPair } from '../../tls/files.ts';
import { expiryOf, splitBundle } from '../../tls/pem.ts';
import { pollCertificate } from '../../tls/poll.ts';
import { ServingCertificate, type CertificateKeeper } from '../../tls/serving-certificate.ts';
import { isInPod } from '../in-pod.ts';
import { keepHeapSmall } from './heap.ts';
import { createLogger } from './logger.ts';
import { processMetrics } from './process-metrics.ts';
import type { ServeFlags } from './flags.ts';
import type { Mode, Runtime } from './mode.ts';

const RELOAD_INTERVAL_MS = 1000;

function createRuntime({ logLevel }: ServeFlags): Runtime {
  const log = createLogger(logLevel);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const certificate = new ServingCertificate();
  return { log, registry, certificate, now: Date.now, metrics: processMetrics(registry, certificate) };
}

function asUsageError(error: unknown): never {
  throw new UsageError(messageOf(error));
}

async function readClientCa(file: string): Promise<string> {
  const bundle = await readFile(file, 'utf8').catch(asUsageError);
  if (splitBundle(bundle).length === 0) throw new UsageError(`--client-ca: ${file} holds no PEM certificate`);
  return bundle;
}

function chooseCertificates(
  { tlsCert, tlsKey }: ServeFlags,
  { certificate, log }: Runtime,
  mode: Mode,
): Promise<CertificateKeeper> {
  if (tlsCert === undefined && tlsKey === undefined) return mode.makeCertificates();
  if (tlsCert === undefined || tlsKey === undefined)
    throw new UsageError('give both --tls-cert and --tls-key, or neither');
  return pollCertificate(certificate, () => readKeyPair(tlsCert, tlsKey), RELOAD_INTERVAL_MS, log).catch(
    asUsageError,
  );
}

export async function serve(flags: ServeFlags): Promise<void> {
  const [terminating, stopped] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stopped.signal);
  for (const name of ['SIGTERM', 'SIGINT']) process.on(name, () => terminating.abort());

  keepHeapSmall();
  const runtime = createRuntime(flags);
  const { log, certificate, registry } = runtime;
  // Policy files ask for standalone, so trying the program inside some pod does not join that pod's cluster.
  const joinsFromPod = !flags.kubeconfig && !flags.policy && !flags.operatorPod && isInPod();
  const mode =
    flags.kubeconfig || joinsFromPod
      ? await (await import('./cluster.ts')).clusterMode(flags, runtime)
      : await (await import('./standalone.ts')).standaloneMode(flags, runtime);
  const clientCa = flags.clientCa === undefined ? undefined : await readClientCa(flags.clientCa);
  const keepCertificates = await chooseCertificates(flags, runtime, mode);

  let webhook: Webhook | undefined;
  const whyNotReady = (): string | undefined => {
    if (terminating.signal.aborted) return 'shutting down';
    if (!webhook) return certificate.pair ? 'reading the cluster' : 'waiting for a certificate';
    return certificate.isTrusted
      ? undefined
      : "the webhook's caBundle does not verify this replica's certificate";
  };
  const host = flags.host || (joinsFromPod ? undefined : '127.0.0.1');
  const metrics = admissionMetrics(registry);
  const metricsApp = createMetricsApp(registry, whyNotReady);
  const metricsPort = await listen(metricsApp, { host, port: flags.metricsPort });
  log.info({ host, metricsPort }, 'starting');
  const background = Promise.all([
    mode.run({ terminating: terminating.signal, stopped: stopped.signal }),
    keepCertificates(stopped.signal),
  ]);

  // The HTTPS port opens only when answers would be correct.
  await Promise.race([Promise.all([mode.ready, certificate.first()]), aborted(terminating.signal)]);
  if (!terminating.signal.aborted) {
    const options = {
      admission: mode.admission,
      isStandingBy: mode.isStandingBy,
      log,
      metrics,
      clientCa,
      whyNotReady,
      requestTimeoutMs: flags.requestTimeout,
    };
    const started = await startWebhook(
      { ...options, pair: await certificate.first() },
      { host, port: flags.port },
    );
    certificate.on('change', (pair) => {
      started.useCertificate(pair);
      log.info({ expires: new Date(expiryOf(pair.cert)) }, 'serving a new certificate');
    });
    // It may have changed while the port was opening.
    started.useCertificate(await certificate.first());
    webhook = started;
    log.info({ host, port: started.port, metricsPort }, 'listening');
  }

  await aborted(terminating.signal);
  log.info('shutting down');
  await webhook?.shutDown(flags.shutdownDelay ?? mode.defaultShutdownDelayMs);
  stopped.abort();
  await background;
}
