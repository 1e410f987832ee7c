// The startup taints that other projects' controllers remove, by their configuration.
import { nameOf } from '../model/view.ts';
import { nidhoggKey, parseConfig } from '../policy/nidhogg-config.ts';
import { valueAt } from '../scheduling/objects.ts';
import type { Inventory, OtherObject } from './inventory.ts';

export interface OtherRemover {
  key: string;
  name: string;
  /** Its pod must have started on the node. */
  daemonSet?: string;
}

/** ConfigMaps take a wide right to list, so they are read only where some key ends as nidhogg's do. */
export function kindsToList({ nodes, nodePools, daemonSets }: Inventory): OtherObject['kind'][] {
  const endings = new Set(daemonSets.map(({ metadata }) => `${metadata.namespace}.${metadata.name}`));
  const taints = [
    ...nodes.flatMap(({ spec }) => spec?.taints ?? []),
    ...nodePools.flatMap((pool) => [...pool.startupTaints, ...pool.taints]),
  ];
  const mayBeNidhoggs = taints.some(({ key }) => endings.has(key.slice(key.indexOf('/') + 1)));
  return mayBeNidhoggs ? ['NodeReadinessRule', 'ConfigMap'] : ['NodeReadinessRule'];
}

export function otherRemoversIn({ kind, metadata, spec, data }: OtherObject): OtherRemover[] {
  if (kind === 'NodeReadinessRule') {
    const key = valueAt(spec, ['taint', 'key']);
    return typeof key === 'string' && !valueAt(spec, ['dryRun'])
      ? [{ key, name: `${kind}/${metadata.name}` }]
      : [];
  }
  if (kind !== 'ConfigMap') return [];
  const config = parseConfig(data);
  if (typeof config === 'string') return [];
  return (config.daemonsets ?? []).map((each) => ({
    key: nidhoggKey(config, each),
    name: 'nidhogg',
    daemonSet: nameOf(each),
  }));
}
