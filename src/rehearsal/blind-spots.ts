// The notes on what a join had to assume, or could not see.
import { INITIALIZED_LABEL, poolListsValues, possibleLabels } from '../autoscaler/node-pools.ts';
import { formatVersion, READINESS_PREFIX_SINCE } from '../autoscaler/versions.ts';
import { LATE_LABEL } from '../diagnosis/pool-fit.ts';
import type { GroupFinding } from '../diagnosis/rehearsal.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import type { Evidence } from '../policy/startup-gate.ts';
import { requirementsOfPod, selectsNoOs } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { OS_LABEL, own, type Labels, type PodSpec } from '../scheduling/objects.ts';
import { requirementsOf, satisfies, selects } from '../scheduling/selectors.ts';
import { lateLabelsFor } from './assumptions.ts';
import type { Join, Wait } from './join.ts';
import { runningNodes } from './new-node.ts';
import { needsRecentKarpenter } from './pool-limits.ts';
import { otherRemoverOf } from './removers.ts';

/** None if the node has some label with the wrong value, such as its OS, since that will not change. */
function absentLabels(spec: PodSpec, labels: Labels): string[] {
  const unmet = requirementsOfPod(spec)
    .filter((each) => !satisfies(own(labels, each.key), each))
    .map(({ key }) => key);
  return unmet.some((key) => Object.hasOwn(labels, key)) ? [] : unmet;
}

/** Whether the group has running nodes, of which none shows the evidence. Pods are not read. */
function isLacking({ resource, nodeCondition, csiDriver }: Evidence, { newNode, model }: Join): boolean {
  const running = runningNodes(newNode.group);
  return (
    running.length > 0 &&
    !running.some(({ metadata, status }) => {
      if (resource) return (status?.allocatable.get(resource) ?? 0) > 0;
      if (nodeCondition)
        return status?.conditions?.some(
          (each) => each.type === nodeCondition.type && each.status === nodeCondition.status,
        );
      const listed = model.inventory.csiNodes.find(({ node }) => node === metadata.name);
      return !csiDriver || !listed || listed.drivers.includes(csiDriver);
    })
  );
}

/** The labels that a pool leaves to its provider, and that can come out so that the gate has no agent. */
function leftToProvider(
  { spec, agents }: Gate,
  { newNode: { group }, state: { node }, model }: Join,
): string[] {
  const { pool } = group;
  if (!pool || spec.whenNoAgent === 'Skip') return [];
  return agents.flatMap((matcher) => {
    const pods = model.daemonSets(matcher).map((each) => each.spec);
    const lacksAgent = (labels: Labels): boolean =>
      selects(spec.nodeSelector, labels) &&
      pods.every((each) => daemonObstacle(each, { ...node, labels }, []));
    const asked = lacksAgent(node.labels) ? [] : pods.flatMap(requirementsOfPod);
    const open = asked.filter(({ key }) => !poolListsValues(pool, key) && !LATE_LABEL.test(key));
    return [...new Set(open.map(({ key }) => key))].filter((key) => {
      const ways = possibleLabels(
        pool,
        open.filter((each) => each.key === key),
      );
      const { [key]: _, ...others } = node.labels;
      return ways.length > 1 && ways.some((way) => lacksAgent({ ...others, ...way }));
    });
  });
}

/** The labels that a pool leaves to its provider, and that can come out so that the gate leaves the pool's taint on. */
function selectedAtBest(gate: Gate, { newNode: { group, startupTaints } }: Join): string[] {
  const { pool } = group;
  if (
    !pool ||
    gate.isShared ||
    gate.spec.removal === 'External' ||
    !startupTaints.some((taint) => isTaintOf(gate, taint))
  )
    return [];
  return requirementsOf(gate.spec.nodeSelector)
    .filter((each) => !poolListsValues(pool, each.key) && possibleLabels(pool, [each]).length > 1)
    .map(({ key }) => key);
}

function ofGate(gate: Gate, { agents }: Wait, join: Join, groups: string[]): GroupFinding[] {
  const { newNode, state, lateLabels, model } = join;
  const { pool } = newNode.group;
  const subject = { groups, policy: gate.id };
  const excluded = newNode.lateLabels ? [] : agents.flatMap((agent) => agent.excluded ?? []);
  const absent = excluded.flatMap(({ daemonSet }) => absentLabels(daemonSet.spec, state.node.labels));
  const assumed = join.isLabelled ? lateLabelsFor(gate.agents, lateLabels, model) : [];
  const selected = requirementsOf(gate.spec.nodeSelector)
    .map(({ key }) => key)
    .filter(
      (key) =>
        LATE_LABEL.test(key) && Object.hasOwn(newNode.labels, key) && !(pool && poolListsValues(pool, key)),
    );
  const onWindows = own(newNode.labels, OS_LABEL) === 'windows' ? agents : [];
  const findings: GroupFinding[] = [
    {
      type: 'label-may-come',
      ...subject,
      labels: [...new Set(absent)].filter((key) => key !== INITIALIZED_LABEL),
    },
    { type: 'labels-assumed', ...subject, labels: assumed, isSeen: !!newNode.lateLabels },
    {
      type: 'left-to-provider',
      ...subject,
      labels: [...new Set([...leftToProvider(gate, join), ...selectedAtBest(gate, join)])],
    },
    { type: 'selects-late-label', ...subject, labels: selected },
    ...onWindows
      .filter(({ daemonSet }) => daemonSet && selectsNoOs(daemonSet.spec))
      .map(({ name }) => ({ type: 'windows-assumed' as const, ...subject, agent: name })),
  ];
  return findings.filter((each) => !('labels' in each) || each.labels.length > 0);
}

export function blindSpots(join: Join, groups: string[]): GroupFinding[] {
  const { model } = join;
  return [
    ...[...join.waits].flatMap(([gate, wait]) => ofGate(gate, wait, join, groups)),
    ...join.evidence.map(({ gate, agent: { name, evidence = {} } }) => ({
      type: 'evidence-assumed' as const,
      groups,
      policy: gate.id,
      evidence: name,
      isLacking: isLacking(evidence, join),
    })),
    ...join.startupTaints.flatMap((taint): GroupFinding[] => {
      const remover = otherRemoverOf(taint.key, model)?.name;
      return remover && !join.remaining.includes(taint)
        ? [{ type: 'remover-assumed', groups, taint, remover }]
        : [];
    }),
  ];
}

/** Clauses that follow "assuming that". */
function guessesBehind(finding: GroupFinding): string[] {
  if (finding.type === 'labels-assumed') return ['an operator labels it'];
  if (finding.type === 'left-to-provider') return finding.labels.map((key) => `its ${key} matches`);
  if (finding.type === 'selects-late-label') return finding.labels.map((key) => `it registers with ${key}`);
  if (finding.type === 'evidence-assumed') return [`it gets ${finding.evidence}`];
  if (finding.type === 'windows-assumed') return [`${finding.agent} runs on Windows`];
  if (finding.type === 'remover-assumed') return [`${finding.remover} removes ${finding.taint.key}`];
  return [];
}

/** What a group's outcome depends on. Each has a note too. */
export function guessesIn(kinds: readonly Join[]): string[] {
  const guesses = kinds.flatMap((join) => blindSpots(join, [])).flatMap(guessesBehind);
  if (kinds.some(needsRecentKarpenter))
    guesses.push(`Karpenter is ${formatVersion(READINESS_PREFIX_SINCE)} or later`);
  return [...new Set(guesses)];
}
