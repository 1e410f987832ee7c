// The words for what a rehearsal finds, and for what it cannot see.
import { nameOf } from '../../model/view.ts';
import { formatDuration } from '../../policy/duration.ts';
import { distinctBy } from '../../scheduling/objects.ts';
import { formatTaint, taintId } from '../../scheduling/taints.ts';
import { tolerationFor } from '../../scheduling/tolerations.ts';
import type { LockedOut, RehearsalFinding, Unlifted } from '../rehearsal.ts';
import { someOf } from '../text.ts';
import { LAUNCH_LOOP } from './autoscalers.ts';
import type { Table } from './entry.ts';
import { onPolicy, tolerationLines } from './fixes.ts';
import { describeObstacle } from './obstacles.ts';
import { andVerdict } from './replacement.ts';
import { describeTimeout } from './waits.ts';

function newNode(groups: readonly string[]): string {
  return `A new node of ${someOf(groups)}`;
}

function describeCause(cause: Unlifted): string {
  switch (cause.why) {
    case 'no-gate':
      return 'no gate covers it, and nothing is known to remove it';
    case 'no-agent':
      return `the agent of ${cause.preset}, which would remove it, does not start there`;
    case 'no-controller':
      return `the cloud controller ${someOf(cause.daemonSets)}, which would remove it, does not start there`;
    case 'nidhogg-waits':
      return `nidhogg removes it once ${cause.daemonSet} is Ready, but that DaemonSet does not start there`;
    case 'nidhogg-unseen':
      return 'the taint belongs to nidhogg, but no nidhogg ConfigMap in the input names its DaemonSet';
    case 'invalid-gate':
      return 'the shared taint stays while an invalid gate may select the node';
    case 'dry-run':
      return `${cause.policy} is a dry run, which removes no taint`;
    case 'unselected':
      return `${cause.policy} declares it but does not select the node`;
    case 'mismatch':
      return `${cause.policy} declares ${formatTaint(cause.declared)}`;
  }
}

function fixFor(cause: Unlifted): string {
  switch (cause.why) {
    case 'no-gate':
      return cause.preset
        ? `# Add ${cause.preset} to the chart's presets.`
        : '# Add a StartupGate for it, with removal: External if its agent removes the taint.';
    case 'no-agent':
      return `# Install that agent, or let it onto these nodes. The preset ${cause.preset} gets it past the other gates.`;
    case 'no-controller':
      return "# Have the controller tolerate the gates' taints, or allow its repair.";
    case 'nidhogg-waits':
      return '# Let that DaemonSet onto these nodes. It must tolerate every startup taint there.';
    case 'nidhogg-unseen':
      return '# If nidhogg runs, add its ConfigMap to the input.';
    case 'invalid-gate':
      return '# Correct that gate, or delete it.';
    case 'dry-run':
      return `${onPolicy('edit', cause.policy)}  # remove dryRun`;
    case 'unselected':
      return `${onPolicy('edit', cause.policy)}  # widen its nodeSelector`;
    case 'mismatch':
      return `${onPolicy('edit', cause.policy)}  # make the gate and the pool agree`;
  }
}

function describeLockedOut({ deployment, lifts, group, obstacle, providesNetwork }: LockedOut): string {
  const job = lifts ? `removes ${lifts.join(', ')}` : 'opens the gates';
  const network = providesNetwork ? ' Meanwhile no pod without hostNetwork starts.' : '';
  return `Deployment ${nameOf(deployment)}, which ${job}, cannot be scheduled. On a node of ${group} it ${describeObstacle(obstacle)}.${network}`;
}

function letIn({ lifts, obstacle, policy, taints }: LockedOut): string[] {
  if (obstacle.type !== 'taint')
    return [
      '# Widen its selector. Or, if it runs on a group that is not in the input, add a Node of that group.',
    ];
  const all = distinctBy([obstacle.taint, ...taints], taintId);
  return [
    ...(policy ? [`${onPolicy('edit', policy)}  # add the Deployment's pods to tolerate`] : []),
    `# ${policy ? 'Or add' : 'Add'} to ${lifts ? 'its pod template' : "the chart's values"}:`,
    ...tolerationLines(all.map((taint) => tolerationFor({ ...taint, value: undefined }))),
  ];
}

const PROBLEM = { severity: 'problem', check: 'nodes' } as const;
const NOTE = { severity: 'note', check: 'nodes' } as const;

