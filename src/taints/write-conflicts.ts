// Notices a taint that another writer keeps undoing, so that taintkeeper does not fight at full speed.
import { NO_GATE } from '../policy/shared-taint.ts';
import { taintId } from '../scheduling/taints.ts';
import type { WriteConflict } from '../model/view.ts';
import type { Change } from '../model/outcomes.ts';

/** A person, or a boot script, may undo a change a few times. */
const FREE_REPEATS = 4;
const FIRST_BACKOFF_MS = 2000;
/** A node that stays shut costs more than a write, so lifting backs off less. */
const MAX_BACKOFF_MS = { added: 300_000, removed: 30_000 };
/** A change that has held this long is no longer contested. */
const QUIET_MS = 60_000;

interface Streak extends WriteConflict {
  count: number;
}

function conflictIn(change: Change): Omit<WriteConflict, 'retryAt'> | undefined {
  if (change.type === 'gate-opened') return { policy: change.policy, taint: change.taint, wanted: 'removed' };
  if (change.type === 'ungated') return { policy: NO_GATE, taint: change.taint, wanted: 'removed' };
  if (change.type !== 'taint-added') return undefined;
  return { policy: change.claimants[0]?.policy ?? '', taint: change.taint, wanted: 'added' };
}

export class WriteConflicts {
  /** By node and taint. */
  readonly #nodes = new Map<string, Map<string, Streak>>();

  /** For each written plan. */
  observe(node: string, changes: readonly Change[], now: number): void {
    const streaks = this.#nodes.get(node) ?? new Map<string, Streak>();
    // Gates that share a taint each report its opening.
    const before = new Map(streaks);
    for (const change of changes) {
      // taintkeeper itself has undone the earlier change.
      if (change.type === 'taint-removed' || change.type === 'gate-closed-again')
        streaks.delete(taintId(change.taint));
      const conflict = conflictIn(change);
      if (!conflict) continue;
      const last = before.get(taintId(conflict.taint));
      const count = last?.wanted === conflict.wanted ? last.count + 1 : 1;
      const backoffMs = Math.min(
        FIRST_BACKOFF_MS * 2 ** (count - FREE_REPEATS - 1),
        MAX_BACKOFF_MS[conflict.wanted],
      );
      streaks.set(taintId(conflict.taint), {
        ...conflict,
        count,
        retryAt: now + (count > FREE_REPEATS ? backoffMs : 0),
      });
    }
    if (streaks.size > 0) this.#nodes.set(node, streaks);
  }

  clear(node: string): void {
    this.#nodes.delete(node);
  }

  of(node: string): WriteConflict[] {
    return [...(this.#nodes.get(node)?.values() ?? [])].filter(({ count }) => count > FREE_REPEATS);
  }

  all(): (WriteConflict & { node: string })[] {
    return [...this.#nodes.keys()].flatMap((node) =>
      this.of(node).map((conflict) => ({ ...conflict, node })),
    );
  }

  /** Forgets what has gone quiet, and returns the nodes that were contested until now. */
  expire(now: number): string[] {
    const calmed: string[] = [];
    for (const [node, streaks] of this.#nodes) {
      const quiet = [...streaks].filter(([, { retryAt }]) => now > retryAt + QUIET_MS);
      if (quiet.some(([, { count }]) => count > FREE_REPEATS)) calmed.push(node);
      for (const [id] of quiet) streaks.delete(id);
      if (streaks.size === 0) this.#nodes.delete(node);
    }
    return calmed;
  }
}
