// What `explain` and `doctor` need in order to plan as the leader does.
import type { Lease } from '../kube/lease.ts';
import { paths, type KubeObject } from '../kube/paths.ts';
import { type Labels } from '../scheduling/objects.ts';
import { readSettings } from './published.ts';
import { snapshotOf, type Lists } from './snapshot.ts';
import { compileStored } from './stored-policy.ts';
import { NODE_NAME_LABEL, trimNode, trimNodeFeature, type RawNodeFeature } from './trim-node.ts';
import { trimDaemonSet } from './trim-workload.ts';
import { discoveredFeatures } from '../taints/node-features.ts';
import { type NodeView, type ClusterView } from '../taints/cluster-view.ts';
import type { ClusterReader } from './cluster-reader.ts';

export interface Snapshot extends Lists {
  cluster: ClusterView;
  namespaces: ReadonlyMap<string, Labels>;
  lease: Lease | undefined;
  now: number;
}

/** With `only`, the other nodes are read only if a budget depends on them. */
export async function readSnapshot(
  reader: ClusterReader,
  pods: Lists['pods'],
  only?: NodeView,
): Promise<Snapshot> {
  const [policies, lease] = await Promise.all([reader.policies(), reader.lease()]);
  const settings = readSettings(lease);
  const hasBudgets = policies.some(
    ({ parsed }) => parsed.kind === 'NodeTaintRule' || parsed.kind === 'NodeRemediation',
  );
  const wanted = discoveredFeatures(compileStored(policies, settings));
  const ofNode = only && { labelSelector: `${NODE_NAME_LABEL}=${only.name}` };
  const namespaces = new Map(
    await reader.list(paths.namespaces(), ({ metadata }: KubeObject): [string, Labels] => [
      metadata.name,
      metadata.labels ?? {},
    ]),
  );
  const lists: Lists = {
    policies,
    pods,
    nodes: only && !hasBudgets ? [only] : await reader.list(paths.nodes(), trimNode),
    daemonSets: await reader.list(paths.daemonSets(), trimDaemonSet),
    nodeFeatures:
      wanted.size > 0
        ? await reader.listIfInstalled(
            paths.nodeFeatures(),
            (raw: RawNodeFeature) => trimNodeFeature(raw, wanted),
            ofNode,
          )
        : [],
    namespaceLabels: (name) => namespaces.get(name),
  };
  const now = Date.now();
  return { ...lists, namespaces, lease, now, cluster: snapshotOf(lists, settings, now) };
}
