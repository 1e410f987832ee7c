// The gates that a join does not meet but a real node might: dry runs, and those whose taint a pool may set.
import type { Finding } from '../diagnosis/findings.ts';
import type { Gate } from '../policy/gate-order.ts';
import { isValid, type ParsedPolicy } from '../policy/parse.ts';
import { hasKeyOf, taintFor, taintsOf } from '../policy/shared-taint.ts';
import { selects } from '../scheduling/selectors.ts';
import { awaitsNothing } from '../gates/checks/checks.ts';
import { isVirtual } from '../model/known-taints.ts';
import type { Join } from './join.ts';
import { runningNodes, type NewNode } from './new-node.ts';
import { isDefaultGate } from '../policy/defaults.ts';
import { allGates } from '../policy/policy-set.ts';

export function switchedOn(policy: ParsedPolicy): ParsedPolicy {
  return isValid(policy) && policy.kind === 'StartupGate'
    ? { ...policy, spec: { ...policy.spec, dryRun: false } }
    : policy;
}

/**
 * A NodePool states its taints, and `findings` say which it should add. Other pools are known only by their Nodes, so
 * any gate but an idle default one may be in use there. A written Node is believed, unless no group at all has the taint.
 */
export function unseenGates(
  { newNode, startupTaints, state: { node }, cluster }: Join,
  seenKeys: ReadonlySet<string>,
  findings: readonly Finding[],
): Gate[] {
  const { group } = newNode;
  const advised = findings.flatMap((each) =>
    'lists' in each && !each.isReadOnly && each.pool === group.pool?.name
      ? (each.lists.startupTaints ?? [])
      : [],
  );
  const mayHave = (gate: Gate): boolean =>
    group.pool
      ? advised.some((each) => hasKeyOf(gate, each))
      : runningNodes(group).length > 0 || !taintsOf(gate).some(({ key }) => seenKeys.has(key));
  if (isVirtual(node)) return [];
  return allGates(cluster.policies).filter((gate) => {
    const { taintNewNodes, holdOpen, nodeSelector } = gate.spec;
    if (taintNewNodes || holdOpen || !selects(nodeSelector, node.labels)) return false;
    if (startupTaints.some((taint) => hasKeyOf(gate, taint))) return false;
    return (
      mayHave(gate) &&
      !(isDefaultGate({ kind: 'StartupGate', name: gate.name }) && awaitsNothing(gate, cluster))
    );
  });
}

export function withTaintsOf(gates: readonly Gate[], newNode: NewNode): NewNode {
  const added = new Map(gates.map((gate) => taintFor(gate, newNode)).map((taint) => [taint.key, taint]));
  return { ...newNode, startupTaints: [...newNode.startupTaints, ...added.values()] };
}
