// What a written plan has done, as Events.
import { formatDuration } from '../../policy/duration.ts';
import { earlierTaintIn } from '../../policy/gate-order.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import { isSharedTaint } from '../../policy/shared-taint.ts';
import type { Taint } from '../../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../../scheduling/taints.ts';
import { allReadySince, unready, type Check } from '../../gates/checks/check.ts';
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
  // A healthy drain waits for these too.
  if (finding.type === 'volumes-attached' || finding.type === 'paced-by-budget')
    return normal(reason, message);
  return warning(
    reason,
    `${message} Fix: ${fix
      .replaceAll(/^# /gm, '')
      .replaceAll(/ {2}# (.*)/g, ' ($1)')
      .replaceAll('\n', ' ')}`,
  );
}

export function replacedEvent(policy: string, { pool, count }: Replacement): EventText {
  const tally = `This is replacement ${Math.max(count, 1)} in the NodePool ${pool}. Replacements pause after ${MAX_REPLACEMENTS}, unless a node opens.`;
  return warning(
    'DeletedForReplacement',
    `${policy} timed out, so the Node was deleted for Karpenter to replace. ${tally}`,
  );
}

export function notReplacedEvent(cause: string): EventText {
  return warning('ReplacementFailed', `The Node could not be deleted: ${cause}`);
}

export function repairedEvent(taint: Taint): EventText {
  return normal(
    'Repaired',
    `Sent the DaemonSet through the webhook again, to add a toleration for ${formatTaint(taint)}.`,
  );
}

const FORCED = {
  forceAfter: 'stops waiting for the drain, because forceAfter has passed',
  NotReady: 'stops waiting for the drain, because the node has not been Ready for a minute',
};

function names(checks: readonly Check[]): string {
  return [...new Set(checks.map(({ name }) => name))].join(', ');
}

function timeoutEvent(outcome: WaitingGate, { node, cluster, now }: Written): EventText {
  const { gate, current, opens, deadline, taint } = outcome;
  const waited = formatDuration(now - current.since);
  const timeout = describeTimeout(
    gate.id,
    deadline?.phase ?? '',
    describeWaits(outcome, node, cluster),
    waited,
  );
  return warning('GateTimedOut', `${timeout}. ${formatTaint(taint)} ${opens ? 'is removed' : 'stays'}.`);
}

/** Undefined where there is only one, or all were Ready at once. */
function slowestOf(checks: readonly Check[]): string | undefined {
  const lastAt = allReadySince(checks);
  const last = checks.filter(({ readySince }) => readySince === lastAt);
  return names(last) === names(checks) ? undefined : `slowest: ${names(last)}`;
}

function whyOpened(waits: readonly WaitingGate[]): string {
  const checks = waits.flatMap((wait) => (wait.isReady && wait.checks) || []);
  const [awaited, skipped] = [
    checks.filter((each) => !each.isSkipped),
    checks.filter((each) => each.isSkipped),
  ];
  const others = waits
    .filter(({ isReady }) => !isReady)
    .map(
      ({ gate }) =>
        `${waits.length > 1 ? gate.id : 'it'} ${gate.spec.holdOpen ? 'is held open' : 'had timed out'}`,
    );
  return [
    // First, because a long message is cut.
    slowestOf(awaited),
    awaited.length > 0 && `Ready: ${names(awaited)}`,
    skipped.length > 0 && `skipped: ${names(skipped)}`,
    ...others,
  ]
    .filter(Boolean)
    .join('; ');
}

/** Why an agent has no pod changes within a second of a join, so only its name is given. */
function awaitedBy(waits: readonly WaitingGate[], node: NodeView): string {
  const awaited = waits.flatMap(({ gate, current, checks }) => {
    const earlier = current.phase === 'Queued' && earlierTaintIn(node.taints, gate);
    return earlier ? `${formatTaint(earlier)} to be removed` : unready(checks).map(({ name }) => name);
  });
  return [...new Set(awaited)].join(', ') || (waits.length > 1 ? 'their agents' : 'its agents');
}

