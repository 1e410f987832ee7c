// What a written plan has done, as Events.
import { formatDuration } from '../../policy/duration.ts';
import { earlierTaintIn } from '../../policy/gate-order.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import type { Taint } from '../../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../../scheduling/taints.ts';
import { unready, type Check } from '../../gates/checks/check.ts';
import type { NodeView } from '../../model/node.ts';
import type { GateOutcome, WaitingGate } from '../../taints/plan-gates.ts';
import { OUT_OF_SERVICE } from '../../model/known-taints.ts';
import type { Change, Claimant } from '../../model/outcomes.ts';
import type { Plan } from '../../taints/plan.ts';
import type { Finding } from '../findings.ts';
import { coverageFindings } from '../gates-on-node.ts';
import type { Observed } from '../../model/observed.ts';
import { oneLine } from '../text.ts';
import { describe } from './table.ts';
import { CLOSED_FOR, describeLacks, describeTimeout, describeWaits } from './waits.ts';
import { MAX_REPLACEMENTS } from '../../gates/replace.ts';
import type { Replacement } from '../../model/replacements.ts';

export interface EventText {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

interface Written {
  node: NodeView;
  plan: Plan;
  cluster: Observed;
  now: number;
}

const normal = (reason: string, message: string): EventText => ({ type: 'Normal', reason, message });
const warning = (reason: string, message: string): EventText => ({ type: 'Warning', reason, message });

export function eventOf(finding: Finding): EventText {
  const { reason, message, fix } = describe(finding);
  // Every drain of a node with volumes waits for them to detach.
  if (finding.type === 'volumes-attached') return normal(reason, message);
  return warning(
    reason,
    `${message} Fix: ${fix
      .replaceAll(/^# /gm, '')
      .replaceAll(/ {2}# (.*)/g, ' ($1)')
      .replaceAll('\n', ' ')}`,
  );
}

export function replacedEvent(policy: string, { pool, count }: Replacement): EventText {
  const tally = `That is ${Math.max(count, 1)} of at most ${MAX_REPLACEMENTS} in the NodePool ${pool} until a node opens.`;
  return warning(
    'DeletedForReplacement',
    `${policy} timed out, so the Node was deleted for Karpenter to replace. ${tally}`,
  );
}

export function notReplacedEvent(cause: string): EventText {
  return warning('ReplacementFailed', `The Node could not be deleted: ${cause}`);
}

export function repairedEvent(taint: Taint): EventText {
  return normal('Repaired', `Sent through admission again, to tolerate ${formatTaint(taint)}.`);
}

const FORCED = {
  forceAfter: 'stops waiting for the drain, because forceAfter has passed',
  NotReady: 'stops waiting for the drain, because the node has not been Ready for a minute',
};

function names(checks: readonly Check[]): string {
  return checks.map(({ name }) => name).join(', ');
}

function gateEvent(type: Change['type'], outcome: WaitingGate, { node, cluster, now }: Written): EventText {
  const { gate, current, opens, isReady, checks = [], deadline } = outcome;
  const taint = formatTaint(outcome.taint);
  const waited = formatDuration(now - current.since);
  if (type === 'gate-timed-out') {
    const timeout = describeTimeout(
      gate.id,
      deadline?.phase ?? '',
      describeWaits(outcome, node, cluster),
      waited,
    );
    return warning('GateTimedOut', `${timeout}. ${taint} ${opens ? 'is removed' : 'stays'}.`);
  }
  if (type === 'gate-opened') {
    const [awaited, skipped] = [
      checks.filter((each) => !each.isSkipped),
      checks.filter((each) => each.isSkipped),
    ];
    const ready = [
      awaited.length > 0 && `Ready: ${names(awaited)}`,
      skipped.length > 0 && `skipped: ${names(skipped)}`,
    ];
    const otherwise = gate.spec.holdOpen ? 'it is held open' : 'it had timed out';
    const why = isReady ? ready.filter(Boolean).join('; ') : otherwise;
    return normal('GateOpened', `${gate.id} removed ${taint} after ${waited}; ${why}.`);
  }
  // Why an agent has no pod changes within a second of a join, so only its name is given.
  const earlier = current.phase === 'Queued' && earlierTaintIn(node.taints, gate);
  const awaited = earlier ? `${formatTaint(earlier)} to lift` : names(unready(checks)) || 'its agents';
  return normal('GateClosed', `${gate.id} holds the node with ${taint}, and waits for ${awaited}.`);
}

function eventsOf(change: Change, written: Written): EventText[] {
  const { node, plan, cluster } = written;
  const isIts = ({ gate }: GateOutcome): boolean => 'policy' in change && gate.id === change.policy;
  const outcome = plan.gates.find(isIts);
  const lacks = (): string[] => describeLacks(outcome?.checks, node, cluster);
  switch (change.type) {
    case 'gate-closed':
    case 'gate-opened':
    case 'gate-timed-out': {
      const wait = plan.waits.find(isIts);
      if (wait) return [gateEvent(change.type, wait, written)];
      const timeout = describeTimeout(change.policy, outcome?.deadline?.phase ?? '', lacks());
      return [warning('GateTimedOut', `After the reboot, ${timeout}. The node stays open.`)];
    }
    case 'gate-retried':
      return [
        normal(
          'TimeoutsRestarted',
          `The node has rebooted, so the agents of ${change.policy} get their timeouts once more.`,
        ),
      ];
    case 'gate-opened-by-hand':
      return [
        warning(
          'GateOpenedByHand',
          `Someone else removed ${formatTaint(change.taint)} while ${change.policy} still waited.`,
        ),
      ];
    case 'gate-closed-again': {
      const { policy, taint, closedFor } = change;
      const detail = closedFor === 'AgentUnready' ? `: ${lacks().join('; ')}` : '';
      const event = closedFor === 'AgentUnready' ? warning : normal;
      const verb = node.taints.some((each) => sameIdentity(each, taint)) ? 'keeps' : 'added';
      return [
        event(
          'GateClosed',
          `${policy} ${verb} ${formatTaint(taint)}, because ${CLOSED_FOR[closedFor]}${detail}.`,
        ),
      ];
    }
    case 'uncovered':
      return outcome ? coverageFindings(outcome, node, cluster).map(eventOf) : [];
    case 'taint-added': {
      const { taint, claimants } = change;
      const asks = taint.key === OUT_OF_SERVICE.key ? 'says that the machine is off' : 'asks for it';
      const why = ({ policy, rule, forcedBy }: Claimant): string =>
        rule === undefined
          ? `${policy} ${forcedBy ? FORCED[forcedBy] : asks}`
          : `rule ${JSON.stringify(rule)} of ${policy} matches`;
      const event = taint.effect === 'NoExecute' ? warning : normal;
      return [event('TaintAdded', `Added ${formatTaint(taint)}: ${claimants.map(why).join('; ')}.`)];
    }
    case 'taint-removed':
      return [
        normal(
          'TaintRemoved',
          `Removed ${formatTaint(change.taint)}: no longer wanted by ${change.owners.join(', ')}.`,
        ),
      ];
    case 'record-replaced':
      return [
        warning(
          'RecordReplaced',
          `${RECORD_ANNOTATION} was unreadable. Gates' clocks restart, and the other taints now count as someone else's.`,
        ),
      ];
  }
}

export function describeChanges(written: Written): EventText[] {
  return written.plan.changes
    .flatMap((change) => eventsOf(change, written))
    .map((event) => ({ ...event, message: oneLine(event.message) }));
}
