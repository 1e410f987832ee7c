// Publishes the self-made certificates' bundle in the registration, and serves a certificate once that verifies it.
// Every replica runs this; the registration's resource version is the lock between them.
import { hasStatus, messageOf, unlessMissing } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import { watchObject } from '../kube/watch-object.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { CertificateSecret, type SecretOptions } from '../tls/in-cluster.ts';
import { verifies } from '../tls/pem.ts';
import { bundleOf, observeBundle, overlapMs, shouldServe, type Published } from '../tls/rotation.ts';
import { fromBase64, toBase64 } from '../tls/secret-format.ts';
import type { ServingCertificate } from '../tls/serving-certificate.ts';
import type { Registration } from './registration.ts';

const KEY = 'certificates';

export class InClusterCertificates {
  #published: Published = { bundle: '', since: 0 };
  readonly #queue: WorkQueue;
  readonly #secret: CertificateSecret;

  constructor(
    private readonly context: WatchContext,
    private readonly certificate: ServingCertificate,
    private readonly options: SecretOptions & { webhookName: string },
  ) {
    certificate.isTrusted = false;
    this.#secret = new CertificateSecret(context, options);
    this.#queue = new WorkQueue({
      concurrency: 1,
      maxBackoffMs: 5000,
      work: () => this.#reconcile(),
      onError: (_, error) => {
        // A conflict is another replica getting there first.
        if (!hasStatus(error, 409))
          context.log.warn({ cause: messageOf(error) }, 'cannot update the certificates or the caBundle');
      },
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { namespace, secretName, webhookName } = this.options;
    const wake = (): void => this.#queue.add(KEY);
    wake();
    await Promise.all([
      watchObject(this.context, paths.secrets({ namespace }), secretName, wake, signal),
      watchObject(this.context, paths.webhooks(), webhookName, wake, signal),
    ]);
    await this.#queue.stop();
  }

  async #reconcile(): Promise<void> {
    const { client, log } = this.context;
    const { webhookName, lifetimes, now } = this.options;
    // Fresh reads, the registration first: a bundle is then never replaced by one from an older Secret.
    const registration = await unlessMissing(client.get<Registration>(paths.webhooks({ name: webhookName })));
    if (!registration)
      log.warn({ webhookName }, 'not ready: the MutatingWebhookConfiguration does not exist');
    this.#observe(registration);
    const authority = await this.#secret.advance(this.#published);
    if ('waitMs' in authority) return this.#queue.addAfter(KEY, authority.waitMs);

    const bundle = bundleOf(authority);
    const stale = registration?.webhooks?.filter(
      ({ clientConfig }) => fromBase64(clientConfig.caBundle) !== bundle,
    );
    if (registration && stale?.length) {
      const patch = {
        metadata: { resourceVersion: registration.metadata.resourceVersion },
        webhooks: stale.map(({ name }) => ({ name, clientConfig: { caBundle: toBase64(bundle) } })),
      };
      this.#observe(
        await client.patch<Registration>(paths.webhooks({ name: webhookName }), 'strategic', patch),
      );
      log.info({ webhookName }, 'published the CA bundle');
    }

    const { serving } = authority;
    if (shouldServe(serving.cert, this.certificate.pair?.cert, this.#published, lifetimes, now())) {
      this.certificate.set(serving);
    }
    this.#updateTrust();
    const idleMs = Math.min(60_000, overlapMs(lifetimes) / 4, lifetimes.servingMs / 12);
    this.#queue.addAfter(KEY, this.certificate.pair?.cert === serving.cert ? idleMs : Math.min(idleMs, 1000));
  }

  #observe(registration: Registration | undefined): void {
    const bundle = fromBase64(registration?.webhooks?.[0]?.clientConfig.caBundle);
    this.#published = observeBundle(this.#published, bundle, this.options.now());
    this.#updateTrust();
  }

  #updateTrust(): void {
    this.certificate.isTrusted = verifies(
      this.#published.bundle,
      this.certificate.pair?.cert ?? '',
      this.options.now(),
    );
  }
}
