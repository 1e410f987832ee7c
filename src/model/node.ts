// What the planner sees of a Node. Times are milliseconds since the epoch.
import { own, type Labels, type Taint } from '../scheduling/objects.ts';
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

export function bootIdOf({ info }: NodeView): string {
  return own(info, 'bootID') ?? '';
}
