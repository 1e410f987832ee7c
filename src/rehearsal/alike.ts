// Where no label groups the Nodes, each is a group. Those that nothing tells apart need only one rehearsal.
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { own, podSpecSchema } from '../scheduling/objects.ts';
import type { Group } from './groups.ts';
import type { Inventory } from './inventory.ts';

const HOSTNAME_LABEL = 'kubernetes.io/hostname';

function picksByName({ policies, daemonSets, deployments }: Inventory): boolean {
  const pods = [...daemonSets, ...deployments].map(({ spec }) => podSpecSchema.parse(spec.template.spec));
  const text = JSON.stringify([policies.map(({ spec }) => spec), pods]);
  return /hostname|"metadata\.name"|"nodeName"/.test(text);
}

function signatureOf({ pool, nodes, sample }: Group): string | undefined {
  if (pool || nodes.length > 1) return undefined;
  const { labels, creationTimestamp, annotations } = sample.metadata;
  const taints = sample.spec?.taints ?? [];
  const shared = { ...labels, [HOSTNAME_LABEL]: undefined };
  // The record, an annotation, says which of the taints are taintkeeper's.
  const record = taints.length > 0 && own(annotations, RECORD_ANNOTATION);
  return JSON.stringify([shared, taints, record, !!creationTimestamp]);
}

/** The groups to rehearse. */
export function foldAlike(groups: readonly Group[], inventory: Inventory): Group[] {
  const mayFold = !picksByName(inventory);
  const folded = new Map<string | Group, Group & { alike: string[] }>();
  for (const group of groups) {
    const key = (mayFold && signatureOf(group)) || group;
    const entry = folded.get(key) ?? { ...group, nodes: [], alike: [] };
    folded.set(key, entry);
    entry.alike.push(group.name);
    for (const node of group.nodes) entry.nodes.push(node);
  }
  return [...folded.values()];
}
