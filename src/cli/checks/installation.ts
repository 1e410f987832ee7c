// Whether taintkeeper itself is working.
import { randomBytes } from 'node:crypto';
import { kubectl } from '../../diagnosis/text.ts';
import { hasStatus, messageOf, unlessMissing } from '../../kube/errors.ts';
import { isHeld } from '../../kube/lease.ts';
import { paths, type KubeObject } from '../../kube/paths.ts';
import { formatDuration } from '../../policy/duration.ts';
import { PROBE_LABEL } from '../../policy/names.ts';
import { own } from '../../scheduling/objects.ts';
import { requirementsOf, selects } from '../../scheduling/selectors.ts';
import type { Secret } from '../../tls/in-cluster.ts';
import { expiryOf, splitBundle } from '../../tls/pem.ts';
import { fromBase64 } from '../../tls/secret-format.ts';
import { showLogs, type Check, type Patient, type Problem } from './check.ts';

const EXPIRY_WARNING_MS = 7 * 86_400_000;

const INSTALL = 'helm upgrade --install taintkeeper deploy/chart --namespace taintkeeper --create-namespace';

function unreached(patient: Patient, detail: string): Problem[] {
  const { namespace, name } = patient.home;
  const fix = [
    kubectl('-n', namespace, 'get', 'pods,endpointslices'),
    showLogs(patient),
    `# If ${name} is Ready, open its port to the control plane, or set hostNetwork=true (docs/operations.md).`,
  ];
  return [{ message: `The API server does not reach the webhook: ${detail}.`, fix: fix.join('\n') }];
}

/** Sends a DaemonSet through admission as a dry run, labelled so that the registration's selectors let it in. */
export const webhookIsReached: Check = async (patient) => {
  const { registration, namespaces, home, reader } = patient;
  const webhook = registration?.webhooks?.[0];
  if (!webhook)
    return [{ message: 'No MutatingWebhookConfiguration of taintkeeper is registered.', fix: INSTALL }];
  const namespace = [home.namespace, 'default', ...namespaces.keys()].find(
    (name) => namespaces.has(name) && selects(webhook.namespaceSelector, namespaces.get(name) ?? {}),
  );
  if (!namespace) {
    const fix = kubectl('edit', 'mutatingwebhookconfiguration', registration.metadata.name);
    return [{ message: "The webhook's namespaceSelector selects no namespace.", fix }];
  }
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
  try {
    const { metadata } = await reader.client.create<KubeObject>(paths.daemonSets({ namespace }), probe, {
      query: { dryRun: 'All' },
    });
    return own(metadata.annotations, PROBE_LABEL)
      ? []
      : unreached(patient, 'a probe was admitted without its answer');
  } catch (error) {
    if (hasStatus(error, 500) && error.message.includes(webhook.name))
      return unreached(patient, messageOf(error));
    throw error;
  }
};

export const certificatesAreValid: Check = async (patient) => {
  const { registration, home, ownPods, reader, now } = patient;
  const webhook = registration?.webhooks?.[0];
  if (!webhook) return [];
  const mounted = ownPods[0]?.secretName;
  const name = mounted ?? `${home.name}-tls`;
  const fix = mounted
    ? `# Renew the certificate in the Secret ${home.namespace}/${name}, and its CA in the registration.`
    : `${kubectl('-n', home.namespace, 'delete', 'secret', name, '--ignore-not-found')}  # a running replica makes a new one`;
  const judge = (what: string, base64: string | null | undefined): Problem[] => {
    const expiries = splitBundle(fromBase64(base64)).map(expiryOf);
    if (expiries.length === 0) return [{ message: `${what} is missing or unreadable.`, fix }];
    const left = Math.max(...expiries) - now;
    const when = left > 0 ? `expires in ${formatDuration(left)}` : `expired ${formatDuration(-left)} ago`;
    return left < EXPIRY_WARNING_MS ? [{ message: `${what} ${when}.`, fix }] : [];
  };
  const secret = await unlessMissing(
    reader.client.get<Secret>(paths.secrets({ namespace: home.namespace, name })),
  );
  return [
    ...judge("The registration's CA certificate", webhook.clientConfig.caBundle),
    ...judge(`The serving certificate in ${home.namespace}/${name}`, own(secret?.data, 'tls.crt')),
  ];
};

export const hasLeader: Check = (patient) => {
  const { lease, now, home } = patient;
  if (lease && isHeld(lease, now)) return [];
  const fix = [
    kubectl('-n', home.namespace, 'rollout', 'status', `deployment/${home.name}`),
    showLogs(patient),
  ].join('\n');
  return [{ message: 'No leader holds the lease, so no gate opens and no taint changes.', fix }];
};
