// Reads the pods that a placement may concern, one at a time, and keeps only those that it would put elsewhere.
import { isOnDelete, refusesRepair } from '../admission/repair-refusal.ts';
import {
  byWorkload,
  destinationOfDaemonSet,
  destinationOfPod,
  isElsewhere,
  placedNamespaces,
  type Admission,
  type Destination,
  type MisplacedPod,
  type MisplacedWorkload,
  type PodOwner,
  type Remedy,
} from '../diagnosis/misplaced.ts';
import { paths, type KubeObject, type PathOf } from '../kube/paths.ts';
import type { ClusterView } from '../model/view.ts';
import { namespaceOf } from '../policy/placement.ts';
import { valueAt, type Pod } from '../scheduling/objects.ts';
import type { ClusterReader } from './cluster-reader.ts';
import { UNFINISHED_PODS } from './pod-watches.ts';
import { asAdmitted } from './read-pod.ts';
import type { RawPod } from './trim-pod.ts';

type RawWorkload = KubeObject & { spec: { template: Pod; paused?: boolean }; status?: { replicas?: number } };

/** The template decides, and not the pod, which may carry what an earlier placement gave it. */
interface Controller {
  owner: PodOwner;
  destination: Destination | undefined;
}

function controllerOf({ metadata }: KubeObject) {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** An author can name any UID as an owner, but an owner is always in the same namespace. */
function idIn({ metadata }: KubeObject, uid: string | null | undefined): string {
  return `${metadata.namespace}/${uid}`;
}

function remedyFor(kind: string, raw: RawWorkload): Remedy {
  if (kind === 'ReplicaSet') return 'Other';
  // Under OnDelete too, the controller takes a DaemonSet's pods off the nodes that it no longer selects.
  if (kind === 'DaemonSet') return refusesRepair(raw.metadata, raw) ? 'Operator' : 'Restart';
  if (raw.spec.paused) return 'Paused';
  if (isOnDelete(raw)) return 'OnDelete';
  if (valueAt(raw, ['spec', 'strategy', 'type']) === 'Recreate') return 'Recreate';
  return valueAt(raw, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ? 'Partition' : 'Restart';
}

/** For a pod whose controller is not one of those that are read, or that has none. */
function ownerOfPod(raw: RawPod): PodOwner {
  const [namespace, owner] = [namespaceOf(raw), controllerOf(raw)];
  if (!owner) return { kind: 'Pod', namespace, name: raw.metadata.name, remedy: 'Bare' };
  // Nothing limits these two.
  const [kind, name] = [(owner.kind ?? '').slice(0, 63), (owner.name ?? '').slice(0, 253)];
  return { kind, namespace, name, remedy: kind === 'Job' ? 'Job' : 'Other' };
}

/** Most workloads have the same destination, and one copy of it serves them all. */
function sharingEqual(): (destination: Destination | undefined) => Destination | undefined {
  const known = new Map<string, Destination>();
  return (destination) => {
    if (!destination) return undefined;
    const key = JSON.stringify(destination);
    if (!known.has(key)) known.set(key, destination);
    return known.get(key);
  };
}

async function readNamespace(
  reader: ClusterReader,
  namespace: string | undefined,
  cluster: Pick<ClusterView, 'node'>,
  admission: Admission,
): Promise<MisplacedPod[]> {
  const shared = sharingEqual();
  const controllers = new Map<string, Controller>();
  const describe = (kind: string, raw: RawWorkload): Controller => {
    const { metadata, spec } = raw;
    const template = {
      ...spec.template,
      metadata: { ...spec.template.metadata, namespace: metadata.namespace },
    };
    const destination =
      kind === 'DaemonSet' ? destinationOfDaemonSet(raw, admission) : destinationOfPod(template, admission);
    const owner = {
      kind,
      namespace: namespaceOf(template),
      name: metadata.name,
      remedy: remedyFor(kind, raw),
    };
    return { owner, destination: shared(destination) };
  };
  const read = async (path: PathOf, keep: (raw: RawWorkload) => Controller | undefined): Promise<void> => {
    const found = await reader.list(path({ namespace }), (raw: RawWorkload) => {
      const controller = keep(raw);
      return controller && ([idIn(raw, raw.metadata.uid), controller] as const);
    });
    for (const [id, controller] of found) controllers.set(id, controller);
  };
  await read(paths.deployments, (raw) => describe('Deployment', raw));
  await read(paths.statefulSets, (raw) => describe('StatefulSet', raw));
  await read(paths.daemonSets, (raw) => describe('DaemonSet', raw));
  await read(paths.replicaSets, (raw) => {
    if (!raw.status?.replicas) return undefined;
    return controllers.get(idIn(raw, controllerOf(raw)?.uid)) ?? describe('ReplicaSet', raw);
  });

  const keepIfElsewhere = (raw: RawPod): MisplacedPod | undefined => {
    const node = cluster.node(raw.spec.nodeName ?? '');
    if (!node || raw.metadata.deletionTimestamp) return undefined;
    const { owner, destination } = controllers.get(idIn(raw, controllerOf(raw)?.uid)) ?? {
      owner: ownerOfPod(raw),
      destination: shared(destinationOfPod(asAdmitted(raw), admission)),
    };
    return destination && isElsewhere(destination, node)
      ? { name: raw.metadata.name, owner, destination }
      : undefined;
  };
  return reader.list(paths.pods({ namespace }), keepIfElsewhere, { fieldSelector: UNFINISHED_PODS });
}

export async function readMisplaced(
  reader: ClusterReader,
  cluster: Pick<ClusterView, 'node' | 'nodes'>,
  admission: Admission,
): Promise<MisplacedWorkload[]> {
  const lists: MisplacedPod[][] = [];
  for (const namespace of placedNamespaces(admission.context))
    lists.push(await readNamespace(reader, namespace, cluster, admission));
  return byWorkload(lists.flat(), cluster.nodes());
}
