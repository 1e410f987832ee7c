// What a written plan has done, as Events.
import { formatDuration } from '../../policy/duration.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import type { Taint } from '../../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../../scheduling/taints.ts';
import { unready } from '../../gates/checks/checks.ts';
import type { NodeView } from '../../model/node.ts';
import type { GateOutcome } from '../../taints/gates.ts';
import { OUT_OF_SERVICE } from '../../model/known-taints.ts';
import type { Change, Claimant } from '../../model/outcomes.ts';
import type { Plan } from '../../taints/plan.ts';
import type { Finding } from '../findings.ts';
import { findingsInGap } from '../gates-on-node.ts';
import type { Observed } from '../observed.ts';
import { oneLine } from '../text.ts';
import { describe } from './table.ts';
import { CLOSED_FOR, describeAgents, describeTimeout, describeWaits } from './waits.ts';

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
  return warning(reason, `${message} Fix: ${fix.replaceAll(/^# /gm, '').replaceAll('\n', ' ')}`);
}

export function repairedEvent(taint: Taint): EventText {
  return normal('Repaired', `Sent through admission again, to tolerate ${formatTaint(taint)}.`);
}

function gateEvent(type: Change['type'], outcome: GateOutcome, { node, cluster, now }: Written): EventText {
  const { gate, opens, isReady, agents = [], deadline, heldBy } = outcome;
  const taint = formatTaint(outcome.taint);
  const waited = formatDuration(now - outcome.closedAt);
  const names = (list: typeof agents): string => list.map(({ name }) => name).join(', ');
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
      agents.filter((each) => !each.isSkipped),
      agents.filter((each) => each.isSkipped),
    ];
    const ready = [
      awaited.length > 0 && `Ready: ${names(awaited)}`,
      skipped.length > 0 && `skipped: ${names(skipped)}`,
    ];
    const why = isReady
      ? ready.filter(Boolean).join('; ')
      : gate.spec.holdOpen
        ? 'it is held open'
        : 'it had timed out';
    return normal('GateOpened', `${gate.id} removed ${taint} after ${waited}; ${why}.`);
  }
  // Why an agent has no pod changes within a second of a join, so only its name is given.
  const awaited = heldBy ? `${formatTaint(heldBy)} to lift` : names(unready(agents)) || 'its agents';
  return normal('GateClosed', `${gate.id} holds the node with ${taint}, and waits for ${awaited}.`);
}

function eventsOf(change: Change, written: Written): EventText[] {
  const { node, plan, cluster } = written;
  switch (change.type) {
    case 'gate-closed':
    case 'gate-opened':
    case 'gate-timed-out':
      return plan.gates
        .filter(({ gate, taint }) => gate.id === change.policy && sameIdentity(taint, change.taint))
        .map((outcome) => gateEvent(change.type, outcome, written));
    case 'gate-opened-by-hand':
      return [
        warning(
          'GateOpenedByHand',
          `Someone else removed ${formatTaint(change.taint)} while ${change.policy} still waited.`,
        ),
      ];
    case 'gate-closed-again': {
      const { policy, taint, closedFor = 'CatchUp' } = change;
      const lacks = describeAgents(
        plan.gaps.find(({ gate }) => gate.id === policy)?.agents ?? [],
        node,
        cluster,
      );
      const detail = closedFor === 'AgentUnready' ? `: ${lacks.join('; ')}` : '';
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
      return plan.gaps
        .filter(({ gate }) => gate.id === change.policy)
        .flatMap((gap) => findingsInGap(gap, node, cluster))
        .map(eventOf);
    case 'taint-added': {
      const { taint, claimants } = change;
      const asks = taint.key === OUT_OF_SERVICE.key ? 'says that the machine is off' : 'asks for it';
      const why = ({ policy, rule }: Claimant): string =>
        rule === undefined ? `${policy} ${asks}` : `rule ${JSON.stringify(rule)} of ${policy} matches`;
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
