// `settleTime`: whether a change in what a node matches has lasted long enough to act on.
import type { NodeView } from '../model/node.ts';
import type { Settling } from '../model/record.ts';
import { isoTime, type Time } from '../model/time.ts';
import { durationMs } from '../policy/duration.ts';
import type { Rule } from '../policy/rule-set.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';

/** Long enough for a leader to take its first look at a node or a rule, even after a failover. */
const NEW_MS = 30_000;

export function isNew(rule: Rule, node: NodeView, now: Time): boolean {
  return now - Math.max(node.createdAt, rule.createdAt ?? -Infinity) < NEW_MS;
}

export function recordedSettling({ id }: Rule, taint: Taint, { record }: NodeView): Settling | undefined {
  return record?.settling?.find((each) => each.policy === id && sameIdentity(each, taint));
}

/** The change as the record has it, or else as it starts at `startsAt`. `atOnce` counts only at the start. */
export function settlingOf(
  rule: Rule,
  wanted: { taint: Taint; change: Settling['change']; atOnce: boolean },
  node: NodeView,
  { now, startsAt }: { now: Time; startsAt: Time },
): { note: Settling | undefined; dueAt: Time } {
  const { taint, change, atOnce } = wanted;
  const settleMs = durationMs(rule.spec.settleTime);
  if (settleMs === 0) return { note: undefined, dueAt: now };
  const recorded = recordedSettling(rule, taint, node);
  const running = recorded?.change === change ? recorded : undefined;
  // A time in the future, from a wrong clock, must not hold the change up.
  const since = running ? Math.min(Date.parse(running.since), now) : startsAt;
  const note = {
    policy: rule.id,
    key: taint.key,
    effect: taint.effect,
    change,
    since: isoTime(since),
    atOnce: running ? running.atOnce : atOnce || undefined,
  };
  return { note, dueAt: note.atOnce ? now : since + settleMs };
}
