// Why a node is in its state at a gate. These name no node, pod or time, so that nodes can be grouped by them.
import { unready, type Check } from '../../gates/checks/check.ts';
import type { OpenPhase } from '../../gates/state.ts';
import { initializingTaint, remediatorTaint } from '../../model/known-taints.ts';
import type { NodeView } from '../../model/node.ts';
import type { Observed } from '../../model/observed.ts';
import { earlierTaintIn } from '../../policy/gate-order.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { waitOf, type GateOutcome, type WaitingGate } from '../../taints/plan-gates.ts';
import { oneLine } from '../text.ts';
import { describeAgents, describePod } from './waits.ts';

export const STRANDED_CAUSE = "the node has the gate's key, but no gate will remove that taint";
export const TAINT_OF_OTHER_GATE = 'another gate with the same taint has closed the node';
const DOWN = 'the node is down';

const NOT_APPLICABLE: Record<Extract<OpenPhase, { phase: 'NotApplicable' }>['why'], string> = {
  // The nodes that the gate's selector leaves out are not listed at all.
  NotSelected: 'it is a virtual node, which runs no DaemonSet',
  OtherTaint: "the node has the gate's key with another value or effect",
  NotInstalled: 'no agent of the gate is installed',
  NoAgent: 'an agent does not run on the node, because of its selectors or a taint',
  Skipped: 'no agent selects the node, and whenNoAgent is Skip',
};

/** The scheduler counts the cluster's nodes in its message, so each pod's differs. */
function withoutCounts(message: string): string {
  const [first = ''] = message.split('. ');
  return first.replace(/^\d+\/\d+ nodes are available: /, '').replaceAll(/(?<=^|, )\d+ /g, '');
}

function causesOfCheck(check: Check, node: NodeView, cluster: Observed): string[] {
  const { name, pod } = check;
  if (!pod) return describeAgents([check], node, cluster);
  const problem = pod.problem && (pod.isBound ? pod.problem : withoutCounts(pod.problem));
  return [`${name}: its pod ${describePod({ ...pod, problem })}`];
}

function causesOfWait(wait: WaitingGate, lacks: string[], node: NodeView): string[] {
  const { gate, current, opens, isReady } = wait;
  if (opens) return [gate.spec.dryRun ? 'the gate would open the node' : 'the taint is due to be removed'];
  if (isReady) return ['the agents are Ready, but something else keeps the taint, such as another gate'];
  const earlier = current.phase === 'Queued' && earlierTaintIn(node.taints, gate);
  if (earlier) return [`an earlier gate must remove ${formatTaint(earlier)} first`];
  // What a node reported before it went down says nothing of its agents now.
  if (node.isDown) return [DOWN];
  const inTheWay = initializingTaint(node.taints) ?? remediatorTaint(node.taints);
  if (inTheWay) return [`the node still has the taint ${inTheWay.key}`];
  if (lacks.length > 0) return lacks;
  return [
    gate.spec.removal === 'External'
      ? 'the agents are Ready, but have not removed their taint'
      : 'the agents are Ready, and must stay so for a while',
  ];
}

export function causesOf(outcome: GateOutcome, node: NodeView, cluster: Observed): string[] {
  const { current, checks } = outcome;
  if (current.phase === 'NotApplicable') return [NOT_APPLICABLE[current.why]];
  const lacks = unready(checks).flatMap((check) => causesOfCheck(check, node, cluster).map(oneLine));
  const wait = waitOf(outcome);
  if (wait) return causesOfWait(wait, lacks, node);
  if (node.isDown) return [DOWN];
  if (lacks.length > 0) return lacks;
  return [
    current.phase === 'Open'
      ? 'all that the gate awaits is Ready'
      : 'the agents are Ready again, and must stay so for a minute',
  ];
}
