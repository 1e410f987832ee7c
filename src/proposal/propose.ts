// From an inventory to the policies that `init` proposes.
import { DEFAULT_GATE } from '../policy/defaults.ts';
import { policyId } from '../policy/kinds.ts';
import { isValid, type ParsedPolicy } from '../policy/parse.ts';
import {
  parsePolicies,
  parsePolicyObject,
  type Inventory,
  type PolicyObject,
} from '../rehearsal/inventory.ts';
import { distinctBy } from '../scheduling/objects.ts';
import { advise, type Advice } from './advice.ts';
import { allAgents, checkChoice, excepting, namedAgents, ungated, type Choice } from './choice.ts';
import { withCloudControllers } from './cloud-controller.ts';
import { whereAgentsRun } from './coverage.ts';
import { isGate, joined, type Draft, type Drafted, type GateDraft, type OtherGate } from './draft.ts';
import { isGpuGate, knownAgents } from './known-agents.ts';
import { reservedPoolWarnings } from './reserved-pools.ts';
import { excludesByName, leavingOut } from './selecting.ts';
import { chosenGroups, staged, type Stage } from './stage.ts';
import { setsTaint, clusterWith, namesOf, surveyOf, without, type Survey } from './survey.ts';
import { tolerationNotes } from './tolerations.ts';
import { translations } from './translations.ts';
import { unknownTaints } from './unknown-taints.ts';
import { validDrafts } from './validity.ts';
import { splitByOs } from './windows.ts';

export interface Proposal extends Drafted {
  /** The ids of the policies that exist, and stay as they are. */
  kept: string[];
  /** Where nodes will run without an agent. */
  warnings: string[];
  /** For each DaemonSet that no gate awaits, the flag that would gate it. */
  ungated: string[];
  advice: Advice;
}

/** Nobody chose it, so a proposal may take its place. */
function isUntouchedDefault(policy: ParsedPolicy): boolean {
  return JSON.stringify({ ...policy, pins: undefined }) === JSON.stringify(DEFAULT_GATE);
}

export function asPolicy({ kind, name, spec }: Draft): PolicyObject {
  return { kind, metadata: { name }, spec };
}

/** An invalid one counts by its key: it needs correcting, not a second gate. */
function gatesIn(policies: readonly ParsedPolicy[]): OtherGate[] {
  return policies.flatMap((each): OtherGate | [] => {
    if (isValid(each)) return each.kind === 'StartupGate' ? each : [];
    return each.taintKey ? { name: each.name, spec: { taint: { key: each.taintKey } } } : [];
  });
}

/**
 * With --all, one gate holds the nodes. A preset stays only to remove a taint that a group sets, or to wait for GPUs,
 * and asks nothing of the other NodePools.
 */
function withOneGateForAll(
  known: Drafted<GateDraft>,
  choice: Choice,
  survey: Survey,
  gates: OtherGate[],
): Drafted<GateDraft> {
  const isNeeded = (draft: GateDraft): boolean =>
    isGpuGate(draft) || survey.groups.some((group) => setsTaint(group, draft.spec.taint?.key));
  const needed = known.drafts.filter(isNeeded).map((draft) => {
    const { taintNewNodes: _, ...spec } = draft.spec;
    const others = survey.groups.filter((group) => group.pool && !setsTaint(group, spec.taint?.key));
    return spec.taint && !isGpuGate(draft) ? { ...draft, spec: leavingOut(spec, others) } : draft;
  });
  const tolerate = known.drafts
    .filter((draft) => !isGpuGate(draft))
    .flatMap(({ spec }) => spec.tolerate ?? []);
  const distinct = distinctBy(tolerate, (each) => JSON.stringify(each));
  return joined([allAgents(choice, survey, gates, distinct), { drafts: needed, notes: known.notes }]);
}

/** A pool that cannot be changed cannot be told of a gate's own key. */
function offReadOnlyPools(draft: GateDraft, { groups }: Survey): GateDraft {
  const { taint } = draft.spec;
  const fixed = groups.filter(
    (group) =>
      taint && group.pool?.isReadOnly && !setsTaint(group, taint.key) && !excludesByName(draft.spec, group),
  );
  if (fixed.length === 0) return draft;
  const notes = [
    ...draft.notes,
    `It leaves out ${namesOf(fixed)}, which cannot be changed to list its taint.`,
  ];
  return { ...draft, spec: leavingOut(draft.spec, fixed), notes };
}

/** What might be proposed, before it is fitted to the groups. */
function candidates(whole: Survey, existing: readonly ParsedPolicy[], choice: Choice): Drafted {
  const leftOut = [...(choice.skip ?? []), ...whole.hooks];
  const survey = without(whole, leftOut);
  const gates = gatesIn(existing);
  const translated = translations(survey, existing, gates);
  const earlier = [...gates, ...translated.drafts.filter(isGate)];
  const presets = knownAgents(survey, earlier);
  const known = choice.all ? withOneGateForAll(presets, choice, survey, gates) : presets;
  const keys = [...earlier, ...known.drafts].flatMap(({ spec }) => spec.taint?.key ?? []);
  const unknown = unknownTaints(survey, new Set(keys));
  const named = namedAgents(choice, survey, [...earlier, ...known.drafts, ...unknown.drafts]);
  const { drafts, notes } = joined([known, translated, unknown, named]);
  return { drafts: drafts.map((draft) => (isGate(draft) ? excepting(draft, leftOut, whole) : draft)), notes };
}

export function propose(inventory: Inventory, stage: Stage & Choice = {}): Proposal {
  const survey = surveyOf(inventory);
  checkChoice(stage, survey);
  const chosen = chosenGroups(survey, stage.group);
  const existing = parsePolicies(inventory).filter((each) => !isUntouchedDefault(each));
  const found = candidates(survey, existing, stage);

  const withDrafts = (drafts: readonly Draft[]) =>
    clusterWith(survey, [...existing, ...drafts.map(asPolicy).map(parsePolicyObject)]);
  const cluster = withDrafts(found.drafts);
  const fit = (gate: GateDraft): Draft[] =>
    splitByOs(gate, survey, cluster.policies).map((each) =>
      offReadOnlyPools(whereAgentsRun(each, survey, cluster), survey),
    );
  const fitted = joined(
    found.drafts
      .flatMap((draft) => (isGate(draft) ? fit(draft) : draft))
      .map((draft) => staged(draft, chosen, stage)),
  );
  const valid = validDrafts(fitted.drafts, existing);
  const { drafts, notes } = withCloudControllers(valid.drafts, survey, withDrafts(valid.drafts).policies);
  const adopted = withDrafts(drafts);
  return {
    drafts,
    notes: [
      ...found.notes,
      ...fitted.notes,
      ...valid.notes,
      ...notes,
      ...tolerationNotes(survey, adopted.policies),
    ],
    kept: existing.map(policyId),
    warnings: found.drafts
      .filter(isGate)
      .flatMap((gate) => reservedPoolWarnings(gate, chosen, cluster.policies)),
    ungated: ungated(stage, survey, [...gatesIn(existing), ...drafts.filter(isGate)]),
    advice: advise(chosen, adopted, drafts.filter(isGate), stage.all),
  };
}
