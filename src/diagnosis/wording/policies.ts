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
  off: 'Repair is turned off; update the DaemonSet to have it admitted again.',
  refused: `It has ${REPAIR_ANNOTATION}: "false"; add the toleration to its manifest.`,
  'not-taken':
    'Its repair did not take; check that the webhook is reached and its selectors include the DaemonSet.',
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
      `${policy} is not Ready: the webhook's registration leaves its pods out, and ${cause === undefined ? 'no leader has added them' : `cannot be changed: ${cause}`}`,
    fix: () => ["# Mend what that names, or set the chart's webhook.scope to All."],
  },
  'unknown-field': {
    ...PROBLEM,
    reason: 'UnknownField',
    message: ({ policy, fields }) =>
      `${policy} is in force without ${fields.map((field) => `spec.${field}`).join(', ')}, which this release does not know.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # or upgrade taintkeeper to the release of its CRDs`],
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
            ...(failure === 'off' ? [`${readmit(daemonSet, policy)}  # rolls its pods`] : []),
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
                  `# That adds tolerations for ${all.map(({ key }) => key).join(', ')}, and rolls its pods. Or add to its pod template:`,
                ]),
            ...tolerationLines(needed),
          ],
  },
  'toleration-forbidden': {
    ...PROBLEM,
    reason: 'TolerationForbidden',
    check: 'agent-tolerations',
    message: ({ policy, namespace, name, refused }) =>
      `${name ? `DaemonSet ${namespace}/${name} goes` : 'Workloads go'} without tolerations of ${policy}: ` +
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
    message: ({ policy }) => `${policy} is held open, so nodes take workloads without its agents.`,
    fix: ({ policy }) => [
      `${onPolicy('edit', policy)}  # take holdOpen away; or, once no pool sets its taint, delete the gate`,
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
      `A new replica of taintkeeper would have no node: ${formatTaint(taint)} of ${policy} keeps it off those that are left. ${ownTolerationAdvice(taint)}`,
    fix: ownTolerationFix,
  },
  'taint-clash': {
    ...PROBLEM,
    reason: 'TaintClash',
    message: ({ policy, taint, other, otherTaint }) =>
      `${policy} is bypassed on nodes that ${other} selects too: a node cannot have both ${formatTaint(taint)} and ${formatTaint(otherTaint)}.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # give it a key of its own, or the same value`],
  },
  'agent-absent': {
    ...PROBLEM,
    reason: 'NoAgent',
    check: 'agents',
    message: ({ policy, matcher }) => `${policy} has no agent: no DaemonSet makes ${matcher}.`,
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
        ? `trusts where it first found a DaemonSet: ${someOf(namespaces)}.`
        : 'counts no pod outside kube-system, and will trust whoever first creates a DaemonSet with those labels.'),
    fix: nameNamespaces,
  },
  'order-not-kept': {
    ...PROBLEM,
    reason: 'OrderNotKept',
    message: ({ policy, daemonSet, earlier, toleration }) =>
      `${policy} comes after ${earlier}, but its agent ${nameOf(daemonSet)} starts ahead of that gate: ` +
      (toleration.key
        ? `it tolerates ${formatToleration(toleration)}.`
        : 'what tolerates everything cannot be ordered.'),
    fix: ({ policy, daemonSet: { namespace, name } }) => [
      `${kubectl('-n', namespace, 'edit', 'daemonset', name)}  # take that toleration away`,
      `${onPolicy('edit', policy)}  # or, if the order does not matter, take the gate out of after`,
    ],
  },
  'controller-not-tolerating': {
    ...PROBLEM,
    reason: 'ControllerNotTolerating',
    check: 'own-tolerations',
    message: ({ policy, taint }) =>
      `taintkeeper's own pods do not tolerate ${formatTaint(taint)}, so they cannot start behind ${policy}.`,
    fix: ({ taint }) => [
      "# Add to the chart's values:",
      ...tolerationLines([tolerationFor({ ...taint, value: undefined })]),
    ],
  },
  'unknown-after': {
    ...PROBLEM,
    reason: 'UnknownAfter',
    message: ({ policy, names }) => `In ${policy}, after names no gate in force: ${names.join(', ')}.`,
    fix: ({ policy }) => [onPolicy('edit', policy)],
  },
  'pool-sets-removed-gate': {
    ...PROBLEM,
    reason: 'GateRemoved',
    check: 'karpenter',
    message: ({ pool, policy, taint, fate }) =>
      `Karpenter's NodePool ${pool} sets ${formatTaint(taint)}, the taint of ${policy}, which ${FATES[fate]}, so its new nodes stay shut.`,
    fix: (finding) => [
      takeOutOfPool(finding),
      "# Karpenter then replaces the pool's nodes. Or put the gate back in force.",
    ],
  },
  'pool-sets-shared-taint': {
    ...PROBLEM,
    reason: 'PoolSetsSharedTaint',
    check: 'karpenter',
    message: ({ pool, taint }) =>
      `Karpenter's NodePool ${pool} sets ${formatTaint(taint)}, which only taintkeeper lifts, so without it the pool's new nodes stay shut.`,
    fix: (finding) => [takeOutOfPool(finding), "# Karpenter then replaces the pool's nodes."],
  },
  'source-not-found': {
    ...PROBLEM,
    reason: 'SourceNotFound',
    message: ({ policy, source }) =>
      `${policy} has no source: none of the ${source} has been seen on a node, so workloads are admitted unchanged.`,
    fix: ({ policy }) => [`${onPolicy('edit', policy)}  # or install the operator`],
  },
  'keyless-toleration': {
    severity: 'note',
    reason: 'KeylessToleration',
    check: 'placement',
    message: ({ policy, pod }) =>
      `${pod} has a toleration with no key. ${policy} does not hand it on, because it would pass every gate and cordon.`,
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
      return `${policy} hands on ${wanted}, which no node satisfies, so its workloads stay Pending.`;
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
      `${policy} is not Ready: node ${nodeName} is newer than it, and is left alone.`,
    fix: ({ policy }) => [onPolicy('delete', policy)],
  },
};
