// What the commands read in order to plan and diagnose as the leader does.
import type { AdmissionContext } from '../admission/types.ts';
import { whitelistsIn, type NamespaceView } from '../admission/whitelist.ts';
import type { Snapshot } from '../diagnosis/cluster.ts';
import type { InstallationFinding, Named, PolicyFinding } from '../diagnosis/findings.ts';
import { dependsOnOtherNodes } from '../diagnosis/other-nodes.ts';
import { forbiddenPlacement } from '../diagnosis/placements.ts';
import type { Lease } from '../kube/lease.ts';
import { named, paths } from '../kube/paths.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { KIND_NAMES, KINDS } from '../policy/kinds.ts';
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import type { NodeView } from '../model/node.ts';
import type { Observed } from '../model/observed.ts';
import { replicasOf } from '../policy/placement.ts';
import { awaits } from '../policy/policy-set.ts';
import type { Labels } from '../scheduling/objects.ts';
import { discoveredFeatures } from '../rules/node-features.ts';
import { protectedPods } from '../rules/plan-rule.ts';
import { ifAllowed, type ClusterReader, type OwnPod, type Release } from './cluster-reader.ts';
import { podsOfGates } from './concerns.ts';
import { REFUSED_PODS, trimRefusal } from './pod-refusals.ts';
import { selectorQuery, UNFINISHED_PODS } from './pod-watches.ts';
import {
  abandonedTaints,
  readKnownGates,
  readLeaderFindings,
  readReplacements,
  refusalOf,
} from './published.ts';
import { readContents } from './read-contents.ts';
import { readResourceSlices } from './resource-slices.ts';
import { observe, type Lists } from './snapshot.ts';
import { conditionIn } from './stored-policy.ts';
import {
  NODE_NAME_LABEL,
  trimCsiNode,
  trimNodeFeature,
  type RawCsiNode,
  type RawNodeFeature,
} from './trim-node.ts';
import { slimPod, trimReplica, type RawPod } from './trim-pod.ts';
import { trimDaemonSet } from './trim-daemon-set.ts';
import { withImpliedSelector } from '../model/implied-selector.ts';
import { selectorsIn } from '../scheduling/implied-selector.ts';

export interface ClusterSnapshot extends Snapshot {
  /** To admit an object as the webhook would. */
  admission: AdmissionContext;
  namespaces: ReadonlyMap<string, Labels>;
  /** Where taintkeeper is installed, and what its Deployment is called. */
  home: Named;
  newestOwnPod: OwnPod | undefined;
}

async function readPods(
  reader: ClusterReader,
  matchers: readonly PodMatcher[],
  only?: string,
): Promise<RawPod[]> {
  const places = only ? [only, ''].map((node) => `spec.nodeName=${node},`) : [''];
  const lists = new Map(
    matchers.map(({ namespace, podSelector }) => {
      const labelSelector = selectorQuery(podSelector);
      return [`${namespace} ${labelSelector}`, { namespace, labelSelector }];
    }),
  );
  const pods = new Map<string, RawPod>();
  for (const { namespace, labelSelector } of lists.values()) {
    for (const place of places) {
      const query = { labelSelector, fieldSelector: place + UNFINISHED_PODS };
      for (const pod of await reader.list(paths.pods({ namespace }), slimPod, query))
        pods.set(pod.metadata.uid, pod);
    }
  }
  return [...pods.values()];
}

/** Only the replicas watch a placement's source, so the commands go by the policy's status. */
function placementFindings(
  { policies, stored, sourceOf }: Release,
  namespaces: readonly NamespaceView[],
): PolicyFinding[] {
  return policies.placements.flatMap((placement): PolicyFinding[] => {
    const { id: policy, sourceKey } = placement;
    const status = stored.find(({ id }) => id === policy)?.status ?? {};
    if (conditionIn(status, 'Ready')?.reason === 'SourceNotFound')
      return [{ type: 'source-not-found', policy, source: sourceKey }];
    const hasKeyless = conditionIn(status, 'Degraded')?.reason === 'KeylessToleration';
    return [
      ...(hasKeyless ? [{ type: 'keyless-toleration', policy, pod: String(status.sourcePod) } as const] : []),
      ...forbiddenPlacement(placement, sourceOf(placement)?.placement, namespaces),
    ];
  });
}

function missingCrds({ missingKinds }: ClusterReader, lease: Lease | undefined): InstallationFinding[] {
  const isInstalled = !!lease || missingKinds.size < KIND_NAMES.length;
  const missing = KIND_NAMES.filter((kind) => isInstalled && missingKinds.has(kind));
  return missing.map((kind) => ({ type: 'crd-missing', resource: KINDS[kind].plural }));
}

/**
 * With `onlyNode`, pods, CSINodes, ResourceSlices and NodeFeatures are read for that node alone. The other Nodes are
 * listed only if they bear on it, as through a budget.
 */
