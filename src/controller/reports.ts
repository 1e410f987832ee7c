// Picks what a valid policy's status should say.
import type { ClusterState } from '../state/cluster-state.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import { toRemediation } from '../state/remediation-list.ts';
import type { StoredPolicy } from '../state/stored-policy.ts';
import type { Report } from './conditions.ts';
import { gateReport } from './gate-status.ts';
import type { NodeLoop } from './nodes/loop.ts';
import { placementReport } from './placement-status.ts';
import { remediationReport } from './remediation-status.ts';
import { ruleReport } from './rule-status.ts';

/** Undefined until the counts are whole, so that a new leader does not report an empty cluster. */
export function reportFor(
  policy: StoredPolicy,
  state: ClusterState,
  cache: LeaderCache,
  nodes: NodeLoop,
): Report | undefined {
  const isIt = ({ id }: { id: string }): boolean => id === policy.id;
  const placement = state.policies.placements.find(isIt);
  if (placement) return placementReport(placement, state);
  const request = toRemediation(policy);
  // This status pins the node, which the taint waits for, so it does not wait for the other nodes in turn.
  if (request && nodes.hasPlanned(request.nodeName))
    return remediationReport(request, cache.node(request.nodeName), nodes.findingIndex);
  if (!nodes.isCurrent) return undefined;
  const gate = state.policies.gates.find(isIt);
  if (gate) return gateReport(gate, cache, nodes.findingIndex, state.sources.ownTolerations);
  const rule = state.policies.rules.find(isIt);
  return rule && ruleReport(rule, nodes.findingIndex);
}
