// Ownership: the one place where a node's taints are added, changed and removed.
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, sameTaint } from '../scheduling/taints.ts';
import type { Change } from '../model/outcomes.ts';
import { entryFor, type Claim } from '../model/ownership.ts';
import { isoTime } from '../model/time.ts';
import { ownerIn, type Entry, type Owner } from '../model/record.ts';
import type { WriteConflict } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';

/** A working copy. Each taint is passed to one of `settle`, `hold` and `lift`, once. */
export class Ledger {
  taints: readonly Taint[];
  readonly entries: Entry[] = [];
  readonly changes: Change[] = [];

  constructor(
    private readonly node: NodeView,
    /** An invalid policy keeps what it owns, as it is. */
    private readonly isFrozen: (policy: string) => boolean,
    /** The changes that are not tried again yet. */
    private readonly resisted: readonly WriteConflict[],
    private readonly now: number,
  ) {
    this.taints = node.taints;
  }

  /** Brings one key and effect into line with all the claims on it. */
  settle(identity: Taint, claims: readonly Claim[]): void {
    const present = this.node.taints.find((taint) => sameIdentity(taint, identity));
    const entry = present && entryFor(this.node, present);
    if (present && !entry?.added) {
      this.#record(present, false, this.#frozenIn(entry));
      return;
    }
    const wanting = claims.filter(({ taint, keepOnly }) => !keepOnly && !this.#isResisted(taint, 'added'));
    const staying = (entry?.owners ?? []).filter(
      ({ policy }) =>
        this.isFrozen(policy) || claims.some(({ owner, keepOnly }) => keepOnly && owner.policy === policy),
    );
    const wanted = staying.length > 0 ? present : wanting[0]?.taint;
    if (!wanted) {
      if (entry) this.#remove(entry);
      return;
    }
    const joining = wanting.filter(({ taint }) => sameTaint(taint, wanted));
    const owners = joining.map(({ owner }) => ({
      ...owner,
      since: ownerIn(entry, owner.policy)?.since ?? isoTime(this.now),
    }));
    this.#record(wanted, true, [...staying, ...owners]);
    if (!present || !sameTaint(present, wanted)) this.#add(wanted, joining);
  }

  /** Keeps gates' clocks on a taint that is on the node. */
  hold(taint: Taint, owners: readonly Owner[]): void {
    const entry = entryFor(this.node, taint);
    this.#record(taint, entry?.added ?? false, [...this.#frozenIn(entry), ...owners]);
  }

  /** Puts a gate's taint on a node that lacks it. Gates that share the taint may each ask. */
  close({ key, value, effect }: Taint, owner: Owner): void {
    const taint = { key, ...(value && { value }), effect };
    const shared = this.entries.find((entry) => sameIdentity(entry, taint));
    if (shared) return void shared.owners.push(owner);
    this.#record(taint, true, [owner]);
    this.taints = [...this.taints, taint];
  }

  mayLift(taint: Taint): boolean {
    return this.#frozenIn(entryFor(this.node, taint)).length === 0 && !this.#isResisted(taint, 'removed');
  }

  /** Opens a gate, whoever put its taint there. */
  lift(taint: Taint): void {
    this.taints = this.taints.filter((each) => !sameIdentity(each, taint));
  }

  /** Lifts the shared taint from a node that waits for no gate. */
  liftUngated(taint: Taint): void {
    this.lift(taint);
    this.changes.push({ type: 'ungated', taint });
  }

  #isResisted(taint: Taint, change: WriteConflict['wanted']): boolean {
    const isDone = this.node.taints.some((each) => sameTaint(each, taint)) === (change === 'added');
    return !isDone && this.resisted.some((each) => each.wanted === change && sameIdentity(each.taint, taint));
  }

  #frozenIn(entry: Entry | undefined): Owner[] {
    return entry?.owners.filter(({ policy }) => this.isFrozen(policy)) ?? [];
  }

  #record({ key, value, effect }: Taint, added: boolean, owners: readonly Owner[]): void {
    const distinct = [...new Map(owners.map((owner) => [owner.policy, owner])).values()];
    if (distinct.length > 0)
      this.entries.push({ key, value: value || undefined, effect, added, owners: distinct });
  }

  #add({ key, value, effect }: Taint, claims: readonly Claim[]): void {
    const evicts = effect === 'NoExecute';
    const taint = { key, ...(value && { value }), effect, ...(evicts && { timeAdded: isoTime(this.now) }) };
    this.taints = [...this.taints.filter((each) => !sameIdentity(each, taint)), taint];
    const claimants = claims.map(({ owner, rule, forcedBy }) => ({ policy: owner.policy, rule, forcedBy }));
    this.changes.push({ type: 'taint-added', taint, claimants });
  }

  #remove(entry: Entry): void {
    this.lift(entry);
    this.changes.push({
      type: 'taint-removed',
      taint: entry,
      owners: entry.owners.map(({ policy }) => policy),
    });
  }
}
