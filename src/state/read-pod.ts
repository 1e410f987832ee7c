// Reads what it takes to explain one pod.
import type { AdmissionContext } from '../admission/types.ts';
import { viewOfNamespace, whitelistsIn } from '../admission/whitelist.ts';
import type { OwningDaemonSet } from '../diagnosis/pod-admission.ts';
import type { PodState } from '../diagnosis/pod.ts';
import { unlessMissing } from '../kube/errors.ts';
import { paths, type KubeObject } from '../kube/paths.ts';
import { replicasOf } from '../policy/placement.ts';
import { requiredTerms } from '../scheduling/affinity.ts';
import { daemonSetOwner, podSchema, valueAt, type Labels, type Pod } from '../scheduling/objects.ts';
import type { ClusterReader } from './cluster-reader.ts';
import { trimNode, type RawNode } from './trim-node.ts';
import type { RawPod } from './trim-pod.ts';
import { selectorsIn } from '../scheduling/implied-selector.ts';
import { hasLabels } from '../scheduling/selectors.ts';

type WholePod = RawPod & { status?: { phase?: string } };

export interface PodReading extends Omit<PodState, 'webhooks'> {
  node: string | undefined;
  phase: string | undefined;
}

/** The pod as admission saw it. Its author set `nodeName` only if the field has a manager, which a binding does not leave. */
export function asAdmitted(raw: WholePod): Pod {
  const pod = podSchema.parse(raw);
  const isAuthors = raw.metadata.managedFields?.some((entry) =>
    valueAt(entry, ['fieldsV1', 'f:spec', 'f:nodeName']),
  );
  return isAuthors ? pod : { ...pod, spec: { ...pod.spec, nodeName: undefined } };
}

async function readAdmission(
  reader: ClusterReader,
  namespace: string,
  { spec }: Pod,
): Promise<Pick<PodState, 'context' | 'policyCreatedAt'>> {
  const [{ stored, policies, sourceOf }, { metadata }] = await Promise.all([
    reader.release(),
    reader.client.get<KubeObject>(paths.namespaces({ name: namespace })),
  ]);
  // Only a pod in taintkeeper's namespace can be one of its own.
  const ownPod = (await reader.home()).namespace === namespace ? (await reader.ownPods()).newest : undefined;
  const classes = spec.runtimeClassName ? await reader.runtimeClasses() : [];
  const selectors = selectorsIn([viewOfNamespace(metadata)], classes);
  // The pod shows what Kubernetes gave it. The plugin may be off, and a RuntimeClass may have changed since.
  const ifGiven = (selector?: Labels): Labels =>
    selector && hasLabels(spec.nodeSelector ?? {}, selector) ? selector : {};
  const context: AdmissionContext = {
    selectors: {
      namespaceSelector: (name) => ifGiven(selectors.namespaceSelector(name)),
      runtimeClassSelector: (name) => ifGiven(selectors.runtimeClassSelector(name)),
    },
    policies,
    ownPods: ownPod && replicasOf(ownPod),
    sourceOf,
    namespaceLabels: (name) => (name === namespace ? (metadata.labels ?? {}) : undefined),
    whitelistOf: whitelistsIn([viewOfNamespace(metadata)]),
  };
  return { context, policyCreatedAt: new Map(stored.map(({ id, createdAt }) => [id, createdAt])) };
}

async function readOwner(reader: ClusterReader, { metadata }: RawPod): Promise<OwningDaemonSet | undefined> {
  const owner = daemonSetOwner(metadata);
  if (!owner?.name) return undefined;
  const path = paths.daemonSets({ namespace: metadata.namespace, name: owner.name });
  const daemonSet = await unlessMissing(reader.client.get<OwningDaemonSet>(path));
  return daemonSet?.metadata.uid === owner.uid ? daemonSet : undefined;
}

async function readUnscheduled(reader: ClusterReader, raw: WholePod): Promise<PodState['unscheduled']> {
  const { metadata, spec, status } = raw;
  if (spec.nodeName || status?.phase !== 'Pending') return undefined;
  const schedulerMessage = status.conditions?.find(({ type }) => type === 'PodScheduled')?.message;
  // The DaemonSet controller names the pod's one node in its affinity.
  const name = daemonSetOwner(metadata) && requiredTerms(spec)?.[0]?.matchFields?.[0]?.values?.[0];
  if (!name) return { nodes: await reader.nodes(), schedulerMessage };
  const node = await unlessMissing(reader.client.get<RawNode>(paths.nodes({ name })));
  return { nodes: node ? [trimNode(node)] : [], schedulerMessage };
}

/** Undefined if there is no such pod. */
export async function readPod(
  reader: ClusterReader,
  namespace: string,
  name: string,
): Promise<PodReading | undefined> {
  const raw = await unlessMissing(reader.client.get<WholePod>(paths.pods({ namespace, name })));
  if (!raw) return undefined;
  const [admission, daemonSet, unscheduled] = await Promise.all([
    readAdmission(reader, namespace, raw),
    readOwner(reader, raw),
    readUnscheduled(reader, raw),
  ]);
  return {
    ...admission,
    pod: asAdmitted(raw),
    daemonSet,
    unscheduled,
    node: raw.spec.nodeName ?? undefined,
    phase: raw.status?.phase,
  };
}
