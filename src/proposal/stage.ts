// --group and --as-dry-run, which try a proposal before the whole fleet gets it.
import { isDefaultGate } from '../policy/defaults.ts';
import { policyId } from '../policy/kinds.ts';
import { UsageError } from '../policy/usage-error.ts';
import { isGate, type Draft, type Drafted } from './draft.ts';
import { excludesByName, onlyFor } from './selecting.ts';
import { namesOf, type Survey } from './survey.ts';

/** A stage of adoption short of the whole fleet. */
export interface Stage {
  group?: readonly string[];
  asDryRun?: boolean;
}

export function chosenGroups(survey: Survey, names: readonly string[] | undefined): Survey {
  const unknown = names?.find((name) => !survey.groups.some((each) => each.name === name && each.label));
  if (unknown !== undefined)
    throw new UsageError(
      `--group: there is no group ${JSON.stringify(unknown)}. There are: ${namesOf(survey.groups) || 'none'}`,
    );
  return names ? { ...survey, groups: survey.groups.filter(({ name }) => names.includes(name)) } : survey;
}

export function staged(draft: Draft, survey: Survey, { group, asDryRun }: Stage): Drafted {
  if (!group && !asDryRun) return { drafts: [draft], notes: [] };
  const leave = (why: string) => ({
    drafts: [],
    notes: [`${policyId(draft)} is not proposed with --group or --as-dry-run: ${why}.`],
  });
  if (isDefaultGate(draft))
    return leave("it would replace the chart's default gate, which other nodes may need");
  if (!isGate(draft))
    return group
      ? leave('a rule has no nodeSelector')
      : { drafts: [{ ...draft, spec: { ...draft.spec, dryRun: true } }], notes: [] };
  if (group && survey.groups.every((each) => excludesByName(draft.spec, each)))
    return leave(`it is not for ${namesOf(survey.groups)}`);
  const gate = asDryRun ? { ...draft, spec: { ...draft.spec, dryRun: true } } : draft;
  return { drafts: group ? onlyFor(gate, survey.groups) : [gate], notes: [] };
}
