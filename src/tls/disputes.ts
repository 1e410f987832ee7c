// Replicas with different flags or clocks reject each other's certificates, and would replace them for ever.
// This adds a back-off.
import { backoffMs } from '../kube/timing.ts';
import { keyMatches } from './pem.ts';
import type { Authority } from './rotation.ts';

/** The first rewrites have no back-off, so that a restored or edited Secret is fixed at once. */
const FREE_REWRITES = 2;
const MAX_WAIT_MS = 300_000;

export class Disputes {
  /** The last serving certificate that this replica wrote or accepted. Renewing that one is not a dispute. */
  #accepted: string | undefined;
  #rewrites = 0;
  #retryAt = 0;

  accept({ serving }: Authority): void {
    this.#accepted = serving.cert;
  }

  /** How long to wait before replacing the certificates in the Secret. */
  waitMs(found: Authority, now: number): number {
    return this.#isDisputed(found) ? Math.max(0, this.#retryAt - now) : 0;
  }

  replaced(found: Authority, written: Authority, now: number): void {
    if (this.#isDisputed(found)) {
      this.#rewrites = now - this.#retryAt > MAX_WAIT_MS ? 1 : this.#rewrites + 1;
      const excess = this.#rewrites - FREE_REWRITES;
      this.#retryAt = now + (excess > 0 ? backoffMs(excess, 2000, MAX_WAIT_MS) : 0);
    }
    this.accept(written);
  }

  /** A missing or corrupt Secret was not written by another replica, so it is not a dispute. */
  #isDisputed({ ca, serving }: Authority): boolean {
    return serving.cert !== this.#accepted && keyMatches(ca) && keyMatches(serving);
  }
}
