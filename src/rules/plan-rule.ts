// What one NodeTaintRule wants for one node.
import type { PodMatcher } from '../policy/fields.ts';
import { resolveLimit } from '../policy/node-limit.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Rule } from '../policy/rule-set.ts';
import { isNfdWorkers } from '../policy/nfd.ts';
import { goesByLabelsAlone, namespacesOf, perTrustedNamespace } from '../policy/trust.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameTaint, taintId } from '../scheduling/taints.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { slotsIn, taintBudget } from '../model/slots.ts';
import { carriesTaintOf, foreignTaint, type DesiredTaints } from '../model/ownership.ts';
import { judgeFeatures } from './node-features.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { takesLastReplica, takesLastUsableNode } from '../model/own-replicas.ts';
import { ownerIn, type Settling } from '../model/record.ts';
import type { Time } from '../model/time.ts';
import { isNew, recordedSettling, settlingOf } from './settling.ts';
import type { BoundPod } from '../model/pods.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';

/** A matcher's pods in the namespaces that it trusts. A pod earns no trust. Undefined while the cache is cold. */
function trustedPods(
  matcher: PodMatcher,
  cluster: Pick<ClusterView, 'daemonSets'>,
): PodMatcher[] | undefined {
  // NFD's workers are trusted where NodeFeatures are published, which `isWaitedFor` checks.
  if (!goesByLabelsAlone(matcher) || isNfdWorkers(matcher)) return [matcher];
  const daemonSets = cluster.daemonSets(matcher);
  const pinnedTo = matcher.pinnedTo ?? (daemonSets && namespacesOf(daemonSets));
  return pinnedTo && perTrustedNamespace({ ...matcher, pinnedTo });
}

/** The pods that some rule's NoExecute taint waits for. */
export function protectedPods({ rules }: PolicySet, cluster: Pick<ClusterView, 'daemonSets'>): PodMatcher[] {
  const evicts = ({ entries }: Rule): boolean =>
    entries.some(({ taints }) => taints.some(({ effect }) => effect === 'NoExecute'));
  return rules
    .filter(evicts)
    .flatMap(({ tolerate, agents }) => [...tolerate, ...agents])
    .flatMap((matcher) => trustedPods(matcher, cluster) ?? []);
}

/** The nodes that count against a rule's budget. */
export function emptiedBy({ id, entries }: Rule, budgets: ClusterView['budgets'], now: number): Set<string> {
  const evicting = entries.flatMap(({ taints }) => taints).filter(({ effect }) => effect === 'NoExecute');
  return new Set(
    [id, ...new Set(evicting.map(taintBudget))].flatMap((budget) => [...budgets.usedBy(budget, now)]),
  );
}

