import type { LeaderCache } from '../state/leader-cache.ts';
import { conditionIn } from '../state/stored-policy.ts';
import type { LeaderContext } from './context.ts';
import { gateCounts } from './gate-status.ts';
import type { LeaderGauges, Sample } from './metrics.ts';
import { ruleCounts } from './rule-status.ts';
import type { FindingIndex } from './finding-index.ts';

/** The status field `nodesTimedOut` becomes the state `timed_out`. */
function byState(labels: Record<string, string>, counts: Record<string, number>): Sample[] {
  return Object.entries(counts).map(([field, count]) => {
    const state = field.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).replace('nodes_', '');
    return [{ ...labels, state }, count];
  });
}

export function leaderGauges(
  { state, now }: LeaderContext,
  cache: LeaderCache,
  findingIndex: FindingIndex,
): LeaderGauges {
  const remediationsIn = (found: 'tainted' | 'over-budget') =>
    cache.remediations.filter(({ id }) => findingIndex.count(id, found) > 0);
  return {
    gateNodes: () =>
      state.policies.gates.flatMap((gate) => byState({ gate: gate.name }, gateCounts(gate, findingIndex))),
    ruleNodes: () =>
      state.policies.rules.flatMap((rule) => byState({ rule: rule.name }, ruleCounts(rule, findingIndex))),
    remediations() {
      const [active, waiting] = [remediationsIn('tainted').length, remediationsIn('over-budget').length];
      return byState({}, { active, waiting, idle: cache.remediations.length - active - waiting });
    },
    oldestRemediation: () =>
      remediationsIn('tainted')
        .slice(0, 1)
        .map(({ createdAt }) => [{}, (now() - createdAt) / 1000]),
    policyReady: () =>
      state
        .allStored(['StartupGate', 'PlacementPolicy', 'NodeTaintRule'])
        .flatMap(({ id, status }): Sample[] => {
          const ready = conditionIn(status, 'Ready');
          return ready ? [[{ policy: id }, Number(ready.status === 'True')]] : [];
        }),
    problems: () => [],
  };
}
