// What stands in the way of a drain.
import type { DrainObstacle } from '../../model/outcomes.ts';
import type { NodeFinding } from '../findings.ts';
import { kubectl, someOf } from '../text.ts';
import type { Table } from './entry.ts';
import { onPolicy } from './fixes.ts';

export type DrainFinding = Extract<NodeFinding, { type: DrainObstacle['type'] }>;

const PROBLEM = { severity: 'problem', check: 'policies' } as const;

/** The command for the first object in a list of `namespace/name`. */
function describeCommand(kind: string, [first = '']: readonly string[]): string {
  const [namespace = '', name = ''] = first.split('/');
  return kubectl('-n', namespace, 'describe', kind, name);
}

function waitsForBudgets({
  node,
  policy,
  pods,
  budgets,
}: Extract<DrainFinding, { budgets: string[] }>): string {
  return `${policy} waits for the PodDisruptionBudget${budgets.length > 1 ? 's' : ''} ${someOf(budgets)} to let ${someOf(pods)} leave ${node}.`;
}

/** The most serious first. */
export const DRAINS: Table<DrainFinding> = {
  'eviction-refused': {
    ...PROBLEM,
    reason: 'EvictionRefused',
    message: ({ node, policy, pod, cause }) => `${policy} cannot evict ${pod} from ${node}: ${cause}.`,
    fix: () => [
      "# If taintkeeper may not create pods/eviction, apply this version's chart or manifest. Otherwise fix what refuses the eviction.",
    ],
  },
  'several-budgets': {
    ...PROBLEM,
    reason: 'SeveralBudgets',
    message: ({ node, policy, pods, budgets }) =>
      `${policy} cannot evict ${someOf(pods)} from ${node}: Kubernetes refuses to evict a pod that several PodDisruptionBudgets match (${someOf(budgets)}).`,
    fix: ({ budgets }) => [
      `${describeCommand('pdb', budgets)}  # change the selectors, so that one budget matches each pod`,
    ],
  },
  'blocked-by-budget': {
    ...PROBLEM,
    reason: 'BlockedByBudget',
    message: waitsForBudgets,
    fix: ({ policy, budgets }) => [
      `${describeCommand('pdb', budgets)}  # the budget allows more evictions as its other pods become Ready`,
      `${onPolicy('edit', policy)}  # or set forceAfter, which overrides budgets`,
    ],
  },
  'stuck-terminating': {
    ...PROBLEM,
    reason: 'StuckTerminating',
    message: ({ node, policy, pods }) =>
      `${policy} has not emptied ${node}. Still Terminating a minute after the grace period: ${someOf(pods)}.`,
    fix: ({ pods }) => [`${describeCommand('pod', pods)}  # look for a finalizer, or a kubelet that is down`],
  },
  'paced-by-budget': {
    ...PROBLEM,
    severity: 'note',
    reason: 'BlockedByBudget',
    message: (finding) => `${waitsForBudgets(finding)} The drain is making progress, a few pods at a time.`,
    fix: ({ budgets }) => [`${describeCommand('pdb', budgets)}  # nothing needs fixing; this shows its pace`],
  },
  'volumes-attached': {
    ...PROBLEM,
    severity: 'note',
    reason: 'VolumesAttached',
    message: ({ node, policy, volumes }) =>
      `${policy} has evicted the pods of ${node}, but volumes are still attached to it: ${someOf(volumes)}.`,
    fix: () => [`${kubectl('get', 'volumeattachments')}  # if they stay attached, check the storage driver`],
  },
};

export function isDrainFinding(state: { type: string }): state is DrainFinding {
  return Object.hasOwn(DRAINS, state.type);
}
