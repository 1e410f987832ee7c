// The one function that decides a node's taints. Gates, rules and remediations are its inputs.
import type { Gate } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, taintId } from '../scheduling/taints.ts';
import { isRuleBudget, OWN_REPLICAS, slotsIn } from '../model/slots.ts';
import { bootToRecord, planClosings } from './closing.ts';
import { planCoverage, type Coverage, type Gap } from './coverage.ts';
import { closedWhileDown, planDowntime, withoutDowntimeTaints } from './downtime.ts';
import { planGates, type GateOutcome } from './gates.ts';
import { Ledger } from './ledger.ts';
import type { Change, PlanFinding } from '../model/outcomes.ts';
import { evictedBy } from '../model/own-replicas.ts';
import { isoTime } from '../model/time.ts';
import { policiesIn, writeRecord, type TaintRecord } from '../model/record.ts';
import { planRemediations } from '../remediation/plan-remediations.ts';
import { planRule } from '../rules/plan-rule.ts';
import type { NodeView } from '../model/node.ts';
import type { ClusterView } from '../model/view.ts';

export interface Plan {
  taints: readonly Taint[];
  /** The annotation's new text; undefined removes it. */
  recordText: string | undefined;
  isChange: boolean;
  /** They have happened only once the plan is written. */
  changes: Change[];
  /** When time alone changes the plan. Infinity if it never does. */
  recheckAt: number;
  findings: PlanFinding[];
  gates: GateOutcome[];
  gaps: Gap[];
  coverage: Coverage[];
  /** The gates whose taint is on because the node is down. */
  closedWhileDown: Gate[];
  /** The budgets in which the change takes a slot. */
  slotsTaken: string[];
  /** The policies that owned a taint here and no longer do. */
  formerOwners: string[];
}

/** A slot rests once freed, or a condition that flaps could evict one node after another. */
function restingSlots(node: NodeView, slots: readonly string[], cluster: ClusterView, now: number) {
  const latest = now + cluster.settings.budgetRestMs;
  const freed = slotsIn(node.record, node.labels).filter(isRuleBudget);
  const resting = (node.record?.rested ?? []).map(({ policy, until }) => ({
    policy,
    at: Math.min(Date.parse(until), latest),
  }));
  const { rules, invalid, dryRuns } = cluster.policies;
  const exists = (policy: string): boolean =>
    invalid.has(policy) || !!dryRuns?.ids.has(policy) || rules.some(({ id }) => id === policy);
  return [...resting, ...freed.map((policy) => ({ policy, at: latest }))].filter(
    ({ policy, at }) => at > now && !slots.includes(policy) && exists(policy),
  );
}

export function planNode(found: NodeView, cluster: ClusterView, now: number): Plan {
  const node = withoutDowntimeTaints(found);
  const { policies } = cluster;
  const resisted = cluster.writeConflicts(node.name).filter(({ retryAt }) => retryAt > now);
  const ledger = new Ledger(node, (policy) => policies.invalid.has(policy), resisted, now);
  const gates = planGates(node, ledger, cluster, now);
  const coverage = planCoverage(node, gates.outcomes, cluster, now);
  const desired = [
    ...policies.rules.map((rule) => planRule(rule, node, cluster, now)),
    planRemediations(node, cluster, now),
  ];
  const claims = desired.flatMap((each) => each.claims);
  const named = [...(node.record?.taints ?? []), ...claims.map(({ taint }) => taint)];
  for (const identity of new Map(named.map((taint) => [taintId(taint), taint])).values()) {
    if (gates.outcomes.some(({ taint }) => sameIdentity(taint, identity))) continue;
    ledger.settle(
      identity,
      claims.filter(({ taint }) => sameIdentity(taint, identity)),
    );
  }

  const question = { node, cluster, now };
  const shut = closedWhileDown(found, policies.gates);
  const closings = planClosings(coverage, ledger, shut, question);
  // A node that is closed for its downtime is not uncovered. If it is once it returns, that is news then.
  const isOpen = ({ gate }: Coverage): boolean => !(node.isDown && shut.includes(gate));
  const open = coverage.filter(
    (each) => !closings.closed.has(each.gate) && (isOpen(each) || !each.changes?.length),
  );
  const downtime = planDowntime(found, closings.dueOnReturn, ledger, cluster, now);
  const gaps = coverage.filter(isOpen).flatMap(({ gap }) => gap ?? []);

  const slots = slotsIn({ taints: ledger.entries }, node.labels);
  const resting = restingSlots(node, slots, cluster, now);
  const record: TaintRecord = {
    taints: [...ledger.entries, ...downtime.entries],
    rested: resting.map(({ policy, at }) => ({ policy, until: isoTime(at) })),
    uncovered: [
      ...open.flatMap(({ gate, cause }) => (cause ? { policy: gate.id, cause } : [])),
      ...(node.record?.uncovered ?? []).filter(({ policy }) => policies.invalid.has(policy)),
    ],
    // An invalid gate that holds the node needs the old boot, once it is mended.
    boot:
      bootToRecord(ledger, closings.isUndecided, question) ??
      (downtime.entries.length > 0 ? node.record?.boot : undefined),
  };
  // An unreadable record may be a later release's, so it stays until there is something to put in its place.
  const recordText = writeRecord(record) ?? (node.record ? undefined : node.recordText);
  const isReplaced = !node.record && recordText !== node.recordText;
  const [slotsBefore, owners] = [slotsIn(node.record, node.labels), policiesIn(record)];
  const evictsReplica = ledger.changes.some(
    (change) =>
      change.type === 'taint-added' && evictedBy(change.taint, node, cluster.replicas() ?? []).length > 0,
  );
  const moments = [
    ...resisted.map(({ retryAt }) => retryAt),
    ...gates.outcomes.map(({ recheckAt = Infinity }) => recheckAt),
    ...resting.map(({ at }) => at),
    closings.recheckAt,
    ...gaps.map((gap) => (gap.state === 'passing' ? gap.countsAt : Infinity)),
  ];
  return {
    taints: downtime.taints,
    recordText,
    isChange: downtime.taints !== found.taints || recordText !== node.recordText,
    changes: [
      ...(isReplaced ? [{ type: 'record-replaced' } as const] : []),
      ...gates.changes,
      ...open.flatMap(({ changes = [] }) => changes),
      ...ledger.changes,
      ...downtime.changes,
    ],
    recheckAt: Math.min(...moments),
    findings: [...gates.findings, ...closings.findings, ...desired.flatMap((each) => each.findings)],
    gaps,
    coverage,
    closedWhileDown: shut,
    gates: gates.outcomes,
    slotsTaken: [
      ...slots.filter((slot) => !slotsBefore.includes(slot)),
      ...(evictsReplica ? [OWN_REPLICAS] : []),
    ],
    formerOwners: policiesIn(found.record).filter((policy) => !owners.includes(policy)),
  };
}
