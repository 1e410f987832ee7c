// ResourceSlices, for `waitFor.draDriver`.
import { unlessMissing } from '../kube/errors.ts';
import { resource, type KubeObject } from '../kube/paths.ts';
import type { ResourceSlice } from '../model/view.ts';
import type { ClusterReader } from './cluster-reader.ts';

/** Newest first. The fields that are read here are the same in all of them. */
export const RESOURCE_SLICE_PATHS = ['v1', 'v1beta2', 'v1beta1', 'v1alpha3'].map((version) =>
  resource(`resource.k8s.io/${version}`, 'resourceslices')(),
);

export interface RawResourceSlice extends KubeObject {
  spec: {
    driver: string;
    nodeName?: string;
    pool: { name: string; generation: number; resourceSliceCount: number };
  };
}

/** Undefined for a slice that is not local to one node, or is on its way out. */
export function trimResourceSlice(
  { metadata, spec }: RawResourceSlice,
  since = 0,
): ResourceSlice | undefined {
  if (!spec.nodeName || metadata.deletionTimestamp) return undefined;
  const owner = metadata.ownerReferences?.find(({ kind, name }) => kind === 'Node' && name === spec.nodeName);
  return {
    node: spec.nodeName,
    nodeUid: owner?.uid ?? undefined,
    driver: spec.driver,
    pool: spec.pool.name,
    generation: spec.pool.generation,
    sliceCount: spec.pool.resourceSliceCount,
    since,
  };
}

/** Undefined where no version is served. */
export async function readResourceSlices(
  reader: ClusterReader,
  node?: string,
): Promise<ResourceSlice[] | undefined> {
  const query = node ? { fieldSelector: `spec.nodeName=${node}` } : undefined;
  for (const path of RESOURCE_SLICE_PATHS) {
    const found = await unlessMissing(
      reader.list(path, (raw: RawResourceSlice) => trimResourceSlice(raw), query),
    );
    if (found) return found;
  }
  return undefined;
}
