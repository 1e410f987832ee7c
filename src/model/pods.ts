// What the planner sees of pods. Times are milliseconds since the epoch.
import type { Labels, PodSpec, Toleration } from '../scheduling/objects.ts';

export interface AgentPod {
  namespace: string;
  name: string;
  labels: Labels;
  /** Of its DaemonSet, if it has one. */
  ownerUid: string | undefined;
  /** Where it is bound, or where the DaemonSet controller has pinned it. */
  node: string;
  isBound: boolean;
  /** Kept only while it is not bound. */
  nodeSelector?: Labels;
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
  /** The kubelet is waiting to restart one of its containers, which keeps crashing. */
  isCrashLooping?: boolean;
  /** A container has been restarted more than once, and its last run was short. It may be running now. */
  keepsCrashing?: boolean;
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
  /** The name of the DaemonSet that owns it. */
  daemonSet?: string | null;
  tolerations: readonly Toleration[];
}

export interface Replica {
  namespace: string;
  name: string;
  node: string;
  isReady: boolean;
  spec: PodSpec;
}
