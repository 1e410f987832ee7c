// The words for findings about one pod.
import { IGNORE_LABEL, REPAIR_MANAGER } from '../../policy/names.ts';
import type { Requirement, Term } from '../../scheduling/objects.ts';
import type { Addition } from '../../admission/actions.ts';
import type { PodFinding, PodRef } from '../pod.ts';
import { kubectl, shellCommand, someOf } from '../text.ts';
import type { Table } from './entry.ts';
import { describeObstacle, formatToleration } from './obstacles.ts';
import { throughOwner } from './fixes.ts';

function formatRequirement({ key, operator, values }: Requirement): string {
  return `${key} ${operator}${values?.length ? ` (${values.join(',')})` : ''}`;
}

function formatTerm({ matchExpressions, matchFields }: Term): string {
  return [...(matchExpressions ?? []), ...(matchFields ?? [])].map(formatRequirement).join(' and ');
}

export function describeAddition(addition: Addition): string {
  if (addition.type === 'toleration') return `toleration ${formatToleration(addition.toleration)}`;
  if (addition.type === 'nodeSelector') return `nodeSelector ${addition.key}=${addition.value}`;
  return `node affinity ${addition.terms.map(formatTerm).join(', or ')}`;
}

function listed(missing: readonly Addition[]): string {
  return missing.map((each) => `the ${describeAddition(each)} of ${each.policy}`).join(', ');
}

function recreate({ namespace, name, isOwned }: PodRef): string[] {
  return isOwned
    ? [
        `${kubectl('-n', namespace, 'delete', 'pod', name)}  # the webhook patches the new pod, if taintkeeper is running`,
      ]
    : [
        '# Delete the pod and create it again while taintkeeper is running. It has no controller to recreate it.',
      ];
}

export const PODS: Table<PodFinding> = {
  'pod-static': {
    reason: 'StaticPod',
    severity: 'note',
    check: 'webhook',
    message: () => 'The pod mirrors a static pod, so the webhook does not change it.',
    fix: () => [],
  },
  'pod-ignored': {
    reason: 'PodIgnored',
    severity: 'note',
    check: 'webhook',
    message: ({ missing }) =>
      `The pod has the label ${IGNORE_LABEL}=true, so the webhook does not change it.${missing.length > 0 ? ` It lacks ${listed(missing)}.` : ''}`,
    fix: ({ missing }) =>
      missing.length > 0
        ? ['# To have the pod patched, remove the label from its manifest and recreate the pod.']
        : [],
  },
  'pod-no-webhook': {
    reason: 'PodWebhookMissing',
    severity: 'problem',
    check: 'webhook',
    message: ({ missing }) =>
      `The pod lacks ${listed(missing)}. taintkeeper's webhook is not registered for pods.`,
    fix: () => ['taintkeeper doctor  # then recreate the pod'],
  },
  'pod-excluded': {
    reason: 'PodExcluded',
    severity: 'problem',
    check: 'webhook',
    message: ({ missing, registration, selector }) =>
      `The pod lacks ${listed(missing)}. The ${selector} of the MutatingWebhookConfiguration ${registration} excludes it.`,
    fix: ({ selector }) => [
      `# Change the chart's webhook.${selector} to include the pod, then recreate the pod.`,
    ],
  },
  'pod-predates-policy': {
    reason: 'PodPredatesPolicy',
    severity: 'problem',
    check: 'webhook',
    message: ({ missing }) => `The pod lacks ${listed(missing)}. It was created before the policy existed.`,
    fix: ({ pod }) => recreate(pod),
  },
  'pod-missed': {
    reason: 'AdmissionMissed',
    severity: 'problem',
    check: 'webhook',
    message: ({ missing }) =>
      `The pod lacks ${listed(missing)}. Either the webhook did not answer when the pod was created, or the policy, its source pod or a label has changed since.`,
    fix: ({ pod }) => recreate(pod),
  },
  'pod-template-missed': {
    reason: 'TemplateMissed',
    severity: 'problem',
    check: 'agent-tolerations',
    message: ({ namespace, name, missing }) =>
      `The template of the DaemonSet ${namespace}/${name} lacks ${listed(missing)}.`,
    fix: ({ namespace, name, rolls, owner, missing }) =>
      owner
        ? throughOwner(
            owner,
            missing.flatMap((each) => (each.type === 'toleration' ? each.toleration : [])),
          )
        : [
            `${kubectl('-n', namespace, 'patch', 'daemonset', name, '--type=merge', '-p', '{}', `--field-manager=${REPAIR_MANAGER}`)}  # ${rolls ? 'this replaces its pods' : 'with OnDelete, its pods stay as they are'}`,
          ],
  },
  'pod-admission-warning': {
    reason: 'AdmissionWarning',
    severity: 'note',
    check: 'placement',
    message: ({ warning }) => `The webhook warns: ${warning}.`,
    fix: () => [],
  },
  'pod-dry-run': {
    reason: 'PodDryRun',
    severity: 'note',
    check: 'policies',
    message: ({ policy, actions }) => `${policy} is a dry run. It would make the pod ${actions.join(', ')}.`,
    fix: () => [],
  },
  'pod-kept-off': {
    reason: 'PodKeptOff',
    severity: 'problem',
    check: 'nodes',
    message: ({ obstacle, policies, nodes, total }) => {
      const where = total === 1 ? someOf(nodes) : `${nodes.length} of ${total} nodes (${someOf(nodes)})`;
      const whose = obstacle.type === 'taint' ? 'The taint is held by' : 'That comes from';
      return `The pod is kept off ${where}: it ${describeObstacle(obstacle)}.${policies.length > 0 ? ` ${whose} ${policies.join(', ')}.` : ''}`;
    },
    fix: ({ obstacle, policies, nodes: [node = ''] }) => {
      if (obstacle.type !== 'taint')
        return [
          `# Label a node to match, or change ${policies[0] ? `the source pod of ${policies[0]}` : 'the manifest'} and recreate the pod.`,
        ];
      return policies.length > 0
        ? [`${shellCommand('taintkeeper', 'explain', node)}  # shows what will remove the taint`]
        : ['# If the pod belongs there, give it a toleration for the taint.'];
    },
  },
  'pod-unscheduled': {
    reason: 'PodUnscheduled',
    severity: 'problem',
    check: 'nodes',
    message: ({ nodes, schedulerMessage }) => {
      const found =
        nodes.length > 0
          ? `The pod has no node, though no taint or selector keeps it off ${someOf(nodes)}.`
          : 'There is no node for the pod.';
      return `${found} ${schedulerMessage ? `The scheduler says: ${JSON.stringify(schedulerMessage)}` : 'No scheduler has reported on it'}.`;
    },
    fix: ({ pod }) => [kubectl('-n', pod.namespace, 'describe', 'pod', pod.name)],
  },
};
