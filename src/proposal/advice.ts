// What each autoscaler must be told, by the checks that `doctor` makes.
import { flagFor, readAutoscalerFlags, whyDropped } from '../autoscaler/recognised-taints.ts';
import { formatVersion, imageVersion, READINESS_PREFIX_SINCE } from '../autoscaler/versions.ts';
import { diagnoseAutoscalers, type AutoscalerFinding } from '../diagnosis/autoscalers.ts';
import { requirementsOfGate, whyNoAgent, type Fleet } from '../diagnosis/pool-fit.ts';
import { READINESS_PREFIX } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import type { Gate } from '../policy/gate-order.ts';
import { hasKeyOf, KARPENTER_KEY } from '../policy/shared-taint.ts';
import { labelsOf, type Taint } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import type { GateDraft } from './draft.ts';
import {
  labelSets,
  namesOf,
  ownTaints,
  selectedBy,
  setsTaint,
  type Survey,
  type SurveyedGroup,
} from './survey.ts';

export interface Advice {
  findings: AutoscalerFinding[];
  notes: string[];
}

type Cluster = Fleet['cluster'];

function autoscalersIn({ inventory }: Survey) {
  return inventory.deployments.flatMap(({ metadata, spec }) =>
    (spec.template.spec.containers ?? []).flatMap(({ image, command, args }) => {
      const flags = readAutoscalerFlags(image ?? '', command ?? [], args ?? []);
      return flags ? { pod: nameOf(metadata), flags, version: imageVersion(image ?? '') } : [];
    }),
  );
}

/** Where only the agent can remove the gate's taint, and may not run on some node of the group: why not. */
function whyMayStrand(gate: Gate, group: SurveyedGroup, cluster: Cluster): string | undefined {
  if (gate.spec.removal !== 'External') return undefined;
  if (agentDaemonSets(gate, cluster).length === 0) return 'its agent was not found';
  return labelSets(group, requirementsOfGate(gate, cluster))
    .map((labels) => whyNoAgent(gate, labels, { taints: ownTaints(group) }, cluster))
    .find(Boolean);
}

/** Takes out of a pool's patch each taint that could strand its nodes, and drops a patch that cannot be applied. */
function safely(
  finding: AutoscalerFinding,
  gates: readonly Gate[],
  { groups }: Survey,
  cluster: Cluster,
): Advice {
  if (finding.type !== 'pool-taints') return { findings: [finding], notes: [] };
  const group = groups.find(({ pool }) => pool?.name === finding.pool);
  if (!group || group.pool?.isReadOnly)
    return { findings: [], notes: [`NodePool ${finding.pool} cannot be changed, so it gets no patch.`] };
  const risks = finding.faults.flatMap(({ type, taint }) => {
    const owners = type === 'undeclared' ? gates.filter((gate) => hasKeyOf(gate, taint)) : [];
    const why = owners.map((gate) => whyMayStrand(gate, group, cluster)).find(Boolean);
    return why ? { key: taint.key, why } : [];
  });
  const isSafe = (taint: Taint): boolean => risks.every(({ key }) => key !== taint.key);
  const faults = finding.faults.filter(({ taint }) => isSafe(taint));
  const { startupTaints } = finding.lists;
  const lists = { ...finding.lists, ...(startupTaints && { startupTaints: startupTaints.filter(isSafe) }) };
  return {
    findings: faults.length > 0 ? [{ ...finding, faults, lists }] : [],
    notes: risks.map(
      ({ key, why }) =>
        `No patch gives ${group.name} the taint ${key}, since it could stay on some nodes (${why}).`,
    ),
  };
}

