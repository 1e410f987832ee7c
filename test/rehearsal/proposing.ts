// Builds the clusters that `init` is asked about.
import { readFileSync } from 'node:fs';
import { inventoryIn } from '../../src/manifests/inventory-files.ts';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';
import { propose } from '../../src/rehearsal/propose/propose.ts';
import { requirement, taint } from '../builders.ts';

export function agent(name): any[] {
  const file = `test/fixtures/agents/${name}.yaml`;
  return manifestsOf([parseManifests(file, readFileSync(file, 'utf8'))]).map(({ object }) => object);
}

export const nodePool = (name, { startupTaints = [], taints = [], requirements = [] }: any = {}) => ({
  apiVersion: 'karpenter.sh/v1',
  kind: 'NodePool',
  metadata: { name },
  spec: {
    template: { spec: { requirements, taints: taints.map(taint), startupTaints: startupTaints.map(taint) } },
  },
});

export const WINDOWS = [requirement('kubernetes.io/os', 'In', 'windows')];

export function inventoryOf(objects) {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  return inventoryIn(manifestsOf([parseManifests('cluster', list)]), Date.UTC(2026, 0));
}

/** `specs` are by name, and `notes` is all that the proposal says. */
export function proposed(objects, stage = {}) {
  const proposal = propose(inventoryOf(objects), stage);
  const { drafts, notes, advice } = proposal;
  return {
    proposal,
    specs: Object.fromEntries(drafts.map(({ name, spec }): [string, any] => [name, spec])),
    notes: [...notes, ...drafts.flatMap((draft) => draft.notes), ...advice.notes].join('\n'),
  };
}
