// Findings on one node, where a policy cannot make the change that it asks for.
import { formatTaint } from '../../scheduling/taints.ts';
import { nameOf } from '../../model/view.ts';
import type { DrainObstacle, PlanFinding } from '../../model/outcomes.ts';
import type { NodeFinding } from '../findings.ts';
import { kubectl } from '../text.ts';
import type { Table } from './entry.ts';
import { explainCommand, onPolicy, ownTolerationAdvice, ownTolerationFix, untaint } from './fixes.ts';

type HeldBack = Extract<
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
      `${policy} is held back on ${node}: ${formatTaint(taint)} would evict ${nameOf(pod)}, taintkeeper's last replica, and then nothing could remove the taint.`,
    fix: ({ node, pod }) => [
      '# Make sure that taintkeeper can run on another node, and then move the replica there:',
      kubectl('cordon', node),
      kubectl('-n', pod.namespace, 'delete', 'pod', pod.name),
    ],
  },
  'last-usable-node': {
    ...PROBLEM,
    reason: 'LastReplica',
    message: ({ node, policy, taint }) =>
      `${policy} is held back on ${node}: with ${formatTaint(taint)} there, a new replica of taintkeeper would have no node to run on, and then nothing could remove the taint. ${ownTolerationAdvice(taint)}`,
    fix: ownTolerationFix,
  },
  'closing-over-budget': {
    ...PROBLEM,
    reason: 'BudgetExhausted',
    check: 'coverage',
    message: ({ node, policy, limit }) =>
      `Node ${node} stays open with an unready agent of ${policy}, because the limit closeAgain.maxNodes (${limit}) is reached.`,
    fix: ({ node, policy }) => [
      explainCommand(node),
      `${onPolicy('edit', policy)}  # raise closeAgain.maxNodes, or fix the agent`,
    ],
  },
  'over-budget': {
    ...PROBLEM,
    reason: 'BudgetExhausted',
    message: ({ node, policy, limit }) =>
      `${policy} is held back on ${node}: the NoExecute taint waits, because the limit maxNoExecuteNodes (${limit}) is reached.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # raise maxNoExecuteNodes, or fix the nodes that have the taint`,
    ],
  },
  'would-evict': {
    ...PROBLEM,
    reason: 'WaitingForPods',
    message: ({ node, policy, pod, taint }) =>
      `${policy} is held back on ${node}: ${pod ? `pod ${pod} does not tolerate ${formatTaint(taint)} yet` : "taintkeeper is still reading the node's pods"}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # or recreate the pod, which gives it the toleration`,
    ],
  },
  conflict: {
    ...PROBLEM,
    reason: 'TaintConflict',
    message: ({ node, policy, taint }) =>
      `${policy} is held back on ${node}: ${formatTaint(taint)} was added by someone else, so taintkeeper does not change it.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # use another key, or stop whatever else sets this taint`,
    ],
  },
  unknown: {
    ...PROBLEM,
    reason: 'NodesUnknown',
    message: ({ node, policy, rule, cause }) =>
      `${policy} is held back on ${node}, whose taints stay as they are, because rule ${JSON.stringify(rule)} cannot be evaluated: ${cause}.`,
    fix: ({ policy }) => [onPolicy('edit', policy)],
  },
  'remediation-conflict': {
    ...PROBLEM,
    reason: 'TaintConflict',
    check: 'policies',
    message: ({ node, policy, taint }) =>
      `${policy} is not Ready: someone else put ${formatTaint(taint)} on ${node}, and taintkeeper does not change it.`,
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
      `${policy} has fenced: true, but ${node} is Ready, so the node does not get the out-of-service taint.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # set fenced to false, unless the machine is off`],
  },
  'fenced-but-returned': {
    ...PROBLEM,
    reason: 'NodeReturned',
    message: ({ node, policy }) =>
      `${policy} has fenced: true, but ${node} has come back since that was set.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # if the machine is off again, set fenced to false and then to true`,
    ],
  },
};
