// Findings on a policy as a whole.
import { describeMatcher } from '../../policy/matcher.ts';
import { REPAIR_ANNOTATION, WHITELIST_ANNOTATION } from '../../policy/names.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { tolerationFor } from '../../scheduling/tolerations.ts';
import { nameOf } from '../../model/view.ts';
import type { PolicyFinding, RepairFailure, TrustEntry } from '../findings.ts';
import { kubectl, someOf } from '../text.ts';
import type { Table } from './entry.ts';
import {
  FATES,
  onPolicy,
  ownTolerationAdvice,
  ownTolerationFix,
  readmit,
  throughOwner,
  tolerationLines,
  whereOwnerTakesTolerations,
} from './fixes.ts';
import { formatToleration } from './obstacles.ts';

const REPAIR_FAILURES: Record<RepairFailure, string> = {
  off: 'Repair is turned off; update the DaemonSet, so that the webhook adds the toleration.',
  refused: `It has ${REPAIR_ANNOTATION}: "false"; add the toleration to its manifest.`,
  'not-taken':
    'Its repair had no effect; check that the API server can reach the webhook, and that the webhook selects the DaemonSet.',
  reverted: 'Its repair was reverted; add the toleration to its manifest.',
  failed: 'Its repair failed:',
};

function trusted(namespaces: readonly string[]): string {
  return someOf([...new Set([...namespaces, 'kube-system'])]);
}

/** One entry for all the namespaces, since each entry of `agents` must have a pod on every node. */
function nameNamespaces(finding: TrustEntry & { policy: string; namespaces: string[] }): string[] {
  const { policy, field, matcher, namespaces: values } = finding;
  const where =
    values.length > 1
      ? {
          namespaceSelector: {
            matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }],
          },
        }
      : { namespace: values[0] ?? 'NAMESPACE' };
  return [
    `${onPolicy('edit', policy)}  # or, if the chart makes it, edit the chart's values`,
    `# Check the namespaces, and name them in ${field}:`,
    `#   - ${JSON.stringify({ ...where, podSelector: matcher.podSelector })}`,
  ];
}

const PROBLEM = { severity: 'problem', check: 'policies' } as const;

function takeOutOfPool({
  pool,
  taint,
  list,
  index,
}: Extract<PolicyFinding, { pool: string; index: number }>): string {
  const path = `/spec/template/spec/${list}/${index}`;
  // If the list has changed since, the patch fails and removes nothing else.
  const patch = [
    { op: 'test', path: `${path}/key`, value: taint.key },
    { op: 'remove', path },
  ];
  return kubectl('patch', 'nodepools.karpenter.sh', pool, '--type=json', '-p', JSON.stringify(patch));
}

