// What a diagnosis sees of a cluster, beyond what the planner does.
import type { PodMatcher } from '../policy/fields.ts';
import type { NamespaceLookup } from '../policy/matcher.ts';
import type { Taint, Toleration } from '../scheduling/objects.ts';
import type { ClusterView, DaemonSetView } from './view.ts';
import type { Replacement } from './replacements.ts';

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

export interface Namespaces extends NamespaceLookup {
  /** The only tolerations that the namespace allows, if it limits them. */
  whitelistOf?(namespace: string): readonly Toleration[] | undefined;
}

export interface Observed extends ClusterView, Namespaces {
  readonly knownGates: readonly KnownGate[];
  /** As stored on the Lease. */
  readonly replacements?: readonly Replacement[];
  podRefusal(daemonSet: DaemonSetView): PodRefusal | undefined;
  /** Why the leader's last write to the node was refused. `isDue` says whether the caller's own plan has a write to make. */
  writeRefusal(node: string, isDue: boolean): string | undefined;
}
