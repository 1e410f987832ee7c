// All that `doctor` judges from what it has read: the cluster's findings, and what will go wrong at the next join.
import { awaitsNothing } from '../gates/checks/checks.ts';
import type { Source } from '../policy/placement.ts';
import type { PlacementPolicy } from '../policy/policy-set.ts';
import { diagnoseAutoscalers, haltedScaling, type AutoscalerInput } from './autoscalers.ts';
import { diagnoseCluster, type Snapshot } from './cluster.ts';
import { isFinding, type Finding } from './findings.ts';
import { unsatisfiedPlacements } from './placements.ts';
import { isInUse } from './policies.ts';
import { removedGatesIn } from './removed-gates.ts';
import { missingTolerations, withPendingRepairs } from './tolerations.ts';
import { unnamedNamespaces } from './trust.ts';

export interface DoctorInput extends Pick<AutoscalerInput, 'nodePools' | 'autoscalers' | 'karpenterVersion'> {
  sourceOf: (policy: PlacementPolicy) => Source | undefined;
}

export function doctorFindings(snapshot: Snapshot, input: DoctorInput): Finding[] {
  const { cluster, nodes } = snapshot;
  const { index, setting, general } = diagnoseCluster(
    snapshot,
    input.nodePools.flatMap(({ startupTaints, taints }) => [...startupTaints, ...taints]),
  );
  const gates = cluster.policies.gates.filter((gate) => isInUse(gate, setting));
  // An idle default gate trusts a namespace too, once it has found an agent there.
  const trusting = cluster.policies.gates.filter(
    (gate) => gates.includes(gate) || !awaitsNothing(gate, cluster),
  );
  return [
    ...general,
    ...nodes.flatMap(({ name }) => index.on(name).filter(isFinding)),
    ...withPendingRepairs(missingTolerations({ snapshot, index, setting }), snapshot),
    ...[...trusting, ...cluster.policies.rules].flatMap((policy) => unnamedNamespaces(policy, cluster)),
    ...unsatisfiedPlacements(snapshot, input.sourceOf),
    ...diagnoseAutoscalers({ ...input, gates, cluster, nodes }),
    ...haltedScaling(input.autoscalers, nodes, snapshot.now),
    ...input.nodePools.flatMap((pool) => removedGatesIn(pool, cluster)),
  ];
}
