import { hasStatus } from '../../kube/errors.ts';
import { causeOf } from '../context.ts';

/** A timeout or a server error may pass, so it counts only after this many tries. */
const FAILURES_TO_REPORT = 3;

/** The nodes to which writes keep failing, and why. */
export class Refusals {
  readonly #failures = new Map<string, number>();
  readonly causes = new Map<string, string>();

  /** Returns whether that is news. */
  fail(node: string, error: unknown): boolean {
    const failures = (this.#failures.get(node) ?? 0) + 1;
    this.#failures.set(node, failures);
    if (failures < FAILURES_TO_REPORT && !hasStatus(error, 400, 403, 413, 422)) return false;
    const isNews = !this.causes.has(node);
    this.causes.set(node, causeOf(error));
    return isNews;
  }

  clear(node: string): void {
    this.#failures.delete(node);
    this.causes.delete(node);
  }
}