/** An agent or a worker of NFD is a DaemonSet's pod, and a worker's namespace publishes the node's features. */
function isWaitedFor(pod: BoundPod, matcher: PodMatcher, rule: Rule, cluster: ClusterView): boolean {
  if (rule.agents.includes(matcher)) return pod.isDaemon;
  if (!isNfdWorkers(matcher)) return true;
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
    const lists = trustedPods(matcher, cluster)?.map((each) => cluster.boundPods(each, node.name));
    if (!lists?.every((each) => each !== undefined))
      return { policy, type: 'would-evict', taint, pod: undefined };
    const pod = lists
      .flat()
      .find(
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

/** Why a taint that the rule does not have on this node yet must wait. */
function whyHeldBack(taint: Taint, rule: Rule, { node, cluster, now }: RuleInput): PlanFinding | undefined {
  const obstacle = taint.effect === 'NoExecute' ? obstacleTo(taint, rule, node, cluster, now) : undefined;
  if (obstacle || !takesLastUsableNode(taint, node, cluster, now)) return obstacle;
  return { policy: rule.id, type: 'last-usable-node', taint };
}

export interface RuleInput {
  node: NodeView;
  cluster: ClusterView;
  now: Time;
  /** When a clock that starts in this plan counts from. */
  startsAt: Time;
  /** `unmatched` of the leader's last plan for the node. */
  unmatched?: readonly string[];
}

export interface RulePlan extends DesiredTaints {
  /** For the record, unless this plan makes the change. */
  settling: Settling[];
  /** While the node or the rule is new: the NoExecute taints that it was seen not to match. A later match is a change. */
  unmatched: string[];
}

/** What the rule says of the node, and of each taint that it names. */
function judge(rule: Rule, { node, cluster }: RuleInput) {
  const published = cluster.nodeFeatures(node.name);
  const objects = published ?? [];
  const expected = node.record?.taints.flatMap((entry) => ownerIn(entry, rule.id)?.sources ?? []) ?? [];
  const providers = objects.filter((each) => rule.features.some((name) => each.features.has(name)));
  const verdicts = rule.entries.map((entry) => ({
    ...entry,
    verdict: judgeFeatures(entry.test, node, objects, expected),
  }));
  const isUnsure = !published || verdicts.some(({ verdict }) => typeof verdict !== 'boolean');
  // A vanished source stays on record for as long as some verdict hangs on it, or the cache is cold.
  const sources = [...new Set([...providers.map(({ source }) => source), ...(isUnsure ? expected : [])])];
  const byTaint = new Map<string, { taint: Taint; matching: string[]; isUnknown: boolean }>();
  for (const { name, taints, verdict } of verdicts) {
    for (const taint of taints) {
      const judged = byTaint.get(taintId(taint)) ?? { taint, matching: [], isUnknown: false };
      byTaint.set(taintId(taint), judged);
      if (verdict === true) judged.matching.push(name);
      else if (verdict !== false) judged.isUnknown = true;
    }
  }
  const owner = { policy: rule.id, sources: sources.length > 0 ? sources.toSorted() : undefined };
  return { verdicts, taints: [...byTaint.values()], owner, isCold: !published };
}

export function planRule(rule: Rule, input: RuleInput): RulePlan {
  const { node, cluster, now } = input;
  const policy = rule.id;
  const { verdicts, taints, owner, isCold } = judge(rule, input);
  const findings: PlanFinding[] = carriesTaintOf(node, policy) ? [{ policy, type: 'tainted' }] : [];
  for (const { name, verdict } of verdicts) {
    if (verdict === true) findings.push({ policy, type: 'matched', rule: name });
    else if (verdict !== false)
      findings.push({ policy, type: 'unknown', rule: name, cause: verdict.unknown });
  }
  const plan: RulePlan = { claims: [], findings, settling: [], unmatched: [] };
  const isSettling = (taint: Taint, change: Settling['change'], atOnce = false): boolean => {
    const { note, dueAt } = settlingOf(rule, { taint, change, atOnce }, node, input);
    if (note) plan.settling.push(note);
    if (dueAt > now) findings.push({ policy, type: 'settling', taint, change, dueAt });
    return dueAt > now;
  };
  const recorded = node.record?.taints.filter((entry) => ownerIn(entry, policy)) ?? [];
  // An edit that replaces a taint is no change in what the node matches.
  const isReplacing = recorded.some((entry) => !taints.some(({ taint }) => sameTaint(entry, taint)));
  // A dry run keeps no clock.
  const isDryRun = rule.spec.dryRun || !cluster.settings.enableTaints;

  for (const { taint, matching, isUnknown } of taints) {
    const id = `${policy} ${taintId(taint)}`;
    const evicts = taint.effect === 'NoExecute';
    const wasOwned = recorded.some((entry) => sameTaint(entry, taint));
    const isOwned = wasOwned && node.taints.some((each) => sameTaint(each, taint));
    const wasUnmatched = !!input.unmatched?.includes(id);
    const isUnmatched = matching.length === 0 && !isUnknown;
    if (evicts && (isUnmatched || wasUnmatched) && isNew(rule, node, now)) plan.unmatched.push(id);

    if (matching.length === 0) {
      // A new leader's cold cache restarts no clock.
      const running = isUnknown && isCold && recordedSettling(rule, taint, node);
      if (running) plan.settling.push(running);
      if (isUnknown || (isOwned && isSettling(taint, 'remove')))
        plan.claims.push({ taint, owner, keepOnly: true });
      continue;
    }
    const atOnce = wasOwned || isReplacing || isDryRun || (isNew(rule, node, now) && !wasUnmatched);
    const mustSettle = evicts && !isOwned && isSettling(taint, 'add', atOnce);
    const foreign = foreignTaint(node, taint);
    const obstacle = foreign || isOwned || mustSettle ? undefined : whyHeldBack(taint, rule, input);
    if (foreign) findings.push({ policy, type: 'conflict', taint: foreign });
    if (obstacle) findings.push(obstacle);
    const keepOnly = mustSettle || !!obstacle;
    plan.claims.push(...matching.map((name) => ({ taint, owner, rule: name, keepOnly })));
  }
  return plan;
}
