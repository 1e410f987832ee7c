// Whether `closeAgain` closes a node that is open.
import { hasRemediationTaint } from '../model/known-taints.ts';
import { bootIdOf, hasRebooted, isReady } from '../model/node.ts';
import { closedBudget } from '../model/slots.ts';
import type { Time } from '../model/time.ts';
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { resolveLimit } from '../policy/node-limit.ts';
import { taintFor } from '../policy/shared-taint.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import { unready } from './checks/check.ts';
import { hasFailingPod, isForOtherPools, type OpenTransition } from './coverage.ts';
import { gatesFor } from './membership.ts';
import type { Situation } from './situation.ts';
import { hasTimedOut, type OpenState } from './state.ts';
import { blockerOf } from './timeouts.ts';

type Trigger = 'Reboot' | 'RemediationEnd' | 'AgentUnready';

export type Closing =
  | { type: 'Close'; cause: Trigger }
  | { type: 'CloseWhileDown' }
  | { type: 'OverBudget'; limit: number; since: Time }
  | { type: 'StayOpen'; until: Time; isRebootPending?: boolean };

const NEVER: Closing = { type: 'StayOpen', until: Infinity };

export function closesFor({ spec }: Gate, cause: Trigger): boolean {
  return !spec.holdOpen && !!spec.closeAgain?.when.some((each) => each === cause);
}

/** `None`: the agents are not meant for the node, so a closed gate could only time out. */
function needsOf(state: OpenState, situation: Situation): 'None' | 'Met' | 'Unmet' | 'Unknown' {
  const { checks, now } = situation;
  if (!checks) return 'Unknown';
  const awaited = checks.filter(({ isSkipped }) => !isSkipped);
  const areAllKeptOff = awaited.every(({ excluded }) => !state.history.wasReady && excluded?.length);
  if (areAllKeptOff || isForOtherPools(state, situation)) return 'None';
  return awaited.every(({ readySince = Infinity }) => readySince <= now) ? 'Met' : 'Unmet';
}

/**
 * Only taintkeeper lifts the taint of a node that is down. Those may be the last nodes left, so it must be able to
 * start behind the taint. Undefined while a cache is cold.
 */
function admitsReplicas({ gate, node, cluster }: Situation): boolean | undefined {
  if (!cluster.ownTolerations) return undefined;
  const taint = taintFor(gate, node);
  // The list of replicas alone would not do: it is empty while every replica is being replaced.
  if (!toleratesForGood(cluster.ownTolerations, taint)) return false;
  return cluster.replicas()?.every((each) => toleratesForGood(each.spec.tolerations ?? [], taint));
}

/**
 * A kubelet can be Ready in the report that brings its new boot ID, and the scheduler then races any write. So the
 * taint goes on beforehand, while the node is down.
 */
function forReboot(state: OpenState, situation: Situation): Closing | undefined {
  const { gate, node, cluster, now, taint } = situation;
  if (!closesFor(gate, 'Reboot') || !bootIdOf(node) || !(hasRebooted(node) || node.isDown)) return undefined;
  const needs = needsOf(state, situation);
  if (needs === 'Unknown' && now < cluster.warmBy && !taint)
    return { type: 'StayOpen', until: cluster.warmBy, isRebootPending: true };
  if (hasRebooted(node) && needs !== 'Met') return { type: 'Close', cause: 'Reboot' };
  const closes = node.isDown && !state.history.isLiftedWhileDown && (admitsReplicas(situation) ?? !!taint);
  return closes ? { type: 'CloseWhileDown' } : undefined;
}

function forUnreadyAgent({ current, unrecorded }: OpenTransition, situation: Situation): Closing {
  const { gate, checks, node, cluster, now } = situation;
  const { closeAgain, readinessTimeout } = gate.spec;
  const lacking = unready(checks);
  const since = 'since' in current ? current.since : unrecorded?.unreadySince;
  if (!closeAgain || !closesFor(gate, 'AgentUnready') || since === undefined || lacking.length === 0)
    return NEVER;
  // A node that is not Ready has taints of its own, and must not use up the budget.
  if (!isReady(node) || blockerOf(situation)) return NEVER;
  if (current.phase === 'Uncovered' && (current.cause === 'hand' || current.cause === 'timeout'))
    return NEVER;

  // A pod that was there when a failure was recorded is the one that failed, even if this leader never saw it Ready.
  const isFailing = lacking.some(
    (check) =>
      hasFailingPod(check) ||
      (current.phase === 'AgentUnready' &&
        check.pod &&
        !check.pod.isTerminating &&
        check.pod.startedAt <= since),
  );
  const mayBeRollout =
    current.phase !== 'Uncovered' &&
    !isFailing &&
    lacking.some(({ daemonSet, evidence }) => daemonSet ?? evidence?.pod);
  const until = Math.max(
    Math.max(since, node.readyChangedAt) + durationMs(closeAgain.unreadyFor),
    mayBeRollout ? since + durationMs(readinessTimeout) : 0,
  );
  if (until > now) return { type: 'StayOpen', until };
  const limit = resolveLimit(closeAgain.maxNodes, cluster.nodeCount);
  const used = cluster.budgets.usedBy(closedBudget(gate.id), now);
  const hasRoom = used.size - Number(used.has(node.name)) < limit;
  return hasRoom ? { type: 'Close', cause: 'AgentUnready' } : { type: 'OverBudget', limit, since };
}

export function closingOf(coverage: OpenTransition, situation: Situation): Closing {
  const { gate, node, cluster } = situation;
  const { current } = coverage;
  // After a timeout, a node whose agent never comes would open and close for ever.
  if (!gate.spec.closeAgain || hasTimedOut(current) || needsOf(current, situation) === 'None') return NEVER;
  if (node.isDeleting) return NEVER;
  // An agent that lifts the taint itself may do so only once.
  const sharing = gatesFor(gate.spec.taint, node, cluster.policies);
  if (sharing.some(({ spec }) => spec.removal === 'External')) return NEVER;
  if (hasRemediationTaint(node.taints) && closesFor(gate, 'RemediationEnd'))
    return { type: 'Close', cause: 'RemediationEnd' };
  return forReboot(current, situation) ?? forUnreadyAgent(coverage, situation);
}
