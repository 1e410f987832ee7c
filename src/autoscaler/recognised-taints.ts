// Which taints autoscalers know to be temporary. Any other looks permanent to them.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { AUTOSCALER_STARTUP_PREFIXES, READINESS_PREFIX } from '../model/known-taints.ts';
import { isBefore, READINESS_PREFIX_SINCE, type Version } from './versions.ts';

/** Cluster Autoscaler's flags of the same names. */
export interface AutoscalerFlags {
  startupTaint?: readonly string[];
  startupTaintPrefix?: readonly string[];
  ignoreTaint?: readonly string[];
  statusTaint?: readonly string[];
  forceDs?: boolean;
}

export const TO_BE_DELETED = 'ToBeDeletedByClusterAutoscaler';
const OWN_KEYS = [TO_BE_DELETED, 'DeletionCandidateOfClusterAutoscaler'];
const CONDITION_KEYS = [
  ...[
    'not-ready',
    'unreachable',
    'unschedulable',
    'memory-pressure',
    'disk-pressure',
    'network-unavailable',
    'pid-pressure',
  ].map((name) => `node.kubernetes.io/${name}`),
  'node.cloudprovider.kubernetes.io/uninitialized',
  'node.cloudprovider.kubernetes.io/shutdown',
  'cloud.google.com/impending-node-termination',
  'NodeWithImpairedVolumes',
];
const STATUS_PREFIX = 'status-taint.cluster-autoscaler.kubernetes.io/';

export type DropReason = "the autoscaler's own" | 'node condition' | 'startup taint' | 'status taint';

/** Why Cluster Autoscaler leaves a taint off its template node. It goes by the key alone. */
export function whyDropped(key: string, flags: AutoscalerFlags): DropReason | undefined {
  const { startupTaint = [], startupTaintPrefix = [], ignoreTaint = [], statusTaint = [] } = flags;
  if (OWN_KEYS.includes(key)) return "the autoscaler's own";
  if (CONDITION_KEYS.includes(key)) return 'node condition';
  const hasStartupPrefix = [...AUTOSCALER_STARTUP_PREFIXES, ...startupTaintPrefix].some((prefix) =>
    key.startsWith(prefix),
  );
  if (hasStartupPrefix || startupTaint.includes(key) || ignoreTaint.includes(key)) return 'startup taint';
  return key.startsWith(STATUS_PREFIX) || statusTaint.includes(key) ? 'status taint' : undefined;
}

/** Whether Karpenter takes a key as temporary although no NodePool lists it. */
export function karpenterDisregards(key: string, version: Version | undefined): 'yes' | 'no' | 'if-recent' {
  if (!key.startsWith(READINESS_PREFIX) || isBefore(version, READINESS_PREFIX_SINCE)) return 'no';
  return version ? 'yes' : 'if-recent';
}

/** The flag that tells Cluster Autoscaler about a gate's taint or the remediation taint. */
export function flagFor(key: string): string {
  return `--${key === REMEDIATION_TAINT ? 'status' : 'startup'}-taint=${key}`;
}

/** What it costs when a gate's taint is a status taint. */
export const STATUS_TAINT_COST =
  'it counts a closed node as ready but unusable, and keeps launching nodes for the same pods until one opens (10 nodes for one pod, with an agent that took 90 s)';

/** Reads the flags from a container's command and arguments. Undefined when it is not Cluster Autoscaler. */
export function readAutoscalerFlags(
  image: string,
  command: readonly string[],
  args: readonly string[],
): AutoscalerFlags | undefined {
  // A shell may be given the whole command line as one word.
  const words = [...command, ...args].flatMap((word) => word.replaceAll(/["']/g, '').split(/\s+/));
  const isIt = (text: string): boolean => /(^|\/)cluster-autoscaler(-a(md|rm)64)?([:@]|$)/.test(text);
  if (!isIt(image) && !isIt(words[0] ?? '')) return undefined;
  const valuesOf = (flag: string): string[] =>
    words.flatMap((word, index) => {
      if (word === flag) return words.slice(index + 1, index + 2);
      return word.startsWith(`${flag}=`) ? [word.slice(flag.length + 1)] : [];
    });
  return {
    startupTaint: valuesOf('--startup-taint'),
    startupTaintPrefix: valuesOf('--startup-taint-prefix'),
    ignoreTaint: valuesOf('--ignore-taint'),
    statusTaint: valuesOf('--status-taint'),
  };
}
