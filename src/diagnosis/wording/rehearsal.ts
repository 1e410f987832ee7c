// The words for what a rehearsal finds, and for what it cannot see.
import { formatDuration } from '../../policy/duration.ts';
import { formatTaint, taintId } from '../../scheduling/taints.ts';
import { tolerationFor } from '../../scheduling/tolerations.ts';
import { nameOf } from '../../model/view.ts';
import type { LockedOut, RehearsalFinding, Unlifted } from '../rehearsal.ts';
import { someOf } from '../text.ts';
import { LAUNCH_LOOP } from './autoscalers.ts';
import type { Table } from './entry.ts';
import { onPolicy, tolerationLines } from './fixes.ts';
import { describeObstacle } from './obstacles.ts';
import { describeTimeout } from './waits.ts';
import { andVerdict } from './replacement.ts';

function newNode(groups: readonly string[]): string {
  return `A new node of ${someOf(groups)}`;
}

function describeUnlifted(cause: Unlifted): string {
  switch (cause.why) {
    case 'no-gate':
      return 'no gate covers it, and nobody is known to lift it';
    case 'no-agent':
      return `the agent of ${cause.preset}, which would lift it, does not start there`;
    case 'no-controller':
      return `the cloud controller ${someOf(cause.daemonSets)}, which would lift it, does not start there`;
    case 'nidhogg-waits':
      return `nidhogg lifts it once ${cause.daemonSet} is Ready, which does not start there`;
    case 'nidhogg-unseen':
      return 'no ConfigMap of nidhogg that was read names its DaemonSet';
    case 'invalid-gate':
      return 'the shared taint stays while an invalid gate may select the node';
    case 'dry-run':
      return `${cause.policy} is a dry run, which lifts nothing`;
    case 'unselected':
      return `${cause.policy} declares it but does not select the node`;
    case 'mismatch':
      return `${cause.policy} declares ${formatTaint(cause.declared)}`;
  }
}

function mendUnlifted(cause: Unlifted): string {
  switch (cause.why) {
    case 'no-gate':
      return cause.preset
        ? `# Add ${cause.preset} to the chart's presets.`
        : '# Add a StartupGate for it, with removal: External if its agent lifts it.';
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
      return `${onPolicy('edit', cause.policy)}  # take dryRun away`;
    case 'unselected':
      return `${onPolicy('edit', cause.policy)}  # widen its nodeSelector`;
    case 'mismatch':
      return `${onPolicy('edit', cause.policy)}  # make the gate and the pool agree`;
  }
}

function describeLockedOut({ deployment, lifts, group, obstacle, providesNetwork }: LockedOut): string {
  const job = lifts ? `lifts ${lifts.join(', ')}` : 'opens the gates';
  const network = providesNetwork ? ' Meanwhile no pod without hostNetwork starts.' : '';
  return `Deployment ${nameOf(deployment)}, which ${job}, finds no place. On a node of ${group} it ${describeObstacle(obstacle)}.${network}`;
}

function letIn({ lifts, obstacle, policy, taints }: LockedOut): string[] {
  if (obstacle.type !== 'taint')
    return [
      '# Widen its selector. Or, if it runs on a group that is not in the input, add a Node of that group.',
    ];
  const all = new Map([obstacle.taint, ...taints].map((taint) => [taintId(taint), taint]));
  return [
    ...(policy ? [`${onPolicy('edit', policy)}  # add the Deployment's pods to tolerate`] : []),
    `# ${policy ? 'Or add' : 'Add'} to ${lifts ? 'its pod template' : "the chart's values"}:`,
    ...tolerationLines([...all.values()].map((taint) => tolerationFor({ ...taint, value: undefined }))),
  ];
}

const PROBLEM = { severity: 'problem', check: 'nodes' } as const;
const NOTE = { severity: 'note', check: 'nodes' } as const;

