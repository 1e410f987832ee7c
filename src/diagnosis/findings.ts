// Everything that taintkeeper can find. `wording/table.ts` gives each its reason, message and fix.
import type { Taint, Toleration } from '../scheduling/objects.ts';
import type { Mistake } from '../policy/feature-mistakes.ts';
import type { Obstacle } from '../scheduling/obstacles.ts';
import type { Owner, WriteConflict } from '../model/view.ts';
import type { Deadline } from '../gates/situation.ts';
import type { PlanFinding } from '../model/outcomes.ts';
import type { UncoveredCause } from '../model/record.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { AutoscalerFinding } from './autoscalers.ts';
import type { CertificateFinding } from './certificates.ts';
import type { MisplacedFinding } from './misplaced.ts';
import type { PodFinding } from './pod.ts';
import type { RehearsalFinding } from './rehearsal.ts';
import type { Verdict } from '../gates/replace.ts';

export interface Named {
  namespace: string;
  name: string;
  /** A DaemonSet's controller, if tolerations must be added there. */
  owner?: Owner;
}

/** A matcher that goes by labels alone, and the list that it is in. */
export interface TrustEntry {
  field: 'agents' | 'tolerate';
  matcher: PodMatcher;
}

export interface KeptOff {
  daemonSet: Named;
  obstacle: Obstacle;
}

/** Why no gate in force removes a taint that one did. */
export type GateFate = 'deleted' | 'dry-run' | 'invalid' | 'changed' | 'uninstalled';

type GateOnNode = { policy: string } & (
  | { type: 'timed-out'; taint: Taint; phase: Deadline['phase']; waitsFor: string[]; verdict?: Verdict }
  | { type: 'replacements-paused'; pool: string }
  | {
      type: 'overdue';
      taint: Taint;
      phase: Deadline['phase'];
      waitsFor: string[];
      hasAgent: boolean;
      verdict?: Verdict;
    }
  /** `heldBack` are other DaemonSets that only a gate keeps off, one of which may set a missing label. */
  | {
      type: 'no-agent';
      taint: Taint;
      matcher: string;
      excluded: KeptOff[];
      heldBack: string[];
      poolSetsTaint?: boolean;
    }
  | ({ type: 'kept-off'; isCloudController?: boolean } & KeptOff)
  | ({ type: 'kept-off-by-pool' } & KeptOff)
  | ({ type: 'awaits-repair' } & KeptOff)
  | { type: 'pod-refused'; daemonSet: Named; refusal: string }
  | {
      type: 'uncovered';
      cause: UncoveredCause;
      isCrashLooping: boolean;
      lacks: string[];
      rules: string[];
      excluded: KeptOff[] | undefined;
    }
  | { type: 'not-covered'; lacks: string[]; excluded: KeptOff[] }
  | { type: 'gate-removed'; taint: Taint; fate: GateFate }
  | { type: 'closing-over-budget'; limit: number }
  /** Without `remediator`, the node is down. */
  | { type: 'blocked'; remediator: Taint | undefined }
  /** In place of a finding that the node is stuck. */
  | { type: 'being-deleted' }
);

/** Facts that are counted, and need no words. */
type Counted = { policy: string } & ({ type: 'waiting' } | { type: 'would-open' } | { type: 'skipped' });

/** The state of one node under one policy. */
export type NodeState = {
  node: string;
  /** The policy is a dry run, and this is what would happen otherwise. */
  dryRun?: true;
} & (
  | PlanFinding
  | Counted
  | GateOnNode
  | { type: 'write-refused'; policy?: string; cause: string }
  | ({ type: 'contested' } & Omit<WriteConflict, 'retryAt'>)
  | { type: 'record-unreadable'; policy?: undefined }
);

export type NodeFinding = Exclude<
  NodeState,
  { type: Counted['type'] | 'tainted' | 'matched' | 'settling' | 'fenced' }
>;

export type RepairFailure = 'off' | 'refused' | 'not-taken' | 'reverted' | 'failed';

export type PolicyFinding = { policy: string; dryRun?: true } & (
  | { type: 'invalid'; problem: string }
  | { type: 'unknown-field'; fields: string[] }
  /** `cause` is why the leader's write fails. Without it, no leader has tried. */
  | { type: 'not-selected'; cause?: string }
  | { type: 'held-open' }
  | ({ type: 'never-matches' } & Mistake)
  | { type: 'no-usable-node'; taint: Taint }
  | { type: 'taint-clash'; taint: Taint; other: string; otherTaint: Taint }
  | { type: 'agent-absent'; matcher: string }
  /** `namespaces` are the trusted ones, and `daemonSets` names the first few of the others' matches. */
  | ({ type: 'untrusted-agent'; namespaces: string[]; daemonSets: string } & TrustEntry)
  | ({ type: 'namespaces-not-named'; namespaces: string[] } & TrustEntry)
  | { type: 'controller-not-tolerating'; taint: Taint }
  | { type: 'unknown-after'; names: string[] }
  | { type: 'order-not-kept'; daemonSet: Named; earlier: string; toleration: Toleration }
  | { type: 'not-repaired'; daemonSet: Named; taint: Taint; failure: RepairFailure; cause?: string }
  /** `needed` is what blocks it, and `all` is what admission would add. */
  | {
      type: 'toleration-missing';
      daemonSet: Named;
      needed: Toleration[];
      all: Toleration[];
      isIgnored: boolean;
      refusesRepair?: boolean;
    }
  /** `name` is a DaemonSet's. Without it, a placement's workloads are meant. */
  | { type: 'toleration-forbidden'; namespace: string; name?: string; refused: Toleration[] }
  | {
      type: 'pool-sets-removed-gate';
      pool: string;
      taint: Taint;
      fate: GateFate;
      list: string;
      index: number;
    }
  | { type: 'pool-sets-shared-taint'; pool: string; taint: Taint; list: string; index: number }
  | { type: 'source-not-found'; source: string }
  | { type: 'keyless-toleration'; pod: string }
  | { type: 'placement-unsatisfied'; pod: string; labels: string[]; hasAffinity: boolean }
  | { type: 'node-not-found'; nodeName: string }
  | { type: 'node-replaced'; nodeName: string }
);

/** `home` is taintkeeper's namespace and the name of its Deployment. */
export type InstallationFinding =
  | { type: 'not-registered' }
  | { type: 'no-namespace-selected'; registration: string }
  | { type: 'not-narrowed'; maxEntries: number }
  | { type: 'nodes-not-admitted'; gate: string }
  | { type: 'webhook-unreached'; home: Named; cause: string }
  | { type: 'no-leader'; home: Named }
  | { type: 'leader-stalled'; home: Named; seconds: number }
  | { type: 'second-release'; home: Named; second: Named & { instance: string | undefined } }
  | { type: 'repair-pending'; daemonSets: (Named & { policy: string })[] }
  | { type: 'dra-not-served' }
  | { type: 'crd-missing'; resource: string }
  | { type: 'taints-abandoned'; nodeName: string; taints: Taint[] }
  | { type: 'watch-failing'; resource: string; cause: string };

export type Finding =
  | NodeFinding
  | PolicyFinding
  | InstallationFinding
  | CertificateFinding
  | AutoscalerFinding
  | PodFinding
  | MisplacedFinding
  | RehearsalFinding;

export function isFinding(state: NodeState): state is NodeFinding {
  return !['waiting', 'would-open', 'skipped', 'tainted', 'matched', 'settling', 'fenced'].includes(
    state.type,
  );
}

export function named({ namespace, name, owner }: Named): Named {
  return { namespace, name, ...(owner && { owner }) };
}
