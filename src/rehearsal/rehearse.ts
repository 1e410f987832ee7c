// Rehearses a new node of each group joining a running cluster, and then a cold start.
import { karpenterDisregards } from '../autoscaler/recognised-taints.ts';
import { taintsAtRegistration } from '../gates/membership.ts';
import { taintFor } from '../policy/shared-taint.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { compareText } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import { nameOf } from '../model/view.ts';
import { foldAlike } from './alike.ts';
import { bypassesIn, type Bypass } from './bypasses.ts';
import { coldStart, neededIn } from './cold-start.ts';
import { coverageOf, type Coverage } from './coverage.ts';
import { groupsOf } from './groups.ts';
import { guessesIn } from './guesses.ts';
import { parsePolicies, type Inventory } from './inventory.ts';
import { Join, type Step } from './join.ts';
import { findingsOf } from './join-findings.ts';
import { removersIn, type Remover } from './removers.ts';
import { newNodesOf, type NewNode } from './new-node.ts';
import {
  fails,
  gateResults,
  outcomeOf,
  resultOf,
  worstOf,
  type GateResult,
  type Outcome,
} from './outcomes.ts';
import { policyFindings } from './policy-findings.ts';
import { loopingTaints, refusesKey } from './pool-limits.ts';
import { report, type Found, type Reported } from './report.ts';
import { admittedSpec, modelOf, type Deployment, type ClusterModel } from './cluster-model.ts';
import { switchedOn, unseenGates, withTaintsOf } from './supposed.ts';

export interface GroupResult {
  name: string;
  outcome: Outcome;
  gates: GateResult[];
  /** Every DaemonSet. */
  agents: Coverage[];
  /** What the outcome rests on that a rehearsal cannot see. */
  guesses: string[];
  /** The taints for which Karpenter would launch node after node. */
  launchLoop: string[];
  /** The DaemonSets that wait for a startup taint to lift. */
  heldBack: string[];
  /** Where a NodePool makes several kinds of node, the labels of the one that is shown: the one that fares worst. */
  kind: string[];
  timeline: Step[];
  /** The gates that it would meet with the dry runs switched on, and with the taints that open nodes may have had. */
  supposed: (GateResult & { dryRun: boolean; taint: string })[];
}

export interface Rehearsal {
  groups: GroupResult[];
  coldStart: {
    outcome: 'starts' | 'deadlocks';
    /** False where taintkeeper's Deployment is not in the input, and is taken to find a place. */
    hasTaintkeeper: boolean;
    placed: { name: string; group: string }[];
    lockedOut: string[];
  };
  rolls: string[];
  bypasses: Bypass[];
  findings: Reported[];
}

export function groupFails({ outcome, launchLoop }: GroupResult): boolean {
  return fails(outcome) || launchLoop.length > 0;
}

export function passes({ groups, coldStart: { outcome } }: Rehearsal): boolean {
  return outcome === 'starts' && !groups.some(groupFails);
}

function rehearseColdStart(joins: readonly Join[], model: ClusterModel, removers: readonly Remover[]) {
  const specOf = (each: Deployment) => admittedSpec(each, model);
  // Karpenter sets the startup taints that it has to be told of.
  const mustList = (node: NewNode): boolean =>
    model.policies.gates.some(
      (gate) =>
        taintsAtRegistration(gate.spec, node) &&
        karpenterDisregards(taintFor(gate, node).key, model.inventory.karpenterVersion) !== 'yes',
    );
  const isTainted = (node: NewNode): boolean => model.hasBackstop || (!!node.group.pool && mustList(node));
  const result = coldStart(joins, model, removers, specOf, isTainted);
  const ways = [
    ['locked-out', () => result],
    [
      'locked-out-if-tainted',
      () =>
        joins.every(({ newNode }) => isTainted(newNode)) ? result : coldStart(joins, model, removers, specOf),
    ],
    ['locked-out-unpatched', () => coldStart(joins, model, removers, ({ pod }) => pod.spec)],
  ] as const;
  for (const [type, run] of ways) {
    const found = run().lockedOut.map((each): Found => ({
      finding: { type, ...each },
      isFailure: type === 'locked-out',
    }));
    if (found.length > 0) return { ...result, found };
  }
  return { ...result, found: [] };
}

function foundIn(join: Join): Found[] {
  const { group, kind } = join.newNode;
  const name = kind.length > 0 ? `${group.name} with ${kind.join(',')}` : group.name;
  const isFailure = fails(outcomeOf(join));
  return findingsOf(join, name).map((finding) => ({ finding, isFailure, alike: group.alike }));
}

/** A pool's patch fails the plan where it is the cure for a launch loop. A loop that no patch cures is a finding of its own. */
function weigh(advice: readonly Finding[], joins: readonly Join[]): Found[] {
  const cures = new Set<Finding>();
  const loops = joins.flatMap((join): Found[] => {
    const { name } = join.newNode.group;
    const patch = advice.filter((each) => each.type === 'pool-taints').find(({ pool }) => pool === name);
    const looping = loopingTaints(join);
    const taints = looping.filter(
      (taint) => !patch?.lists.startupTaints?.some((each) => sameIdentity(each, taint)),
    );
    if (patch && taints.length < looping.length) cures.add(patch);
    return taints.length > 0
      ? [{ finding: { type: 'launch-loop', groups: [name], taints }, isFailure: true }]
      : [];
  });
  return [...loops, ...advice.map((finding) => ({ finding, isFailure: cures.has(finding) }))];
}

