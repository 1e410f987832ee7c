// What stands in the way of a drain. It is read from the cluster's objects, so the commands find what the leader does.
import type { DisruptionBudget, DrainPod, NodeContents } from '../model/contents.ts';
import type { DrainObstacle } from '../model/outcomes.ts';
import { endOfSecond, type Time } from '../model/time.ts';
import { nameOf } from '../model/view.ts';
import { compareText } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { awaitedPods, overdueAt, type Drain } from './drain.ts';

function names(objects: readonly { namespace: string; name: string }[]): string[] {
  return [...new Set(objects.map(nameOf))].toSorted(compareText);
}

/** The budgets that the Eviction API consults for a pod. */
export function budgetsOf(pod: DrainPod, contents: NodeContents): DisruptionBudget[] {
  if (pod.isIdle || pod.deletionAt !== undefined) return [];
  return contents.budgetsIn(pod.namespace)?.filter(({ selector }) => selects(selector, pod.labels)) ?? [];
}

/** How long an evicted pod's replacement may take to be Ready before its budget counts as blocking the drain. */
const REPLACEMENT_MS = 300_000;

/** Until when a budget only slows a drain: it allows an eviction, or waits for a recent one to be made good. */
function pacesUntil(budget: DisruptionBudget, { pods = [] }: NodeContents, since: Time): Time {
  const { allowed, exhaustedAt, namespace, selector } = budget;
  if (allowed > 0) return Infinity;
  if (exhaustedAt === undefined || endOfSecond(exhaustedAt) < since) return -Infinity;
  const stops = pods
    .filter((pod) => pod.namespace === namespace && selects(selector, pod.labels))
    .map(({ deletionAt = 0 }) => deletionAt);
  return Math.max(exhaustedAt + REPLACEMENT_MS, ...stops);
}

/** When a budget that slows the drain will count as blocking it. */
export function recheckBudgetsAt(drain: Drain, contents: NodeContents, now: Time): Time {
  if (drain.stage !== 'Evicting') return Infinity;
  const budgets = new Set(contents.pods?.flatMap((pod) => budgetsOf(pod, contents)));
  return Math.min(
    ...[...budgets].map((each) => pacesUntil(each, contents, drain.since)).filter((time) => time > now),
  );
}

/** A budget is in the way while the node has more of its pods than it allows to go. */
export function budgetObstacles(contents: NodeContents, since: Time, now: Time): DrainObstacle[] {
  const podsBehind = new Map<DisruptionBudget, DrainPod[]>();
  const shared = new Map<DrainPod, DisruptionBudget[]>();
  for (const pod of awaitedPods(contents.pods ?? [], since, now)) {
    const budgets = budgetsOf(pod, contents);
    const [budget] = budgets;
    if (budgets.length > 1) shared.set(pod, budgets);
    else if (budget && (pod.isReady || !budget.allowsUnready))
      podsBehind.set(budget, [...(podsBehind.get(budget) ?? []), pod]);
  }
  const inTheWay = [...podsBehind].filter(([{ allowed }, pods]) => pods.length > allowed);
  // A dry run, which has no start, names every budget that it would have to wait for.
  const isPacing = (budget: DisruptionBudget): boolean =>
    since < Infinity && now < pacesUntil(budget, contents, since);
  const named = (entries: typeof inTheWay) => ({
    budgets: names(entries.map(([budget]) => budget)),
    pods: names(entries.flatMap(([, pods]) => pods)),
  });
  const obstacles = [
    { type: 'several-budgets', budgets: names([...shared.values()].flat()), pods: names([...shared.keys()]) },
    { type: 'blocked-by-budget', ...named(inTheWay.filter(([budget]) => !isPacing(budget))) },
    { type: 'paced-by-budget', ...named(inTheWay.filter(([budget]) => isPacing(budget))) },
  ] as const;
  return obstacles.filter(({ pods }) => pods.length > 0);
}

/** The gravest first. */
export function obstaclesTo(drain: Drain, contents: NodeContents, now: Time): DrainObstacle[] {
  const stuck = names(contents.pods?.filter((pod) => now >= overdueAt(pod)) ?? []);
  const volumes = (contents.volumes ?? []).map(({ volume }) => volume).toSorted(compareText);
  const isEmptied =
    drain.stage === 'Detaching' || (drain.stage === 'NoExecute' && contents.pods?.length === stuck.length);
  return [
    ...(drain.stage === 'Evicting' ? budgetObstacles(contents, drain.since, now) : []),
    ...(stuck.length > 0 ? [{ type: 'stuck-terminating', pods: stuck } as const] : []),
    ...(isEmptied && volumes.length > 0 ? [{ type: 'volumes-attached', volumes } as const] : []),
  ];
}
