import type { PodMatcher } from '../policy/fields.ts';
import type { Source } from '../policy/placement.ts';
import type { PlacementPolicy, PolicySet } from '../policy/policy-set.ts';
import type { Problem } from '../policy/problems.ts';
import type { Labels, Metadata, Pod } from '../scheduling/objects.ts';
import type { Action } from './actions.ts';
import type { Operation, Path } from './patch.ts';
import type { Whitelist } from './whitelist.ts';
import type { SelectorLookup } from '../scheduling/implied-selector.ts';

/** One object on its way into a cluster. */
export interface Request {
  group: string;
  kind: string;
  operation: string;
  namespace: string;
  object: unknown;
  oldObject?: unknown;
  subResource?: string;
  dryRun?: boolean;
  /** Only a request from the API server has one. */
  user?: string;
  fieldManager?: string;
}

export interface Workload {
  request: Request;
  /** The object's own metadata. For a Pod, that is `pod.metadata`. */
  metadata: Metadata | null | undefined;
  pod: Pod;
  /** From the object to `pod`; empty for a Pod. */
  templatePath: Path;
}

/** All that a decision depends on besides the object. */
export interface AdmissionContext {
  readonly policies: PolicySet;
  /** Picks taintkeeper's own pods: the source of a policy that names none. */
  readonly ownPods: PodMatcher | undefined;
  sourceOf(policy: PlacementPolicy): Source | undefined;
  namespaceLabels(namespace: string): Labels | undefined;
  whitelistOf?(namespace: string): Whitelist | undefined;
  readonly selectors?: SelectorLookup;
}

export interface Mutation {
  operations: Operation[];
  actions: Action[];
  warnings: string[];
  /** A field that is not what Kubernetes' schema says. The object is then left alone. */
  unreadable?: Problem;
}

export function unchanged(): Mutation {
  return { operations: [], actions: [], warnings: [] };
}
