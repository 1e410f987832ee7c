// The presets whose agents are installed, fitted to their namespaces and to the taints that the groups set.
import { someOf } from '../diagnosis/text.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { isDefaultGate } from '../policy/defaults.ts';
import { presetPolicy, PRESETS, type Preset } from '../policy/presets.ts';
import { startupGateSpec } from '../policy/startup-gate.ts';
import { compareText } from '../scheduling/objects.ts';
import {
  inNamespaces,
  joined,
  type Drafted,
  type GateDraft,
  type GateSpec,
  type OtherGate,
} from './draft.ts';
import { beforeAnyGpuNode, forGpuGroups, idleGpuOperators } from './gpu.ts';
import { matchingPoolTaints } from './pool-taints.ts';
import { agentsOf, setsTaint, namesOf, type Survey } from './survey.ts';

/** Types a preset as it is written, without the defaults that parsing adds. */
function isGateSpec(spec: unknown): spec is GateSpec {
  return startupGateSpec.safeParse(spec).success;
}

/** The preset, limited to the namespaces where its agents are. */
function limitedToNamespaces(
  { name }: Preset,
  agents: readonly Pick<DaemonSetView, 'namespace' | 'name'>[],
): GateDraft | undefined {
  const namespaces = [...new Set(agents.map(({ namespace }) => namespace))].toSorted();
  const namespace = namespaces.length === 1 ? namespaces[0] : undefined;
  const { spec } = presetPolicy(name, { namespace });
  if (!isGateSpec(spec)) return undefined;
  const notes = [`The preset ${name}, for ${someOf(agents.map(nameOf))}.`];
  const draft: GateDraft = { kind: 'StartupGate', name, spec, notes, preset: { name, namespace } };
  if (namespace) return draft;
  notes.push('Its labels are in several namespaces. Take out any whose DaemonSet is not the agent.');
  // One entry for them all, since every entry must have a pod on every node.
  const namespaceSelector = inNamespaces(namespaces);
  return {
    ...draft,
    spec: { ...spec, agents: spec.agents?.map((each) => ({ ...each, namespaceSelector })) },
  };
}

const GPU_OPERATOR = 'nvidia-gpu-operator';

function onSharedTaint(draft: GateDraft, survey: Survey): GateDraft {
  const { taint: _, ...spec } = draft.spec;
  // The default gate keeps its key, since a group may set that unseen.
  const isTaken =
    isDefaultGate(draft) &&
    survey.inventory.policies.some(({ kind, metadata: { name } }) => isDefaultGate({ kind, name }));
  return {
    ...draft,
    name: isTaken ? `${draft.name}-agent` : draft.name,
    spec: { ...spec, taintNewNodes: true },
    notes: [
      ...draft.notes,
      "No group was seen to set the preset's taint, so the gate is on the shared taint.",
    ],
  };
}

function draftsFor(preset: Preset, survey: Survey, others: readonly OtherGate[]): Drafted<GateDraft> {
  const { key } = preset.spec.taint;
  const agents = agentsOf(startupGateSpec.parse(preset.spec), survey);
  const found = agents.length === 0 && preset.name === GPU_OPERATOR ? idleGpuOperators(survey) : agents;
  const pinned = found.length > 0 ? limitedToNamespaces(preset, found) : undefined;
  if (!pinned) return { drafts: [], notes: [] };
  const draft = agents.length > 0 ? pinned : beforeAnyGpuNode(pinned);
  const leave = (why: string) => ({ drafts: [], notes: [`No gate from the preset ${preset.name}: ${why}.`] });

  const sameKey = others.find(({ spec }) => spec.taint?.key === key);
  const awaiting = others.find(({ name, spec }) =>
    agents.length > 0 ? agentsOf(spec, survey).some((each) => agents.includes(each)) : name === preset.name,
  );
  const setters = survey.groups.filter((group) => setsTaint(group, key));
  if (awaiting && (sameKey || setters.length === 0))
    return leave(`StartupGate/${awaiting.name} waits for its agent already`);
  const sharesTaint = PRESETS.some(
    (each) => each.spec.taint.key === key && preset.name.startsWith(`${each.name}-`),
  );
  if (sameKey && !sharesTaint) return leave(`StartupGate/${sameKey.name} has its taint already`);

  const keepsKey = setters.length > 0 || draft.spec.removal === 'External';
  if (sameKey && keepsKey) {
    const notes = [...draft.notes, `It shares the taint of StartupGate/${sameKey.name}.`];
    return { drafts: [{ ...draft, spec: { ...draft.spec, taint: sameKey.spec.taint }, notes }], notes: [] };
  }
  if (setters.length > 0) draft.notes.push(`Its taint is set by ${namesOf(setters)}.`);
  const drafts = keepsKey ? matchingPoolTaints(draft, survey) : [onSharedTaint(draft, survey)];
  return isGpuGate(draft) ? joined(drafts.map((each) => forGpuGroups(each, survey))) : { drafts, notes: [] };
}

export function isGpuGate({ preset }: GateDraft): boolean {
  return !!preset?.name.startsWith('nvidia-');
}

export function knownAgents(survey: Survey, others: readonly OtherGate[]): Drafted<GateDraft> {
  const results: Drafted<GateDraft>[] = [];
  // By name, so that `datadog` comes before `datadog-csi`, which shares its taint.
  for (const preset of PRESETS.toSorted((a, b) => compareText(a.name, b.name)))
    results.push(draftsFor(preset, survey, [...others, ...joined(results).drafts]));
  return joined(results);
}
