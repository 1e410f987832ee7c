// The taints that `taintNewNodes` gives a Node as it registers, and the record of them.
import { earlierTaintIn, type Gate } from '../policy/gate-order.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { taintFor } from '../policy/shared-taint.ts';
import type { Labels, Taint } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import { gatesFor, taintsAtRegistration } from '../gates/membership.ts';
import { readRecord, writeRecord, type Entry } from '../model/record.ts';

export interface RegisteringNode {
  labels: Labels;
  taints: readonly Taint[];
  recordText: unknown;
  roomForRecord?: number;
  /** A kubelet's record is not believed, beyond what an earlier pass of admission can have written. */
  isFromKubelet: boolean;
}

export interface RegistrationPlan {
  additions: { policy: string; taint: Taint }[];
  recordText: unknown;
}

function planWith(node: RegisteringNode, gates: readonly Gate[], policies: PolicySet): RegistrationPlan {
  const additions: RegistrationPlan['additions'] = [];
  const taints = [...node.taints];
  for (const { id, spec } of gates) {
    if (!taintsAtRegistration(spec, node)) continue;
    const taint = taintFor({ spec }, node);
    // The same key and effect twice would make the Node invalid.
    if (taints.some((each) => sameIdentity(each, taint))) continue;
    additions.push({ policy: id, taint });
    taints.push(taint);
  }

  const held = new Set(
    policies.gates.filter((gate) => gate.spec.taintNewNodes && earlierTaintIn(taints, gate)),
  );
  const entryOf = (taint: Taint): Entry[] => {
    const owning = gatesFor(taint, node, policies).filter(({ spec }) => spec.taintNewNodes);
    const owners = owning.map((gate) => ({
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

/** A record that does not fit would make the API server refuse the Node, so such a Node gets no taint. */
export function planRegistration(node: RegisteringNode, policies: PolicySet): RegistrationPlan {
  const plan = planWith(node, policies.gates, policies);
  const fits =
    typeof plan.recordText !== 'string' || plan.recordText.length <= (node.roomForRecord ?? Infinity);
  return fits ? plan : planWith(node, [], policies);
}
