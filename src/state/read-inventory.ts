// An inventory from a cluster. It needs Nodes and DaemonSets; every other list is optional.
import { sampleNodeSchema } from '../autoscaler/inputs.ts';
import { readAutoscalerFlags } from '../autoscaler/recognised-taints.ts';
import { isKarpenterImage } from '../autoscaler/versions.ts';
import { unlessMissing } from '../kube/errors.ts';
import { keyOf, paths, resource, type KubeObject } from '../kube/paths.ts';
import { OWN_LABELS } from '../policy/names.ts';
import {
  isStaying,
  karpenterVersionIn,
  workloadSchema,
  type Inventory,
  type OtherObject,
  type Workload,
} from '../rehearsal/inventory.ts';
import { hasLabels } from '../scheduling/selectors.ts';
import { ifAllowed, type ClusterReader } from './cluster-reader.ts';
import { readNodeWriterNamespaces } from './node-writers.ts';
import { readSettings } from './published.ts';
import { readAutoscalers, readNodePools } from './read-autoscalers.ts';
import { bySeniority } from './stored-policy.ts';
import { trimCsiNode, type RawCsiNode } from './trim-node.ts';
import { isNidhoggConfig } from '../policy/nidhogg-config.ts';

type Warn = (text: string) => void;

function trimWorkload(raw: KubeObject) {
  return [workloadSchema.parse(raw)].find(isStaying);
}

type Source = [kind: OtherObject['kind'], apiVersion: string];

/** Distributions serve NFD's kinds under groups of their own, as OpenShift does under `nfd.openshift.io`. */
async function featureRuleSources({ client }: ClusterReader): Promise<Source[]> {
  const served = await unlessMissing(client.get<{ groups?: { name: string }[] }>('/apis'));
  return (served?.groups ?? [])
    .filter(({ name }) => /nfd|feature/.test(name))
    .map(({ name }) => ['NodeFeatureRule', `${name}/v1alpha1`]);
}

export async function readOthers(
  reader: ClusterReader,
  warn: Warn,
  kinds?: readonly OtherObject['kind'][],
): Promise<OtherObject[]> {
  const isWanted = (kind: OtherObject['kind']): boolean => kinds?.includes(kind) ?? true;
  const sources: Source[] = [
    ['NodeReadinessRule', 'readiness.node.x-k8s.io/v1alpha1'],
    ...(isWanted('NodeFeatureRule') ? await featureRuleSources(reader) : []),
    ['ConfigMap', 'v1'],
  ];
  const lists = sources
    .filter(([kind]) => isWanted(kind))
    .map(async ([kind, apiVersion]) => {
      // Without the right to list, a missing API also answers 403. Discovery is open to all, so ask that first.
      if (kind !== 'ConfigMap' && !(await unlessMissing(reader.client.get(`/apis/${apiVersion}`)))) return [];
      const keep = ({ metadata: { name, namespace }, spec, data }: OtherObject): OtherObject | undefined =>
        kind !== 'ConfigMap' || isNidhoggConfig(data)
          ? { kind, metadata: { name, namespace }, spec, data }
          : undefined;
      const path = resource(apiVersion, `${kind.toLowerCase()}s`)();
      return (await ifAllowed(`${kind}s`, reader.listIfInstalled(path, keep), warn)) ?? [];
    });
  const others = (await Promise.all(lists)).flat();
  return withoutUntrusted(reader, others, ({ kind }) => kind === 'ConfigMap', "nidhogg's ConfigMap", warn);
}

/** Leaves out objects that claim to manage nodes, if their namespace has no permission to change Nodes. */
async function withoutUntrusted<T extends OtherObject | Workload>(
  reader: ClusterReader,
  objects: T[],
  claims: (object: T) => boolean,
  what: string,
  warn: Warn,
): Promise<T[]> {
  if (!objects.some(claims)) return objects;
  const trusted = await readNodeWriterNamespaces(reader);
  return objects.filter((object) => {
    if (!claims(object) || trusted.has(object.metadata.namespace ?? '')) return true;
    warn(
      `${keyOf(object.metadata)} looks like ${what}, but is ignored: no service account in its namespace is known to have permission to change Nodes`,
    );
    return false;
  });
}

