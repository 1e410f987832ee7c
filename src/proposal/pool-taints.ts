// Gives a gate the value and effect that the groups set its key with, since it removes no other.
import { effect } from '../policy/fields.ts';
import { declares } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import type { GateDraft, GateSpec } from './draft.ts';
import { leavingOut, onlyFor } from './selecting.ts';
import { namesOf, type Survey, type SurveyedGroup } from './survey.ts';

type OwnTaint = NonNullable<GateSpec['taint']>;

/** With no value where they differ, which stands for any. An agent's own key always counts with any. */
function taintFor(taint: OwnTaint, { removal }: GateSpec, set: readonly Taint[]): OwnTaint {
  if (set.every((each) => declares({ effect: 'NoSchedule', ...taint }, each))) return taint;
  const [value, ...more] = new Set(set.map((each) => each.value || undefined));
  const hasOneValue = value && more.length === 0 && removal !== 'External';
  return {
    key: taint.key,
    ...(hasOneValue && { value }),
    effect: effect.catch('NoSchedule').parse(set[0]?.effect),
  };
}

/** A gate has one effect, so each further one takes a gate of its own, for the groups that set it. */
export function matchingPoolTaints(draft: GateDraft, { groups }: Survey): GateDraft[] {
  const { taint: written } = draft.spec;
  if (!written) return [draft];
  const { key } = written;
  const setBy = ({ taints }: SurveyedGroup): Taint[] => taints.filter((each) => each.key === key);
  // An agent may put its own key back with another effect, so there a Node says less than a NodePool.
  const pools = groups.filter((group) => group.pool && setBy(group).length > 0);
  const witnesses = draft.spec.removal === 'External' && pools.length > 0 ? pools : groups;
  const uses = effect.options
    .map((wanted) => {
      const set = (group: SurveyedGroup): Taint[] => setBy(group).filter((each) => each.effect === wanted);
      return { taints: witnesses.flatMap(set), by: witnesses.filter((group) => set(group).length > 0) };
    })
    .filter(({ by }) => by.length > 0)
    .toSorted((a, b) => b.by.length - a.by.length);
  if (uses.length === 0) return [draft];

  return uses.flatMap(({ taints, by }, index) => {
    const taint = taintFor(written, draft.spec, taints);
    const note = `The taint is ${formatTaint({ effect: 'NoSchedule', ...taint })}, to match ${namesOf(by)}.`;
    const notes = taint === written ? draft.notes : [...draft.notes, note];
    const fitted = { ...draft, spec: { ...draft.spec, taint }, notes };
    if (index > 0) return onlyFor(fitted, by);
    const elsewhere = uses.flatMap((use) => use.by).filter((group) => !by.includes(group));
    return { ...fitted, spec: leavingOut(fitted.spec, elsewhere) };
  });
}
