// Findings on one node.
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { tolerationFor } from '../../scheduling/tolerations.ts';
import { nameOf } from '../../model/view.ts';
import type { KeptOff, NodeFinding } from '../findings.ts';
import { kubectl, someOf } from '../text.ts';
import type { Table } from './entry.ts';
import { explainCommand, FATES, onPolicy, readmit, throughOwner, tolerationLines, untaint } from './fixes.ts';
import { DRAINS } from './drains.ts';
import { HELD_BACK } from './held-back.ts';
import { describeExcluded, describeKeptOff, describeTimeout } from './waits.ts';
import { andVerdict } from './replacement.ts';
import { MAX_REPLACEMENTS } from '../../gates/replace.ts';

function letOn({ daemonSet: { namespace, name, owner }, obstacle }: KeptOff): string[] {
  const edit = kubectl('-n', namespace, 'edit', 'daemonset', name);
  if (obstacle.type !== 'taint')
    return [`${edit}  # if it should run there, change its selector or the node's labels`];
  if (owner) return throughOwner(owner, [tolerationFor(obstacle.taint)]);
  return [`${edit}  # if it should run there, add:`, ...tolerationLines([tolerationFor(obstacle.taint)])];
}

function letOnFirst([first]: readonly KeptOff[]): string[] {
  return first ? letOn(first) : ['# Install the agent.'];
}

function leaveOut(policy: string): string {
  return `${onPolicy('edit', policy)}  # if such nodes need no agent, exclude them in the gate's nodeSelector`;
}

function waitsAndIsKeptOff(finding: KeptOff & { node: string; policy: string }): string {
  return `Node ${finding.node} waits for ${finding.policy}, and ${describeKeptOff(finding)}.`;
}

function isStuck({
  node,
  policy,
  phase,
  waitsFor,
  verdict,
}: Extract<NodeFinding, { type: 'timed-out' | 'overdue' }>): string {
  return `Node ${node} is stuck: ${describeTimeout(policy, phase, waitsFor)}${andVerdict(verdict)}.`;
}

const UNCOVERED = {
  timeout: 'was opened by a timeout',
  hand: 'was opened by hand',
  'held-open': 'was opened by holdOpen',
  missed:
    'was not tainted when it registered, and adding the NoExecute taint now would evict its pods, so it is open',
  rule: 'is open',
  lost: 'has been open for longer than readinessTimeout',
  unready: 'has been open for longer than readinessTimeout',
};

const PROBLEM = { severity: 'problem', check: 'nodes' } as const;