export const POLICIES: Table<PolicyFinding> = {
  invalid: {
    ...PROBLEM,
    reason: 'Invalid',
    message: ({ policy, problem }) => `${policy} is not Ready: ${problem}`,
    fix: ({ policy }) => [onPolicy('edit', policy)],
  },
  'not-selected': {
    ...PROBLEM,
    reason: 'PodsNotSelected',
    message: ({ policy, cause }) =>
      `${policy} is not Ready: the MutatingWebhookConfiguration does not select its pods, and ${cause === undefined ? 'no leader has added them' : `cannot be changed: ${cause}`}`,
    fix: () => [
      "# Check that taintkeeper has a leader and may patch its MutatingWebhookConfiguration. Or set the chart's webhook.scope to All.",
    ],
  },
  'unknown-field': {
    ...PROBLEM,
    reason: 'UnknownField',
    message: ({ policy, fields }) =>
      `${policy} is active, but this version of taintkeeper does not know ${fields.map((field) => `spec.${field}`).join(', ')}, and ignores ${fields.length > 1 ? 'them' : 'it'}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # or upgrade taintkeeper to the same version as its CRDs`,
    ],
  },
  'not-repaired': {
    ...PROBLEM,
    reason: 'NotRepaired',
    check: 'agent-tolerations',
    message: ({ daemonSet, taint, failure, cause }) =>
      `DaemonSet ${nameOf(daemonSet)} does not tolerate ${formatTaint(taint)}. ${daemonSet.owner ? whereOwnerTakesTolerations(daemonSet.owner) : REPAIR_FAILURES[failure]}${cause ? ` ${cause}` : ''}`,
    fix: ({ policy, daemonSet, taint, failure }) =>
      daemonSet.owner
        ? ['# Add there:', ...tolerationLines([tolerationFor(taint)])]
        : [
            ...(failure === 'off' ? [`${readmit(daemonSet, policy)}  # restarts its pods`] : []),
            `# ${failure === 'off' ? 'Or add' : 'Add'} to its pod template:`,
            ...tolerationLines([tolerationFor(taint)]),
          ],
  },
  'toleration-missing': {
    ...PROBLEM,
    reason: 'TolerationMissing',
    check: 'agent-tolerations',
    message: ({ daemonSet, needed }) =>
      `DaemonSet ${nameOf(daemonSet)} does not tolerate ${needed.map(({ key }) => key).join(', ')}.`,
    fix: ({ policy, daemonSet, needed, all, isIgnored, refusesRepair }) =>
      daemonSet.owner
        ? throughOwner(daemonSet.owner, needed)
        : [
            ...(isIgnored || refusesRepair
              ? [
                  `# It has ${isIgnored ? 'the ignore label' : `${REPAIR_ANNOTATION}: "false"`}, so add to its pod template:`,
                ]
              : [
                  readmit(daemonSet, policy),
                  `# That adds tolerations for ${all.map(({ key }) => key).join(', ')}, and restarts its pods. Or add to its pod template:`,
                ]),
            ...tolerationLines(needed),
          ],
  },
  'toleration-forbidden': {
    ...PROBLEM,
    reason: 'TolerationForbidden',
    check: 'agent-tolerations',
    message: ({ policy, namespace, name, refused }) =>
      `${name ? `DaemonSet ${namespace}/${name} does` : 'Workloads do'} not get some tolerations of ${policy}: ` +
      `the tolerationsWhitelist of namespace ${namespace} forbids ${refused.map(({ key }) => key || 'one with no key').join(', ')}.`,
    fix: ({ namespace, refused }) => [
      kubectl('edit', 'namespace', namespace),
      `# Add to the list in ${WHITELIST_ANNOTATION}:`,
      ...refused.map((each) => `#   ${JSON.stringify(each)}`),
    ],
  },
  'held-open': {
    ...PROBLEM,
    reason: 'HeldOpen',
    message: ({ policy }) =>
      `${policy} has holdOpen set, so workloads can start on a node before its agents are Ready.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # remove holdOpen; or delete the gate, once no node pool sets its taint`,
    ],
  },
  'never-matches': {
    ...PROBLEM,
    reason: 'NeverMatches',
    check: 'rules',
    message: ({ policy, rule, feature, written, cause, meant }) =>
      `In ${policy}, rule ${JSON.stringify(rule)} tests ${feature} for something that can never match, with ${written}: ${cause}.${meant ? ` Write ${meant}.` : ''}`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # the nodes that then match get its taints`],
  },
  'no-usable-node': {
    ...PROBLEM,
    reason: 'LastReplica',
    check: 'rules',
    message: ({ policy, taint }) =>
      `A new replica of taintkeeper would have no node to run on: ${formatTaint(taint)} of ${policy} keeps it off all the remaining nodes. ${ownTolerationAdvice(taint)}`,
    fix: ownTolerationFix,
  },
  'taint-clash': {
    ...PROBLEM,
    reason: 'TaintClash',
    message: ({ policy, taint, other, otherTaint }) =>
      `${policy} has no effect on nodes that ${other} selects too: a node cannot have both ${formatTaint(taint)} and ${formatTaint(otherTaint)}.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # give its taint another key, or the same value as the other gate`,
    ],
  },
  'agent-absent': {
    ...PROBLEM,
    reason: 'NoAgent',
    check: 'agents',
    message: ({ policy, matcher }) => `${policy} has no agent: no DaemonSet creates ${matcher}.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # or install the agent`],
  },
  'untrusted-agent': {
    ...PROBLEM,
    reason: 'UntrustedAgent',
    check: 'agents',
    message: ({ policy, field, matcher, namespaces, daemonSets }) =>
      `${policy} ignores DaemonSet ${daemonSets} as an UntrustedAgent: its entry of ${field} for ${describeMatcher(matcher)} trusts only ${trusted(namespaces)}.`,
    fix: (finding) => [
      ...nameNamespaces(finding),
      '# If an ignored DaemonSet is really yours, name its namespace too.',
    ],
  },
  'namespaces-not-named': {
    severity: 'note',
    reason: 'NamespacesNotNamed',
    check: 'agents',
    message: ({ policy, field, matcher, namespaces }) =>
      `In ${policy}, the entry of ${field} for ${describeMatcher(matcher)} names no namespace, so it ` +
      (namespaces.length > 0
        ? `trusts the namespaces where it first found a matching DaemonSet: ${someOf(namespaces)}.`
        : 'trusts only kube-system for now. It will also trust the first namespace in which anyone creates a DaemonSet with those labels.'),
    fix: nameNamespaces,
  },
  'order-not-kept': {
    ...PROBLEM,
    reason: 'OrderNotKept',
    message: ({ policy, daemonSet, earlier, toleration }) =>
      `${policy} comes after ${earlier}, but its agent ${nameOf(daemonSet)} starts before that gate opens: ` +
      (toleration.key ? `it tolerates ${formatToleration(toleration)}.` : 'it tolerates every taint.'),
    fix: ({ policy, daemonSet: { namespace, name } }) => [
      `${kubectl('-n', namespace, 'edit', 'daemonset', name)}  # remove that toleration`,
      `${onPolicy('edit', policy)}  # or, if the order does not matter, remove the earlier gate from spec.after`,
    ],
  },
  'controller-not-tolerating': {
    ...PROBLEM,
    reason: 'ControllerNotTolerating',
    check: 'own-tolerations',
    message: ({ policy, taint }) =>
      `taintkeeper's own pods do not tolerate ${formatTaint(taint)}, so they cannot start on a node that ${policy} has closed.`,
    fix: ({ taint }) => [
      "# Add to the chart's values:",
      ...tolerationLines([tolerationFor({ ...taint, value: undefined })]),
    ],
  },
  'unknown-after': {
    ...PROBLEM,
    reason: 'UnknownAfter',
    message: ({ policy, names }) =>
      `In ${policy}, spec.after names a gate that is missing or not active: ${names.join(', ')}.`,
    fix: ({ policy }) => [onPolicy('edit', policy)],
  },
  'pool-sets-removed-gate': {
    ...PROBLEM,
    reason: 'GateRemoved',
    check: 'karpenter',
    message: ({ pool, policy, taint, fate }) =>
      `Karpenter's NodePool ${pool} sets ${formatTaint(taint)}, the taint of ${policy}, which ${FATES[fate]}, so its new nodes stay closed.`,
    fix: (finding) => [
      takeOutOfPool(finding),
      "# Karpenter then replaces the pool's nodes. Or restore the gate.",
    ],
  },
  'pool-sets-shared-taint': {
    ...PROBLEM,
    reason: 'PoolSetsSharedTaint',
    check: 'karpenter',
    message: ({ pool, taint }) =>
      `Karpenter's NodePool ${pool} sets ${formatTaint(taint)}, which only taintkeeper removes. Without taintkeeper, the pool's new nodes stay closed.`,
    fix: (finding) => [takeOutOfPool(finding), "# Karpenter then replaces the pool's nodes."],
  },
  'source-not-found': {
    ...PROBLEM,
    reason: 'SourceNotFound',
    message: ({ policy, source }) =>
      `${policy} has no source pod to copy from: none of the ${source} has been seen on a node, so workloads are admitted unchanged.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # or install the operator`],
  },
  'keyless-toleration': {
    severity: 'note',
    reason: 'KeylessToleration',
    check: 'placement',
    message: ({ policy, pod }) =>
      `${pod} has a toleration with no key. ${policy} does not copy it to workloads, because it would let them past every gate and cordon.`,
    fix: ({ pod }) => [
      `# Give ${pod} a toleration for each taint that its workloads need, in place of that one.`,
    ],
  },
  'placement-unsatisfied': {
    ...PROBLEM,
    reason: 'NoNodeMatches',
    check: 'placement',
    message({ policy, labels, hasAffinity }) {
      const wanted = [labels.join(','), hasAffinity && 'node affinity'].filter(Boolean).join(' and ');
      return `${policy} gives its workloads ${wanted}, which no node satisfies, so they stay Pending.`;
    },
    fix: ({ pod, labels }) => [
      labels.length > 0
        ? `${kubectl('label', 'node', 'NODE', ...labels)}  # or move ${pod} to nodes that exist`
        : `# Add such a node, or move ${pod} to nodes that exist.`,
    ],
  },
  'node-not-found': {
    ...PROBLEM,
    reason: 'NodeNotFound',
    message: ({ policy, nodeName }) => `${policy} is not Ready: node ${nodeName} does not exist.`,
    fix: ({ policy }) => [onPolicy('delete', policy)],
  },
  'node-replaced': {
    ...PROBLEM,
    reason: 'NodeReplaced',
    message: ({ policy, nodeName }) =>
      `${policy} is not Ready: node ${nodeName} was created after this remediation, so taintkeeper does not change it.`,
    fix: ({ policy }) => [onPolicy('delete', policy)],
  },
};
