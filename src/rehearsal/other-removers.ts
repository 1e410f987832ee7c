// The startup taints that other projects' controllers lift, by their configuration.
import { nameOf } from '../model/view.ts';
import { nidhoggKey, parseConfig } from '../policy/nidhogg-config.ts';
import { valueAt } from '../scheduling/objects.ts';
import type { OtherObject } from './inventory.ts';

export interface OtherRemover {
  key: string;
  name: string;
  /** Its pod must have started on the node. */
  daemonSet?: string;
}

export function otherRemoversIn({ kind, metadata, spec, data }: OtherObject): OtherRemover[] {
  if (kind === 'NodeReadinessRule') {
    const key = valueAt(spec, ['taint', 'key']);
    return typeof key === 'string' && !valueAt(spec, ['dryRun'])
      ? [{ key, name: `${kind}/${metadata.name}` }]
      : [];
  }
  if (kind !== 'ConfigMap') return [];
  const config = parseConfig(String(valueAt(data, ['config.json']) ?? valueAt(data, ['config.yaml'])));
  if (typeof config === 'string') return [];
  return (config.daemonsets ?? []).map((each) => ({
    key: nidhoggKey(config, each),
    name: 'nidhogg',
    daemonSet: nameOf(each),
  }));
}
