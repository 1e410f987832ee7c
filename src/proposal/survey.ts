// What proposing asks of an inventory: its DaemonSets, and what each group's nodes carry.
import { GROUP_LABELS, KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import { possibleLabels } from '../autoscaler/node-pools.ts';
import { withLabelsSeen, type Fleet } from '../diagnosis/pool-fit.ts';
import { someOf } from '../diagnosis/text.ts';
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import { isVirtual } from '../model/known-taints.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { agentDaemonSets, agentMatchers } from '../policy/agents.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { ParsedPolicy } from '../policy/parse.ts';
import { compilePolicies } from '../policy/policy-set.ts';
import { pinsIn } from '../policy/trust.ts';
import { groupsOf, type Group } from '../rehearsal/groups.ts';
import { daemonSetFrom, namespaceLabelsIn, selectorsOf, type Inventory } from '../rehearsal/inventory.ts';
import { poolTaintsOn } from '../rehearsal/new-node.ts';
import {
  distinctBy,
  HOSTNAME_LABEL,
  labelsOf,
  own,
  type Labels,
  type Requirement,
  type Taint,
} from '../scheduling/objects.ts';
import { requirementsOf, selects } from '../scheduling/selectors.ts';
import { formatTaint } from '../scheduling/taints.ts';
import type { GateSpec } from './draft.ts';

export type SurveyedGroup = Group & {
  /** A label that only its nodes have, from the moment that they register. */
  label: { key: string; value: string } | undefined;
  /** Its NodePool's taints. With no NodePool, the taints on its nodes that are not taintkeeper's. */
  taints: Taint[];
};

export interface Survey {
  inventory: Inventory;
  groups: SurveyedGroup[];
  daemonSets: DaemonSetView[];
  /** The names of the DaemonSets that are Helm hooks. */
  hooks: string[];
  namespaceLabels: (name: string) => Labels;
  pick: (matcher: PodMatcher) => readonly DaemonSetView[];
}

export function taintsOf(node: Group['nodes'][number]): Taint[] {
  return node.spec?.taints ?? [];
}

export function setsTaint({ taints }: SurveyedGroup, key: string | undefined): boolean {
  return taints.some((taint) => taint.key === key);
}

export function namesOf(groups: readonly Group[]): string {
  return someOf([...new Set(groups.map(({ name }) => name))]);
}

/** The labels of the group's nodes: a set for each way in which they can meet or miss `asked`. */
export function labelSets({ pool, nodes }: SurveyedGroup, asked: Requirement[]): Labels[] {
  const seen = nodes.map(labelsOf);
  if (pool) return possibleLabels(withLabelsSeen(pool, seen, asked), asked);
  const outcome = (labels: Labels): string => JSON.stringify(asked.map(({ key }) => own(labels, key)));
  return distinctBy(seen, outcome);
}

/** Those of them that a gate selects. */
export function selectedBy(
  { nodeSelector }: Pick<GateSpec, 'nodeSelector'>,
  group: SurveyedGroup,
  asked: Requirement[] = [],
): Labels[] {
  return labelSets(group, [...asked, ...requirementsOf(nodeSelector)]).filter((labels) =>
    selects(nodeSelector, labels),
  );
}

export function ownTaints({ pool, sample }: SurveyedGroup): readonly Taint[] {
  return pool ? pool.taints : poolTaintsOn(sample);
}

function surveyGroup(group: Group, groupBy: string | undefined): SurveyedGroup {
  const { name, pool, nodes, sample } = group;
  if (pool) {
    const taints = [...pool.startupTaints, ...pool.taints];
    return { ...group, label: { key: KARPENTER_POOL_LABEL, value: name }, taints };
  }
  const [label] = [...(groupBy ? [groupBy] : GROUP_LABELS), HOSTNAME_LABEL].flatMap((key) => {
    const value = own(labelsOf(sample), key);
    return value ? { key, value } : [];
  });
  return { ...group, label, taints: distinctBy(nodes.flatMap(poolTaintsOn), formatTaint) };
}

export function surveyOf(inventory: Inventory): Survey {
  const selectors = selectorsOf(inventory);
  const daemonSets = inventory.daemonSets.map((each) => daemonSetFrom(each, selectors));
  const namespaceLabels = namespaceLabelsIn(inventory);
  return {
    inventory,
    groups: groupsOf(inventory)
      .filter(
        ({ pool, sample }) => pool ?? !isVirtual({ labels: labelsOf(sample), taints: taintsOf(sample) }),
      )
      .map((group) => surveyGroup(group, inventory.groupBy)),
    daemonSets,
    hooks: inventory.daemonSets
      .filter(({ metadata }) => own(metadata.annotations, 'helm.sh/hook'))
      .map(({ metadata }) => nameOf(metadata)),
    namespaceLabels,
    pick: new DaemonSetIndex(() => daemonSets, { namespaceLabels }).pickedBy,
  };
}

/** As if these DaemonSets were not there. */
export function without(survey: Survey, names: readonly string[]): Survey {
  const isKept = (each: DaemonSetView): boolean => !names.includes(nameOf(each));
  return {
    ...survey,
    daemonSets: survey.daemonSets.filter(isKept),
    pick: (matcher) => survey.pick(matcher).filter(isKept),
  };
}

/** The DaemonSets that a gate would await. One that a gate in the cluster distrusts is left out. */
export function agentsOf(
  spec: Pick<GateSpec, 'agents' | 'except'>,
  { pick, inventory }: Survey,
): DaemonSetView[] {
  const pins = inventory.policies.flatMap(({ status }) => pinsIn(status));
  return agentDaemonSets({ agents: agentMatchers(spec, pins) }, { daemonSets: pick });
}

export function clusterWith({ pick }: Survey, policies: readonly ParsedPolicy[]): Fleet['cluster'] {
  return { policies: compilePolicies(policies), daemonSets: pick };
}
