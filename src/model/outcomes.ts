// What a plan reports besides the taints. `diagnosis/` puts it into words.
import type { Taint } from '../scheduling/objects.ts';
import type { ClosedFor, Settling } from './record.ts';

/** Why the API server refuses to evict a pod, where that is no budget. */
export interface EvictionRefusal {
  pod: string;
  cause: string;
}

/** Pods and budgets are given as `namespace/name`. */
export type DrainObstacle =
  | ({ type: 'eviction-refused' } & EvictionRefusal)
  | { type: 'several-budgets'; budgets: string[]; pods: string[] }
  | { type: 'blocked-by-budget'; budgets: string[]; pods: string[] }
  /** The budgets let the pods go, but not all at once. */
  | { type: 'paced-by-budget'; budgets: string[]; pods: string[] }
  | { type: 'stuck-terminating'; pods: string[] }
  | { type: 'volumes-attached'; volumes: string[] };

/** Why a drain was cut short. */
export type ForcedBy = 'forceAfter' | 'NotReady';

/** How one node stands with one policy. It describes the node as it was given, not as the plan leaves it. */
export type PlanFinding = { policy: string } & (
  | { type: 'tainted' }
  | { type: 'unselected'; taint: Taint }
  | { type: 'held-by-invalid-gate'; taint: Taint }
  | { type: 'mismatch'; taint: Taint; declared: Taint }
  | { type: 'no-room-for-record' }
  | { type: 'matched'; rule: string }
  | { type: 'settling'; taint: Taint; change: Settling['change']; dueAt: number }
  | { type: 'unknown'; rule: string; cause: string }
  | { type: 'conflict'; taint: Taint }
  | { type: 'over-budget'; limit: number }
  /** With no pod, the node's pods are still being looked up. */
  | { type: 'would-evict'; taint: Taint; pod: string | undefined }
  | { type: 'last-replica'; taint: Taint; pod: { namespace: string; name: string } }
  | { type: 'last-usable-node'; taint: Taint }
  | { type: 'remediation-conflict'; taint: Taint }
  | { type: 'remediation-queued'; limit: number | 'control-plane' }
  | (DrainObstacle & { dryRun?: true })
  | { type: 'fenced' }
  | { type: 'fenced-but-ready' }
  | { type: 'fenced-but-returned' }
);

/** A policy that wants a taint, and for a NodeTaintRule the rule of it that matches. */
export interface Claimant {
  policy: string;
  rule?: string;
  forcedBy?: ForcedBy;
}

export type GateEvent =
  | {
      type: 'gate-closed' | 'gate-opened' | 'gate-timed-out' | 'gate-opened-by-hand';
      policy: string;
      taint: Taint;
    }
  | { type: 'gate-closed-again'; policy: string; taint: Taint; closedFor: ClosedFor }
  | { type: 'uncovered' | 'gate-retried'; policy: string }
  | { type: 'taint-removed'; taint: Taint; owners: string[] };

/** What writing a plan does to a node. */
export type Change =
  | GateEvent
  | { type: 'taint-added'; taint: Taint; claimants: Claimant[] }
  /** The shared taint is lifted from a node that waits for no gate. */
  | { type: 'ungated'; taint: Taint }
  | { type: 'record-replaced' };
