// Builds the clusters that `init` is asked about.
import { propose } from '../../src/proposal/propose.ts';
import { requirement, taint, workload } from '../builders.ts';
import { fixture, inventoryOf, nodePool as poolWith } from '../rehearsal/inventories.ts';

export const agent = (name) => fixture(`agents/${name}`);

/** Its taints are given as text. */
export const nodePool = (name, { startupTaints = [], taints = [], requirements = [] }: any = {}) =>
  poolWith(name, { requirements, taints: taints.map(taint), startupTaints: startupTaints.map(taint) });

export const WINDOWS = [requirement('kubernetes.io/os', 'In', 'windows')];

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

export const karpenter = (version) =>
  workload('Deployment', 'karpenter', {
    spec: { containers: [{ name: 'a', image: `karpenter/controller:${version}` }] },
  });
