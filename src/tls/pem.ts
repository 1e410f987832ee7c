// Questions about certificates. None of these functions throws on malformed input.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

export interface KeyPair {
  cert: string;
  key: string;
}

export function parse(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** The readable certificates of a bundle, each in canonical form. */
export function splitBundle(bundle: string): string[] {
  const blocks = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return [...new Set(blocks.flatMap((block) => parse(block)?.toString() ?? []))];
}

/** 0 for a certificate that cannot be read. */
export function expiryOf(cert: string): number {
  return Date.parse(parse(cert)?.validTo ?? '') || 0;
}

export function isCurrent(cert: string, now: number): boolean {
  return Date.parse(parse(cert)?.validFrom ?? '') <= now && now < expiryOf(cert);
}

export function keyMatches({ cert, key }: KeyPair): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** Whether a client that trusts `bundle` accepts `cert` at this time. */
export function verifies(bundle: string, cert: string, now: number): boolean {
  const leaf = parse(cert);
  const isIssuer = (pem: string): boolean => {
    const ca = parse(pem);
    return !!ca && !!leaf && isCurrent(pem, now) && leaf.checkIssued(ca) && leaf.verify(ca.publicKey);
  };
  return isCurrent(cert, now) && splitBundle(bundle).some(isIssuer);
}

export function coversNames(cert: string, names: readonly string[]): boolean {
  const leaf = parse(cert);
  return names.every((name) =>
    isIP(name) ? leaf?.checkIP(name) : leaf?.checkHost(name, { subject: 'never' }),
  );
}
