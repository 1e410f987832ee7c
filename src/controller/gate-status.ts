import type { Gate } from '../policy/gate-order.ts';
import { describeMatcher } from '../policy/matcher.ts';
import type { Toleration } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { absentAgents } from '../taints/agents.ts';
import type { ClusterView } from '../taints/cluster-view.ts';
import { inForce, remarksOn, type Remark, type Report } from './conditions.ts';
import type { FindingIndex } from './finding-index.ts';

export function gateCounts({ id }: Gate, findingIndex: FindingIndex) {
  return {
    nodesWaiting: findingIndex.count(id, 'waiting'),
    nodesTimedOut: findingIndex.count(id, 'timed-out'),
    nodesStranded: findingIndex.count(id, 'unselected', 'mismatch'),
  };
}

function setupProblems(gate: Gate, cluster: ClusterView, ownTolerations: readonly Toleration[]): Remark[] {
  const { spec, unknownAfter } = gate;
  const problems = absentAgents(gate, cluster).map((matcher) => ({
    reason: 'NoAgent',
    message: `No DaemonSet makes ${describeMatcher(matcher)}.`,
  }));
  if (firstUntolerated(ownTolerations, [spec.taint])) {
    const message = `taintkeeper's own pods do not tolerate ${formatTaint(spec.taint)}; add it to the chart's tolerations.`;
    problems.push({ reason: 'ControllerNotTolerating', message });
  }
  if (unknownAfter.length > 0)
    problems.push({
      reason: 'UnknownAfter',
      message: `after names no gate in force: ${unknownAfter.join(', ')}.`,
    });
  return problems;
}

export function gateReport(
  gate: Gate,
  cluster: ClusterView,
  findingIndex: FindingIndex,
  ownTolerations: readonly Toleration[],
): Report {
  const { id, spec } = gate;
  const taint = formatTaint(spec.taint);
  const remark = remarksOn(id, findingIndex);
  const active =
    spec.removal === 'External'
      ? `Agents tolerate ${taint}, and lift it.`
      : `Lifts ${taint} once the agents are Ready.`;
  const rehearsal = `Would open ${findingIndex.count(id, 'would-open')} of the nodes that have ${taint}.`;
  return {
    ready: inForce(spec.dryRun, spec.dryRun ? rehearsal : active),
    problems: [
      ...remark('mismatch', 'TaintMismatch', (detail) => `${detail} is not this gate's ${taint}`),
      ...remark(
        'unselected',
        'NodeNotSelected',
        (detail) => `${detail} is there, but no gate selects the node`,
      ),
      ...remark('no-agent', 'NoAgent', (detail) => `no DaemonSet of ${detail} targets the node`),
      ...remark('timed-out', 'TimedOut', () => 'the gate has timed out, and the taint stays'),
      ...setupProblems(gate, cluster, ownTolerations),
    ],
    fields: gateCounts(gate, findingIndex),
  };
}
