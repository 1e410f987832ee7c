// What a diagnosis sees of a cluster, beyond what the planner does.
import type { PodMatcher } from '../policy/fields.ts';
import type { Taint } from '../scheduling/objects.ts';
import type { ClusterView, DaemonSetView } from '../model/view.ts';

/** A gate that has been in force, and its taint. Node pools go on setting a taint after its gate has gone. */
export interface KnownGate {
  policy: string;
  taint: Taint;
  /** Of an External gate: they lift the taint for as long as they are installed. */
  agents?: PodMatcher[];
}

/** The DaemonSet controller's last failure to create a pod. */
export interface PodRefusal {
  message: string;
  at: number;
}

export interface Observed extends ClusterView {
  readonly knownGates: readonly KnownGate[];
  podRefusal(daemonSet: DaemonSetView): PodRefusal | undefined;
  /** Why the leader's last write to the node did not take. `isDue`: the asker's own plan would write too. */
  writeRefusal(node: string, isDue: boolean): string | undefined;
}

/** The matcher that picks every DaemonSet. */
export const EVERYTHING = {};
