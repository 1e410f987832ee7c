// What each autoscaler must be told, by the checks that `doctor` makes.
import { flagFor, readAutoscalerFlags, whyDropped } from '../autoscaler/recognised-taints.ts';
import { imageVersion } from '../autoscaler/versions.ts';
import { diagnoseAutoscalers, type AutoscalerFinding } from '../diagnosis/autoscalers.ts';
import type { Fleet } from '../diagnosis/pool-fit.ts';
import { selects } from '../scheduling/selectors.ts';
import { nameOf } from '../model/view.ts';
import { carries, labelsOf, namesOf, type Survey } from './survey.ts';

export interface Advice {
  findings: AutoscalerFinding[];
  notes: string[];
}

/** `keys` are those of the gates that are proposed. */
export function advise(
  { inventory, groups }: Survey,
  cluster: Fleet['cluster'],
  keys: ReadonlySet<string>,
): Advice {
  const containers = inventory.deployments.flatMap(({ metadata, spec }) =>
    (spec.template.spec.containers ?? []).map((each) => ({
      ...each,
      image: each.image ?? '',
      pod: nameOf(metadata),
    })),
  );
  const autoscalers = containers.flatMap(({ image, command, args, pod }) => {
    const flags = readAutoscalerFlags(image, command ?? [], args ?? []);
    return flags ? { pod, flags, version: imageVersion(image) } : [];
  });
  const gates = cluster.policies.gates.filter(({ spec }) => keys.has(spec.taint.key));
  const findings = diagnoseAutoscalers({
    gates,
    cluster: { ...cluster, remediations: [] },
    nodes: inventory.nodes.map((node) => ({ labels: labelsOf(node) })),
    nodePools: groups.flatMap(({ pool }) => pool ?? []),
    autoscalers,
    karpenterVersion: inventory.karpenterVersion,
  });

  // Of the groups that no NodePool describes, each with the key of each gate that selects it.
  const gated = groups.flatMap((group) =>
    gates
      .filter(({ spec }) => !group.pool && selects(spec.nodeSelector, labelsOf(group.sample)))
      .map(({ spec }) => ({ group, key: spec.taint.key })),
  );
  const note = (pairs: typeof gated, word: (names: string, keys: string[]) => string): string[] =>
    pairs.length > 0
      ? [word(namesOf(pairs.map(({ group }) => group)), [...new Set(pairs.map(({ key }) => key))])]
      : [];
  const isAdded = (key: string): boolean =>
    gates.some(({ spec }) => spec.taint.key === key && spec.taintNewNodes);
  const notes = [
    ...note(
      gated.filter(({ key }) => autoscalers.length === 0 && !whyDropped(key, {})),
      (names, unknown) => `If Cluster Autoscaler scales ${names}, it needs ${unknown.map(flagFor).join(' ')}`,
    ),
    ...note(
      gated.filter(({ group, key }) => !isAdded(key) && !carries(group, key)),
      (names, unseen) =>
        `A Node does not show what it registered with. Check that the configuration of ${names} sets ${unseen.join(', ')}, or those gates hold nothing there.`,
    ),
  ];
  return { findings, notes };
}
