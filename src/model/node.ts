// What the planner sees of a Node. Times are milliseconds since the epoch.
import { own, type Labels, type Taint } from '../scheduling/objects.ts';
import type { TaintRecord } from './record.ts';
import type { KarpenterNode } from './replacements.ts';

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
  /** Within the second of `createdAt`, when it was first seen. That orders it against a policy of the same second. */
  joinedAt: number;
  labels: Labels;
  taints: readonly Taint[];
  /** No taint came later than this, by the Node's managed fields. */
  taintedBy: number | undefined;
  /** The annotation as it stands. */
  recordText: string | undefined;
  /** Undefined when the annotation is unreadable. */
  record: TaintRecord | undefined;
  /** In bytes. Infinity where the annotations are far from full. */
  roomForRecord: number;
  /** From type to status. */
  conditions: Labels;
  /** Since when the Ready condition has had its status, whatever the boot. */
  readyChangedAt: number;
  /** Undefined while it is Ready. `stamp` is the condition's lastTransitionTime, by its writer's clock. */
  notReady?: { since: number; stamp?: string | null };
  /** Its kubelet has gone silent, or says that the machine is shutting down. */
  isDown: boolean;
  isDeleting: boolean;
  /** Set on a Node that Karpenter owns, and terminates when it is deleted. */
  karpenter?: KarpenterNode;
  /** Of the condition StartupGateTimedOut. */
  timeoutMessage?: string;
  info: Labels;
  allocatable: Labels;
  /** It has the ignore label, so it is not tainted as it registers. */
  isIgnored: boolean;
  /** Undefined where no change of boot is known, as on a node whose record holds no boot. */
  reboot: Reboot | undefined;
  /** By type: since when a condition has had its status. One that was last reported in an earlier boot is absent. */
  conditionsSince: Times;
  /** By name: since when the node has had some of a resource. */
  resourcesSince: Times;
}

export function bootIdOf({ info }: NodeView): string {
  return own(info, 'bootID') ?? '';
}

/** Whether the node is in another boot than its record says. */
export function hasRebooted(node: NodeView): boolean {
  const recorded = node.record?.boot?.id;
  return recorded !== undefined && !!bootIdOf(node) && recorded !== bootIdOf(node);
}

export function isReady({ conditions }: NodeView): boolean {
  return own(conditions, 'Ready') === 'True';
}

/** One of these times, but not before the Node was created. */
export function timeOnNode(times: Times, key: string, { createdAt }: NodeView): number | undefined {
  const time = own(times, key);
  return time === undefined ? undefined : Math.max(time, createdAt);
}
