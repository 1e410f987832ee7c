// An inventory from files. Kinds that have no part in it pass, so a rendered chart can be given whole.
import * as z from 'zod';
import { viewOfNamespace } from '../admission/whitelist.ts';
import { sampleNodeSchema } from '../autoscaler/inputs.ts';
import { trimNodePool } from '../autoscaler/node-pools.ts';
import { effect } from '../policy/fields.ts';
import { isKind, KIND_NAMES, policyId } from '../policy/kinds.ts';
import { API_VERSION } from '../policy/names.ts';
import { compilePolicies, setOf } from '../policy/policy-set.ts';
import {
  isStaying,
  karpenterVersionIn,
  parsePolicies,
  withPolicies,
  workloadSchema,
  type Inventory,
  type PolicyObject,
} from '../rehearsal/inventory.ts';
import { distinctBy, labelsSchema, metadataSchema } from '../scheduling/objects.ts';
import { DEFAULT_SETTINGS } from '../model/view.ts';
import { compileManifests, withoutTemplates } from './policy-files.ts';
import { validate, type Manifest } from './read.ts';
import { groupOf, refuseTypos } from './typos.ts';
import { runtimeClassesIn } from './admission-inputs.ts';
import { isNidhoggConfig } from '../policy/nidhogg-config.ts';

const metadata = metadataSchema.extend({ name: z.string().min(1) });
const orAbsent = <T>(schema: z.ZodType<T>) => schema.nullish().transform((value) => value ?? undefined);

const taints = orAbsent(z.array(z.object({ key: z.string().min(1), value: z.string().nullish(), effect })));
const requirement = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt', 'Gte', 'Lte']),
  values: z.array(z.string()).nullish(),
});
const template = z.object({
  metadata: orAbsent(z.object({ labels: orAbsent(labelsSchema) })),
  spec: z.object({
    nodeClassRef: orAbsent(z.object({ group: orAbsent(z.string()) })),
    requirements: orAbsent(z.array(requirement)),
    taints,
    startupTaints: taints,
  }),
});
const nodePoolSchema = z.object({ metadata, spec: z.object({ template }) });

const csiNodeSchema = z.object({
  metadata,
  spec: z.object({ drivers: z.array(z.object({ name: z.string() })).nullish() }).nullish(),
});
const policySchema = z.object({
  kind: z.enum(KIND_NAMES),
  metadata,
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});
const otherSchema = z.object({
  kind: z.enum(['NodeReadinessRule', 'NodeFeatureRule', 'ConfigMap']),
  metadata,
  spec: z.unknown().optional(),
  data: z.unknown().optional(),
});

/** Every manifest must be a valid policy or template. */
export function policiesIn(manifests: readonly Manifest[]): PolicyObject[] {
  compileManifests(manifests, {});
  return withoutTemplates(manifests).map((each) => validate(policySchema, each));
}

/** Adds the policies of `--policy`. One may be valid alone, and yet form a cycle or clash with those that are there. */
export function withPolicyFiles(inventory: Inventory, manifests: readonly Manifest[]): Inventory {
  const merged = withPolicies(inventory, policiesIn(manifests));
  const policies = compilePolicies(parsePolicies(merged), { enableTaints: true });
  for (const manifest of withoutTemplates(manifests)) {
    const { kind, metadata } = validate(policySchema, manifest);
    const id = policyId({ kind, name: metadata.name });
    const invalid = setOf(id, policies).invalid.get(id);
    if (invalid) throw manifest.error(invalid.problem);
  }
  return merged;
}

export function inventoryIn(manifests: readonly Manifest[], now: number): Inventory {
  for (const manifest of manifests) refuseTypos(manifest);
  const ofKind = (group: string, kind: string) =>
    manifests.filter((each) => each.kind === kind && groupOf(each.apiVersion) === group);
  /** If two have the same name, the later one wins, as with `kubectl apply`. */
  const read = <T extends { metadata: z.infer<typeof metadata> }>(
    schema: z.ZodType<T>,
    given: Manifest[],
  ) => {
    const objects = given.map((each) => validate(schema, each));
    return distinctBy(objects, (each) => `${each.metadata.namespace}/${each.metadata.name}`);
  };
  const workloads = (kind: string) => read(workloadSchema, ofKind('apps', kind)).filter(isStaying);
  const isPolicy = ({ apiVersion, kind }: Manifest): boolean =>
    isKind(kind) || groupOf(apiVersion) === groupOf(API_VERSION);
  const deployments = workloads('Deployment');
  return {
    now,
    nodes: read(sampleNodeSchema, ofKind('', 'Node')),
    csiNodes: read(csiNodeSchema, ofKind('storage.k8s.io', 'CSINode')).map((each) => ({
      node: each.metadata.name,
      drivers: (each.spec?.drivers ?? []).map(({ name }) => name),
    })),
    nodePools: read(nodePoolSchema, ofKind('karpenter.sh', 'NodePool')).map(trimNodePool),
    karpenterVersion: karpenterVersionIn(deployments),
    daemonSets: workloads('DaemonSet'),
    deployments,
    namespaces: read(z.object({ metadata }), ofKind('', 'Namespace')).map((each) =>
      viewOfNamespace(each.metadata),
    ),
    runtimeClasses: runtimeClassesIn(manifests),
    policies: policiesIn(manifests.filter(isPolicy)),
    settings: DEFAULT_SETTINGS,
    others: [
      ofKind('readiness.node.x-k8s.io', 'NodeReadinessRule'),
      manifests.filter(({ kind }) => kind === 'NodeFeatureRule'),
      ofKind('', 'ConfigMap').filter(({ object }) => isNidhoggConfig(object.data)),
    ].flatMap((given) => read(otherSchema, given)),
  };
}
