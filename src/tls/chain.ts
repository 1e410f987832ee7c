// Reads a CA bundle and a served chain into the facts that diagnosis/ judges.
import type { X509Certificate } from 'node:crypto';
import type { CertificateFacts, Validity } from '../diagnosis/certificates.ts';
import { parse, splitBundle } from './pem.ts';

/** The same limit as in Go's crypto/x509. It also bounds the paths through cross-signed certificates. */
const MAX_SIGNATURE_CHECKS = 100;

function certificatesIn(pem: string): X509Certificate[] {
  return splitBundle(pem).flatMap((block) => parse(block) ?? []);
}

function validityOf({ validFrom, validTo }: X509Certificate): Validity {
  return { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) };
}

function trustPaths(
  leaf: X509Certificate,
  intermediates: X509Certificate[],
  roots: X509Certificate[],
): X509Certificate[][] {
  let checks = 0;
  const above = (cert: X509Certificate, unused: X509Certificate[]): X509Certificate[][] => {
    const isIssuer = (ca: X509Certificate): boolean =>
      cert.checkIssued(ca) && ++checks <= MAX_SIGNATURE_CHECKS && cert.verify(ca.publicKey);
    const through = (ca: X509Certificate): X509Certificate[][] => {
      const others = unused.filter((other) => other !== ca);
      return above(ca, others).map((path) => [ca].concat(path));
    };
    return [...roots.filter(isIssuer).map((root) => [root]), ...unused.filter(isIssuer).flatMap(through)];
  };
  return roots.some(({ raw }) => raw.equals(leaf.raw)) ? [[]] : above(leaf, intermediates);
}

/** `chainPem` is empty for a Secret that is missing, and undefined for one that may not be read. */
export function inspectCertificates(bundlePem: string, chainPem: string | undefined): CertificateFacts {
  const roots = certificatesIn(bundlePem);
  const bundle = roots.map(validityOf);
  if (chainPem === undefined) return { bundle, serving: 'unknown' };
  // The first block itself: a CA that follows a broken leaf must not stand in for it.
  const leaf = parse(chainPem);
  if (!leaf) return { bundle, serving: 'unreadable' };
  const intermediates = certificatesIn(chainPem).filter(({ ca, raw }) => ca && !raw.equals(leaf.raw));
  const paths = trustPaths(leaf, intermediates, roots).map((path) => path.map(validityOf));
  return { bundle, serving: { leaf: validityOf(leaf), paths } };
}