function unseenVersionNotes(gates: readonly Gate[], { groups, inventory }: Survey): string[] {
  if (inventory.karpenterVersion) return [];
  const keyOf = ({ isShared, spec }: Gate): string => (isShared ? KARPENTER_KEY : spec.taint.key);
  const adding = gates.filter((gate) => gate.spec.taintNewNodes && keyOf(gate).startsWith(READINESS_PREFIX));
  return [...new Set(adding.map(keyOf))].flatMap((key) => {
    const sharing = adding.filter((gate) => keyOf(gate) === key);
    const isUnlisted = (group: SurveyedGroup, gate: Gate): boolean =>
      !group.taints.some((taint) => hasKeyOf(gate, taint)) && selectedBy(gate.spec, group).length > 0;
    const pools = groups.filter(
      (group) => group.pool && !group.pool.isReadOnly && sharing.some((gate) => isUnlisted(group, gate)),
    );
    return pools.length > 0
      ? `Karpenter's version was not seen. With ${formatVersion(READINESS_PREFIX_SINCE)} or later, nothing needs to change. With an older version, add ${key} to the startupTaints of ${namesOf(pools)}, or it launches node after node. taintkeeper plan prints the patch.`
      : [];
  });
}

/** Each group that no NodePool describes, with each gate there that has a key of its own. */
function gatedNodeGroups(gates: readonly Gate[], { groups }: Survey) {
  return groups.flatMap((group) =>
    gates
      .filter(
        ({ isShared, spec }) =>
          !isShared && !group.pool && selects(spec.nodeSelector, labelsOf(group.sample)),
      )
      .map(({ spec }) => ({ group, key: spec.taint.key, isAdded: spec.taintNewNodes })),
  );
}

function nodeGroupNotes(gated: ReturnType<typeof gatedNodeGroups>, isAutoscalerSeen: boolean): string[] {
  const note = (pairs: typeof gated, word: (names: string, keys: string[]) => string): string[] =>
    pairs.length > 0
      ? [word(namesOf(pairs.map(({ group }) => group)), [...new Set(pairs.map(({ key }) => key))])]
      : [];
  return [
    ...note(
      gated.filter(({ key }) => !isAutoscalerSeen && !whyDropped(key, {})),
      (names, keys) => `If Cluster Autoscaler scales ${names}, it needs ${keys.map(flagFor).join(' ')}`,
    ),
    ...note(
      gated.filter(({ group, key, isAdded }) => !isAdded && !setsTaint(group, key)),
      (names, keys) =>
        `A Node does not show which taints it registered with. Check that the configuration of ${names} sets ${keys.join(', ')}, or those gates hold no node there.`,
    ),
  ];
}

/** With `isForAll`, no group is asked to set a gate's own key, so only the groups that set one already get a note. */
export function advise(
  survey: Survey,
  cluster: Cluster,
  drafts: readonly GateDraft[],
  isForAll = false,
): Advice {
  const { inventory, groups } = survey;
  const gates = cluster.policies.gates.filter((gate) =>
    drafts.some(({ spec }) => (spec.taint ? hasKeyOf(gate, spec.taint) : gate.isShared)),
  );
  const autoscalers = autoscalersIn(survey);
  const gated = gatedNodeGroups(gates, survey);
  const parts = diagnoseAutoscalers({
    gates,
    cluster: { ...cluster, remediations: [] },
    nodes: inventory.nodes.map((node) => ({ labels: labelsOf(node) })),
    nodePools: groups.flatMap(({ pool }) => pool ?? []),
    autoscalers,
    // A patch replaces every node of its pool, so none is printed on a guess.
    karpenterVersion: inventory.karpenterVersion ?? READINESS_PREFIX_SINCE,
  }).map((finding) => safely(finding, gates, survey, cluster));
  return {
    findings: parts.flatMap(({ findings }) => findings),
    notes: [
      ...parts.flatMap(({ notes }) => notes),
      ...unseenVersionNotes(gates, survey),
      ...nodeGroupNotes(
        isForAll ? gated.filter(({ group, key }) => setsTaint(group, key)) : gated,
        autoscalers.length > 0,
      ),
    ],
  };
}
