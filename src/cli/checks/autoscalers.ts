// Whether autoscalers have been told that taintkeeper's taints pass.
import { KARPENTER_POOL_LABEL } from '../../autoscaler/node-groups.ts';
import { flagFor, karpenterExpects, whyDropped } from '../../autoscaler/recognised-taints.ts';
import { kubectl } from '../../diagnosis/text.ts';
import { paths, type KubeObject } from '../../kube/paths.ts';
import { REMEDIATION_TAINT } from '../../policy/names.ts';
import { own, type Labels, type Requirement, type Taint } from '../../scheduling/objects.ts';
import { selects } from '../../scheduling/selectors.ts';
import { formatTaint, taintId } from '../../scheduling/taints.ts';
import { gatesInUse, type Check } from './check.ts';

interface NodePool extends KubeObject {
  spec?: {
    template?: {
      metadata?: { labels?: Labels };
      spec?: { startupTaints?: Taint[]; requirements?: Requirement[] };
    };
  };
}

export const clusterAutoscalerKnows: Check = (patient) => {
  const keys = new Set(gatesInUse(patient).map(({ spec }) => spec.taint.key));
  if (patient.cluster.remediations.length > 0) keys.add(REMEDIATION_TAINT);
  return [...keys].flatMap((key) => {
    const unaware = patient.autoscalers.find(({ flags }) => !whyDropped(key, flags));
    if (!unaware) return [];
    return {
      message: `Cluster Autoscaler (${unaware.pod}) takes ${key} as permanent, so a group may not scale up, or do so twice.`,
      fix: `# Add to its arguments:\n${flagFor(key)}`,
    };
  });
};

export const karpenterKnows: Check = async (patient) => {
  const pools = await patient.reader.listIfInstalled(paths.nodePools(), (pool: NodePool) => pool);
  const gates = gatesInUse(patient);
  return pools.flatMap(({ metadata: { name }, spec }) => {
    const { startupTaints = [], requirements = [] } = spec?.template?.spec ?? {};
    const fixed = requirements.filter(({ operator, values }) => operator === 'In' && values?.length === 1);
    const labelSets = [
      {
        ...Object.fromEntries(fixed.map(({ key, values }) => [key, values?.[0] ?? ''])),
        ...spec?.template?.metadata?.labels,
        [KARPENTER_POOL_LABEL]: name,
      },
      ...patient.nodes
        .map(({ labels }) => labels)
        .filter((labels) => own(labels, KARPENTER_POOL_LABEL) === name),
    ];
    const undeclared = gates
      .filter((gate) => labelSets.some((labels) => selects(gate.spec.nodeSelector, labels)))
      .map((gate) => gate.spec.taint)
      .filter((taint) => !karpenterExpects(taint, startupTaints));
    const missing = [...new Map(undeclared.map((taint) => [taintId(taint), taint])).values()];
    if (missing.length === 0) return [];
    const patch = { spec: { template: { spec: { startupTaints: [...startupTaints, ...missing] } } } };
    return {
      message: `Karpenter's NodePool ${name} does not declare ${missing.map(formatTaint).join(', ')} in startupTaints.`,
      fix: `${kubectl('patch', 'nodepools.karpenter.sh', name, '--type=merge', '-p', JSON.stringify(patch))}\n# Karpenter then replaces the pool's nodes, as for any change to its template.`,
    };
  });
};