function isAutoscaler({ spec }: Workload): boolean {
  return !!spec.template.spec.containers?.some(
    ({ image, command, args }) =>
      isKarpenterImage(image ?? '') || readAutoscalerFlags(image ?? '', command ?? [], args ?? []),
  );
}

/** The rehearsal knows taintkeeper by its label and an autoscaler by its image, so copies of either are left out. */
async function withoutCopies(reader: ClusterReader, workloads: Workload[], warn: Warn): Promise<Workload[]> {
  const home = await ifAllowed('MutatingWebhookConfigurations', reader.home());
  const { namespace = reader.formerNamespace, name } = home ?? {};
  const kept = workloads.filter(({ metadata, spec }) => {
    const isOwn = metadata.namespace === namespace && (!name || metadata.name === name);
    if (isOwn || !hasLabels(spec.template.metadata?.labels ?? {}, OWN_LABELS)) return true;
    warn(
      `${keyOf(metadata)} has taintkeeper's label, but is ignored: it is not known to be the active release`,
    );
    return false;
  });
  return withoutUntrusted(reader, kept, isAutoscaler, 'an autoscaler', warn);
}

/** Provisioners were v1alpha5, and NodePools v1beta1 before Karpenter 1.0. Anyone may ask which versions are served. */
async function warnOfOldKarpenter({ client }: ClusterReader, warn: Warn): Promise<void> {
  const group = await unlessMissing(client.get<{ versions: { version: string }[] }>('/apis/karpenter.sh'));
  const served = group?.versions.map(({ version }) => version);
  if (served && (served.includes('v1alpha5') || !served.includes('v1')))
    warn(
      "Karpenter's Provisioners, and NodePools before v1, are not read, so their startup taints are left out",
    );
}

/** It leaves `others` empty. */
export async function readClusterInventory(reader: ClusterReader, warn: Warn): Promise<Inventory> {
  const listed = <Raw, T>(what: string, path: string, keep: (raw: Raw) => T | undefined) =>
    ifAllowed(what, reader.list(path, keep), warn);
  const [
    nodes,
    daemonSets,
    deployments = [],
    namespaces = [],
    csiNodes = [],
    nodePools = [],
    stored = [],
    lease,
  ] = await Promise.all([
    reader.list(paths.nodes(), (raw) => sampleNodeSchema.parse(raw)),
    reader.list(paths.daemonSets(), trimWorkload),
    listed('Deployments', paths.deployments(), trimWorkload),
    ifAllowed('Namespaces', reader.namespaces(), warn),
    listed('CSINodes', paths.csiNodes(), (raw: RawCsiNode) => trimCsiNode(raw)),
    ifAllowed('NodePools', readNodePools(reader), warn),
    ifAllowed('policies', reader.policies(), warn),
    ifAllowed('Leases', reader.lease(), warn),
    warnOfOldKarpenter(reader, warn),
  ]);
  const genuine = await withoutCopies(reader, deployments, warn);
  // Listing every pod is costly, and the version matters only for NodePools.
  const running = nodePools.length > 0 ? await ifAllowed('Pods', readAutoscalers(reader)) : undefined;
  return {
    now: reader.client.now(),
    nodes,
    csiNodes: csiNodes.map(({ node, drivers }) => ({ node, drivers: Object.keys(drivers) })),
    nodePools,
    karpenterVersion: running?.karpenterVersion ?? karpenterVersionIn(genuine),
    daemonSets,
    deployments: genuine,
    namespaces,
    runtimeClasses: await reader.runtimeClasses(),
    policies: bySeniority(stored).map(({ parsed: { kind, name }, spec, status }) => ({
      kind,
      metadata: { name },
      spec,
      status,
    })),
    settings: readSettings(lease),
    others: [],
  };
}
