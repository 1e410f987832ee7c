// The one function that decides a node's taints. Gates, rules and remediations are its inputs.
import { RECORD_ANNOTATION } from '../policy/names.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, taintId } from '../scheduling/taints.ts';
import { isRuleBudget, slotsIn } from './budgets.ts';
import { planGates, type GateOutcome } from './gates.ts';
import { Ledger } from './ledger.ts';
import type { Finding, NodeEvent } from './outcomes.ts';
import { isoTime, policiesIn, writeRecord, type TaintRecord } from './record.ts';
import { planRemediations } from './remediations.ts';
import { planRule } from './rules.ts';
import type { NodeView, ClusterView } from './cluster-view.ts';

export interface Plan {
  taints: readonly Taint[];
  /** The annotation's new text; undefined removes it. */
  recordText: string | undefined;
  isChange: boolean;
  /** To be recorded once the change is written. */
  events: NodeEvent[];
  /** When time alone changes the plan. Infinity if it never does. */
  recheckAt: number;
  findings: Finding[];
  gates: GateOutcome[];
  /** The budgets in which the change takes a slot. */
  slotsTaken: string[];
  /** The policies that owned a taint here and no longer do. */
  formerOwners: string[];
}

const UNREADABLE: NodeEvent = {
  type: 'Warning',
  reason: 'RecordReplaced',
  message: `${RECORD_ANNOTATION} was unreadable. Gates' clocks restart, and the other taints now count as someone else's.`,
};

/** A slot rests once freed, or a condition that flaps could evict one node after another. */
function restingSlots(node: NodeView, slots: readonly string[], cluster: ClusterView, now: number) {
  const latest = now + cluster.settings.budgetRestMs;
  const freed = slotsIn(node.record, node.labels).filter(isRuleBudget);
  const resting = (node.record?.rested ?? []).map(({ policy, until }) => ({
    policy,
    at: Math.min(Date.parse(until), latest),
  }));
  const { rules, invalid } = cluster.policies;
  return [...resting, ...freed.map((policy) => ({ policy, at: latest }))].filter(
    ({ policy, at }) =>
      at > now && !slots.includes(policy) && (invalid.has(policy) || rules.some(({ id }) => id === policy)),
  );
}

export function planNode(node: NodeView, cluster: ClusterView, now: number): Plan {
  const { policies } = cluster;
  const ledger = new Ledger(node, (policy) => policies.invalid.has(policy), now);
  const gates = planGates(node, ledger, cluster, now);
  const desired = [
    ...policies.rules.map((rule) => planRule(rule, node, cluster, now)),
    planRemediations(node, cluster, now),
  ];
  const claims = desired.flatMap((each) => each.claims);
  const named = [...(node.record?.taints ?? []), ...claims.map(({ taint }) => taint)];
  for (const identity of new Map(named.map((taint) => [taintId(taint), taint])).values()) {
    if (gates.handled.some((taint) => sameIdentity(taint, identity))) continue;
    ledger.settle(
      identity,
      claims.filter(({ taint }) => sameIdentity(taint, identity)),
    );
  }

  const slots = slotsIn({ taints: ledger.entries }, node.labels);
  const resting = restingSlots(node, slots, cluster, now);
  const record: TaintRecord = {
    taints: ledger.entries,
    rested: resting.map(({ policy, at }) => ({ policy, until: isoTime(at) })),
  };
  // An unreadable record may be a later release's, so it stays until there is something to put in its place.
  const recordText = writeRecord(record) ?? (node.record ? undefined : node.recordText);
  const isReplaced = !node.record && recordText !== node.recordText;
  const [slotsBefore, owners] = [slotsIn(node.record, node.labels), policiesIn(record)];
  const moments = [
    ...gates.outcomes.map(({ recheckAt = Infinity }) => recheckAt),
    ...resting.map(({ at }) => at),
  ];
  return {
    taints: ledger.taints,
    recordText,
    isChange: ledger.taints !== node.taints || recordText !== node.recordText,
    events: isReplaced ? [UNREADABLE, ...ledger.events] : ledger.events,
    recheckAt: Math.min(...moments),
    findings: [...gates.findings, ...desired.flatMap((each) => each.findings)],
    gates: gates.outcomes,
    slotsTaken: slots.filter((slot) => !slotsBefore.includes(slot)),
    formerOwners: policiesIn(node.record).filter((policy) => !owners.includes(policy)),
  };
}
