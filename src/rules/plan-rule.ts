// What one NodeTaintRule wants for one node.
import type { PodMatcher } from '../policy/fields.ts';
import { resolveLimit } from '../policy/node-limit.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Rule } from '../policy/rule-set.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameTaint } from '../scheduling/taints.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { slotsIn, taintBudget } from '../model/slots.ts';
import {
  carriesTaintOf,
  entryFor,
  foreignTaint,
  type Claim,
  type DesiredTaints,
} from '../model/ownership.ts';
import { judgeFeatures } from './node-features.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { takesLastReplica } from '../model/own-replicas.ts';
import { ownerIn } from '../model/record.ts';
import type { BoundPod } from '../model/pods.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';

/** The pods that some rule's NoExecute taint waits for. */
export function protectedPods({ rules }: PolicySet): PodMatcher[] {
  const evicts = ({ entries }: Rule): boolean =>
    entries.some(({ taints }) => taints.some(({ effect }) => effect === 'NoExecute'));
  return rules.filter(evicts).flatMap(({ tolerate, agents }) => [...tolerate, ...agents]);
}

/** The nodes that count against a rule's budget. */
export function emptiedBy({ id, entries }: Rule, budgets: ClusterView['budgets'], now: number): Set<string> {
  const evicting = entries.flatMap(({ taints }) => taints).filter(({ effect }) => effect === 'NoExecute');
  return new Set(
    [id, ...new Set(evicting.map(taintBudget))].flatMap((budget) => [...budgets.usedBy(budget, now)]),
  );
}

/** Anyone can label a pod like an agent or NFD's worker, so that label alone holds no taint off. */
function isWaitedFor(pod: BoundPod, matcher: PodMatcher, rule: Rule, cluster: ClusterView): boolean {
  if (rule.spec.tolerate.includes(matcher)) return true;
  if (rule.agents.includes(matcher)) return pod.isDaemon;
  // While the cache is cold, any namespace may be NFD's.
  const mayPublish =
    cluster.nodeFeatures(pod.node)?.some(({ source }) => source.startsWith(`${pod.namespace}/`)) ?? true;
  return pod.isDaemon && mayPublish;
}

/** Why a NoExecute taint that the rule does not have on this node yet must wait. */
function obstacleTo(
  taint: Taint,
  rule: Rule,
  node: NodeView,
  cluster: ClusterView,
  now: number,
): PlanFinding | undefined {
  const policy = rule.id;
  for (const matcher of [...rule.tolerate, ...rule.agents]) {
    const pods = cluster.boundPods(matcher, node.name);
    if (!pods) return { policy, type: 'would-evict', taint, pod: undefined };
    const pod = pods.find(
      (each) => !toleratesForGood(each.tolerations, taint) && isWaitedFor(each, matcher, rule, cluster),
    );
    if (pod) return { policy, type: 'would-evict', taint, pod: `${pod.namespace}/${pod.name}` };
  }
  const lastReplica = takesLastReplica(policy, taint, node, cluster, now);
  if (lastReplica) return lastReplica;
  if (slotsIn(node.record, node.labels).includes(policy)) return undefined;
  const limit = resolveLimit(rule.spec.maxNoExecuteNodes, cluster.nodeCount);
  const used = emptiedBy(rule, cluster.budgets, now);
  if (used.size - Number(used.has(node.name)) < limit) return undefined;
  return { policy, type: 'over-budget', limit };
}

export function planRule(rule: Rule, node: NodeView, cluster: ClusterView, now: number): DesiredTaints {
  const policy = rule.id;
  const published = cluster.nodeFeatures(node.name);
  const objects = published ?? [];
  const expected = node.record?.taints.flatMap((entry) => ownerIn(entry, policy)?.sources ?? []) ?? [];
  const providers = objects.filter((each) => rule.features.some((name) => each.features.has(name)));
  const isOwned = (taint: Taint): boolean =>
    node.taints.some((each) => sameTaint(each, taint)) && !!ownerIn(entryFor(node, taint), policy);

  const claims: Claim[] = [];
  const findings: PlanFinding[] = carriesTaintOf(node, policy) ? [{ policy, type: 'tainted' }] : [];
  const verdicts = rule.entries.map((entry) => ({
    ...entry,
    verdict: judgeFeatures(entry.test, node, objects, expected),
  }));
  const isUnsure = !published || verdicts.some(({ verdict }) => typeof verdict !== 'boolean');
  // A vanished source stays on record for as long as some verdict hangs on it, or the cache is cold.
  const sources = [...new Set([...providers.map(({ source }) => source), ...(isUnsure ? expected : [])])];
  const owner = { policy, sources: sources.length > 0 ? sources.toSorted() : undefined };
  for (const { name, taints, verdict } of verdicts) {
    if (verdict === false) continue;
    if (verdict !== true) {
      findings.push({ policy, type: 'unknown', rule: name, cause: verdict.unknown });
      claims.push(...taints.map((taint) => ({ taint, owner, rule: name, keepOnly: true })));
      continue;
    }
    findings.push({ policy, type: 'matched', rule: name });
    for (const taint of taints) {
      const foreign = foreignTaint(node, taint);
      const isNewEviction = taint.effect === 'NoExecute' && !foreign && !isOwned(taint);
      const obstacle = isNewEviction ? obstacleTo(taint, rule, node, cluster, now) : undefined;
      if (foreign) findings.push({ policy, type: 'conflict', taint: foreign });
      if (obstacle) findings.push(obstacle);
      claims.push({ taint, owner, rule: name, keepOnly: !!obstacle });
    }
  }
  return { claims, findings };
}
