// What a policy does to an object in admission, and the words for it in audit annotations, logs and commands.
import type { Taint, Term, Toleration } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';

/** One thing that a policy adds to a pod. `terms` is the whole required affinity that results. */
export type Addition = { policy: string } & (
  | { type: 'toleration'; toleration: Toleration }
  | { type: 'nodeSelector'; key: string; value: string }
  | { type: 'affinity'; terms: Term[] }
);

export type Action = (Addition | { policy: string; type: 'taint'; taint: Taint }) & {
  /**
   * Absent if the action really happened. Otherwise, whether switching the dry runs on would start or stop
   * this action.
   */
  dryRun?: 'starts' | 'stops';
};

function describeChange(action: Action): string {
  switch (action.type) {
    case 'toleration':
      return `tolerate ${action.toleration.key}`;
    case 'nodeSelector':
      return `select ${action.key}=${action.value}`;
    case 'affinity':
      return 'require node affinity';
    case 'taint':
      return `taint ${formatTaint(action.taint)}`;
  }
}

export function describeAction(action: Action): string {
  return action.dryRun === 'stops' ? `no longer ${describeChange(action)}` : describeChange(action);
}

/** Which policy did, or in a dry run would do, what. */
export function summarize(actions: readonly Action[], dryRun: boolean): string | undefined {
  const chosen = actions.filter((action) => !!action.dryRun === dryRun);
  if (chosen.length === 0) return undefined;
  return chosen.map((action) => `${action.policy}: ${describeAction(action)}`).join('; ');
}