export const NODES: Table<NodeFinding> = {
  'write-refused': {
    ...PROBLEM,
    reason: 'WriteRefused',
    message: ({ node, cause }) =>
      `Node ${node} cannot be changed, because taintkeeper's write to it fails: ${cause}`,
    fix: () => [
      '# Allow the write in the webhook, admission policy or RBAC role that refuses it. taintkeeper keeps trying.',
      "# If the platform forbids removing a node pool's taint, as AKS does, remove the taint from the pool and set taintNewNodes.",
    ],
  },
  'no-room-for-record': {
    ...PROBLEM,
    reason: 'WriteRefused',
    message: ({ node }) =>
      `Node ${node} has no room for taintkeeper's annotation (metadata.annotations: Too long). Its gates still open and time out, but it gets no new taint.`,
    fix: ({ node }) => [
      `${kubectl('edit', 'node', node)}  # remove some annotations: the limit for all of them is 256 KiB`,
    ],
  },
  contested: {
    ...PROBLEM,
    reason: 'TaintContested',
    message: ({ node, policy, taint, wanted }) =>
      `Node ${node} is also changed by another controller, which keeps ${wanted === 'added' ? 'removing' : 'putting back'} ${formatTaint(taint)}, so ${policy} backs off.`,
    fix: ({ node }) => [
      `${kubectl('get', 'node', node, '--show-managed-fields', '-o', 'yaml')}  # the manager of f:taints is that controller; stop it from changing this taint`,
    ],
  },
  mismatch: {
    ...PROBLEM,
    reason: 'TaintMismatch',
    message: ({ node, policy, taint, declared }) =>
      `Node ${node} is stuck: it has ${formatTaint(taint)}, but the taint of ${policy} is ${formatTaint(declared)}, so nothing removes it.`,
    fix: ({ node, taint }) => [`${untaint(node, taint)}  # and make the node pool and the gate agree`],
  },
  unselected: {
    ...PROBLEM,
    reason: 'NodeNotSelected',
    message: ({ node, policy, taint }) =>
      `Node ${node} is stuck: ${policy} declares ${formatTaint(taint)} but does not select the node, so nothing removes the taint.`,
    fix: ({ node, taint }) => [`${untaint(node, taint)}  # and make the node pool and the gate agree`],
  },
  'held-by-invalid-gate': {
    ...PROBLEM,
    reason: 'HeldByInvalidGate',
    message: ({ node, policy, taint }) =>
      `Node ${node} is stuck: ${policy} is invalid and might apply to this node, so ${formatTaint(taint)} stays.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # correct the gate, or delete it`],
  },
  'gate-removed': {
    ...PROBLEM,
    reason: 'GateRemoved',
    message: ({ node, policy, taint, fate }) =>
      `Node ${node} is stuck: ${formatTaint(taint)} was the taint of ${policy}, which ${FATES[fate]}, so nothing removes the taint.`,
    fix: ({ node, taint }) => [
      `${untaint(node, taint)}  # and remove the taint from the node pool, or restore the gate`,
    ],
  },
  'replacements-paused': {
    ...PROBLEM,
    reason: 'ReplacementsPaused',
    message: ({ policy, pool }) =>
      `${policy} has stopped replacing nodes of the NodePool ${pool}: ${MAX_REPLACEMENTS} were replaced and none has opened. It resumes when a node of the pool opens, or when the gate is edited.`,
    fix: ({ node, policy }) => [
      `${explainCommand(node)}  # the agent is probably broken on every node`,
      `${onPolicy('edit', policy)}  # any change to its spec allows ${MAX_REPLACEMENTS} more replacements`,
    ],
  },
  'no-agent': {
    ...PROBLEM,
    reason: 'NoAgent',
    check: 'agents',
    message: ({ node, policy, matcher, excluded, heldBack }) =>
      `Node ${node} waits for ${policy}, but ${describeExcluded(matcher, excluded)}.` +
      (heldBack.length > 0
        ? ` A gate's taint also keeps these DaemonSets off the node: ${someOf(heldBack)}.`
        : ''),
    fix: ({ policy, taint, excluded, heldBack, poolSetsTaint }) => [
      ...(heldBack.length > 0
        ? [`${onPolicy('edit', policy)}  # if one of those sets the missing label, add it to tolerate`]
        : []),
      ...letOnFirst(excluded),
      leaveOut(policy),
      ...(poolSetsTaint ? [`# Then remove ${taint.key} from their node pool too, or they stay closed.`] : []),
    ],
  },
  'pod-refused': {
    ...PROBLEM,
    reason: 'AgentPodRefused',
    check: 'agents',
    message: ({ node, policy, daemonSet, refusal }) =>
      `Node ${node} waits for ${policy}, but the pod of ${nameOf(daemonSet)} is refused: ${refusal}`,
    fix: ({ daemonSet: { namespace, name } }) => [
      `${kubectl('-n', namespace, 'describe', 'daemonset', name)}  # change the quota or admission policy that refuses the pod`,
    ],
  },
  'kept-off': {
    ...PROBLEM,
    reason: 'KeptOffByTaint',
    check: 'agent-tolerations',
    message: (finding) =>
      waitsAndIsKeptOff(finding) +
      (finding.isCloudController
        ? ' The node is not initialised, and that DaemonSet may be its cloud controller.'
        : ''),
    fix: letOn,
  },
  'timed-out': {
    ...PROBLEM,
    reason: 'TimedOut',
    message: isStuck,
    fix: ({ node, taint }) => [
      explainCommand(node),
      `${untaint(node, taint)}  # opens the node without the agent`,
    ],
  },
  overdue: {
    ...PROBLEM,
    reason: 'TimedOut',
    message: isStuck,
    fix: ({ node, taint, hasAgent }) =>
      hasAgent
        ? [
            explainCommand(node),
            '# The agent removes this taint itself; taintkeeper does not. Fix the agent, or the component that removes its taint.',
          ]
        : [
            `# If the node needs no such agent, remove ${taint.key} from its node pool, and then:`,
            untaint(node, taint),
          ],
  },
  blocked: {
    ...PROBLEM,
    reason: 'Blocked',
    message: ({ node, policy, remediator }) =>
      `Node ${node} has ${remediator ? `had ${formatTaint(remediator)}` : 'been down'} for longer than both timeouts of ${policy}, whose agents cannot start there.`,
    fix: ({ node, remediator }) => [
      `${kubectl('describe', 'node', node)}  # ${remediator ? 'finish or cancel its remediation' : 'bring it back, or delete it'}`,
    ],
  },
  uncovered: {
    ...PROBLEM,
    reason: 'Uncovered',
    check: 'coverage',
    message: ({ node, policy, cause, isCrashLooping, lacks }) =>
      isCrashLooping && (cause === 'lost' || cause === 'unready')
        ? `Node ${node} is open, and an agent of ${policy} has been in a crash loop: ${lacks.join('; ')}.`
        : `Node ${node} ${UNCOVERED[cause]} without the agents of ${policy}: ${lacks.join('; ')}.`,
    fix({ node, policy, rules, excluded }) {
      if (rules.length > 0)
        return [
          `${onPolicy('edit', policy)}  # add NodeTaintRule to agentsTolerate`,
          ...rules.map((rule) => `${onPolicy('edit', rule)}  # or add the agent to tolerate`),
        ];
      const cordon = `${kubectl('cordon', node)}  # keeps new workloads off until the agent is fixed`;
      return excluded ? [...letOnFirst(excluded), leaveOut(policy)] : [explainCommand(node), cordon];
    },
  },
  'record-unreadable': {
    ...PROBLEM,
    reason: 'RecordUnreadable',
    message: ({ node }) =>
      `Node ${node} has an unreadable annotation ${RECORD_ANNOTATION}, so taintkeeper cannot tell which taints it added.`,
    fix: ({ node }) => [kubectl('annotate', 'node', node, `${RECORD_ANNOTATION}-`)],
  },
  'kept-off-by-pool': {
    severity: 'note',
    reason: 'KeptOffByTaint',
    check: 'agent-tolerations',
    message: waitsAndIsKeptOff,
    fix: letOn,
  },
  'awaits-repair': {
    severity: 'note',
    reason: 'RepairPending',
    check: 'agent-tolerations',
    message: (finding) => `${waitsAndIsKeptOff(finding)} The leader will add the toleration.`,
    fix: ({ policy, daemonSet }) => [
      `${readmit(daemonSet, policy)}  # to repair it now, which restarts its pods`,
    ],
  },
  'being-deleted': {
    severity: 'note',
    reason: 'NodeBeingDeleted',
    check: 'nodes',
    message: ({ node, policy }) =>
      `Node ${node} is being deleted, so it does not matter that it waits for ${policy}.`,
    fix: ({ node }) => [
      `${kubectl('describe', 'node', node)}  # if the Node stays, look at its finalizers and its pods`,
    ],
  },
  'not-covered': {
    severity: 'note',
    reason: 'NotCovered',
    check: 'coverage',
    message: ({ node, policy, lacks }) => `Node ${node} gets no agent of ${policy}: ${lacks.join('; ')}.`,
    fix: ({ policy, excluded }) => [...letOnFirst(excluded), leaveOut(policy)],
  },
  ...HELD_BACK,
  ...DRAINS,
};
