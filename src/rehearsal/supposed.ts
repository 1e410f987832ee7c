// The gates that a join does not meet but a real node might: dry runs, and those whose taint an open node has lost.
import type { Gate } from '../policy/gate-order.ts';
import { isValid, type ParsedPolicy } from '../policy/parse.ts';
import { selects } from '../scheduling/selectors.ts';
import { agentsOn, type Agent } from '../taints/agents.ts';
import { isVirtual } from '../taints/known-taints.ts';
import type { Join } from './join.ts';
import { runningNodes, type NewNode } from './new-node.ts';
import { allGates } from '../policy/policy-set.ts';

export function switchedOn(policy: ParsedPolicy): ParsedPolicy {
  return isValid(policy) && policy.kind === 'StartupGate'
    ? { ...policy, spec: { ...policy.spec, dryRun: false } }
    : policy;
}

/** A NodePool states its taints. Other pools are known only by their Nodes, so a gate with an agent there may be in use. */
export function unseenGates({ newNode, startupTaints, state: { node }, cluster }: Join): Gate[] {
  if (newNode.group.pool || runningNodes(newNode.group).length === 0 || isVirtual(node)) return [];
  return allGates(cluster.policies).filter((gate) => {
    const { taint, taintNewNodes, holdOpen, nodeSelector, agents } = gate.spec;
    if (taintNewNodes || holdOpen || !selects(nodeSelector, node.labels)) return false;
    if (startupTaints.some(({ key }) => key === taint.key)) return false;
    const isMeant = ({ daemonSet, excluded = [] }: Agent): boolean =>
      !!daemonSet || excluded.some(({ obstacle }) => obstacle.type === 'taint');
    return agents.length === 0 || !!agentsOn(node, gate, cluster)?.some(isMeant);
  });
}

export function withTaintsOf(gates: readonly Gate[], newNode: NewNode): NewNode {
  const added = new Map(gates.map(({ spec }) => [spec.taint.key, spec.taint]));
  return { ...newNode, startupTaints: [...newNode.startupTaints, ...added.values()] };
}
