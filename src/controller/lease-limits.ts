// Cuts what goes on the Lease down to size. Its annotations may have 256 KiB in all, and these limits add up to 208.
// The replacements, which `MAX_POOLS` bounds, take 32 more.
import type { KnownGate } from '../model/observed.ts';
import type { LeaderFindings } from '../state/published.ts';

const KIB = 1024;
const MAX_GATES_BYTES = 64 * KIB;
export const MAX_ABANDONED_BYTES = 64 * KIB;
/** For each of the five kinds of finding. */
const MAX_FINDINGS_BYTES = 16 * KIB;
const MAX_LISTED = 25;
/** So that one finding leaves room for others. */
const MAX_TOLERATIONS_BYTES = 4 * KIB;
const MAX_WATCH_CAUSE_LENGTH = 600;

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** The items that fit a JSON list of this size, the earlier ones first. */
export function fitting<T>(items: readonly T[], maxBytes: number): T[] {
  let room = maxBytes - 1;
  return items.filter((item) => {
    const size = bytesOf(item) + 1;
    if (size > room) return false;
    room -= size;
    return true;
  });
}

/** Every gate's taint gets room before any gate's agents do. */
export function fitGates(gates: readonly KnownGate[]): KnownGate[] {
  const whole = new Map(gates.map((gate) => [{ policy: gate.policy, taint: gate.taint }, gate]));
  const kept = fitting([...whole.keys()], MAX_GATES_BYTES);
  let room = MAX_GATES_BYTES - bytesOf(kept);
  return kept.map((bare) => {
    const gate = whole.get(bare) ?? bare;
    const extra = bytesOf(gate) - bytesOf(bare);
    if (extra > room) return bare;
    room -= extra;
    return gate;
  });
}

export function fitFindings(
  holder: string,
  found: Omit<LeaderFindings, 'holder' | 'moreRefusals'>,
): LeaderFindings {
  const fit = <T>(list: T[], shorten = (each: T): T => each): T[] =>
    fitting(list.slice(0, MAX_LISTED).map(shorten), MAX_FINDINGS_BYTES);
  const refusals = fit(found.refusals);
  return {
    holder,
    refusals,
    moreRefusals: found.refusals.length - refusals.length,
    contests: fit(found.contests),
    repairs: fit(found.repairs, (each) =>
      'refused' in each ? { ...each, refused: fitting(each.refused, MAX_TOLERATIONS_BYTES) } : each,
    ),
    notSelected: fit(found.notSelected),
    watches: fit(found.watches, (each) => ({ ...each, cause: each.cause.slice(0, MAX_WATCH_CAUSE_LENGTH) })),
  };
}
