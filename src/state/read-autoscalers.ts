// Finds the autoscalers that run in a cluster, by their pods and NodePools.
import { trimNodePool, type NodePoolView } from '../autoscaler/node-pools.ts';
import { readAutoscalerFlags } from '../autoscaler/recognised-taints.ts';
import { imageVersion, isKarpenterImage } from '../autoscaler/versions.ts';
import type { AutoscalerFinding, AutoscalerInput } from '../diagnosis/autoscalers.ts';
import { keyOf, paths, type KubeObject } from '../kube/paths.ts';
import type { ClusterReader } from './cluster-reader.ts';
import { readNodeWriterNamespaces } from './node-writers.ts';
import { UNFINISHED_PODS } from './pod-watches.ts';

interface PodWithContainers extends KubeObject {
  spec: { containers: { image?: string; command?: string[]; args?: string[] }[] };
}

export function readNodePools(reader: ClusterReader): Promise<NodePoolView[]> {
  return reader.listIfInstalled(paths.nodePools(), trimNodePool);
}

export async function readAutoscalers(
  reader: ClusterReader,
): Promise<Pick<AutoscalerInput, 'autoscalers' | 'karpenterVersion'> & { ignored: AutoscalerFinding[] }> {
  const trusted = await readNodeWriterNamespaces(reader);
  const recognise = ({ metadata, spec }: PodWithContainers) =>
    (metadata.deletionTimestamp ? [] : spec.containers).flatMap(({ image = '', command = [], args = [] }) => {
      const flags = readAutoscalerFlags(image, command, args);
      return flags || isKarpenterImage(image)
        ? {
            pod: keyOf(metadata),
            isTrusted: trusted.has(metadata.namespace ?? ''),
            flags,
            version: imageVersion(image),
          }
        : [];
    });
  const all = (await reader.list(paths.pods(), recognise, { fieldSelector: UNFINISHED_PODS })).flat();
  const found = all.filter(({ isTrusted }) => isTrusted);
  const pods = all.filter(({ isTrusted }) => !isTrusted).map(({ pod }) => pod);
  return {
    ignored: pods.length > 0 ? [{ type: 'autoscaler-untrusted', pods }] : [],
    autoscalers: found.flatMap(({ flags, ...rest }) => (flags ? { ...rest, flags } : [])),
    karpenterVersion: found.find(({ flags }) => !flags)?.version,
  };
}