function rollsIn(joins: readonly Join[]): string[] {
  return [...new Set(joins.flatMap(({ state }) => [...state.repaired.keys()]))].toSorted(compareText);
}

/** The same joins, with the supposed gates in force. */
function suppose(
  joins: readonly Join[],
  model: ClusterModel,
  advice: readonly Finding[],
  onJoin: (index: number) => void,
) {
  const seenKeys = new Set(joins.flatMap(({ startupTaints }) => startupTaints.map(({ key }) => key)));
  const unseen = new Map(joins.map((join) => [join, unseenGates(join, seenKeys, advice)]));
  const isSame = (join: Join): boolean => join.model === model && unseen.get(join)?.length === 0;
  const removers = removersIn(model);
  const again = new Map<Join, Join>();
  for (const [join, gates] of unseen) {
    onJoin(again.size);
    const newNode = withTaintsOf(
      gates.filter(({ spec }) => !refusesKey(join.newNode, spec.taint.key)),
      join.newNode,
    );
    again.set(join, isSame(join) ? join : new Join(newNode, model, { hasLeader: true, removers }).run());
  }
  const notes = [...unseen].flatMap(([{ newNode }, gates]) =>
    (newNode.group.pool ? [] : gates).map(({ id: policy, spec: { taint } }): Found => ({
      finding: refusesKey(newNode, taint.key)
        ? { type: 'key-too-long', groups: [newNode.group.name], taint }
        : { type: 'taint-unseen', groups: [newNode.group.name], policy, taint },
      isFailure: false,
      alike: newNode.group.alike,
    })),
  );
  const all = [...again.values()];
  const found = joins.every(isSame)
    ? []
    : [...all.flatMap(foundIn), ...rehearseColdStart(all, model, removers).found];
  for (const [before, after] of again) {
    const taints = loopingTaints(before).length > 0 ? [] : loopingTaints(after);
    const groups = [after.newNode.group.name];
    if (taints.length > 0) found.push({ finding: { type: 'launch-loop', groups, taints }, isFailure: false });
  }
  const rolls = rollsIn(joins);
  const daemonSets = rollsIn(all).filter((name) => !rolls.includes(name));
  if (daemonSets.length > 0)
    found.push({ finding: { type: 'would-also-roll', daemonSets }, isFailure: false });
  const supposing = [
    ...(joins.some((join) => join.model !== model) ? ['the dry runs were in force'] : []),
    ...([...unseen.values()].some((gates) => gates.length > 0) ? ["the pools set their gates' taints"] : []),
  ].join(' and ');
  return {
    again,
    found: [...notes, ...found.map((each) => ({ ...each, isFailure: false, supposing }))],
  };
}

/** `onProgress` is told the share that is done. The joins are its first half, and the supposed ones its second. */
export function rehearse(inventory: Inventory, onProgress?: (share: number) => void): Rehearsal {
  const parsed = parsePolicies(inventory);
  const model = modelOf(inventory, parsed);
  const removers = removersIn(model);
  const needed = neededIn(model, removers).map((each) => admittedSpec(each, model));
  const byGroup = foldAlike(groupsOf(inventory), inventory).map((group, index, { length }) => {
    onProgress?.(index / length / 2);
    return newNodesOf(group, needed, model).map((node) =>
      new Join(node, model, { hasLeader: true, removers }).run(),
    );
  });
  const joins = byGroup.flat();
  const cold = rehearseColdStart(joins, model, removers);

  const dryRuns = model.policies.dryRuns?.switchedOn.gates.filter(({ spec }) => spec.dryRun) ?? [];
  const advice = policyFindings(joins);
  const supposed = suppose(
    joins,
    dryRuns.length > 0 ? modelOf(inventory, parsed.map(switchedOn)) : model,
    advice,
    (index) => onProgress?.(0.5 + index / joins.length / 2),
  );
  const groups = byGroup.flatMap((kinds): GroupResult[] => {
    const join = worstOf(kinds);
    if (!join) return [];
    const gates = gateResults(join);
    const again = worstOf(kinds.map((each) => supposed.again.get(each) ?? each)) ?? join;
    const further = [...again.waits.keys()].toSorted((a, b) => compareText(a.name, b.name));
    const result = {
      outcome: outcomeOf(join),
      gates,
      agents: coverageOf(join),
      guesses: guessesIn(kinds),
      launchLoop: [...new Set(kinds.flatMap(loopingTaints).map(formatTaint))],
      heldBack: [...join.heldBack.keys()].toSorted(compareText),
      kind: join.newNode.kind,
      timeline: join.timeline,
      supposed: further
        .filter(({ name }) => !gates.some((gate) => gate.name === name))
        .map((gate) => ({
          ...resultOf(gate, again),
          dryRun: dryRuns.some(({ name }) => name === gate.name),
          taint: again.startupTaints.find((taint) => isTaintOf(gate, taint))?.key ?? '',
        })),
    };
    return (join.newNode.group.alike ?? []).map((name) => ({ name, ...result }));
  });
  return {
    groups: groups.toSorted((a, b) => compareText(a.name, b.name)),
    coldStart: {
      outcome: cold.lockedOut.length > 0 ? 'deadlocks' : 'starts',
      hasTaintkeeper: !!model.own,
      placed: cold.placed.map(({ deployment, group }) => ({ name: nameOf(deployment), group })),
      lockedOut: cold.lockedOut.map(({ deployment }) => nameOf(deployment)),
    },
    rolls: rollsIn(joins),
    bypasses: bypassesIn(joins, model),
    findings: report([...joins.flatMap(foundIn), ...cold.found, ...weigh(advice, joins), ...supposed.found]),
  };
}
