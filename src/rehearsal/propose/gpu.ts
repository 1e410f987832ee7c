// Keeps the GPU gate to the groups whose nodes have GPUs. On any other it would wait out its timeout.
import type { NodePoolView } from '../../autoscaler/node-pools.ts';
import { asRequirements } from '../../scheduling/selectors.ts';
import type { Drafted, GateDraft } from './draft.ts';
import { onlyFor } from './selecting.ts';
import { carries, labelsOf, namesOf, type Survey, type SurveyedGroup } from './survey.ts';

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
  return carries(group, GPU) || (group.pool ? asksForGpus(group.pool) : group.nodes.every(hasGpu));
}

export function forGpuGroups(draft: GateDraft, { groups }: Survey): Drafted<GateDraft> {
  const chosen = groups.filter((group) => isGpuGroup(group) || carries(group, draft.spec.taint.key));
  const mixed = groups.filter((group) => !chosen.includes(group) && group.nodes.some(hasGpu));
  const notes = [
    ...draft.notes,
    `It is only for the groups with GPUs: ${namesOf(chosen)}. Add any that you make later.`,
  ];
  const drafts = onlyFor({ ...draft, spec: { ...draft.spec, taintNewNodes: true }, notes }, chosen);
  return {
    drafts,
    notes: [
      ...(drafts.length === 0
        ? [`No gate from the preset ${draft.name}: no group was seen to have only GPU nodes.`]
        : []),
      ...(mixed.length > 0 ? [`No GPU gate for ${namesOf(mixed)}, where a new node may have no GPU.`] : []),
    ],
  };
}
