// When a gate closes a node that is open: to catch up with it, or by `closeAgain`.
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { resolveLimit } from '../policy/node-limit.ts';
import { own, type Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { closedBudget } from '../model/slots.ts';
import type { ClusterView } from '../model/view.ts';
import { type NodeView, bootIdOf } from '../model/node.ts';
import type { Coverage, Gap } from './coverage.ts';
import { endOfSecond, isoTime } from '../model/time.ts';
import { gatesFor } from './gates.ts';
import { isVirtual } from '../model/known-taints.ts';
import type { Ledger } from './ledger.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import { isOpenedByUs, type Owner, type TaintRecord } from '../model/record.ts';

interface Question {
  node: NodeView;
  cluster: ClusterView;
  now: number;
}

function closesFor({ spec }: Gate, cause: NonNullable<Owner['closedFor']>, node: NodeView): boolean {
  return (
    !!spec.closeAgain?.when.some((each) => each === cause) &&
    !spec.holdOpen &&
    selects(spec.nodeSelector, node.labels) &&
    !isVirtual(node)
  );
}

/** When agents that are not Ready close the node. A pod that is only starting, as in a rollout, has readinessTimeout. */
function closesAt(gap: Gap, node: NodeView): number {
  const { gate, agents, since } = gap;
  // A node that is down has taints of its own, and must not use up the budget.
  if (
    gap.state === 'excluded' ||
    !closesFor(gate, 'AgentUnready', node) ||
    own(node.conditions, 'Ready') !== 'True'
  )
    return Infinity;
  if (gap.state === 'uncovered' && gap.cause === 'hand') return Infinity;
  const isFailing = agents.some(({ pod }) => pod?.hasStarted && !pod.isTerminating);
  const isRolling = agents.some(({ daemonSet, evidence }) => daemonSet ?? evidence?.pod);
  // Its agents get their time afresh once the node is Ready again.
  const due =
    Math.max(since, own(node.conditionsSince, 'Ready') ?? 0) +
    durationMs(gate.spec.closeAgain?.unreadyFor ?? '0');
  return isRolling && !isFailing && gap.state === 'passing' ? Math.max(due, gap.countsAt) : due;
}

function hasRebooted(node: NodeView): boolean {
  const recorded = node.record?.boot?.id;
  return recorded !== undefined && !!bootIdOf(node) && recorded !== bootIdOf(node);
}

function hasRemediation(taints: readonly Taint[]): boolean {
  return taints.some(({ key }) => key === REMEDIATION_TAINT);
}

/** To be called once the ledger has every other change. */
export function planClosings(
  coverage: readonly Coverage[],
  ledger: Ledger,
  closedWhileDown: readonly Gate[],
  { node, cluster, now }: Question,
) {
  const findings: PlanFinding[] = [];
  const closed = new Set<Gate>();
  /** The node is down, and these would close it if it came back in a new boot. */
  const dueOnReturn: Gate[] = [];
  let recheckAt = Infinity;
  let isUndecided = false;
  const causeOf = ({ gate, gap, isMissed, needs }: Coverage): Owner['closedFor'] => {
    if (isMissed) return gate.spec.taint.effect === 'NoExecute' ? undefined : 'CatchUp';
    // An agent that lifts the taint itself may do so only once.
    const isShared = gatesFor(gate.spec.taint, node, cluster.policies).some(
      ({ spec }) => spec.removal === 'External',
    );
    if (needs === 'none' || isShared) return undefined;
    if (hasRemediation(node.taints) && closesFor(gate, 'RemediationEnd', node)) return 'RemediationEnd';
    if ((hasRebooted(node) || node.isDown) && bootIdOf(node) && closesFor(gate, 'Reboot', node)) {
      // With a cold cache this may be a node that the agents are not meant for, where the gate could only time out.
      if (!needs && now < cluster.warmBy && !closedWhileDown.includes(gate)) {
        isUndecided = true;
        recheckAt = Math.min(recheckAt, cluster.warmBy);
        return undefined;
      }
      if (hasRebooted(node) && needs !== 'met') return 'Reboot';
      if (node.isDown) dueOnReturn.push(gate);
    }
    const at = gap ? closesAt(gap, node) : Infinity;
    if (at > now) {
      recheckAt = Math.min(recheckAt, at);
      return undefined;
    }
    const limit = resolveLimit(gate.spec.closeAgain?.maxNodes ?? 0, cluster.nodeCount);
    const used = cluster.budgets.usedBy(closedBudget(gate.id), now);
    if (used.size - Number(used.has(node.name)) < limit) return 'AgentUnready';
    findings.push({ type: 'closing-over-budget', policy: gate.id, limit });
    return undefined;
  };
  // A remediation keeps the agents off, so a gate that closed now would only time out.
  for (const each of hasRemediation(ledger.taints) ? [] : coverage) {
    const { gate } = each;
    // Or a node whose agent never comes would open and close for ever.
    if (each.cause === 'timeout' || node.taints.some(({ key }) => key === gate.spec.taint.key)) continue;
    const closedFor = causeOf(each);
    const since = isoTime(closedFor === 'CatchUp' ? endOfSecond(node.createdAt, now) : now);
    const owner = { policy: gate.id, since, closedFor, held: node.isDown || undefined };
    if (closedFor && ledger.close(gate.spec.taint, owner)) closed.add(gate);
  }
  return { findings, closed, dueOnReturn, isUndecided, recheckAt };
}

/** The boot is on record wherever a later leader would need it: behind a gate, or where a reboot closes one. */
export function bootToRecord(
  ledger: Ledger,
  isUndecided: boolean,
  { node, cluster, now }: Question,
): TaintRecord['boot'] {
  const id = bootIdOf(node);
  const isClosed = ledger.entries.some(({ owners }) => owners.some(isOpenedByUs));
  if (!id || !(isClosed || cluster.policies.gates.some((gate) => closesFor(gate, 'Reboot', node))))
    return undefined;
  // A reboot stays news until it is acted on, which in a remediation is at its end.
  if (node.record?.boot && (isUndecided || hasRemediation(ledger.taints))) return node.record.boot;
  // `seen` moves only with a write that is made anyway.
  if (node.record?.boot?.id === id && ledger.taints === node.taints) return node.record.boot;
  const { reboot } = node;
  const began = reboot && {
    after: isoTime(Math.min(reboot.after, now)),
    by: isoTime(Math.min(reboot.by, now)),
  };
  return { id, seen: isoTime(now), began };
}
