// The nodeSelector that Kubernetes' own admission adds to a pod: PodNodeSelector from its namespace, and RuntimeClass.
// Both run ahead of webhooks, on pods only, and refuse a pod that has another value for one of their keys.
import * as z from 'zod';
import { labelsSchema, type Labels, type PodSpec } from './objects.ts';

export const NODE_SELECTOR_ANNOTATION = 'scheduler.alpha.kubernetes.io/node-selector';

export interface RuntimeClassView {
  name: string;
  nodeSelector: Labels;
}

export const runtimeClassSchema = z
  .object({
    metadata: z.object({ name: z.string().min(1) }),
    scheduling: z.object({ nodeSelector: labelsSchema.nullish() }).nullish(),
  })
  .transform(({ metadata, scheduling }): RuntimeClassView => ({
    name: metadata.name,
    nodeSelector: scheduling?.nodeSelector ?? {},
  }));

export interface SelectorLookup {
  namespaceSelector(namespace: string): Labels | undefined;
  /** Undefined if the RuntimeClass is not known. */
  runtimeClassSelector(name: string): Labels | undefined;
}

/** Reads `a=b, c=d`. With any other text the plugin refuses every pod, so there is nothing to go by. */
export function readNamespaceSelector(text: unknown): Labels | undefined {
  if (typeof text !== 'string') return undefined;
  const pairs = text.split(',').map((pair) => pair.split('=').map((part) => part.trim()));
  return pairs.every((pair) => pair.length === 2 && pair[0]) ? Object.fromEntries(pairs) : undefined;
}

export function selectorsIn(
  namespaces: readonly { name: string; nodeSelector?: Labels }[],
  runtimeClasses: readonly RuntimeClassView[],
): SelectorLookup {
  const lookup = (list: typeof namespaces) => {
    const byName = new Map(list.map(({ name, nodeSelector }) => [name, nodeSelector]));
    return (name: string) => byName.get(name);
  };
  return { namespaceSelector: lookup(namespaces), runtimeClassSelector: lookup(runtimeClasses) };
}

export function classSelector(
  { runtimeClassName }: PodSpec,
  lookup: SelectorLookup | undefined,
): Labels | undefined {
  return runtimeClassName ? lookup?.runtimeClassSelector(runtimeClassName) : undefined;
}

/** Undefined where nothing is known to be added. */
export function impliedSelector(
  namespace: string,
  spec: PodSpec,
  lookup: SelectorLookup | undefined,
): Labels | undefined {
  const ofNamespace = lookup?.namespaceSelector(namespace);
  const ofClass = classSelector(spec, lookup);
  return ofNamespace && ofClass ? { ...ofNamespace, ...ofClass } : (ofNamespace ?? ofClass);
}
