// What the planner sees of a cluster. Times are milliseconds since the epoch.
import type { Elements } from '../policy/feature-match.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { NodeLimit } from '../policy/node-limit.ts';
import type { NodeRemediationSpec } from '../policy/node-remediation.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import type { Evidence } from '../policy/startup-gate.ts';
import { type Labels, type PodSpec, type Taint, type Toleration } from '../scheduling/objects.ts';
import type { NodeContents } from './contents.ts';
import type { EvictionRefusal } from './outcomes.ts';
import type { NodeView, Times } from './node.ts';
import type { AgentPod, BoundPod, Replica } from './pods.ts';

export function nameOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

export interface Owner {
  kind: string;
  name: string;
}

export interface DaemonSetView {
  uid: string;
  namespace: string;
  name: string;
  /** The labels of its pod template. */
  labels: Labels;
  spec: PodSpec;
  /** The template's spec, where `spec` also has a selector that Kubernetes adds to the pods. */
  writtenSpec?: PodSpec;
  /** `spec` without its namespace's selector, which only a plugin that is off by default adds. */
  certainSpec?: PodSpec;
  /** Its namespace and selector. */
  pods: PodMatcher;
  /** It or its template has the ignore label, so admission leaves it alone. */
  isIgnored: boolean;
  /** Only its author may give it a new template. */
  refusesRepair?: boolean;
  /** The controller that would take a new template for an upgrade. */
  owner?: Owner;
  /** It has the annotation that says which tolerations admission added. */
  isNoted?: boolean;
}

/** A change of one taint that another writer keeps undoing. */
export interface WriteConflict {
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

export interface ResourceSlice {
  node: string;
  /** Of the Node that owns it, if one does. */
  nodeUid: string | undefined;
  driver: string;
  pool: string;
  generation: number;
  /** How many slices this generation of the pool has when it is complete. */
  sliceCount: number;
  since: number;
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
  refusal: EvictionRefusal | undefined;
}

export interface Settings {
  enableTaints: boolean;
  replaceNodes?: boolean;
  repair: boolean;
  maxRemediations: NodeLimit;
  budgetRestMs: number;
}

export const DEFAULT_SETTINGS: Settings = {
  enableTaints: false,
  repair: true,
  maxRemediations: '10%',
  budgetRestMs: 300_000,
};

/** A lookup gives undefined while its cache is cold. */
export interface ClusterView {
  readonly policies: PolicySet;
  readonly settings: Settings;
  readonly budgets: {
    usedBy(budget: string, now: number): Set<string>;
    /** The nodes on which a replica of taintkeeper with this spec could start now. */
    nodesUsableBy(spec: PodSpec): ReadonlySet<string>;
  };
  readonly nodeCount: number;
  /** Timeouts wait for a cold cache until this time, and then fire without it. */
  readonly warmBy: number;
  /** The tolerations of taintkeeper's own pod. Undefined if there is no such pod. */
  readonly ownTolerations?: readonly Toleration[];
  /** The spec of that pod, which need not be on a node. */
  readonly ownSpec?: PodSpec;
  /** Oldest first. */
  readonly remediations: readonly Remediation[];
  remediationsOf(node: string): readonly Remediation[];
  /** Known only for a node that is being drained, or would be. */
  contentsOf(node: string): NodeContents;
  node(name: string): NodeView | undefined;
  nodes(): readonly NodeView[];
  /** taintkeeper's own pods that are on a node. */
  replicas(): readonly Replica[] | undefined;
  writeConflicts(node: string): readonly WriteConflict[];
  daemonSets(matcher: PodMatcher): readonly DaemonSetView[] | undefined;
  /** The pods that the DaemonSet owns on the node. */
  agentPods(daemonSet: DaemonSetView, node: string): readonly AgentPod[] | undefined;
  /** The pods that an entry of `waitFor` picks. */
  awaitedPods(matcher: PodMatcher, node: string): readonly AgentPod[] | undefined;
  /** By name: since when a driver has been listed in the node's CSINode. */
  csiDrivers(node: string): Times | undefined;
  resourceSlices(node: string): readonly ResourceSlice[] | undefined;
  /** For a simulated node: since when an entry of `waitFor`, of whatever kind, is taken to hold. */
  assumedSince?(evidence: Evidence): number | undefined;
  boundPods(matcher: PodMatcher, node: string): readonly BoundPod[] | undefined;
  nodeFeatures(node: string): readonly NodeFeature[] | undefined;
}
