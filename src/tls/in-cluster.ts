// Keeps the self-made certificates in a Secret, whose resource version is the lock between the replicas.
import { unlessMissing } from '../kube/errors.ts';
import { paths, type KubeObject } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import { OWN_LABELS } from '../policy/names.ts';
import { Disputes } from './disputes.ts';
import { nextStep, type Authority, type Lifetimes, type Published } from './rotation.ts';
import { readAuthority, writeAuthority, type SecretData } from './secret-format.ts';
import { takeStep } from './steps.ts';

export interface Secret extends KubeObject {
  data?: SecretData;
}

export interface SecretOptions {
  namespace: string;
  serviceName: string;
  secretName: string;
  lifetimes: Lifetimes;
  now: Clock;
}

export function serviceNames(service: string, namespace: string): string[] {
  const host = `${service}.${namespace}`;
  return [`${host}.svc`, `${host}.svc.cluster.local`, host, service];
}

export class CertificateSecret {
  readonly #disputes = new Disputes();

  constructor(
    private readonly context: WatchContext,
    private readonly options: SecretOptions,
  ) {}

  /** Takes the next rotation step, if one is due. Or says how long that must wait. */
  async advance(published: Published): Promise<Authority | { waitMs: number }> {
    const { client, log } = this.context;
    const { namespace, secretName: name, serviceName, lifetimes } = this.options;
    const secret = await unlessMissing(client.get<Secret>(paths.secrets({ namespace, name })));
    const authority = readAuthority(secret?.data);
    const wanted = { names: serviceNames(serviceName, namespace), lifetimes };
    const now = this.options.now();
    const step = nextStep(authority, published, wanted, now);
    if (!step) {
      this.#disputes.accept(authority);
      return authority;
    }
    const waitMs = Math.ceil(this.#disputes.waitMs(authority, now));
    if (waitMs > 0) {
      log.warn(
        { step, secret: name, waitMs },
        'something else keeps replacing the certificates; check that all replicas have the same flags and correct clocks',
      );
      return { waitMs };
    }

    const next = await takeStep(step, authority, published, wanted, now);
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
}
