// What to do next with the self-made certificates, as a pure function of their state and the time.
import { coversNames, expiryOf, isCurrent, keyMatches, splitBundle, verifies, type KeyPair } from './pem.ts';

export interface Authority {
  /** The CA that signs. */
  ca: KeyPair;
  /** Its successor: trusted already, signing soon. */
  next?: KeyPair;
  /** Earlier CAs, trusted until no replica serves a certificate that they signed. */
  retired: string[];
  serving: KeyPair;
  /** When `retired` last grew. */
  retiredAt: number;
}

/** The bundle in the webhook's registration, and since when this replica has seen it so. */
export interface Published {
  bundle: string;
  since: number;
}

export interface Lifetimes {
  caMs: number;
  servingMs: number;
}

export type Step = 'create' | 'add-next-ca' | 'switch-ca' | 'renew-serving' | 'drop-retired';

/** How long both CAs are trusted on each side of a switch, so that a replica that lags still verifies. */
export function overlapMs({ caMs }: Lifetimes): number {
  return Math.min(3_600_000, caMs / 10);
}

export function bundleOf({ ca, next, retired }: Authority): string {
  return splitBundle([ca.cert, next?.cert ?? '', ...retired].join('')).join('');
}

/** A switch of CA only reorders the bundle. Waiting for that to spread would use up half the overlap. */
export function observeBundle(before: Published, bundle: string, now: number): Published {
  const [was, is] = [before.bundle, bundle].map((each) => splitBundle(each).toSorted().join(''));
  return { bundle, since: was === is ? before.since : now };
}

export function nextStep(
  authority: Authority,
  published: Published,
  { names, lifetimes }: { names: readonly string[]; lifetimes: Lifetimes },
  now: number,
): Step | undefined {
  if (!keyMatches(authority.ca) || !isCurrent(authority.ca.cert, now)) return 'create';
  const { ca, next, retired, serving, retiredAt } = authority;
  const isInLastThird = (cert: string, lifetimeMs: number): boolean => expiryOf(cert) - now < lifetimeMs / 3;

  const isUsable =
    keyMatches(serving) && verifies(ca.cert, serving.cert, now) && coversNames(serving.cert, names);
  if (!isUsable || isInLastThird(serving.cert, lifetimes.servingMs)) return 'renew-serving';
  if (next && keyMatches(next) && isCurrent(next.cert, now)) {
    const isTrusted =
      published.bundle === bundleOf(authority) && now - published.since >= overlapMs(lifetimes);
    return isTrusted ? 'switch-ca' : undefined;
  }
  if (next ?? isInLastThird(ca.cert, lifetimes.caMs)) return 'add-next-ca';
  return retired.length > 0 && now - retiredAt >= overlapMs(lifetimes) ? 'drop-retired' : undefined;
}

/**
 * Whether a replica should start serving the Secret's certificate. API servers learn of a new bundle a moment
 * after it is
 * written, so a certificate that still works is replaced only after the bundle has been unchanged for that long.
 */
export function shouldServe(
  candidate: string,
  current: string | undefined,
  published: Published,
  lifetimes: Lifetimes,
  now: number,
): boolean {
  if (current === undefined || !verifies(published.bundle, current, now)) return true;
  const hasSpread = now - published.since >= Math.min(5000, overlapMs(lifetimes) / 2);
  return hasSpread && verifies(published.bundle, candidate, now);
}
