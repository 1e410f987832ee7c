// Keeps the GPU gate to the groups whose nodes have GPUs. On any other it would wait out its timeout.
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { compilePolicies } from '../policy/policy-set.ts';
import type { Workload } from '../rehearsal/inventory.ts';
import { daemonTolerations } from '../scheduling/daemon-fit.ts';
import { labelsOf } from '../scheduling/objects.ts';
import { asRequirements, meetsAll } from '../scheduling/selectors.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { NOT_WINDOWS, type Drafted, type GateDraft } from './draft.ts';
import { onlyFor } from './selecting.ts';
import {
  agentsOf,
  labelSets,
  namesOf,
  ownTaints,
  setsTaint,
  type Survey,
  type SurveyedGroup,
} from './survey.ts';

const GPU = 'nvidia.com/gpu';

/** By label, the values that mean an NVIDIA GPU. AWS's g4ad has AMD's. */
const GPU_VALUES: [key: RegExp, value: RegExp][] = [
  [/^karpenter\.[\w.]+\/(instance|sku)-gpu-manufacturer$/, /^nvidia$/],
  [/^(karpenter\.k8s\.aws\/instance-family|node\.kubernetes\.io\/instance-type)$/, /^(?!g4ad)(gr?|p)\d/],
  [/^karpenter\.k8s\.aws\/instance-category$/, /^(gr?|p)$/],
  [/^(cloud\.google\.com\/gke-accelerator|k8s\.amazonaws\.com\/accelerator|accelerator)$/, /^nvidia/],
  [/^nvidia\.com\/gpu\.present$/, /^true$/],
];

function asksForGpus({ labels, requirements }: Pick<NodePoolView, 'labels' | 'requirements'>): boolean {
  return [...asRequirements(labels), ...requirements].some(
    ({ key, operator, values }) =>
      operator === 'In' &&
      GPU_VALUES.some(([label, value]) => label.test(key) && values?.every((each) => value.test(each))),
  );
}

function hasGpu(node: SurveyedGroup['nodes'][number]): boolean {
  return !!node.status?.allocatable.get(GPU) || asksForGpus({ labels: labelsOf(node), requirements: [] });
}

/** A NodePool that has launched only GPU nodes so far may launch others, so its nodes do not count. */
function isGpuGroup(group: SurveyedGroup): boolean {
  return setsTaint(group, GPU) || (group.pool ? asksForGpus(group.pool) : group.nodes.every(hasGpu));
}

/** Judges by taints and the OS alone, because a node gets the labels that the GPU Operator asks for only later. */
function whyNoGpu(group: SurveyedGroup, { spec }: GateDraft, survey: Survey): string | undefined {
  if (!labelSets(group, [NOT_WINDOWS]).every((labels) => meetsAll(labels, [NOT_WINDOWS])))
    return 'it has Windows nodes';
  const taints = lastingTaints(ownTaints(group), compilePolicies([]));
  for (const daemonSet of [...agentsOf(spec, survey), ...(spec.tolerate ?? []).flatMap(survey.pick)]) {
    const taint = firstUntolerated(daemonTolerations(daemonSet.spec), taints);
    if (taint) return `${nameOf(daemonSet)} does not tolerate ${formatTaint(taint)}`;
  }
  return undefined;
}

/** The operator makes its DaemonSets only once there is a GPU node, so until then its Deployment stands for them. */
export function idleGpuOperators({ inventory }: Survey): Workload['metadata'][] {
  const named = (workloads: Workload[], app: RegExp) =>
    workloads.filter(({ spec }) => app.test(spec.template.metadata?.labels?.['app'] ?? ''));
  if (named(inventory.daemonSets, /^nvidia-(device-plugin|dra-driver)-/).length > 0) return [];
  return named(inventory.deployments, /^gpu-operator$/).map(({ metadata }) => metadata);
}

/** The gate names no DaemonSet that is not there. The resource shows that the device plugin serves. */
export function beforeAnyGpuNode(draft: GateDraft): GateDraft {
  const { agents = [], tolerate = [] } = draft.spec;
  const note = `The operator has made no device plugin yet, so the gate lets that through and waits for ${GPU}. If it is set up for DRA, wait for draDriver: gpu.nvidia.com instead.`;
  return {
    ...draft,
    spec: { ...draft.spec, agents: [], tolerate: [...agents, ...tolerate] },
    notes: [...draft.notes, note],
  };
}

export function forGpuGroups(draft: GateDraft, survey: Survey): Drafted<GateDraft> {
  const chosen: SurveyedGroup[] = [];
  const notes: string[] = [];
  for (const group of survey.groups) {
    const isSet = setsTaint(group, draft.spec.taint?.key);
    const isWanted = isSet || isGpuGroup(group);
    if (!isWanted && !group.nodes.some(hasGpu)) continue;
    const why = isWanted ? whyNoGpu(group, draft, survey) : 'a new node there may have no GPU';
    // A NodePool is told to drop the taint. Any other group that sets it needs the gate to remove it.
    if (!why || (isSet && !group.pool)) chosen.push(group);
    else notes.push(`No GPU gate for ${group.name}: ${why}.`);
  }
  if (chosen.length + notes.length === 0)
    notes.push(`No gate from the preset ${draft.name}: no group was seen to have only GPU nodes.`);
  const note = `It is only for the groups with GPUs: ${namesOf(chosen)}. Add any that you make later.`;
  const spec = { ...draft.spec, taintNewNodes: true };
  return { drafts: onlyFor({ ...draft, spec, notes: [...draft.notes, note] }, chosen), notes };
}
