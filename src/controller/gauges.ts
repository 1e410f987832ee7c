import type { Finding } from '../diagnosis/findings.ts';
import { diagnoseGate } from '../diagnosis/policies.ts';
import { gateCounts, ruleCounts } from '../diagnosis/reports.ts';
import { entryOf, NODE_PROBLEMS } from '../diagnosis/wording/table.ts';
import type { Clock } from '../kube/timing.ts';
import { allGates, withDryRuns } from '../policy/policy-set.ts';
import { conditionIn } from '../state/stored-policy.ts';
import type { LeaderGauges, Sample } from './metrics.ts';
import { gateSetting, watchFindings, type Loops } from './reports.ts';

/** The status field `nodesTimedOut` becomes the state `timed_out`. */
function byState(labels: Record<string, string>, counts: Record<string, number>): Sample[] {
  return Object.entries(counts).map(([field, count]) => {
    const state = field.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).replace('nodes_', '');
    return [{ ...labels, state }, count];
  });
}

function problems(loops: Loops): Sample[] {
  const { state, nodes, repair, health } = loops;
  const setting = gateSetting(loops);
  const general = [
    ...watchFindings(health),
    ...repair.findings,
    ...state.policies.gates.flatMap((gate) => diagnoseGate(gate, setting)),
  ];
  const counts = new Map<string, number>();
  const add = (type: Finding['type'], count: number): void => {
    const { reason } = entryOf(type);
    counts.set(reason, (counts.get(reason) ?? 0) + count);
  };
  for (const type of NODE_PROBLEMS) add(type, nodes.index.allNodes(type).size);
  for (const { type } of general) add(type, 1);
  return [...counts].map(([reason, count]) => [{ reason }, count]);
}

export function leaderGauges(loops: Loops, now: Clock): LeaderGauges {
  const { state, cache } = loops;
  const { index } = loops.nodes;
  const remediationsIn = (type: 'tainted' | 'remediation-queued') =>
    cache.remediations.filter(({ id }) => index.count(id, type) > 0);
  return {
    gateNodes: () =>
      allGates(state.policies).flatMap((gate) => byState({ gate: gate.name }, gateCounts(gate, index))),
    ruleNodes: () => {
      const rules = new Map(
        [...withDryRuns(state.policies).rules, ...state.policies.rules].map((rule) => [rule.name, rule]),
      );
      return [...rules].flatMap(([name, rule]) => byState({ rule: name }, ruleCounts(rule, index)));
    },
    remediations() {
      const [active, waiting] = [
        remediationsIn('tainted').length,
        remediationsIn('remediation-queued').length,
      ];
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
          return ready
            ? [[{ policy: id }, Number(ready.status === 'True' && ready.reason !== 'SourceNotFound')]]
            : [];
        }),
    problems: () => problems(loops),
    countUncovered: () => loops.nodes.coverage.flush(state.policies.gates, now()),
  };
}
