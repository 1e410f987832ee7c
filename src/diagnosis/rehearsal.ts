// What only a rehearsal can find. `groups` are those whose new nodes it concerns.
import type { Taint } from '../scheduling/objects.ts';
import type { Obstacle } from '../scheduling/obstacles.ts';
import type { Deadline } from '../gates/situation.ts';
import type { Verdict } from '../gates/replace.ts';

/** Why nothing takes a startup taint off. */
export type Unlifted =
  | { why: 'no-gate'; preset?: string }
  | { why: 'no-agent'; preset: string }
  | { why: 'no-controller'; daemonSets: string[] }
  | { why: 'nidhogg-waits'; daemonSet: string }
  | { why: 'nidhogg-unseen' | 'invalid-gate' }
  | { why: 'dry-run' | 'unselected'; policy: string }
  | { why: 'mismatch'; policy: string; declared: Taint };

export interface LockedOut {
  deployment: { namespace: string; name: string };
  /** The keys of the taints that it removes. Undefined for taintkeeper. */
  lifts: string[] | undefined;
  /** Pods without hostNetwork wait for it. */
  providesNetwork: boolean;
  /** On the group where it comes closest. */
  group: string;
  obstacle: Obstacle;
  /** The startup taints that it does not tolerate, so that one fix is enough. */
  taints: Taint[];
  /** A gate that could let it past, in `tolerate`. */
  policy: string | undefined;
}

export type GroupFinding = { groups: string[] } & (
  | {
      type: 'would-time-out';
      policy: string;
      phase: Deadline['phase'];
      afterMs: number;
      waitsFor: string[];
      opens: boolean;
      verdict?: Verdict;
    }
  | { type: 'never-lifted'; taint: Taint; cause: Unlifted }
  | { type: 'launch-loop'; taints: Taint[] }
  | { type: 'needs-initialized'; policy: string }
  | { type: 'key-too-long'; taint: Taint }
  | { type: 'labels-assumed'; policy: string; labels: string[]; isSeen: boolean }
  | { type: 'label-may-come'; policy: string; labels: string[] }
  | { type: 'left-to-provider'; policy: string; labels: string[] }
  | { type: 'selects-late-label'; policy: string; labels: string[] }
  | { type: 'evidence-assumed'; policy: string; evidence: string; isLacking: boolean }
  | { type: 'windows-assumed'; policy: string; agent: string }
  | { type: 'remover-assumed'; taint: Taint; remover: string }
  | { type: 'taint-unseen'; policy: string; taint: Taint }
);

export type RehearsalFinding =
  | GroupFinding
  | { type: 'would-also-roll'; daemonSets: string[] }
  | ({ type: 'locked-out' } & LockedOut)
  | ({ type: 'locked-out-if-tainted' } & LockedOut)
  | ({ type: 'locked-out-unpatched' } & LockedOut);
