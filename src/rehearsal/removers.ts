// Who removes a startup taint when taintkeeper does not.
import type { Gate } from '../policy/gate-order.ts';
import { picked } from '../policy/matcher.ts';
import { parsePolicy } from '../policy/parse.ts';
import { allGates, compilePolicies } from '../policy/policy-set.ts';
import { PRESETS } from '../policy/presets.ts';
import type { Deployment, ClusterModel } from './cluster-model.ts';
import type { OtherRemover } from './other-removers.ts';

export interface Remover {
  key: string;
  /** Its agents must have started on the node. */
  gate: Gate;
  /** They must be running somewhere, as Cilium's operator must. */
  deployments: Deployment[];
}

export const PRESET_GATES = compilePolicies(
  PRESETS.map(({ name, spec }) => parsePolicy('StartupGate', name, spec)),
).gates;

export function presetFor(key: string): Gate | undefined {
  return PRESET_GATES.find(({ spec }) => spec.taint.key === key);
}

/** An agent removes its taint whether its gate is in force, a dry run, or only known as a preset. */
export function removersIn(model: ClusterModel): Remover[] {
  const isExternal = ({ spec }: Gate): boolean => spec.removal === 'External';
  const declared = allGates(model.policies).filter(isExternal);
  const known = PRESET_GATES.filter(isExternal).filter(
    ({ spec }) => !declared.some((gate) => gate.spec.taint.key === spec.taint.key),
  );
  const tolerated = (gate: Gate | undefined): Deployment[] =>
    gate && isExternal(gate)
      ? gate.spec.tolerate.flatMap((each) => picked(each, model.deployments, model.admission))
      : [];
  return [...declared, ...known].map((gate) => {
    const { key } = gate.spec.taint;
    const byPreset = tolerated(presetFor(key));
    return { key, gate, deployments: byPreset.length > 0 ? byPreset : tolerated(gate) };
  });
}

/** The other project that removes this key, unless a gate has it too. */
export function otherRemoverOf(
  key: string,
  { otherRemovers, policies }: ClusterModel,
): OtherRemover | undefined {
  return policies.gatesByKey.has(key) ? undefined : otherRemovers.find((each) => each.key === key);
}
