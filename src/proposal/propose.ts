// From an inventory to the policies that `init` proposes.
import { DEFAULT_GATE, isDefaultGate } from '../policy/defaults.ts';
import { objectName } from '../policy/fields.ts';
import { policyId } from '../policy/kinds.ts';
import { isValid, parsePolicy, type ParsedPolicy } from '../policy/parse.ts';
import { compilePolicies, type PolicySet } from '../policy/policy-set.ts';
import { formatProblem } from '../policy/problems.ts';
import { UsageError } from '../policy/usage-error.ts';
import { valueAt } from '../scheduling/objects.ts';
import {
  parsePolicies,
  parsePolicyObject,
  type Inventory,
  type OtherObject,
  type PolicyObject,
} from '../rehearsal/inventory.ts';
import { advise, type Advice } from './advice.ts';
import { allAgents, checkChoice, excepting, namedAgents, ungated, type Choice } from './choice.ts';
import { withCloudControllers } from './cloud-controller.ts';
import { coldStartNotes } from './cold-start.ts';
import { whereAgentsRun } from './coverage.ts';
import { joined, notTranslated, type Draft, type Drafted, type GateDraft, type OtherGate } from './draft.ts';
import { fromFeatureRule } from './feature-rules.ts';
import { isGpuGate, knownAgents } from './known-agents.ts';
import { fromNidhogg } from './nidhogg.ts';
import { fromReadinessRule } from './readiness-rules.ts';
import { reservedPoolWarnings } from './reserved-pools.ts';
import { excludesByName, leavingOut, onlyFor } from './selecting.ts';
import { carries, clusterWith, namesOf, surveyOf, without, type Survey } from './survey.ts';
import { unknownTaints } from './unknown-taints.ts';
import { splitByOs } from './windows.ts';
import { ownedDaemonSetNotes } from './owned-daemon-sets.ts';

export interface Proposal extends Drafted {
  /** The ids of the policies that exist, and stay as they are. */
  kept: string[];
  /** Where nodes will run without an agent. */
  warnings: string[];
  /** For each DaemonSet that no gate awaits, the flag that would gate it. */
  ungated: string[];
  advice: Advice;
}

/** A stage of adoption short of the whole fleet. */
export interface Stage {
  group?: readonly string[];
  asDryRun?: boolean;
}

/** Nobody chose it, so a proposal may take its place. */
function isUntouchedDefault(policy: ParsedPolicy): boolean {
  return JSON.stringify({ ...policy, pins: undefined }) === JSON.stringify(DEFAULT_GATE);
}

export function asPolicy({ kind, name, spec }: Draft): PolicyObject {
  return { kind, metadata: { name }, spec };
}

function isGate(draft: Draft): draft is GateDraft {
  return draft.kind === 'StartupGate';
}

function translate(
  { kind, metadata: { name, namespace }, spec, data }: OtherObject,
  survey: Survey,
): Drafted {
  if (kind === 'NodeReadinessRule') return fromReadinessRule(name, spec);
  if (kind === 'NodeFeatureRule') return fromFeatureRule(name, spec);
  const text = valueAt(data, ['config.json']) ?? valueAt(data, ['config.yaml']);
  return fromNidhogg(
    `nidhogg's ConfigMap ${namespace ?? 'default'}/${name}`,
    String(text),
    survey.daemonSets,
  );
}

/** A gate whose key has one, or a rule whose name is taken, was translated by an earlier run or by hand. */
function translations(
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

/** An invalid one counts by its key: it needs mending, not a second gate. */
function gatesIn(policies: readonly ParsedPolicy[]): OtherGate[] {
  return policies.flatMap((each): OtherGate | [] => {
    if (isValid(each)) return each.kind === 'StartupGate' ? each : [];
    return each.taintKey ? { name: each.name, spec: { taint: { key: each.taintKey } } } : [];
  });
}

function staged(draft: Draft, survey: Survey, { group, asDryRun }: Stage): Drafted {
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

/** With every dry run switched on, as it will be one day. */
function invalidAmong(policies: readonly ParsedPolicy[]): PolicySet['invalid'] {
  const set = compilePolicies(policies, { enableTaints: true });
  return (set.dryRuns?.switchedOn ?? set).invalid;
}

/** Gives each draft a free name. One that would be invalid, or make an existing policy so, becomes a note. */
function admitted(drafts: readonly Draft[], existing: readonly ParsedPolicy[]): Drafted {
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

function chosenGroups(survey: Survey, names: readonly string[] | undefined): Survey {
  const unknown = names?.find((name) => !survey.groups.some((each) => each.name === name && each.label));
  if (unknown !== undefined)
    throw new UsageError(
      `--group: there is no group ${JSON.stringify(unknown)}. There are: ${namesOf(survey.groups) || 'none'}`,
    );
  return names ? { ...survey, groups: survey.groups.filter(({ name }) => names.includes(name)) } : survey;
}

/**
 * With --all, one gate holds the nodes. A preset stays only to lift a taint that a group sets, or to wait for GPUs,
 * and asks nothing of the other NodePools.
 */
function foldedIntoOne(
  known: Drafted<GateDraft>,
  choice: Choice,
  survey: Survey,
  gates: OtherGate[],
): Drafted<GateDraft> {
  const isNeeded = (draft: GateDraft): boolean =>
    isGpuGate(draft) || survey.groups.some((group) => carries(group, draft.spec.taint?.key));
  const needed = known.drafts.filter(isNeeded).map((draft) => {
    const { taintNewNodes: _, ...spec } = draft.spec;
    const others = survey.groups.filter((group) => group.pool && !carries(group, spec.taint?.key));
    return spec.taint && !isGpuGate(draft) ? { ...draft, spec: leavingOut(spec, others) } : draft;
  });
  const tolerate = known.drafts
    .filter((draft) => !isGpuGate(draft))
    .flatMap(({ spec }) => spec.tolerate ?? []);
  const distinct = [...new Map(tolerate.map((each) => [JSON.stringify(each), each])).values()];
  return joined([allAgents(choice, survey, gates, distinct), { drafts: needed, notes: known.notes }]);
}

/** A pool that cannot be changed cannot be told of a gate's own key. */
function offReadOnlyPools(draft: GateDraft, { groups }: Survey): GateDraft {
  const { taint } = draft.spec;
  const fixed = groups.filter(
    (group) =>
      taint && group.pool?.isReadOnly && !carries(group, taint.key) && !excludesByName(draft.spec, group),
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
  const known = choice.all ? foldedIntoOne(presets, choice, survey, gates) : presets;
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
  const valid = admitted(fitted.drafts, existing);
  const { drafts, notes } = withCloudControllers(valid.drafts, survey, withDrafts(valid.drafts).policies);
  const adopted = withDrafts(drafts);
  return {
    drafts,
    notes: [
      ...found.notes,
      ...fitted.notes,
      ...valid.notes,
      ...notes,
      ...ownedDaemonSetNotes(survey, adopted.policies),
      ...coldStartNotes(survey, adopted.policies),
    ],
    kept: existing.map(policyId),
    warnings: found.drafts
      .filter(isGate)
      .flatMap((gate) => reservedPoolWarnings(gate, chosen, cluster.policies)),
    ungated: ungated(stage, survey, [...gatesIn(existing), ...drafts.filter(isGate)]),
    advice: advise(chosen, adopted, drafts.filter(isGate), stage.all),
  };
}
