// Whether one node can be explained without reading the others.
import type { NodeView } from '../model/node.ts';
import type { Observed } from '../model/observed.ts';
import { allGates, withDryRuns } from '../policy/policy-set.ts';
import { diagnoseNode } from './node.ts';
import { isInUse } from './policies.ts';

/** Diagnoses the node in a view that has no other, and notes whether the planner asks for a budget or another node. */
export function dependsOnOtherNodes(node: NodeView, alone: Observed, now: number): boolean {
  let hasAsked = false;
  const asked = <T>(answer: T): T => {
    hasAsked = true;
    return answer;
  };
  const watched: Observed = {
    ...alone,
    budgets: {
      usedBy: (budget, at) => asked(alone.budgets.usedBy(budget, at)),
      nodesUsableBy: (spec) => asked(alone.budgets.nodesUsableBy(spec)),
    },
    nodes: () => asked(alone.nodes()),
    node: (name) => (name === node.name ? node : asked(undefined)),
  };
  const concerned = new Set(diagnoseNode(node, watched, now).states.map(({ policy }) => policy));
  // The findings on the node's policies are shown too. A rule's look at every node, as does an idle gate's.
  const setting = {
    cluster: alone,
    isOnSomeNode: (key: string) => node.taints.some((each) => each.key === key),
  };
  const idleGates = allGates(alone.policies).filter((gate) => !isInUse(gate, setting));
  return hasAsked || [...withDryRuns(alone.policies).rules, ...idleGates].some(({ id }) => concerned.has(id));
}