export const REHEARSAL: Table<RehearsalFinding> = {
  'would-time-out': {
    ...PROBLEM,
    reason: 'TimedOut',
    message: ({ groups, policy, phase, waitsFor, afterMs, opens, verdict }) =>
      `${newNode(groups)} ${opens ? 'opens without its agents' : 'stays shut'}: ${describeTimeout(policy, phase, waitsFor, formatDuration(afterMs))}${andVerdict(verdict)}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # let what it waits for start, with tolerate, or leave these nodes out of its nodeSelector`,
    ],
  },
  'never-lifted': {
    ...PROBLEM,
    reason: 'TaintNeverLifted',
    message: ({ groups, taint, cause }) =>
      `${newNode(groups)} is stuck behind ${formatTaint(taint)}: ${describeUnlifted(cause)}.`,
    fix: ({ cause }) => [
      mendUnlifted(cause),
      ...(cause.why === 'no-controller' ? [] : ['# Or take the taint out of the pool.']),
    ],
  },
  'launch-loop': {
    ...PROBLEM,
    reason: 'LaunchLoop',
    message: ({ groups, taints }) =>
      `${newNode(groups)} gets ${taints.map(formatTaint).join(', ')} from taintNewNodes, but the NodePool does not list that, ${LAUNCH_LOOP}.`,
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
      `A cold start needs a node that registers while no replica answers, and so misses taintNewNodes. Until one does: ${describeLockedOut(finding)}`,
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
      `${newNode(groups)} is taken to get ${someOf(labels)} later, from an operator, ${isSeen ? 'as its running nodes have' : 'which a rehearsal cannot see'}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # if what sets the label, or what the agent needs, is held back, add that to tolerate`,
    ],
  },
  'label-may-come': {
    ...NOTE,
    reason: 'LabelUnseen',
    message: ({ groups, policy, labels }) =>
      `${newNode(groups)} lacks ${someOf(labels)}, which an agent of ${policy} selects. A rehearsal cannot see a label that an operator sets later.`,
    fix: () => [
      '# If something that starts behind the gate sets it, rehearse with a Node that has the label.',
    ],
  },
  'left-to-provider': {
    ...NOTE,
    reason: 'ProviderLabelAssumed',
    message: ({ groups, policy, labels }) =>
      `${newNode(groups)} is taken to suit ${policy} and its agents, but the pool leaves ${someOf(labels)} open, so it may launch one that does not.`,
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
      `${newNode(groups)} is taken to register with ${someOf(labels)}, which ${policy} selects. If an operator sets that later, the gate misses the node.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # select a label that the pool sets`],
  },
  'evidence-assumed': {
    ...NOTE,
    reason: 'EvidenceAssumed',
    message: ({ groups, policy, evidence, isLacking }) =>
      `${newNode(groups)} is taken to get ${evidence}, which ${policy} waits for and a rehearsal cannot see.` +
      (isLacking ? ' No running node there has it.' : ''),
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # if what provides it is held back, add that to tolerate`,
    ],
  },
  'windows-assumed': {
    ...NOTE,
    reason: 'WindowsAssumed',
    message: ({ groups, policy, agent }) =>
      `${newNode(groups)} runs Windows, where ${agent}, an agent of ${policy}, is taken to become Ready. It selects no OS, so its image may be for Linux only.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # if so, leave Windows out of its nodeSelector`],
  },
  'remover-assumed': {
    ...NOTE,
    reason: 'LifterAssumed',
    message: ({ groups, taint, remover }) =>
      `${newNode(groups)} is taken to lose ${formatTaint(taint)} by ${remover}, which a rehearsal does not run.`,
    fix: () => ['# To have it rehearsed, translate it to a gate:', 'taintkeeper init'],
  },
  'taint-unseen': {
    ...NOTE,
    reason: 'TaintUnseen',
    message: ({ groups, policy, taint }) =>
      `${newNode(groups)} may or may not come with ${formatTaint(taint)}, the taint of ${policy}: no Node there has it, but one that is open no longer would.`,
    fix: () => [
      '# If the pool sets it, rehearse with a Node that has it. If not, the gate holds nothing there.',
    ],
  },
};
