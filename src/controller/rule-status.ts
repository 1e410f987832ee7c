import { NFD_OUTPUTS } from '../policy/node-taint-rule.ts';
import type { Rule } from '../policy/rule-set.ts';
import { inForce, remarksOn, type Report } from './conditions.ts';
import type { FindingIndex } from './finding-index.ts';

export function ruleCounts({ id }: Rule, findingIndex: FindingIndex) {
  return {
    nodesMatched: findingIndex.count(id, 'matched'),
    nodesTainted: findingIndex.count(id, 'tainted'),
    nodesWaiting: findingIndex.count(id, 'over-budget', 'would-evict'),
    nodesUnknown: findingIndex.count(id, 'unknown'),
    nodesInConflict: findingIndex.count(id, 'conflict'),
  };
}

export function ruleReport(rule: Rule, findingIndex: FindingIndex): Report {
  const { id, spec, dryRun } = rule;
  const remark = remarksOn(id, findingIndex);
  const ignored = Object.keys(NFD_OUTPUTS).filter((field) => spec.rules.some((each) => field in each));
  const sentences = [
    dryRun ? 'Would taint the nodes that match.' : 'Taints the nodes that match.',
    ...(dryRun && !spec.dryRun ? ['taintkeeper runs without --enable-taints.'] : []),
    ...(ignored.length > 0
      ? [`Setting ${ignored.join(' and ')} stays the job of Node Feature Discovery (NFD).`]
      : []),
  ];
  return {
    ready: inForce(dryRun, sentences.join(' ')),
    problems: [
      ...remark('over-budget', 'BudgetExhausted', (detail) => `NoExecute waits for the budget: ${detail}`),
      ...remark('would-evict', 'WaitingForPods', (detail) => `NoExecute waits: ${detail}`),
      ...remark('conflict', 'TaintConflict', (detail) => `${detail} is someone else's, and is left as it is`),
      ...remark('unknown', 'NodesUnknown', (detail) => `taints stay as they are: ${detail}`),
    ],
    fields: ruleCounts(rule, findingIndex),
  };
}
