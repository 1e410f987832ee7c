// Keeps the self-made certificates in a Secret and their bundle in the webhook's registration. Every replica runs
// this; the objects' resource versions are the lock between them.
import { hasStatus, messageOf, unlessMissing } from '../kube/errors.ts';
import { named, paths, type KubeObject } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { OWN_LABELS } from '../policy/names.ts';
import type { LabelSelector } from '../scheduling/objects.ts';
import { Disputes } from './disputes.ts';
import { verifies } from './pem.ts';
import {
  bundleOf,
  nextStep,
  observeBundle,
  overlapMs,
  shouldServe,
  type Authority,
  type Lifetimes,
  type Published,
} from './rotation.ts';
import { fromBase64, readAuthority, toBase64, writeAuthority, type SecretData } from './secret-format.ts';
import type { ServingCertificate } from './serving-certificate.ts';
import { takeStep } from './steps.ts';

export interface Registration extends KubeObject {
  webhooks?: {
    name: string;
    namespaceSelector?: LabelSelector;
    objectSelector?: LabelSelector;
    clientConfig: { caBundle?: string; service?: { namespace: string; name: string } };
  }[];
}

export interface Secret extends KubeObject {
  data?: SecretData;
}

export interface InClusterOptions {
  namespace: string;
  serviceName: string;
  secretName: string;
  webhookName: string;
  lifetimes: Lifetimes;
  now: Clock;
}

const KEY = 'certificates';

export function serviceNames(service: string, namespace: string): string[] {
  const host = `${service}.${namespace}`;
  return [`${host}.svc`, `${host}.svc.cluster.local`, host, service];
}

export class InClusterCertificates {
  #published: Published = { bundle: '', since: 0 };
  readonly #queue: WorkQueue;
  readonly #disputes = new Disputes();

  constructor(
    private readonly context: WatchContext,
    private readonly certificate: ServingCertificate,
    private readonly options: InClusterOptions,
  ) {
    certificate.isTrusted = false;
    this.#queue = new WorkQueue({
      concurrency: 1,
      maxBackoffMs: 5000,
      work: () => this.#reconcile(),
      onError: (_, error) => {
        // A conflict is another replica getting there first.
        if (!hasStatus(error, 409))
          context.log.warn({ cause: messageOf(error) }, 'cannot look after the certificates');
      },
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { namespace, secretName, webhookName } = this.options;
    const wakeOn = (path: string, name: string): Promise<void> =>
      new Reflector(this.context, {
        path,
        query: named(name),
        trim: ({ metadata }) => metadata.resourceVersion,
        onChange: () => this.#queue.add(KEY),
      }).run(signal);
    this.#queue.add(KEY);
    await Promise.all([
      wakeOn(paths.secrets({ namespace }), secretName),
      wakeOn(paths.webhooks(), webhookName),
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
    const authority = await this.#advance();
    if (!authority) return;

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

  /** Takes the next rotation step, if one is due. Undefined when that must wait. */
  async #advance(): Promise<Authority | undefined> {
    const { client, log } = this.context;
    const { namespace, secretName: name, serviceName, lifetimes } = this.options;
    const secret = await unlessMissing(client.get<Secret>(paths.secrets({ namespace, name })));
    const authority = readAuthority(secret?.data);
    const wanted = { names: serviceNames(serviceName, namespace), lifetimes };
    const now = this.options.now();
    const step = nextStep(authority, this.#published, wanted, now);
    if (!step) {
      this.#disputes.accept(authority);
      return authority;
    }
    const waitMs = Math.ceil(this.#disputes.waitMs(authority, now));
    if (waitMs > 0) {
      log.warn(
        { step, secret: name, waitMs },
        "another writer keeps replacing the certificates; compare the replicas' flags and clocks",
      );
      this.#queue.addAfter(KEY, waitMs);
      return undefined;
    }

    const next = await takeStep(step, authority, this.#published, wanted, now);
    const data = writeAuthority(next);
    if (secret) {
      const metadata = { resourceVersion: secret.metadata.resourceVersion };
      await client.patch(paths.secrets({ namespace, name }), 'merge', { metadata, data });
    } else {
      const present = Object.fromEntries(Object.entries(data).filter(([, value]) => value));
      const metadata = { name, labels: OWN_LABELS };
      await client.create(paths.secrets({ namespace }), {
        metadata,
        type: 'kubernetes.io/tls',
        data: present,
      });
    }
    this.#disputes.replaced(authority, next, now);
    log.info({ step, secret: name }, 'updated the certificates');
    return next;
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
