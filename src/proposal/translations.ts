// Other projects' configuration, as policies.
import { policyId } from '../policy/kinds.ts';
import type { ParsedPolicy } from '../policy/parse.ts';
import type { OtherObject } from '../rehearsal/inventory.ts';
import { isGate, joined, notTranslated, type Drafted, type OtherGate } from './draft.ts';
import { fromFeatureRule } from './feature-rules.ts';
import { fromNidhogg } from './nidhogg.ts';
import { fromReadinessRule } from './readiness-rules.ts';
import type { Survey } from './survey.ts';

function translate(
  { kind, metadata: { name, namespace }, spec, data }: OtherObject,
  survey: Survey,
): Drafted {
  if (kind === 'NodeReadinessRule') return fromReadinessRule(name, spec);
  if (kind === 'NodeFeatureRule') return fromFeatureRule(name, spec);
  return fromNidhogg(`nidhogg's ConfigMap ${namespace ?? 'default'}/${name}`, data, survey.daemonSets);
}

/** A gate whose key has one, or a rule whose name is taken, was translated by an earlier run or by hand. */
export function translations(
  survey: Survey,
  existing: readonly ParsedPolicy[],
  gates: readonly OtherGate[],
): Drafted {
  const { drafts, notes } = joined(survey.inventory.others.map((each) => translate(each, survey)));
  const fresh = drafts.map((draft): Drafted => {
    const twin = isGate(draft)
      ? gates.find(({ spec }) => spec.taint?.key === draft.spec.taint?.key)
      : existing.find((each) => policyId(each) === policyId(draft));
    return twin
      ? notTranslated(draft.name, `${draft.kind}/${twin.name} covers it already.`)
      : { drafts: [draft], notes: [] };
  });
  return joined([{ drafts: [], notes }, ...fresh]);
}
