// Other people's taints that have a meaning for taintkeeper.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { PRESETS } from '../policy/presets.ts';
import { own, type Labels, type Taint } from '../scheduling/objects.ts';

/** A remediation's taint while the node is drained, and after. */
export const CLOSING_TAINT: Taint = { key: REMEDIATION_TAINT, effect: 'NoSchedule' };
export const EVICTING_TAINT: Taint = { key: REMEDIATION_TAINT, effect: 'NoExecute' };

export const OUT_OF_SERVICE = {
  key: 'node.kubernetes.io/out-of-service',
  value: 'nodeshutdown',
  effect: 'NoExecute',
};

/** Cluster Autoscaler is draining the node, and will delete it. */
export const SCALE_DOWN_TAINT = 'ToBeDeletedByClusterAutoscaler';

export const AUTOSCALER_STARTUP_PREFIXES = [
  'startup-taint.cluster-autoscaler.kubernetes.io/',
  'ignore-taint.cluster-autoscaler.kubernetes.io/',
];
export const READINESS_PREFIX = 'readiness.k8s.io/';

/** A Node does not say which of its taints are for startup. Only the key can. */
export function hasStartupName(key: string): boolean {
  const prefixes = [...AUTOSCALER_STARTUP_PREFIXES, READINESS_PREFIX];
  return (
    prefixes.some((prefix) => key.startsWith(prefix)) ||
    (/not-?ready$/.test(key) && !LIFECYCLE_KEYS.includes(key))
  );
}

const INITIALIZING_KEYS = [
  'node.cloudprovider.kubernetes.io/uninitialized',
  'karpenter.sh/unregistered',
  'node.cluster.x-k8s.io/uninitialized',
];

/** Node Health Check's remediators. Their older releases, and their drains, use the second. */
const REMEDIATOR_PREFIXES = ['remediation.medik8s.io/', 'medik8s.io/'];

/** Kubernetes' own, by name: `node.kubernetes.io/os=windows` is there to stay. */
const LIFECYCLE_KEYS = [
  'not-ready',
  'unreachable',
  'unschedulable',
  'network-unavailable',
  'out-of-service',
  'memory-pressure',
  'disk-pressure',
  'pid-pressure',
].map((name) => `node.kubernetes.io/${name}`);

/** The startup taints of well-known agents, which pools carry with or without a gate. */
const AGENT_KEYS = PRESETS.map(({ spec }) => spec.taint.key);

const PASSING_KEYS = new Set([
  ...LIFECYCLE_KEYS,
  ...INITIALIZING_KEYS,
  'node.cloudprovider.kubernetes.io/shutdown',
  SCALE_DOWN_TAINT,
  'DeletionCandidateOfClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
  REMEDIATION_TAINT,
  ...AGENT_KEYS,
]);
const PASSING_PREFIXES = [
  ...AUTOSCALER_STARTUP_PREFIXES,
  'status-taint.cluster-autoscaler.kubernetes.io/',
  READINESS_PREFIX,
  ...REMEDIATOR_PREFIXES,
];

/** Fargate and virtual-kubelet run no DaemonSet. */
export function isVirtual({ labels, taints }: { labels: Labels; taints: readonly Taint[] }): boolean {
  const computeType = 'eks.amazonaws.com/compute-type';
  return (
    own(labels, computeType) === 'fargate' ||
    own(labels, 'type') === 'virtual-kubelet' ||
    taints.some(
      ({ key, value }) =>
        key === 'virtual-kubelet.io/provider' || (key === computeType && value === 'fargate'),
    )
  );
}

/** While this is on a node its labels may still be arriving, so nobody knows yet which agents it needs. */
export function initializingTaint(taints: readonly Taint[]): Taint | undefined {
  return taints.find(({ key }) => INITIALIZING_KEYS.includes(key));
}

export function hasRemediationTaint(taints: readonly Taint[]): boolean {
  return taints.some(({ key }) => key === REMEDIATION_TAINT);
}

/** A remediator's taint, taintkeeper's own included. It keeps agents off until the remediation ends. */
export function remediatorTaint(taints: readonly Taint[]): Taint | undefined {
  const isRemediator = (key: string): boolean =>
    key === REMEDIATION_TAINT || REMEDIATOR_PREFIXES.some((prefix) => key.startsWith(prefix));
  return taints.find(({ key, effect }) => effect !== 'PreferNoSchedule' && isRemediator(key));
}

/** Whether a gate's taint keeps workloads off the node. */
export function isBehindGate(taints: readonly Taint[], { gatesByKey }: PolicySet): boolean {
  return taints.some(({ key, effect }) => effect !== 'PreferNoSchedule' && gatesByKey.has(key));
}

/** The taints that say what a node is for: all but the passing ones. */
export function lastingTaints(
  taints: readonly Taint[],
  { gatesByKey }: Pick<PolicySet, 'gatesByKey'>,
): Taint[] {
  return taints.filter(
    ({ key }) =>
      !gatesByKey.has(key) &&
      !PASSING_KEYS.has(key) &&
      !PASSING_PREFIXES.some((prefix) => key.startsWith(prefix)),
  );
}
