// Whether the API server accepts the webhook's certificate, now and for another week.

const EXPIRY_WARNING_MS = 7 * 86_400_000;

export interface Validity {
  notBefore: number;
  notAfter: number;
}

export interface CertificateFacts {
  /** The readable certificates of the registration's bundle. */
  bundle: Validity[];
  /** `unknown` when the Secret may not be read. */
  serving:
    | 'unknown'
    | 'unreadable'
    | {
        leaf: Validity;
        /**
         * Each chain of signatures from the leaf to the bundle, whatever the dates: intermediates, then the CA. It is
         * empty for a leaf that is in the bundle itself.
         */
        paths: Validity[][];
      };
}

export interface CertificateSecret {
  namespace: string;
  name: string;
  /** Someone else issues it, so no replica renews it. */
  isMounted: boolean;
}

export type CertificateRole = 'ca' | 'intermediate' | 'serving';

interface Subject {
  role: CertificateRole;
  secret: CertificateSecret;
}

export type CertificateFinding =
  | ({ type: 'certificate-unreadable' } & Subject)
  | ({ type: 'certificate-expired'; agoMs: number } & Subject)
  | ({ type: 'certificate-expiring'; leftMs: number } & Subject)
  | ({ type: 'certificate-not-yet-valid'; inMs: number } & Subject)
  | { type: 'certificate-untrusted'; secret: CertificateSecret };

function judgeDates({ notBefore, notAfter }: Validity, subject: Subject, now: number): CertificateFinding[] {
  const leftMs = notAfter - now;
  if (leftMs <= 0) return [{ type: 'certificate-expired', agoMs: now - notAfter, ...subject }];
  if (now < notBefore) return [{ type: 'certificate-not-yet-valid', inMs: notBefore - now, ...subject }];
  return leftMs < EXPIRY_WARNING_MS ? [{ type: 'certificate-expiring', leftMs, ...subject }] : [];
}

/** A client needs only one: prefer a path that is valid now, and then the one that lasts longest. */
function bestPath(paths: readonly Validity[][], now: number): Validity[] {
  const holds = (path: Validity[]): number =>
    Number(path.every(({ notBefore, notAfter }) => notBefore <= now && now < notAfter));
  const end = (path: Validity[]): number => Math.min(...path.map(({ notAfter }) => notAfter));
  return paths.toSorted((a, b) => holds(b) - holds(a) || end(b) - end(a))[0] ?? [];
}

export function diagnoseCertificates(
  { bundle, serving }: CertificateFacts,
  secret: CertificateSecret,
  now: number,
): CertificateFinding[] {
  const known = typeof serving === 'string' ? undefined : serving;
  // Where the issuer is not known, any CA of the bundle may be it.
  const issuers = bestPath(known?.paths.length ? known.paths : bundle.map((ca) => [ca]), now);
  const findings = issuers.flatMap((issuer, index) =>
    judgeDates(issuer, { role: index === issuers.length - 1 ? 'ca' : 'intermediate', secret }, now),
  );
  if (bundle.length === 0) findings.push({ type: 'certificate-unreadable', role: 'ca', secret });
  else if (known?.paths.length === 0) findings.push({ type: 'certificate-untrusted', secret });
  if (serving === 'unreadable') findings.push({ type: 'certificate-unreadable', role: 'serving', secret });
  if (known) findings.push(...judgeDates(known.leaf, { role: 'serving', secret }, now));
  return findings;
}
