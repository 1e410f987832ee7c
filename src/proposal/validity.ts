// Keeps a proposal from adding an invalid policy, or from making an existing one invalid.
import { isDefaultGate } from '../policy/defaults.ts';
import { objectName } from '../policy/fields.ts';
import { policyId } from '../policy/kinds.ts';
import { parsePolicy, type ParsedPolicy } from '../policy/parse.ts';
import { compilePolicies, type PolicySet } from '../policy/policy-set.ts';
import { formatProblem } from '../policy/problems.ts';
import { isGate, joined, type Draft, type Drafted } from './draft.ts';

/** With every dry run switched on, as it will be one day. */
function invalidAmong(policies: readonly ParsedPolicy[]): PolicySet['invalid'] {
  const set = compilePolicies(policies, { enableTaints: true });
  return (set.dryRuns?.switchedOn ?? set).invalid;
}

/** Gives each draft a free name. One that would be invalid, or make an existing policy so, becomes a note. */
export function validDrafts(drafts: readonly Draft[], existing: readonly ParsedPolicy[]): Drafted {
  const taken = new Set(existing.map(policyId));
  const named = drafts.map((draft) => {
    const isFree = (name: string): boolean =>
      !taken.has(policyId({ ...draft, name })) &&
      (!isDefaultGate({ ...draft, name }) || (isGate(draft) && !!draft.preset));
    let { name } = draft;
    for (let count = 2; !isFree(name); count++) name = `${draft.name}-${count}`;
    taken.add(policyId({ ...draft, name }));
    return { ...draft, name };
  });
  const parsed = ({ kind, name, spec }: Draft) => parsePolicy(kind, name, spec);
  const before = invalidAmong(existing);
  const after = invalidAmong([...existing, ...named.map(parsed)]);
  const atRisk = existing.map(policyId).filter((id) => after.has(id) && !before.has(id));
  const harmOf = (draft: Draft): string | undefined => {
    if (atRisk.length === 0) return undefined;
    const invalid = invalidAmong([...existing, parsed(draft)]);
    const victim = atRisk.find((id) => invalid.has(id));
    return victim && `it would make ${victim} invalid`;
  };
  return joined(
    named.map((draft): Drafted => {
      const problem = after.get(policyId(draft))?.problem;
      const why = problem
        ? formatProblem(problem)
        : objectName.safeParse(draft.name).success
          ? harmOf(draft)
          : 'that is not a valid name';
      return why
        ? { drafts: [], notes: [`Not proposed: ${policyId(draft)}, since ${why}. ${draft.notes[0]}`] }
        : { drafts: [draft], notes: [] };
    }),
  );
}