/** `policies` are the gates that the Event speaks for. */
function eventsOf(change: Change, policies: readonly string[], written: Written): EventText[] {
  const { node, plan, cluster, now } = written;
  const isIts = ({ gate }: GateOutcome): boolean => policies.includes(gate.id);
  const [outcome, waits] = [plan.gates.find(isIts), plan.waits.filter(isIts)];
  const lacks = (): string[] => describeLacks(outcome?.checks, node, cluster);
  const gates = policies.join(', ');
  const s = policies.length > 1 ? '' : 's';
  switch (change.type) {
    case 'gate-closed':
      return [
        normal(
          'GateClosed',
          `${gates} hold${s} the node with ${formatTaint(change.taint)}, and wait${s} for ${awaitedBy(waits, node)}.`,
        ),
      ];
    case 'gate-opened': {
      const waited = formatDuration(now - Math.min(now, ...waits.map(({ current }) => current.since)));
      return [
        normal(
          'GateOpened',
          `${gates} removed ${formatTaint(change.taint)} after ${waited}; ${whyOpened(waits)}.`,
        ),
      ];
    }
    case 'gate-timed-out': {
      if (waits[0]) return [timeoutEvent(waits[0], written)];
      const timeout = describeTimeout(change.policy, outcome?.deadline?.phase ?? '', lacks());
      return [warning('GateTimedOut', `After the reboot, ${timeout}. The node stays open.`)];
    }
    case 'ungated':
      return [
        normal('TaintRemoved', `Removed ${formatTaint(change.taint)}: no gate keeps this node closed.`),
      ];
    case 'gate-retried':
      return [
        normal(
          'TimeoutsRestarted',
          `The node has rebooted, so the agents of ${change.policy} get their full timeouts once more.`,
        ),
      ];
    case 'gate-opened-by-hand':
      return [
        warning(
          'GateOpenedByHand',
          `Someone else removed ${formatTaint(change.taint)} while ${gates} still waited.`,
        ),
      ];
    case 'gate-closed-again': {
      const { taint, closedFor } = change;
      const detail = closedFor === 'AgentUnready' ? `: ${lacks().join('; ')}` : '';
      const event = closedFor === 'AgentUnready' ? warning : normal;
      const verb = node.taints.some((each) => sameIdentity(each, taint)) ? `keep${s}` : 'added';
      return [
        event(
          'GateClosed',
          `${gates} ${verb} ${formatTaint(taint)}, because ${CLOSED_FOR[closedFor]}${detail}.`,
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
      return [normal('TaintRemoved', `Removed ${formatTaint(change.taint)}: no longer wanted by ${gates}.`)];
    case 'record-replaced':
      return [
        warning(
          'RecordReplaced',
          `${RECORD_ANNOTATION} was unreadable, so taintkeeper replaced it. The gates' timeouts start again. taintkeeper no longer knows which other taints it added, and will not remove them.`,
        ),
      ];
  }
}

function policiesOf(change: Change): string[] {
  if (change.type === 'taint-removed') return change.owners;
  return 'policy' in change ? [change.policy] : [];
}

/** What the gates on the shared taint do together is one Event. A failure stays each gate's own. */
function eventKey(change: Change): Change | string {
  const closedFor = 'closedFor' in change ? change.closedFor : '';
  const isFailure = change.type === 'gate-timed-out' || closedFor === 'AgentUnready';
  return 'taint' in change && isSharedTaint(change.taint) && !isFailure
    ? `${change.type} ${change.taint.key} ${closedFor}`
    : change;
}

export function describeChanges(written: Written): EventText[] {
  const { changes } = written.plan;
  const keys = changes.map(eventKey);
  return changes
    .flatMap((change, index) => {
      const same = changes.filter((_, other) => keys[other] === keys[index]);
      return same[0] === change ? eventsOf(change, same.flatMap(policiesOf), written) : [];
    })
    .map((event) => ({ ...event, message: oneLine(event.message) }));
}
