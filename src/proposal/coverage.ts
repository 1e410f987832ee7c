// Keeps a gate off the nodes that its agents cannot run on.
import { LATE_LABEL, requirementsOfGate, whyNoAgent, type Fleet } from '../diagnosis/pool-fit.ts';
import { agentMatchers } from '../policy/agents.ts';
import { labelSelector } from '../policy/fields.ts';
import { startupGateSpec } from '../policy/startup-gate.ts';
import { HOSTNAME_LABEL, type Labels, type Requirement } from '../scheduling/objects.ts';
import { meetsAll, selects } from '../scheduling/selectors.ts';
import { narrowed, NOT_WINDOWS, type Expression, type GateDraft } from './draft.ts';
import { hasLastingLabel, leavingOut } from './selecting.ts';
import { namesOf, ownTaints, selectedBy, setsTaint, type Survey, type SurveyedGroup } from './survey.ts';

/** A kind of node that a group can make, and why an agent cannot run on it. */
interface NodeKind {
  group: SurveyedGroup;
  labels: Labels;
  why: string | undefined;
}

const ROLE = /^node-role\.kubernetes\.io\//;
/** What describes one machine, and not what it is for. */
const MACHINE_LABEL = /(^|\.)(kubernetes|k8s)\.io\/(?!role$)|host|(^|[./_-])(id|ip|uid|uuid|zone)$/;

/** Ways to leave out nodes that no pool's label names: by a role, or else by a label that their owner gave them. */
function byPurpose({ group, labels }: NodeKind): Expression[] {
  if (hasLastingLabel(group)) return [];
  const roles = Object.keys(labels).filter((key) => ROLE.test(key));
  const given = Object.entries(labels).filter(
    ([key, value]) => !MACHINE_LABEL.test(key) && !value.includes(group.name),
  );
  return [
    ...roles.toSorted().map((key): Expression => ({ key, operator: 'DoesNotExist' })),
    ...given.map(([key, value]): Expression => ({ key, operator: 'NotIn', values: [value] })),
  ];
}

/** What the agents ask of a node is preferred to a list of groups, since it holds for later groups too. */
function excluding(unwanted: readonly NodeKind[], kept: readonly NodeKind[], asked: readonly Requirement[]) {
  const candidates = [NOT_WINDOWS, ...asked, ...unwanted.flatMap(byPurpose)]
    .filter(({ key }) => !LATE_LABEL.test(key) && key !== HOSTNAME_LABEL)
    .flatMap((each) => labelSelector.safeParse({ matchExpressions: [each] }).data?.matchExpressions ?? [])
    .filter((each) => kept.every(({ labels }) => meetsAll(labels, [each])));
  const expressions: Expression[] = [];
  const groups = new Set<SurveyedGroup>();
  for (const { group, labels } of unwanted) {
    if (!meetsAll(labels, expressions)) continue;
    const found = candidates.find((each) => !meetsAll(labels, [each]));
    if (found) expressions.push(found);
    else groups.add(group);
  }
  // A later expression may make an earlier one needless.
  const needed = expressions.filter((each, index) =>
    unwanted.some(
      ({ labels }) => !meetsAll(labels, [each]) && meetsAll(labels, expressions.slice(index + 1)),
    ),
  );
  return { expressions: needed, groups: [...groups] };
}

function byReason(kinds: readonly NodeKind[], word: (names: string, why: string) => string): string[] {
  return [...new Set(kinds.flatMap(({ why }) => why ?? []))].map((why) =>
    word(namesOf(kinds.filter((each) => each.why === why).map(({ group }) => group)), why),
  );
}

export function whereAgentsRun(draft: GateDraft, survey: Survey, cluster: Fleet['cluster']): GateDraft {
  const spec = startupGateSpec.safeParse(draft.spec).data;
  if (!spec || spec.whenNoAgent === 'Skip') return draft;
  const gate = { spec, agents: agentMatchers(spec) };
  const asked = [NOT_WINDOWS, ...requirementsOfGate(gate, cluster)];
  const kinds = survey.groups.flatMap((group) => {
    const taints = ownTaints(group);
    return selectedBy(spec, group, asked).map((labels) => ({
      group,
      labels,
      why: whyNoAgent(gate, labels, { taints }, cluster),
    }));
  });
  // Left out, a group that sets the taint itself would keep it for good.
  const keepsTaint = ({ group }: NodeKind): boolean =>
    spec.removal !== 'External' && setsTaint(group, draft.spec.taint?.key);
  // A NodePool is told to drop the taint. Where Skip would not open its nodes, the gate must not put it back.
  const isTaintedOff = ({ group, labels }: NodeKind): boolean =>
    !!group.pool && spec.taintNewNodes && !whyNoAgent(gate, labels, { taints: [] }, cluster);
  const needsGate = (kind: NodeKind): boolean => keepsTaint(kind) && !isTaintedOff(kind);
  const mustKeep = kinds.filter((kind) => kind.why && needsGate(kind));
  // The gate leaves these out if a selector can.
  const unwanted = kinds.filter((kind) => kind.why && !needsGate(kind));
  const kept = kinds.filter((kind) => !unwanted.includes(kind));
  const { expressions, groups } = excluding(unwanted, kept, asked);
  // A group where only some nodes lack the agent, and no selector tells them apart, keeps its gate.
  const isWhole = (group: SurveyedGroup): boolean =>
    hasLastingLabel(group) && kept.every((kind) => kind.group !== group);
  const fitted = leavingOut(narrowed(draft.spec, expressions), groups.filter(isWhole));
  const agentless = [...mustKeep, ...unwanted.filter(({ labels }) => selects(fitted.nodeSelector, labels))];
  const isPartly = ({ group }: NodeKind): boolean => kept.some((kind) => kind.group === group);
  const leftOut = unwanted.filter((kind) => !agentless.includes(kind));
  const unseen = leftOut
    .map(({ group }) => group)
    .filter(({ pool }) => !pool && draft.spec.taint && spec.removal !== 'External');
  const notes = [
    ...byReason(
      leftOut.filter((kind) => !isPartly(kind)),
      (names, why) => `It leaves out ${names} (${why}).`,
    ),
    ...byReason(leftOut.filter(isPartly), (names, why) => `It leaves out some nodes of ${names} (${why}).`),
    ...(unseen.length > 0
      ? [
          `Check that the configuration of ${namesOf(unseen)} does not set this taint, because nothing would remove it there.`,
        ]
      : []),
    ...byReason(
      agentless,
      (names, why) =>
        `An agent cannot run on some or all nodes of ${names} (${why}). Where the agent's selector excludes a node, whenNoAgent: Skip opens it. Where a taint keeps the agent off, the node times out: label such nodes, and exclude that label in nodeSelector.`,
    ),
  ];
  return {
    ...draft,
    spec: agentless.length > 0 ? { ...fitted, whenNoAgent: 'Skip' } : fitted,
    notes: [...draft.notes, ...notes],
  };
}
