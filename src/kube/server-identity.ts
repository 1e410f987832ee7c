import { X509Certificate } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';

/** As `checkServerIdentity`, which in Node.js 22.23, 24.17 and 24.18 matches no IPv6 address. */
export function checkIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (isIPv6(name) && new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  return checkServerIdentity(name, certificate);
}