export async function readSnapshot(reader: ClusterReader, onlyNode?: NodeView): Promise<ClusterSnapshot> {
  const only = onlyNode?.name;
  const [release, written, refusals = [], namespaceViews, runtimeClasses] = await Promise.all([
    reader.release(),
    reader.list(paths.daemonSets(), trimDaemonSet),
    ifAllowed('Events', reader.list(paths.events(), trimRefusal, REFUSED_PODS)),
    reader.namespaces(),
    reader.runtimeClasses(),
  ]);
  const selectors = selectorsIn(namespaceViews, runtimeClasses);
  const daemonSets = written.map((each) => withImpliedSelector(each, selectors));
  const { lease, hasLeader, settings, stored, policies } = release;
  const namespaces = new Map(namespaceViews.map(({ name, labels }) => [name, labels]));
  const namespaceLabels = (name: string): Labels | undefined => namespaces.get(name);
  const whitelistOf = whitelistsIn(namespaceViews);
  const { pickedBy } = new DaemonSetIndex(() => daemonSets, { namespaceLabels });
  const podMatchers = [
    ...podsOfGates(policies, { daemonSets: pickedBy }),
    ...protectedPods(policies, { daemonSets: pickedBy }),
  ];
  const wanted = discoveredFeatures(policies);
  const ofNode = only ? { labelSelector: `${NODE_NAME_LABEL}=${only}` } : undefined;
  const [ownPods, firstNodes, csiNodes, resourceSlices, pods, nodeFeatures] = await Promise.all([
    reader.ownPods(),
    onlyNode ? [onlyNode] : reader.nodes(),
    awaits('csiDriver', policies)
      ? reader.list(paths.csiNodes(), (raw: RawCsiNode) => trimCsiNode(raw), only ? named(only) : undefined)
      : [],
    awaits('draDriver', policies) ? readResourceSlices(reader, only) : [],
    readPods(reader, podMatchers, only),
    wanted.size > 0
      ? reader.listIfInstalled(
          paths.nodeFeatures(),
          (raw: RawNodeFeature) => trimNodeFeature(raw, wanted),
          ofNode,
        )
      : [],
  ]);
  const replicas = ownPods.all.flatMap((pod) => trimReplica(pod) ?? []);
  const lists: Omit<Lists, 'nodes'> = {
    policies: stored,
    contentsOf: await readContents(reader, stored, firstNodes),
    replicas,
    csiNodes,
    resourceSlices,
    daemonSets,
    pods,
    nodeFeatures,
    refusals,
    namespaceLabels,
    whitelistOf,
  };

  const now = reader.client.now();
  const leader = hasLeader ? readLeaderFindings(lease) : undefined;
  const newestOwnPod = ownPods.newest;
  const found = await reader.home();
  const home = { namespace: found.namespace, name: found.name ?? lease?.metadata.name ?? 'taintkeeper' };
  const [, ...standingBy] = await reader.releases();
  const viewWith = (nodes: readonly NodeView[]): Observed => ({
    ...observe({ ...lists, nodes }, policies, settings, now),
    replacements: readReplacements(lease),
    knownGates: readKnownGates(lease),
    ownTolerations: newestOwnPod && (newestOwnPod.spec.tolerations ?? []),
    ownSpec: newestOwnPod?.spec,
    writeConflicts: (name) => leader?.contests.filter(({ node }) => node === name) ?? [],
    writeRefusal: (node, isDue) => refusalOf(node, isDue, leader),
  });
  const needsAll = onlyNode && dependsOnOtherNodes(onlyNode, viewWith(firstNodes), now);
  const nodes = needsAll ? await reader.nodes() : firstNodes;
  return {
    cluster: viewWith(nodes),
    admission: {
      policies,
      selectors,
      namespaceLabels,
      ownPods: newestOwnPod && replicasOf(newestOwnPod),
      sourceOf: release.sourceOf,
      whitelistOf,
    },
    nodes,
    now,
    namespaces,
    home,
    newestOwnPod,
    installation: [
      ...(hasLeader ? [] : [{ type: 'no-leader', home } as const]),
      ...(leader?.stalledSeconds
        ? [{ type: 'leader-stalled', home, seconds: leader.stalledSeconds } as const]
        : []),
      ...standingBy.map((second) => ({ type: 'second-release', home, second }) as const),
      ...missingCrds(reader, lease),
      ...(resourceSlices ? [] : [{ type: 'dra-not-served' } as const]),
      ...abandonedTaints(lease, nodes),
      ...(leader?.watches ?? []),
    ],
    published: [
      ...(leader?.notSelected ?? []),
      ...(leader?.repairs ?? []),
      ...placementFindings(release, namespaceViews),
    ],
  };
}
