// The one function that decides a node's taints. Gates, rules and remediations are its inputs.
import { gatesBehind } from '../gates/membership.ts';
import { EVICTING_TAINT } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import type { Change, PlanFinding } from '../model/outcomes.ts';
import { evictedBy } from '../model/own-replicas.ts';
import type { Claim } from '../model/ownership.ts';
import {
  hasDrain,
  ownerIn,
  policiesIn,
  writeRecord,
  type GateLog,
  type Settling,
  type TaintRecord,
} from '../model/record.ts';
import { BEING_TAINTED, isRuleBudget, OWN_REPLICAS, slotsIn } from '../model/slots.ts';
import { endOfSecond, isoTime, type Time } from '../model/time.ts';
import type { ClusterView } from '../model/view.ts';
import { isSharedTaint } from '../policy/shared-taint.ts';
import { planRemediations } from '../remediation/plan-remediations.ts';
import { planRule } from '../rules/plan-rule.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, taintId } from '../scheduling/taints.ts';
import { bootToRecord } from './boot.ts';
import { Ledger } from './ledger.ts';
import { NOTE_BYTES, withLogs } from './logs.ts';
import {
  planGates,
  strandingOf,
  waitOf,
  type WaitingGate,
  type GateMemory,
  type GateOutcome,
  type PlanInput,
} from './plan-gates.ts';
import { settleUngated } from './shared-taint.ts';

export interface Plan {
  taints: readonly Taint[];
  /** The annotation's new text; undefined removes it. */
  recordText: string | undefined;
  /** The gates' logs in that text. */
  logs: GateLog[];
  isChange: boolean;
  /** They have happened only once the plan is written. */
  changes: Change[];
  /** When time alone changes the plan. Infinity if it never does. */
  recheckAt: Time;
  findings: PlanFinding[];
  /** One for each gate in force. */
  gates: GateOutcome[];
  /** Those of the gates that the node waits for. */
  waits: WaitingGate[];
  /** The budgets in which the change takes a slot. */
  slotsTaken: string[];
  /** The policies that owned a taint here and no longer do. */
  formerOwners: string[];
  /** As in a RulePlan. */
  unmatched: string[];
}

/** What the leader remembers of a node from one plan to the next. */
export interface PlanMemory {
  gates: GateMemory;
  unmatched: readonly string[];
}

