// What `doctor` would say of the policies and the NodePools, once they were applied.
import { diagnoseAutoscalers } from '../diagnosis/autoscalers.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { diagnoseGate, invalidity, isInUse, unknownFields } from '../diagnosis/policies.ts';
import { ruleMistakes } from '../diagnosis/rules.ts';
import { allGates } from '../policy/policy-set.ts';
import type { Join } from './join.ts';

export function policyFindings(joins: readonly Join[]): Finding[] {
  const [first] = joins;
  if (!first) return [];
  const { cluster, model, state } = first;
  const { policies, own, inventory } = model;
  const keys = new Set(
    joins.flatMap(({ startupTaints, newNode }) =>
      [...startupTaints, ...newNode.taints].map(({ key }) => key),
    ),
  );
  const gateSetting = {
    cluster: { ...cluster, ownTolerations: own && (own.pod.spec.tolerations ?? []) },
    isOnSomeNode: (key: string) => keys.has(key),
  };
  return [
    ...[...policies.invalid.keys()].flatMap((id) => invalidity(id, policies) ?? []),
    ...[...policies.ignoredFields.keys()].flatMap((id) => unknownFields(id, policies)),
    ...allGates(policies).flatMap((gate) => diagnoseGate(gate, gateSetting)),
    ...ruleMistakes(policies),
    ...diagnoseAutoscalers({
      gates: policies.gates.filter((gate) => isInUse(gate, gateSetting)),
      cluster,
      nodes: inventory.nodes.map(({ metadata }) => ({ ...state.node, labels: metadata.labels ?? {} })),
      nodePools: inventory.nodePools,
      autoscalers: [],
      karpenterVersion: inventory.karpenterVersion,
    }),
  ];
}
