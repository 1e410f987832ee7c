// What the planner sees of a cluster. Times are milliseconds since the epoch.
import type { Elements } from '../policy/feature-match.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { NodeLimit } from '../policy/node-limit.ts';
import type { NodeRemediationSpec } from '../policy/node-remediation.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Labels, PodSpec, Taint, Toleration } from '../scheduling/objects.ts';
import type { TaintRecord } from './record.ts';

export type Times = Readonly<Record<string, number>>;

/** The present boot began between these two times. They are the same if the leader saw it happen. */
export interface Reboot {
  after: number;
  by: number;
}

export interface NodeView {
  name: string;
  uid: string;
  createdAt: number;
  labels: Labels;
  taints: readonly Taint[];
  /** No taint came later than this, by the Node's managed fields. */
  taintedBy: number | undefined;
  /** The annotation as it stands. */
  recordText: string | undefined;
  /** Undefined when the annotation is unreadable. */
  record: TaintRecord | undefined;
  /** Why the Node has no room for its record, which the Lease then holds. */
  recordRefusal?: string;
  /** From type to status. */
  conditions: Labels;
  /** Its kubelet has gone silent, or says that the machine is shutting down. */
  isDown: boolean;
  /** Of the condition StartupGateTimedOut. */
  timeoutMessage?: string;
  info: Labels;
  allocatable: Labels;
  /** It has the ignore label, so it is not tainted as it registers. */
  isIgnored: boolean;
  /** Undefined where no change of boot is known. */
  reboot: Reboot | undefined;
  /** By type: since when a condition has had its status. One that was last reported in an earlier boot is absent. */
  conditionsSince: Times;
  /** By name: since when the node has had some of a resource. */
  resourcesSince: Times;
}

export interface DaemonSetView {
  uid: string;
  namespace: string;
  name: string;
  /** Its pod template's. */
  labels: Labels;
  spec: PodSpec;
  /** Finds its pods. */
  pods: PodMatcher;
  /** It or its template has the ignore label, so admission leaves it alone. */
  isIgnored: boolean;
  /** Its annotation says that only its author may roll it. */
  refusesRepair?: boolean;
}

export interface AgentPod {
  namespace: string;
  name: string;
  labels: Labels;
  /** Of its DaemonSet, if it has one. */
  ownerUid: string | undefined;
  /** Where it is bound, or where the DaemonSet controller has pinned it. */
  node: string;
  isBound: boolean;
  isTerminating: boolean;
  startedAt: number;
  /** Undefined unless it is Ready. */
  readySince: number | undefined;
  /** `readySince` may be this much too late, where it comes from a timestamp that is cut to the second. */
  slackMs: number;
  /** Undefined while it is Ready. */
  unreadySince: number | undefined;
  /** It has been Ready, or its containers fail. One that is neither is still starting. */
  hasStarted: boolean;
  /** Why it is not scheduled or not Ready, as Kubernetes says. */
  problem: string | undefined;
}

/** A pod that a NoExecute taint would evict unless it tolerates it. */
export interface BoundPod {
  namespace: string;
  name: string;
  node: string;
  labels: Labels;
  isDaemon: boolean;
  tolerations: readonly Toleration[];
}

export interface Replica {
  namespace: string;
  name: string;
  node: string;
  isReady: boolean;
  spec: PodSpec;
}

/** A change of one taint that another writer keeps undoing. */
export interface Contest {
  policy: string;
  taint: Taint;
  wanted: 'added' | 'removed';
  retryAt: number;
}

export interface NodeFeature {
  /** `namespace/name`. */
  source: string;
  node: string;
  isFromWorker: boolean;
  /** `maps` holds flags and attributes. */
  features: ReadonlyMap<string, { maps: readonly Elements[]; instances: readonly Elements[] }>;
}

export interface Remediation {
  id: string;
  name: string;
  nodeName: string;
  spec: NodeRemediationSpec;
  createdAt: number;
  isDeleting: boolean;
  hasFinalizer: boolean;
  nodeUid: string | undefined;
  bootId: string | undefined;
}

export interface Settings {
  enableTaints: boolean;
  maxRemediations: NodeLimit;
  budgetRestMs: number;
}

/** What the present leader has seen of one gate's agents on one node. */
export interface AgentMemory {
  wasReady: boolean;
  unreadySince?: number;
  /** It may have missed the taint at its registration, and that is not decided yet. */
  mayHaveMissed?: boolean;
}

export const DEFAULT_SETTINGS: Settings = {
  enableTaints: false,
  maxRemediations: '10%',
  budgetRestMs: 300_000,
};

/** A lookup gives undefined while its cache is cold. */
export interface ClusterView {
  readonly policies: PolicySet;
  readonly settings: Settings;
  readonly budgets: { usedBy(budget: string, now: number): Set<string> };
  readonly nodeCount: number;
  /** When the last leader was last heard of. It has seen the nodes that are older. */
  readonly ledUntil: number;
  /** Until then, a cold cache is waited for. After that, timeouts fire without it. */
  readonly warmBy: number;
  /** Of taintkeeper's own pod. Undefined when it has none. */
  readonly ownTolerations?: readonly Toleration[];
  /** Oldest first. */
  readonly remediations: readonly Remediation[];
  remediationsOf(node: string): readonly Remediation[];
  node(name: string): NodeView | undefined;
  nodes(): readonly NodeView[];
  /** taintkeeper's own pods that are on a node. */
  replicas(): readonly Replica[] | undefined;
  contests(node: string): readonly Contest[];
  daemonSets(matcher: PodMatcher): readonly DaemonSetView[] | undefined;
  agentPods(daemonSet: DaemonSetView, node: string): readonly AgentPod[] | undefined;
  /** The pods that an entry of `waitFor` picks. */
  awaitedPods(matcher: PodMatcher, node: string): readonly AgentPod[] | undefined;
  /** By name: since when a driver has been listed in the node's CSINode. */
  csiDrivers(node: string): Times | undefined;
  boundPods(matcher: PodMatcher, node: string): readonly BoundPod[] | undefined;
  nodeFeatures(node: string): readonly NodeFeature[] | undefined;
  /** Undefined for a node that the present leader has not looked at. */
  agentMemory(gate: string, node: string): AgentMemory | undefined;
}
