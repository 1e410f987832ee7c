// Only `doctor` shows these, so their messages may count from the present.
import { formatDuration } from '../../policy/duration.ts';
import type { CertificateFinding, CertificateRole, CertificateSecret } from '../certificates.ts';
import { kubectl } from '../text.ts';
import type { Table } from './entry.ts';

const COMMON = { severity: 'problem', check: 'certificates' } as const;

function subject({ role, secret }: { role: CertificateRole; secret: CertificateSecret }): string {
  if (role === 'ca') return "The CA certificate in the webhook's caBundle";
  const which = role === 'serving' ? 'The serving' : 'An intermediate';
  return `${which} certificate in ${secret.namespace}/${secret.name}`;
}

function renew({ secret: { namespace, name, isMounted } }: CertificateFinding): string[] {
  return [
    isMounted
      ? `# Renew the certificate in the Secret ${namespace}/${name}, and its CA in the webhook's caBundle.`
      : `${kubectl('-n', namespace, 'delete', 'secret', name, '--ignore-not-found')}  # a running replica makes a new one`,
  ];
}

export const CERTIFICATES: Table<CertificateFinding> = {
  'certificate-unreadable': {
    ...COMMON,
    reason: 'CertificateUnreadable',
    message: (finding) => `${subject(finding)} is missing or unreadable.`,
    fix: renew,
  },
  'certificate-expired': {
    ...COMMON,
    reason: 'CertificateExpired',
    message: (finding) => `${subject(finding)} expired ${formatDuration(finding.agoMs)} ago.`,
    fix: renew,
  },
  'certificate-expiring': {
    ...COMMON,
    reason: 'CertificateExpiring',
    message: (finding) => `${subject(finding)} expires in ${formatDuration(finding.leftMs)}.`,
    fix: renew,
  },
  'certificate-not-yet-valid': {
    ...COMMON,
    reason: 'CertificateNotYetValid',
    message: (finding) => `${subject(finding)} is not valid for another ${formatDuration(finding.inMs)}.`,
    fix: (finding) => [
      "# Check this machine's clock and the issuer's. If both are right:",
      ...renew(finding),
    ],
  },
  'certificate-untrusted': {
    ...COMMON,
    reason: 'CertificateUntrusted',
    message: ({ secret }) =>
      `No CA in the webhook's caBundle verifies the serving certificate in ${secret.namespace}/${secret.name}.`,
    fix: (finding) =>
      finding.secret.isMounted
        ? [
            "# Put the issuer's CA in the webhook's caBundle, and any intermediates after the leaf in tls.crt.",
          ]
        : renew(finding),
  },
};
