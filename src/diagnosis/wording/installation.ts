// Findings on taintkeeper itself.
import { nameOf } from '../../model/view.ts';
import { ABANDONED_ANNOTATION, GROUP } from '../../policy/names.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import type { InstallationFinding } from '../findings.ts';
import { kubectl, shellCommand } from '../text.ts';
import type { Table } from './entry.ts';
import { readmit, showLogs, untaint } from './fixes.ts';

const WEBHOOK = { severity: 'problem', check: 'webhook' } as const;
const WATCHES = { severity: 'problem', check: 'watches' } as const;

export const INSTALLATION: Table<InstallationFinding> = {
  'not-registered': {
    ...WEBHOOK,
    reason: 'NotRegistered',
    message: () =>
      'No MutatingWebhookConfiguration is registered for taintkeeper, so the webhook is never called.',
    fix: () => ['helm upgrade --install taintkeeper deploy/chart --namespace taintkeeper --create-namespace'],
  },
  'no-namespace-selected': {
    ...WEBHOOK,
    reason: 'NoNamespaceSelected',
    message: () => "The webhook's namespaceSelector selects no namespace.",
    fix: ({ registration }) => [
      kubectl('edit', 'mutatingwebhookconfiguration', registration),
      "# Change the chart's webhook.namespaceSelector too, or Helm 4's next upgrade needs --force-conflicts.",
    ],
  },
  'not-narrowed': {
    ...WEBHOOK,
    severity: 'note',
    reason: 'NotNarrowed',
    message: () => 'webhook.scope is Policies, but every pod goes to the webhook.',
    fix: ({ maxEntries }) => [
      `# Either one policy can match every pod, or the policies together need more than ${maxEntries} webhook entries. If neither is so, see the leader's log.`,
    ],
  },
  'nodes-not-admitted': {
    ...WEBHOOK,
    reason: 'NodesNotAdmitted',
    message: ({ gate }) =>
      `${gate} sets taintNewNodes, but the webhook is not registered for Nodes: the taint is added a moment after a node joins, and pods can be scheduled before that.`,
    fix: () => [
      "# Set the chart's webhook.nodes to true, or put the taint in the node pools and turn taintNewNodes off.",
    ],
  },
  'webhook-unreached': {
    ...WEBHOOK,
    reason: 'WebhookUnreached',
    message: ({ cause }) => `The API server cannot reach the webhook: ${cause}.`,
    fix: ({ home }) => [
      kubectl('-n', home.namespace, 'get', 'pods,endpointslices'),
      showLogs(home),
      `# If ${home.name} is Ready, open its port to the control plane, or set hostNetwork=true (docs/operations.md).`,
    ],
  },
  'no-leader': {
    severity: 'problem',
    check: 'leader',
    reason: 'NoLeader',
    message: () => 'No leader holds the lease, so no gate opens and no taint changes.',
    fix: ({ home }) => [
      kubectl('-n', home.namespace, 'rollout', 'status', `deployment/${home.name}`),
      showLogs(home),
    ],
  },
  'leader-stalled': {
    severity: 'problem',
    check: 'leader',
    reason: 'LeaderStalled',
    message: ({ seconds }) =>
      `The leader holds the lease, but has not been able to read the cluster for ${seconds}s, so gates may stay closed.`,
    fix: ({ home }) => [
      showLogs(home),
      '# Look for an API server that is slow, or that refuses a list request.',
    ],
  },
  'second-release': {
    severity: 'problem',
    check: 'leader',
    reason: 'SecondRelease',
    message: ({ home, second }) =>
      `The release ${second.namespace}/${second.name} stands by and changes nothing, because ${home.namespace}/${home.name} was installed first and only one release can act.`,
    fix: ({ second }) => [
      shellCommand('helm', 'uninstall', second.instance ?? second.name, '--namespace', second.namespace),
      '# Or uninstall the first, and this one takes over. Do not run prune in either case.',
    ],
  },
  'taints-abandoned': {
    severity: 'problem',
    check: 'nodes',
    reason: 'WriteRefused',
    message: ({ nodeName, taints }) =>
      `Node ${nodeName} could not be given the list of its taints that taintkeeper 0.1.0 kept on the Lease` +
      (taints.length > 0
        ? `, so taintkeeper will not remove these taints: ${taints.map(formatTaint).join(', ')}.`
        : '.'),
    fix: ({ nodeName, taints }) => [
      ...taints.map((taint) => untaint(nodeName, taint)),
      `# To keep them and end this report, remove the annotation ${ABANDONED_ANNOTATION} from taintkeeper's Lease.`,
    ],
  },
  'crd-missing': {
    ...WATCHES,
    reason: 'CRDMissing',
    message: ({ resource }) => `The CRD ${resource}.${GROUP} is missing, so no policy of that kind works.`,
    fix: ({ resource }) => [kubectl('apply', '--server-side', '-f', `deploy/chart/crds/${resource}.yaml`)],
  },
  'repair-pending': {
    reason: 'RepairPending',
    severity: 'note',
    check: 'agent-tolerations',
    message: ({ daemonSets }) =>
      `These DaemonSets still lack a toleration: ${daemonSets.map(nameOf).join(', ')}. taintkeeper adds it when a node first needs it, which restarts their pods once.`,
    fix: ({ daemonSets }) => [
      '# To restart them now instead:',
      ...daemonSets.map((each) => readmit(each, each.policy)),
    ],
  },
  'dra-not-served': {
    ...WATCHES,
    reason: 'DRANotServed',
    message: () =>
      'A gate waits for a draDriver, but the API server serves no ResourceSlices (resource.k8s.io), so that gate can only time out.',
    fix: () => [
      "# Turn on Dynamic Resource Allocation, which is on by default from Kubernetes 1.34, or remove draDriver from the gate's waitFor.",
    ],
  },
  'watch-failing': {
    ...WATCHES,
    reason: 'WatchFailing',
    message: ({ resource, cause }) =>
      `The leader's watch of ${resource} keeps failing, so it works from out-of-date data: ${cause}`,
    fix: () => [
      "# If a permission is missing, run helm upgrade (in Helm 4, with --force-conflicts) to restore the chart's RBAC. Otherwise check the API server.",
    ],
  },
};
