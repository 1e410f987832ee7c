// Rehearses a new node of each group joining a running cluster, and then a cold start.
import { nameOf } from '../model/view.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { compareText } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { guessesIn } from './blind-spots.ts';
import { bypassesIn, type Bypass } from './bypasses.ts';
import { admittedSpec, modelOf } from './cluster-model.ts';
import { neededIn, rehearseColdStart } from './cold-start.ts';
import { coverageOf, type Coverage } from './coverage.ts';
import { foldAlike, groupsOf } from './groups.ts';
import { parsePolicies, type Inventory } from './inventory.ts';
import { findingsOf } from './join-findings.ts';
import { Join, type Step } from './join.ts';
import { newNodesOf } from './new-node.ts';
import {
  fails,
  gateResults,
  outcomeOf,
  resultOf,
  rollsIn,
  worstOf,
  type GateResult,
  type Outcome,
} from './outcomes.ts';
import { policyFindings } from './policy-findings.ts';
import { loopingTaints, withLaunchLoops } from './pool-limits.ts';
import { removersIn } from './removers.ts';
import { report, type Reported } from './report.ts';
import { rehearseAgain, switchedOn } from './supposed.ts';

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
  /** The DaemonSets that wait for a startup taint to go. */
  heldBack: string[];
  /** Where a NodePool makes several kinds of node, the labels of the one with the worst outcome. */
  kind: string[];
  timeline: Step[];
  /** The gates that it would meet with the dry runs switched on, and with the taints that open nodes may have had. */
  supposed: (GateResult & { dryRun: boolean; taint: string })[];
}

export interface Rehearsal {
  groups: GroupResult[];
  coldStart: {
    outcome: 'starts' | 'deadlocks';
    /** False where taintkeeper's Deployment is not in the input, and is assumed to find a place. */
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
  const supposed = rehearseAgain(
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
    findings: report([
      ...joins.flatMap(findingsOf),
      ...cold.found,
      ...withLaunchLoops(advice, joins),
      ...supposed.found,
    ]),
  };
}
