// Asks the API server whether the webhook answers, and reads its certificates.
import { randomBytes } from 'node:crypto';
import { diagnoseCertificates } from '../../diagnosis/certificates.ts';
import type { Finding } from '../../diagnosis/findings.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, unlessMissing } from '../../kube/errors.ts';
import { paths, type KubeObject } from '../../kube/paths.ts';
import { GROUP, PROBE_LABEL } from '../../policy/names.ts';
import { policiesLeftOut } from '../../registration/narrowing.ts';
import { chartSelector, isMuted, wideEntries, type Registration } from '../../registration/registration.ts';
import { MAX_SCOPES } from '../../registration/scopes.ts';
import { own } from '../../scheduling/objects.ts';
import { requirementsOf, selects } from '../../scheduling/selectors.ts';
import type { ClusterSnapshot } from '../../state/read-snapshot.ts';
import { inspectCertificates } from '../../tls/chain.ts';
import type { Secret } from '../../tls/in-cluster.ts';
import { fromBase64 } from '../../tls/secret-format.ts';

export interface Installation {
  client: KubeClient;
  snapshot: ClusterSnapshot;
  registration: Registration | undefined;
}

function homeOf({ registration, snapshot }: Installation) {
  return registration?.webhooks?.[0]?.clientConfig.service ?? snapshot.home;
}

/** Sends a DaemonSet through admission as a dry run, labelled so that the registration's selectors let it in. */
export async function probeWebhook(installation: Installation): Promise<Finding[]> {
  const { client, registration } = installation;
  const { namespaces } = installation.snapshot;
  const home = homeOf(installation);
  const webhook = registration && wideEntries(registration)[0];
  if (!webhook) return [{ type: 'not-registered' }];
  const namespace = [home.namespace, 'default', ...namespaces.keys()].find(
    (name) => namespaces.has(name) && selects(webhook.namespaceSelector, namespaces.get(name) ?? {}),
  );
  if (!namespace) return [{ type: 'no-namespace-selected', registration: registration.metadata.name }];
  const required = requirementsOf(webhook.objectSelector).filter(
    ({ operator }) => operator === 'In' || operator === 'Exists',
  );
  const labels = {
    ...Object.fromEntries(required.map(({ key, values }) => [key, values?.[0] ?? ''])),
    [PROBE_LABEL]: 'true',
  };
  const probe = {
    metadata: { name: `taintkeeper-probe-${randomBytes(4).toString('hex')}`, labels },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'probe', image: 'probe' }] } },
    },
  };
  const unreached = (cause: string): Finding[] => [{ type: 'webhook-unreached', home, cause }];
  try {
    const { metadata } = await client.create<KubeObject>(paths.daemonSets({ namespace }), probe, {
      query: { dryRun: 'All' },
    });
    return own(metadata.annotations, PROBE_LABEL) ? [] : unreached('a probe was admitted without its answer');
  } catch (error) {
    if (hasStatus(error, 500) && error.message.includes(`.${GROUP}"`)) return unreached(error.message);
    throw error;
  }
}

/** Judges the entries themselves, since no leader may have seen the newest policies. */
export function checkScope({ registration, snapshot }: Installation): Finding[] {
  if (!registration) return [];
  if (chartSelector(registration) && !registration.webhooks?.some(isMuted))
    return [{ type: 'not-narrowed', maxEntries: MAX_SCOPES }];
  const reported = snapshot.published
    .filter(({ type }) => type === 'not-selected')
    .map(({ policy }) => policy);
  return policiesLeftOut(registration, snapshot.cluster.policies)
    .filter((policy) => !reported.includes(policy))
    .map((policy) => ({ type: 'not-selected', policy }));
}

export function checkNodeAdmission({ registration, snapshot }: Installation): Finding[] {
  if (!registration || registration.webhooks?.some(({ name }) => name === `nodes.${GROUP}`)) return [];
  return snapshot.cluster.policies.gates
    .filter(({ spec }) => spec.taintNewNodes)
    .map(({ id }) => ({ type: 'nodes-not-admitted', gate: id }));
}

/** Without `readsSecret`, only the registration's bundle is judged. */
export async function checkCertificates(
  installation: Installation,
  readsSecret: boolean,
): Promise<Finding[]> {
  const { client, registration, snapshot } = installation;
  const webhook = registration?.webhooks?.[0];
  if (!webhook) return [];
  const home = homeOf(installation);
  const mounted = snapshot.newestOwnPod?.spec.volumes?.find(({ name }) => name === 'tls')?.secret?.secretName;
  const where = { namespace: home.namespace, name: mounted ?? `${home.name}-tls` };
  const secret = readsSecret ? await unlessMissing(client.get<Secret>(paths.secrets(where))) : undefined;
  const chain = readsSecret ? fromBase64(own(secret?.data, 'tls.crt')) : undefined;
  const facts = inspectCertificates(fromBase64(webhook.clientConfig.caBundle), chain);
  return diagnoseCertificates(facts, { ...where, isMounted: !!mounted }, snapshot.now);
}
