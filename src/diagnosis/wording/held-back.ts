// Findings on one node, where a policy does not get its way.
import { formatTaint } from '../../scheduling/taints.ts';
import { nameOf } from '../../model/view.ts';
import type { DrainObstacle, PlanFinding } from '../../model/outcomes.ts';
import type { NodeFinding } from '../findings.ts';
import { kubectl } from '../text.ts';
import type { Table } from './entry.ts';
import { explainCommand, onPolicy, ownTolerationAdvice, ownTolerationFix, untaint } from './fixes.ts';

export type HeldBack = Extract<
  NodeFinding,
  {
    type:
      | Exclude<
          PlanFinding['type'],
          'mismatch' | 'unselected' | 'held-by-invalid-gate' | 'no-room-for-record' | DrainObstacle['type']
        >
      | 'closing-over-budget';
  }
>;

const PROBLEM = { severity: 'problem', check: 'rules' } as const;

export const HELD_BACK: Table<HeldBack> = {
  'last-replica': {
    ...PROBLEM,
    reason: 'LastReplica',
    message: ({ node, policy, taint, pod }) =>
      `${policy} is held back on ${node}: ${formatTaint(taint)} would evict ${nameOf(pod)}, taintkeeper's last replica, and nothing could undo it.`,
    fix: ({ node, pod }) => [
      '# Make sure that another node fits taintkeeper, and then move the replica there:',
      kubectl('cordon', node),
      kubectl('-n', pod.namespace, 'delete', 'pod', pod.name),
    ],
  },
  'last-usable-node': {
    ...PROBLEM,
    reason: 'LastReplica',
    message: ({ node, policy, taint }) =>
      `${policy} is held back on ${node}: with ${formatTaint(taint)} there, a new replica of taintkeeper would have no node, and nothing could undo it. ${ownTolerationAdvice(taint)}`,
    fix: ownTolerationFix,
  },
  'closing-over-budget': {
    ...PROBLEM,
    reason: 'BudgetExhausted',
    check: 'coverage',
    message: ({ node, policy, limit }) =>
      `Node ${node} stays open with an unready agent of ${policy}, because closeAgain.maxNodes allows ${limit}.`,
    fix: ({ node, policy }) => [
      explainCommand(node),
      `${onPolicy('edit', policy)}  # raise it, or fix the agent`,
    ],
  },
  'over-budget': {
    ...PROBLEM,
    reason: 'BudgetExhausted',
    message: ({ node, policy, limit }) =>
      `${policy} is held back on ${node}: NoExecute waits, because maxNoExecuteNodes allows ${limit}.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # raise it, or mend the nodes that have the taint`],
  },
  'would-evict': {
    ...PROBLEM,
    reason: 'WaitingForPods',
    message: ({ node, policy, pod, taint }) =>
      `${policy} is held back on ${node}: ${pod ? `pod ${pod} does not tolerate ${formatTaint(taint)} yet` : 'its pods are being looked up'}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # or recreate the pod, which gives it the toleration`,
    ],
  },
  conflict: {
    ...PROBLEM,
    reason: 'TaintConflict',
    message: ({ node, policy, taint }) =>
      `${policy} is held back on ${node}: ${formatTaint(taint)} is someone else's, and is left as it is.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # or have the other writer give the taint up`],
  },
  unknown: {
    ...PROBLEM,
    reason: 'NodesUnknown',
    message: ({ node, policy, rule, cause }) =>
      `${policy} is held back on ${node}, whose taints stay as they are: rule ${JSON.stringify(rule)}: ${cause}.`,
    fix: ({ policy }) => [onPolicy('edit', policy)],
  },
  'remediation-conflict': {
    ...PROBLEM,
    reason: 'TaintConflict',
    check: 'policies',
    message: ({ node, policy, taint }) =>
      `${policy} is not Ready: someone else put ${formatTaint(taint)} on ${node}. It is left as it is.`,
    fix: ({ node, taint }) => [`${untaint(node, taint)}  # taintkeeper then adds its own`],
  },
  'remediation-queued': {
    ...PROBLEM,
    reason: 'Waiting',
    check: 'policies',
    message: ({ node, policy, limit }) =>
      `${policy} waits its turn for ${node}: ${limit === 'control-plane' ? 'another control-plane node is in remediation' : `--max-remediations allows ${limit} at a time`}.`,
    fix: () => ["# Finish another remediation, or raise the chart's maxRemediations."],
  },
  'fenced-but-ready': {
    ...PROBLEM,
    reason: 'NodeIsReady',
    message: ({ node, policy }) =>
      `${policy} is fenced, but ${node} is Ready, so it is not marked out of service.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # set fenced to false, unless the machine is off`],
  },
  'fenced-but-returned': {
    ...PROBLEM,
    reason: 'NodeReturned',
    message: ({ node, policy }) => `${policy} is fenced, but ${node} has come back since.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # to fence it again, set fenced to false and then to true`,
    ],
  },
};
