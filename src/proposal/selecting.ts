// Selects and leaves out whole groups, by the label that names each.
import { HOSTNAME_LABEL } from '../scheduling/objects.ts';
import { meetsAll, requirementsOf } from '../scheduling/selectors.ts';
import { narrowed, type Expression, type GateDraft, type GateSpec } from './draft.ts';
import type { SurveyedGroup } from './survey.ts';

function byLabel(groups: readonly SurveyedGroup[], operator: 'In' | 'NotIn'): Expression[] {
  const labels = groups.flatMap(({ label }) => label ?? []);
  return [...new Set(labels.map(({ key }) => key))].map((key) => ({
    key,
    operator,
    values: [...new Set(labels.filter((each) => each.key === key).map(({ value }) => value))],
  }));
}

/** Whether the gate's selector leaves the group out by its name. */
export function excludesByName({ nodeSelector }: GateSpec, { label }: SurveyedGroup): boolean {
  const asked = requirementsOf(nodeSelector).filter(({ key }) => key === label?.key);
  return !!label && !meetsAll({ [label.key]: label.value }, asked);
}

/** A node that replaces another has a new hostname, so that names no group. */
export function hasLastingLabel({ label }: SurveyedGroup): boolean {
  return !!label && label.key !== HOSTNAME_LABEL;
}

export function leavingOut(spec: GateSpec, groups: readonly SurveyedGroup[]): GateSpec {
  return narrowed(spec, byLabel(groups.filter(hasLastingLabel), 'NotIn'));
}

/** A selector has no "or", so groups that different labels name take a gate for each label. */
export function onlyFor(draft: GateDraft, groups: readonly SurveyedGroup[]): GateDraft[] {
  return byLabel(groups, 'In').map((each) => ({ ...draft, spec: narrowed(draft.spec, [each]) }));
}
