// What a join came to, for each gate and for the node.
import { checksOn } from '../gates/checks/checks.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import { compareText } from '../scheduling/objects.ts';
import type { Join } from './join.ts';

export type Outcome = 'opens' | 'times-out' | 'stuck';

export interface GateResult {
  name: string;
  outcome: Outcome | 'skipped';
  waitsFor: string[];
}

export function fails(outcome: GateResult['outcome']): boolean {
  return outcome === 'times-out' || outcome === 'stuck';
}

export function resultOf(gate: Gate, { waits, remaining, state, cluster }: Join): GateResult {
  const wait = waits.get(gate);
  // With no leader, no gate has looked at its agents.
  const agents = wait?.agents.length ? wait.agents : (checksOn(state.node, gate, cluster) ?? []);
  const waitsFor = agents.filter(({ isSkipped }) => !isSkipped).map(({ name }) => name);
  const outcome = (): GateResult['outcome'] => {
    if (remaining.some((taint) => isTaintOf(gate, taint))) return 'stuck';
    if (wait?.timeout) return 'times-out';
    return waitsFor.length === 0 ? 'skipped' : 'opens';
  };
  return { name: gate.name, outcome: outcome(), waitsFor };
}

export function gateResults(join: Join): GateResult[] {
  return [...join.waits.keys()]
    .map((gate) => resultOf(gate, join))
    .toSorted((a, b) => compareText(a.name, b.name));
}

export function outcomeOf({ remaining, waits }: Join): Outcome {
  if (remaining.length > 0) return 'stuck';
  return [...waits.values()].some(({ timeout }) => timeout) ? 'times-out' : 'opens';
}

/** Of a pool's kinds of node, the one that has the worst outcome, and then the one that meets the most gates. */
export function worstOf(joins: readonly Join[]): Join | undefined {
  const rank = (join: Join): number => ['opens', 'times-out', 'stuck'].indexOf(outcomeOf(join));
  return joins.toSorted((a, b) => rank(b) - rank(a) || b.waits.size - a.waits.size)[0];
}

/** The DaemonSets that are repaired. */
export function rollsIn(joins: readonly Join[]): string[] {
  return [...new Set(joins.flatMap(({ state }) => [...state.repaired.keys()]))].toSorted(compareText);
}
