// What `plan` and `init` know of a cluster, whether it was read from the cluster or from files.
import * as z from 'zod';
import { viewOfDaemonSet } from '../admission/daemon-set-view.ts';
import type { NamespaceView } from '../admission/whitelist.ts';
import type { SampleNode } from '../autoscaler/inputs.ts';
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { imageVersion, isKarpenterImage, type Version } from '../autoscaler/versions.ts';
import { withImpliedSelector } from '../model/implied-selector.ts';
import { nameOf, type DaemonSetView, type Settings } from '../model/view.ts';
import { labelSelector } from '../policy/fields.ts';
import { policyId, type Kind } from '../policy/kinds.ts';
import { nameLabel } from '../policy/matcher.ts';
import { isValid, parseStoredPolicy, type ParsedPolicy } from '../policy/parse.ts';
import { pinsIn } from '../policy/trust.ts';
import { selectorsIn, type RuntimeClassView, type SelectorLookup } from '../scheduling/implied-selector.ts';
import { metadataSchema, podSpecSchema, type Labels } from '../scheduling/objects.ts';

const words = z.array(z.coerce.string()).nullish();
const container = z.object({ image: z.string().nullish(), command: words, args: words });

/** A DaemonSet or a Deployment. */
export const workloadSchema = z.object({
  metadata: metadataSchema.extend({
    name: z.string().min(1),
    namespace: z
      .string()
      .nullish()
      .transform((name) => name || 'default'),
  }),
  spec: z.object({
    replicas: z.number().nullish(),
    updateStrategy: z.object({ type: z.string().nullish() }).nullish(),
    selector: labelSelector.optional().catch(undefined),
    template: z.object({
      metadata: metadataSchema.nullish(),
      spec: podSpecSchema.extend({ containers: z.array(container).nullish() }),
    }),
  }),
});
export type Workload = z.infer<typeof workloadSchema>;

/** A workload that is being deleted counts as gone. */
export function isStaying({ metadata }: Pick<Workload, 'metadata'>): boolean {
  return !metadata.deletionTimestamp;
}

export function karpenterVersionIn(deployments: readonly Workload[]): Version | undefined {
  const images = deployments
    .flatMap(({ spec }) => spec.template.spec.containers ?? [])
    .map(({ image }) => image ?? '');
  return imageVersion(images.find(isKarpenterImage) ?? '');
}

/** A policy as it was written. */
export interface PolicyObject {
  kind: Kind;
  metadata: { name: string };
  spec?: unknown;
  status?: unknown;
}

/** Another project's configuration, as it was written. */
export interface OtherObject {
  kind: 'NodeReadinessRule' | 'NodeFeatureRule' | 'ConfigMap';
  metadata: { name: string; namespace?: string | null };
  spec?: unknown;
  /** A ConfigMap's. Only nidhogg's are kept. */
  data?: unknown;
}

export interface Inventory {
  now: number;
  nodes: SampleNode[];
  /** The drivers that each node's CSINode lists. */
  csiNodes: { node: string; drivers: string[] }[];
  nodePools: NodePoolView[];
  /** Undefined where Karpenter cannot be seen, or its image has no version. */
  karpenterVersion?: Version;
  daemonSets: Workload[];
  deployments: Workload[];
  namespaces: NamespaceView[];
  runtimeClasses?: RuntimeClassView[];
  /** Where two clash, the earlier stays in force. */
  policies: PolicyObject[];
  settings: Settings;
  others: OtherObject[];
  /** The node label that names a group, in place of the usual ones. */
  groupBy?: string;
}

/** A file may give no UID, so `namespace/name` stands in for it. */
export function daemonSetFrom(workload: Workload, selectors?: SelectorLookup): DaemonSetView {
  const view = withImpliedSelector(viewOfDaemonSet(workload, nameOf(workload.metadata)), selectors);
  // No pod will show whether the namespace's selector is added, so it is assumed to be.
  return { ...view, certainSpec: undefined };
}

export function selectorsOf({ namespaces, runtimeClasses = [] }: Inventory): SelectorLookup {
  return selectorsIn(namespaces, runtimeClasses);
}

/** A namespace that is not in the input still has the label of its name. */
export function namespaceLabelsIn({ namespaces }: Inventory): (name: string) => Labels {
  const byName = new Map(namespaces.map(({ name, labels }) => [name, labels]));
  return (name) => ({ ...byName.get(name), ...nameLabel(name) });
}

export function parsePolicyObject({ kind, metadata, spec, status }: PolicyObject): ParsedPolicy {
  const parsed = parseStoredPolicy(kind, metadata.name, spec);
  return isValid(parsed) ? { ...parsed, pins: pinsIn(status) } : parsed;
}

export function parsePolicies({ policies }: Inventory): ParsedPolicy[] {
  return policies.map(parsePolicyObject);
}

/** Adds policies. Each replaces the policy of the same kind and name, if there is one, and keeps its status as an apply does. */
export function withPolicies(inventory: Inventory, added: readonly PolicyObject[]): Inventory {
  const byId = new Map<string, PolicyObject>();
  for (const each of [...inventory.policies, ...added]) {
    const id = policyId({ kind: each.kind, name: each.metadata.name });
    byId.set(id, { ...each, status: byId.get(id)?.status ?? each.status });
  }
  return { ...inventory, policies: [...byId.values()] };
}
