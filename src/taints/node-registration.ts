// The taints that `taintNewNodes` gives a Node as it registers, and the record of them.
import { earlierTaintIn } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { StartupGateSpec } from '../policy/startup-gate.ts';
import type { Labels, Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import { gatesFor } from './gates.ts';
import { isVirtual } from '../model/known-taints.ts';
import { readRecord, writeRecord, type Entry } from '../model/record.ts';

export interface RegisteringNode {
  labels: Labels;
  taints: readonly Taint[];
  recordText: unknown;
  /** A kubelet's record is not believed, beyond what an earlier pass of admission can have written. */
  isFromKubelet: boolean;
}

export interface RegistrationPlan {
  additions: { policy: string; taint: Taint }[];
  recordText: unknown;
}

export function taintsAtRegistration(
  spec: StartupGateSpec,
  node: Pick<RegisteringNode, 'labels' | 'taints'>,
): boolean {
  return spec.taintNewNodes && !spec.holdOpen && selects(spec.nodeSelector, node.labels) && !isVirtual(node);
}

export function planRegistration(node: RegisteringNode, policies: PolicySet): RegistrationPlan {
  const additions: RegistrationPlan['additions'] = [];
  const taints = [...node.taints];
  for (const { id, spec } of policies.gates) {
    if (!taintsAtRegistration(spec, node)) continue;
    // The same key and effect twice would make the Node invalid.
    if (taints.some((each) => sameIdentity(each, spec.taint))) continue;
    additions.push({ policy: id, taint: spec.taint });
    taints.push(spec.taint);
  }

  const held = new Set(
    policies.gates.filter((gate) => gate.spec.taintNewNodes && earlierTaintIn(taints, gate)),
  );
  const entryOf = (taint: Taint): Entry[] => {
    const gates = gatesFor(taint, node, policies).filter(({ spec }) => spec.taintNewNodes);
    const owners = gates.map((gate) => ({
      policy: gate.id,
      held: held.has(gate) || undefined,
    }));
    const { key, value, effect } = taint;
    return owners.length > 0 ? [{ key, value: value || undefined, effect, added: true, owners }] : [];
  };
  const added = taints.slice(node.taints.length);
  const record = readRecord(node.recordText);
  if (node.isFromKubelet) {
    const recorded = new Set(record?.taints.filter((entry) => entry.added).map(formatTaint));
    const addedEarlier = node.taints.filter((taint) => recorded.delete(formatTaint(taint)));
    return { additions, recordText: writeRecord({ taints: [...addedEarlier, ...added].flatMap(entryOf) }) };
  }
  if (added.length === 0) return { additions, recordText: node.recordText };
  const others = record?.taints.filter((entry) => !added.some((taint) => sameIdentity(taint, entry))) ?? [];
  return {
    additions,
    recordText: writeRecord({ ...record, taints: [...others, ...added.flatMap(entryOf)] }),
  };
}
