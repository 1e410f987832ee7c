// The fields of Kubernetes objects that scheduling depends on, as they travel in JSON. Go reads null as absent.
import * as z from 'zod';

const text = z.string().nullish();
// z.record() would copy each map and parse each key, which is a fifth of the time that a review takes to decide.
const map = z.custom<Record<string, unknown>>(isRecord, 'expected a map');
/** No stored object has more. Each pass over a map of this size takes tens of milliseconds. */
const MAX_LABELS = 100_000;
export const labelsSchema = z
  .custom<Record<string, string>>(isRecord, 'expected a map')
  .check(({ value, issues }) => {
    let count = 0;
    for (const key in value) {
      const input: unknown = value[key];
      if (typeof input !== 'string')
        issues.push({ code: 'invalid_type', expected: 'string', input, path: [key] });
      else if (++count > MAX_LABELS)
        issues.push({ code: 'custom', input, message: `has over ${MAX_LABELS} entries` });
      if (issues.length > 0) return;
    }
  });
export type Labels = Readonly<Record<string, string>>;

/** Like z.array(), but it stops at the first bad item, so a list of them costs no more than one. */
export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const OS_LABEL = 'kubernetes.io/os';
/** The kubelet sets both to the same value. */
export const OS_LABELS = [OS_LABEL, 'beta.kubernetes.io/os'];

export function listOf<T>(item: z.ZodType<T>) {
  // Not transform(): V8 allocates its closure as long-lived, which keeps each parsed list until a full collection.
  return z.custom<T[]>(Array.isArray, 'expected a list').check((payload) => {
    const items: T[] = [];
    for (const input of payload.value) {
      const result = item.safeParse(input);
      if (!result.success) {
        for (const issue of result.error.issues)
          payload.issues.push({ ...issue, input: undefined, path: [items.length, ...issue.path] });
        return;
      }
      items.push(result.data);
    }
    payload.value = items;
  });
}

export const requirement = z.looseObject({
  key: z.string(),
  operator: z.string(),
  values: listOf(z.string()).nullish(),
});
export type Requirement = z.infer<typeof requirement>;

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: readonly Requirement[];
}

export const termSchema = z.looseObject({
  matchExpressions: listOf(requirement).nullish(),
  matchFields: listOf(requirement).nullish(),
});
export type Term = z.infer<typeof termSchema>;

// Compiled, like the metadata, because every review reads it. Not the whole pod: what fails is parsed a second time.
export const tolerationSchema = z.compile(
  z.object({
    key: text,
    operator: text,
    value: text,
    effect: text,
    tolerationSeconds: z.number().nullish(),
  }),
);
export type Toleration = z.infer<typeof tolerationSchema>;

export const taintSchema = z.looseObject({ key: z.string(), value: text, effect: z.string() });
export interface Taint {
  key: string;
  value?: string | null;
  effect: string;
  timeAdded?: unknown;
}

export const metadataSchema = z.compile(
  z.object({
    name: text,
    generateName: text,
    namespace: text,
    uid: text,
    creationTimestamp: text,
    deletionTimestamp: text,
    labels: labelsSchema.nullish(),
    annotations: map.nullish(),
    ownerReferences: listOf(
      z.object({ apiVersion: text, kind: text, name: text, uid: text, controller: z.boolean().nullish() }),
    ).nullish(),
  }),
);
export type Metadata = z.infer<typeof metadataSchema>;

const nodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .object({ nodeSelectorTerms: listOf(termSchema).nullish() })
    .nullish(),
});

export const podSpecSchema = z.object({
  nodeName: text,
  runtimeClassName: text,
  os: z.object({ name: text }).nullish(),
  hostNetwork: z.boolean().nullish(),
  nodeSelector: labelsSchema.nullish(),
  tolerations: listOf(tolerationSchema).nullish(),
  affinity: z.object({ nodeAffinity: nodeAffinity.nullish() }).nullish(),
});
export type PodSpec = z.infer<typeof podSpecSchema>;

/** A Pod, or a workload's template for one. */
export const podSchema = z.object({ metadata: metadataSchema.nullish(), spec: podSpecSchema });
export type Pod = z.infer<typeof podSchema>;

export const nodeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ taints: listOf(taintSchema).nullish() }).nullish(),
});

/** Reads an own property only: `constructor` is a valid label key. */
export function own<T>(map: Readonly<Record<string, T>> | null | undefined, key: string): T | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Follows a path through JSON of unknown shape. */
export function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = Reflect.get(value, step);
  }
  return value;
}

export function daemonSetOwner(metadata: Metadata | null | undefined) {
  return metadata?.ownerReferences?.find((owner) => owner.kind === 'DaemonSet');
}

export function isMirrorPod(metadata: Metadata | null | undefined): boolean {
  return own(metadata?.annotations, 'kubernetes.io/config.mirror') !== undefined;
}

/** Orders by code unit, so that every replica agrees whatever its locale. */
export function labelsOf({ metadata }: { metadata?: Metadata | null }): Labels {
  return metadata?.labels ?? {};
}

/** Of the items that have one key, the last is kept, in the place of the first. */
export function distinctBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
