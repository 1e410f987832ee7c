// What `after` means across all gates.
import type { Taint } from '../scheduling/objects.ts';
import { taintId } from '../scheduling/taints.ts';
import { agentMatchers, withExceptions } from './agents.ts';
import type { PodMatcher } from './fields.ts';
import { policyId } from './kinds.ts';
import { sharedHoldOf, type InvalidPolicy, type Policy } from './parse.ts';
import { isSharedKey, isSharedTaint } from './shared-taint.ts';
import type { StartupGateSpec } from './startup-gate.ts';
import { withPins } from './trust.ts';

export interface Gate {
  id: string;
  name: string;
  spec: StartupGateSpec;
  /** It names no taint. Its `spec.taint` then has only one of the two keys, so use `taintFor` or `taintsOf`. */
  isShared: boolean;
  /** Read these, and not `spec.agents`. */
  agents: PodMatcher[];
  /** When it was created or last edited. Undefined for one from a file. */
  changedAt: number | undefined;
  generation?: number;
  /** The gates that this one comes after, directly or not. */
  earlier: Pick<Gate, 'id' | 'spec' | 'agents'>[];
  /** Names in `after` that match no active gate. They are ignored, so that deleting one gate strands no node. */
  unknownAfter: string[];
  /** Greater than the rank of every gate that this one waits for. Gates that share a taint share a rank. */
  rank: number;
}

function reachable<T>(start: Iterable<T>, next: (from: T) => Iterable<T>): Set<T> {
  const seen = new Set(start);
  for (const each of seen) for (const other of next(each)) seen.add(other);
  return seen;
}

export function orderGates(policies: readonly Policy<'StartupGate'>[]): {
  gates: Gate[];
  invalid: InvalidPolicy[];
} {
  type Declared = Policy<'StartupGate'>;
  const byName = new Map(policies.map((each) => [each.name, each]));
  const named = ({ spec }: Declared): Declared[] => spec.after.flatMap((name) => byName.get(name) ?? []);
  const idOf = ({ spec }: Declared): string => taintId(spec.taint);

  // Gates that share a taint open together, so a cycle is one between taints.
  const waitsFor = new Map<string, string[]>();
  for (const each of byName.values()) {
    waitsFor.set(idOf(each), [...(waitsFor.get(idOf(each)) ?? []), ...named(each).map(idOf)]);
  }
  const taintsBefore = (ids: string[]): Set<string> => reachable(ids, (id) => waitsFor.get(id) ?? []);

  const invalid: InvalidPolicy[] = [];
  const valid = policies.filter((policy) => {
    const loop = named(policy).find((earlier) => taintsBefore([idOf(earlier)]).has(idOf(policy)));
    if (!loop) return true;
    const isShared = isSharedKey(policy.spec.taint.key);
    const message =
      isShared && loop !== policy && isSharedKey(loop.spec.taint.key)
        ? `${loop.name} is on the shared taint too, so the two open together. Give one of them a taint of its own`
        : `forms a cycle: ${loop.name} cannot open before ${policy.name} does`;
    const problem = { path: ['spec', 'after'], message };
    invalid.push({
      kind: policy.kind,
      name: policy.name,
      problem,
      ...(isShared && sharedHoldOf(policy.spec)),
    });
    return false;
  });
  for (const { name } of invalid) byName.delete(name);

  const compiled = new Map(
    valid.map((each) => {
      const tolerate = withPins(withExceptions(each.spec.tolerate, each.spec.except), each.pins);
      const spec = { ...each.spec, tolerate };
      return [each, { id: policyId(each), spec, agents: agentMatchers(spec, each.pins) }];
    }),
  );
  const gates = [...compiled].map(([policy, gate]) => ({
    ...gate,
    name: policy.name,
    isShared: isSharedKey(policy.spec.taint.key),
    changedAt: policy.changedAt,
    generation: policy.generation,
    earlier: [...reachable(named(policy), named)].flatMap((each) => compiled.get(each) ?? []),
    unknownAfter: policy.spec.after.filter((name) => !byName.has(name)),
    rank: taintsBefore(waitsFor.get(idOf(policy)) ?? []).size,
  }));
  return { gates, invalid };
}

/** Whether a node's taint is the one that a gate declares. A gate with no value stands for any value. */
export function declares(declared: Taint, taint: Taint): boolean {
  const sameValue = !declared.value || declared.value === taint.value;
  return declared.key === taint.key && declared.effect === taint.effect && sameValue;
}

/** Whether a node's taint is a gate's. An External gate's key is its agent's, which may give it any value and effect. */
export function isTaintOf({ spec }: Pick<Gate, 'spec'>, taint: Taint): boolean {
  if (isSharedKey(spec.taint.key)) return isSharedTaint(taint);
  return spec.removal === 'External' ? spec.taint.key === taint.key : declares(spec.taint, taint);
}

/** The first of a node's taints that belongs to a gate which this one comes after. */
export function earlierTaintIn(taints: readonly Taint[], { earlier }: Gate): Taint | undefined {
  return taints.find((taint) => earlier.some((gate) => isTaintOf(gate, taint)));
}