function isMade(note: Settling, { entries }: Ledger): boolean {
  const isOwned = entries.some((entry) => sameIdentity(entry, note) && ownerIn(entry, note.policy));
  return isOwned === (note.change === 'add');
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

/** Settles every taint that is recorded or claimed, apart from the shared one and those that a gate holds. */
function settleClaims(claims: readonly Claim[], ledger: Ledger, { node, cluster }: PlanInput): void {
  const gated = node.taints.filter((taint) => gatesBehind(taint, node, cluster.policies).length > 0);
  const named = [...(node.record?.taints ?? []), ...claims.map(({ taint }) => taint)];
  for (const identity of new Map(named.map((taint) => [taintId(taint), taint])).values()) {
    if (isSharedTaint(identity) || gated.some((taint) => sameIdentity(taint, identity))) continue;
    ledger.settle(
      identity,
      claims.filter(({ taint }) => sameIdentity(taint, identity)),
    );
  }
}

function namedIn(record: TaintRecord | undefined): string[] {
  const noted = [...(record?.uncovered ?? []), ...(record?.gates ?? []), ...(record?.settling ?? [])].map(
    ({ policy }) => policy,
  );
  return [...new Set([...policiesIn(record), ...noted])];
}

/** The gates that lack an agent on a node where they could never record since when. */
function untimed(gates: readonly GateOutcome[], node: NodeView): PlanFinding[] {
  if (node.roomForRecord - (node.recordText?.length ?? 0) > NOTE_BYTES) return [];
  return gates
    .filter(({ unrecorded }) => unrecorded?.unreadySince !== undefined)
    .map(({ gate }) => ({ policy: gate.id, type: 'no-room-for-record' }));
}

function planFor(input: PlanInput, unmatched?: readonly string[]): Plan & { record: TaintRecord } {
  const { node, cluster, now } = input;
  const { policies } = cluster;
  const isFrozen = ({ policy }: { policy: string }): boolean => policies.invalid.has(policy);
  const resisted = cluster.writeConflicts(node.name).filter(({ retryAt }) => retryAt > now);
  const ledger = new Ledger(node, (policy) => isFrozen({ policy }), resisted, now);
  const rules = policies.rules.map((rule) => planRule(rule, { ...input, unmatched }));
  const remediations = planRemediations(node, cluster, now);
  const desired = [...rules, remediations];
  settleClaims(
    desired.flatMap(({ claims }) => claims),
    ledger,
    input,
  );
  settleUngated(ledger, node, policies);
  const gates = planGates(ledger, input);

  const held = {
    taints: ledger.entries,
    uncovered: [
      ...gates.flatMap(({ stored }) => stored.uncovered ?? []),
      ...(node.record?.uncovered?.filter(isFrozen) ?? []),
    ],
    gates: [
      ...gates.flatMap(({ stored }) => stored.note ?? []),
      ...(node.record?.gates?.filter(isFrozen) ?? []),
    ],
  };
  const [slotsBefore, slots] = [slotsIn(node.record, node.labels), slotsIn(held, node.labels)];
  const resting = restingSlots(node, slots, cluster, now);
  const record: TaintRecord = {
    ...held,
    rested: resting.map(({ policy, at }) => ({ policy, until: isoTime(at) })),
    settling: rules.flatMap(({ settling }) => settling).filter((note) => !isMade(note, ledger)),
    boot: bootToRecord(gates, ledger, input),
  };
  const logged = withLogs(record, gates, ledger, input);
  // An unreadable record may be a later release's, so it stays until there is a taint, or a wait for one, to record in its place.
  const recordText =
    node.record || record.taints.length > 0 || record.settling?.length ? logged.text : node.recordText;
  const isReplaced = !node.record && recordText !== node.recordText;
  const evictsReplica = [
    ...ledger.changes.flatMap((change) => (change.type === 'taint-added' ? change.taint : [])),
    ...(hasDrain(record) && !hasDrain(node.record) ? [EVICTING_TAINT] : []),
  ].some((taint) => evictedBy(taint, node, cluster.replicas() ?? []).length > 0);
  const isChange = ledger.taints !== node.taints || recordText !== node.recordText;
  const owners = policiesIn(record);
  return {
    taints: ledger.taints,
    record,
    recordText,
    logs: logged.logs,
    isChange,
    changes: [
      ...(isReplaced ? [{ type: 'record-replaced' } as const] : []),
      ...gates.flatMap(({ events }) => events),
      ...ledger.changes,
    ],
    recheckAt: Math.min(
      remediations.recheckAt,
      ...resisted.map(({ retryAt }) => retryAt),
      ...gates.map(({ requeueAt }) => requeueAt),
      ...resting.map(({ at }) => at),
      ...rules.flatMap(({ findings }) =>
        findings.flatMap((each) => (each.type === 'settling' ? each.dueAt : [])),
      ),
    ),
    findings: [
      ...node.taints.flatMap((taint) => strandingOf(taint, node, policies)),
      ...desired.flatMap(({ findings }) => findings),
      ...untimed(gates, node),
    ],
    gates,
    waits: gates.flatMap((outcome) => waitOf(outcome) ?? []),
    slotsTaken: [
      ...slots.filter((slot) => !slotsBefore.includes(slot)),
      ...(evictsReplica ? [OWN_REPLICAS] : []),
      ...(ledger.changes.some(({ type }) => type === 'taint-added') ? [BEING_TAINTED] : []),
    ],
    formerOwners: policiesIn(node.record).filter((id) => !owners.includes(id)),
    unmatched: rules.flatMap((each) => each.unmatched),
  };
}

/** For a Node that has no room for the record: the taints that the plan lifts, and nothing else. */
function liftsOnly(plan: Plan & { record: TaintRecord }, node: NodeView): Plan {
  const stays = (taint: Taint): boolean => plan.taints.some((each) => sameIdentity(each, taint));
  const taints = node.taints.filter(stays);
  const isChange = taints.length < node.taints.length;
  const shrunk = node.record && { ...node.record, taints: node.record.taints.filter(stays), logs: [] };
  const recordText = shrunk ? writeRecord(shrunk) : node.recordText;
  return {
    ...plan,
    taints: isChange ? taints : node.taints,
    recordText,
    logs: [],
    isChange: isChange || recordText !== node.recordText,
    changes: plan.changes.filter((change) => 'taint' in change && !stays(change.taint)),
    findings: [
      ...plan.findings,
      ...namedIn(plan.record).map((policy) => ({ policy, type: 'no-room-for-record' }) as const),
    ],
    slotsTaken: [],
  };
}

/**
 * The plan for a node whose record cannot be written. No clock that starts now would outlast the plan, so they go by
 * the last write to the node's taints.
 */
export function planUnrecorded(node: NodeView, cluster: ClusterView, now: Time): Plan {
  const startsAt = endOfSecond(node.taintedBy ?? node.createdAt, now);
  const plan = planFor({ node, cluster, now, startsAt, memory: undefined });
  return fits(plan, node) ? plan : liftsOnly(plan, node);
}

function fits({ recordText }: Plan, node: NodeView): boolean {
  return (
    recordText === undefined || recordText === node.recordText || recordText.length <= node.roomForRecord
  );
}

/** `memory` is the leader's. Without it, the plan is the one that a new leader would make. */
export function planNode(node: NodeView, cluster: ClusterView, now: Time, memory?: PlanMemory): Plan {
  const plan = planFor({ node, cluster, now, startsAt: now, memory: memory?.gates }, memory?.unmatched);
  return fits(plan, node) ? plan : planUnrecorded(node, cluster, now);
}

/** What the leader is to remember for the node's next plan. Undefined when that is nothing. */
export function memoryOf({ gates, unmatched }: Plan): PlanMemory | undefined {
  const times = gates.flatMap(({ gate, unrecorded = {} }) =>
    Object.values(unrecorded).some((time) => time !== undefined) ? [[gate.id, unrecorded] as const] : [],
  );
  return times.length + unmatched.length > 0 ? { gates: new Map(times), unmatched } : undefined;
}
