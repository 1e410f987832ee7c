// What a drain sees on a node.
import type { LabelSelector, Labels } from '../scheduling/objects.ts';
import type { Time } from './time.ts';

/** A pod that the remediation's NoExecute taint would evict. */
export interface DrainPod {
  namespace: string;
  name: string;
  uid: string;
  node: string;
  labels: Labels;
  /** Cut to the second. */
  createdAt: Time;
  /** Of a terminating pod: when its grace period ends. */
  deletionAt: Time | undefined;
  isDaemon: boolean;
  isCritical: boolean;
  isReady: boolean;
  /** It is Pending or has finished, so no budget protects it. */
  isIdle: boolean;
  /** It tolerates the NoSchedule taint, so its replacement may land on the same node. */
  mayReturn: boolean;
}

/** A PodDisruptionBudget. */
export interface DisruptionBudget {
  namespace: string;
  name: string;
  selector: LabelSelector;
  /** How many of its Ready pods may be evicted now. */
  allowed: number;
  /** Whether its pods that are not Ready may be evicted whatever `allowed` says. */
  allowsUnready: boolean;
  /** Since when it has allowed none, if it would allow more with all its pods Ready. Cut to the second. */
  exhaustedAt: Time | undefined;
}

/** A VolumeAttachment. */
export interface Attachment {
  node: string;
  volume: string;
}

/** Each is undefined while its cache is cold, or if it may not be read. */
export interface NodeContents {
  pods: readonly DrainPod[] | undefined;
  volumes: readonly Attachment[] | undefined;
  budgetsIn(namespace: string): readonly DisruptionBudget[] | undefined;
}

export const NO_CONTENTS: NodeContents = { pods: [], volumes: [], budgetsIn: () => [] };