export const REHEARSAL: Table<RehearsalFinding> = {
  'would-time-out': {
    ...PROBLEM,
    reason: 'TimedOut',
    message: ({ groups, policy, phase, waitsFor, afterMs, opens, verdict }) =>
      `${newNode(groups)} ${opens ? 'opens without its agents' : 'stays closed'}: ${describeTimeout(policy, phase, waitsFor, formatDuration(afterMs))}${andVerdict(verdict)}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # add the pods that its agents need to tolerate, or leave these nodes out of its nodeSelector`,
    ],
  },
  'never-lifted': {
    ...PROBLEM,
    reason: 'TaintNeverLifted',
    message: ({ groups, taint, cause }) =>
      `${newNode(groups)} is stuck behind ${formatTaint(taint)}: ${describeCause(cause)}.`,
    fix: ({ cause }) => [
      fixFor(cause),
      ...(cause.why === 'no-controller' ? [] : ['# Or take the taint out of the pool.']),
    ],
  },
  'launch-loop': {
    ...PROBLEM,
    reason: 'LaunchLoop',
    message: ({ groups, taints }) =>
      `${newNode(groups)} gets ${taints.map(formatTaint).join(', ')} from taintNewNodes, but the NodePool does not list it in startupTaints, ${LAUNCH_LOOP}.`,
    fix: () => [
      "# Leave the pool out of the gate's nodeSelector.",
      "# Or list the taint in the pool's startupTaints, once the gate and its agents cover every node of the pool.",
    ],
  },
  'needs-initialized': {
    ...PROBLEM,
    reason: 'LabelComesAfterGate',
    message: ({ groups, policy }) =>
      `${newNode(groups)} gets karpenter.sh/initialized only after its startup taints have gone, but ${policy} or one of its agents selects that label.`,
    fix: () => ['# Select karpenter.sh/nodepool instead, which the node has from the start.'],
  },
  'key-too-long': {
    ...NOTE,
    reason: 'TaintKeyTooLong',
    message: ({ groups, taint }) =>
      `${newNode(groups)} cannot get ${taint.key} from its node group: EKS refuses a taint key of over 63 characters.`,
    fix: () => [
      "# Set taintNewNodes on the key's gate. Or give the taint to the kubelet, with --register-with-taints in the launch template.",
    ],
  },
  'locked-out': {
    ...PROBLEM,
    reason: 'ColdStartDeadlock',
    message: (finding) => `A cold start deadlocks: ${describeLockedOut(finding)}`,
    fix: letIn,
  },
  'locked-out-if-tainted': {
    ...NOTE,
    reason: 'ColdStartNeedsUntaintedNode',
    message: (finding) =>
      `A cold start works only if some node registers while taintkeeper is down, and so gets no taint from taintNewNodes. Otherwise: ${describeLockedOut(finding)}`,
    fix: letIn,
  },
  'locked-out-unpatched': {
    ...NOTE,
    reason: 'ColdStartNeedsWebhook',
    message: (finding) =>
      `A cold start deadlocks if pods are made while no replica answers: ${describeLockedOut(finding)}`,
    fix: (finding) => letIn({ ...finding, policy: undefined }),
  },
  'labels-assumed': {
    ...NOTE,
    reason: 'LabelAssumed',
    message: ({ groups, labels, isSeen }) =>
      `${newNode(groups)} is assumed to get ${someOf(labels)} later, from an operator. ${isSeen ? 'The running nodes have such labels' : 'plan cannot check this'}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # if the gate holds back that operator, or a pod that the agent needs, add it to tolerate`,
    ],
  },
  'label-may-come': {
    ...NOTE,
    reason: 'LabelUnseen',
    message: ({ groups, policy, labels }) =>
      `${newNode(groups)} lacks ${someOf(labels)}, which an agent of ${policy} selects. plan cannot see a label that an operator sets later.`,
    fix: () => [
      '# If a pod sets the label while the gate is closed, run plan with a Node that has the label.',
    ],
  },
  'left-to-provider': {
    ...NOTE,
    reason: 'ProviderLabelAssumed',
    message: ({ groups, policy, labels }) =>
      `${newNode(groups)} is assumed to match the selectors of ${policy} and its agents. But the pool does not list the values of ${someOf(labels)}, so it may launch a node that does not match.`,
    fix: () => ["# List the values that the agents run on in the NodePool's requirements."],
  },
  'would-also-roll': {
    ...NOTE,
    reason: 'WouldAlsoRoll',
    message: ({ daemonSets }) => `${daemonSets.join(', ')} would also roll, once, to gain tolerations.`,
    fix: () => ['# To choose the moment, add the tolerations to their manifests beforehand.'],
  },
  'selects-late-label': {
    ...NOTE,
    reason: 'GateSelectsLateLabel',
    message: ({ groups, policy, labels }) =>
      `${newNode(groups)} is assumed to register with ${someOf(labels)}, which ${policy} selects. If an operator sets that later, the gate misses the node.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # select a label that the pool sets`],
  },
  'evidence-assumed': {
    ...NOTE,
    reason: 'EvidenceAssumed',
    message: ({ groups, policy, evidence, isLacking }) =>
      `${newNode(groups)} is assumed to get ${evidence}, which ${policy} waits for. plan cannot check this.` +
      (isLacking ? ' No running node there has it.' : ''),
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # if the gate holds back the pod that provides it, add that pod to tolerate`,
    ],
  },
  'windows-assumed': {
    ...NOTE,
    reason: 'WindowsAssumed',
    message: ({ groups, policy, agent }) =>
      `${newNode(groups)} runs Windows, where ${agent}, an agent of ${policy}, is assumed to become Ready. It selects no OS, so its image may be for Linux only.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # if so, leave Windows out of its nodeSelector`],
  },
  'remover-assumed': {
    ...NOTE,
    reason: 'LifterAssumed',
    message: ({ groups, taint, remover }) =>
      `${newNode(groups)} has ${formatTaint(taint)}, and ${remover} is assumed to remove it. plan cannot check this.`,
    fix: () => ['# For plan to check it, translate it to a gate:', 'taintkeeper init'],
  },
  'taint-unseen': {
    ...NOTE,
    reason: 'TaintUnseen',
    message: ({ groups, policy, taint }) =>
      `${newNode(groups)} may or may not register with ${formatTaint(taint)}, the taint of ${policy}. No Node of the group has it, but an open node would have lost it already.`,
    fix: () => [
      '# If the pool sets it, run plan with a Node that has it. If not, the gate holds no node there.',
    ],
  },
};
