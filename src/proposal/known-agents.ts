// The presets whose agents are installed, fitted to their namespaces and to the taints that the groups carry.
import { someOf } from '../diagnosis/text.ts';
import { presetPolicy, PRESETS, type Preset } from '../policy/presets.ts';
import { startupGateSpec } from '../policy/startup-gate.ts';
import { compareText } from '../scheduling/objects.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { withCarriedTaints } from './carried-taints.ts';
import { joined, type Drafted, type GateDraft, type GateSpec } from './draft.ts';
import { forGpuGroups } from './gpu.ts';
import { agentsOf, carries, namesOf, type Survey } from './survey.ts';

/** A gate that exists, or that is already proposed. */
export interface OtherGate {
  name: string;
  spec: Pick<GateSpec, 'taint' | 'agents'>;
}

/** Types a preset as it is written, without the defaults that parsing adds. */
function isGateSpec(spec: unknown): spec is GateSpec {
  return startupGateSpec.safeParse(spec).success;
}

/** The preset, limited to the namespaces where its agents are. */
function limitedToNamespaces({ name }: Preset, agents: readonly DaemonSetView[]): GateDraft | undefined {
  const namespaces = [...new Set(agents.map(({ namespace }) => namespace))].toSorted();
  const namespace = namespaces.length === 1 ? namespaces[0] : undefined;
  const { spec } = presetPolicy(name, { namespace });
  if (!isGateSpec(spec)) return undefined;
  const notes = [`The preset ${name}, for ${someOf(agents.map(nameOf))}.`];
  const draft: GateDraft = { kind: 'StartupGate', name, spec, notes, preset: { name, namespace } };
  if (namespace) return draft;
  notes.push('Its labels are in several namespaces. Take out any whose DaemonSet is not the agent.');
  // One entry for them all, since every entry must have a pod on every node.
  const namespaceSelector = {
    matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In' as const, values: namespaces }],
  };
  return {
    ...draft,
    spec: { ...spec, agents: spec.agents?.map((each) => ({ ...each, namespaceSelector })) },
  };
}

function draftsFor(preset: Preset, survey: Survey, others: readonly OtherGate[]): Drafted<GateDraft> {
  const { key } = preset.spec.taint;
  const agents = agentsOf(startupGateSpec.parse(preset.spec), survey);
  const draft = agents.length > 0 ? limitedToNamespaces(preset, agents) : undefined;
  if (!draft) return { drafts: [], notes: [] };
  const leave = (why: string) => ({ drafts: [], notes: [`No gate from the preset ${preset.name}: ${why}.`] });

  const sameKey = others.find(({ spec }) => spec.taint.key === key);
  const awaiting = others.find(({ spec }) => agentsOf(spec, survey).some((each) => agents.includes(each)));
  const carriers = survey.groups.filter((group) => carries(group, key));
  if (awaiting && (sameKey || carriers.length === 0))
    return leave(`StartupGate/${awaiting.name} waits for its agent already`);
  const sharesTaint = PRESETS.some(
    (each) => each.spec.taint.key === key && preset.name.startsWith(`${each.name}-`),
  );
  if (sameKey && !sharesTaint) return leave(`StartupGate/${sameKey.name} has its taint already`);

  if (sameKey) {
    const notes = [...draft.notes, `It shares the taint of StartupGate/${sameKey.name}.`];
    return { drafts: [{ ...draft, spec: { ...draft.spec, taint: sameKey.spec.taint }, notes }], notes: [] };
  }
  if (preset.name === 'nvidia-gpu-operator')
    return joined(withCarriedTaints(draft, survey).map((each) => forGpuGroups(each, survey)));
  if (carriers.length > 0) {
    draft.notes.push(`Its taint is set by ${namesOf(carriers)}.`);
  } else if (draft.spec.removal !== 'External' && !draft.spec.taintNewNodes) {
    draft.spec = { ...draft.spec, taintNewNodes: true };
    draft.notes.push('No group was seen to set its taint, so the gate adds it as a node registers.');
  }
  return { drafts: withCarriedTaints(draft, survey), notes: [] };
}

export function knownAgents(survey: Survey, others: readonly OtherGate[]): Drafted<GateDraft> {
  const results: Drafted<GateDraft>[] = [];
  // By name, so that `datadog` comes before `datadog-csi`, which shares its taint.
  for (const preset of PRESETS.toSorted((a, b) => compareText(a.name, b.name)))
    results.push(draftsFor(preset, survey, [...others, ...joined(results).drafts]));
  return joined(results);
}
