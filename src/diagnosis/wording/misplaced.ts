// The words for running pods that a placement would put elsewhere.
import { nameOf } from '../../model/view.ts';
import type { MisplacedFinding, MisplacedWorkload } from '../misplaced.ts';
import { counted, kubectl } from '../text.ts';
import type { Table } from './entry.ts';

const MAX_COMMANDS = 10;
const MAX_BY_HAND = 5;

/** Undefined where a restart would not move the pods, or would do harm. */
export function restartCommand({
  remedy,
  dryRun,
  kind,
  namespace,
  name,
}: MisplacedWorkload): string | undefined {
  if (remedy !== 'Restart' || dryRun) return undefined;
  return kubectl('-n', namespace, 'rollout', 'restart', `${kind.toLowerCase()}/${name}`);
}

function adviceFor({ remedy, namespace, pod }: MisplacedWorkload): string {
  // This stays in a comment, since pasting one for each pod would stop them all at once.
  const deleteEach = `Delete its pods one at a time: ${kubectl('-n', namespace, 'delete', 'pod', pod)}`;
  return {
    Restart: 'a restart moves its pods once the placement is no dry run.',
    OnDelete: `its update strategy is OnDelete, so a restart moves no pod. ${deleteEach}`,
    Partition: `a restart leaves the pods below its partition. ${deleteEach}`,
    Recreate: `its strategy is Recreate, so a restart stops all its pods at once. ${deleteEach}`,
    Paused: 'it is paused, so it cannot be restarted. Resume it, and run doctor again.',
    Operator: 'it is not to be restarted unasked. It moves when its owner next changes its template.',
    Job: 'a Job cannot be restarted. Let it finish; the pods of later Jobs are placed.',
    Bare: 'no controller would replace a deleted pod. Create it again from its manifest.',
    Other: `kubectl cannot restart this kind. Check that it replaces a deleted pod. ${deleteEach}`,
    NoNode: 'no open node suits both the placement and its own constraints, so a new pod would stay Pending.',
  }[remedy];
}

function fixFor(workloads: readonly MisplacedWorkload[]): string[] {
  const commands = workloads.flatMap((each) => restartCommand(each) ?? []);
  const byHand = workloads.filter((each) => !restartCommand(each));
  const comments = byHand.slice(0, MAX_BY_HAND).map((each) => {
    const size =
      each.remedy === 'Bare'
        ? each.pods > 1
          ? ` and ${each.pods - 1} more`
          : ''
        : ` (${counted(each.pods, 'pod')})`;
    return `# ${each.kind} ${nameOf(each)}${size}: ${adviceFor(each)}`;
  });
  const shown = commands.slice(0, MAX_COMMANDS);
  const more = workloads.length - shown.length - comments.length;
  const hasStatefulSet = workloads.some((each) => each.kind === 'StatefulSet' && restartCommand(each));
  return [
    ...(hasStatefulSet
      ? ["# First check that each StatefulSet's volumes can be used on the new nodes."]
      : []),
    ...shown,
    ...comments,
    ...(more > 0
      ? [`# And ${counted(more, 'more workload')}; -o json lists them all under "misplaced".`]
      : []),
  ];
}

export const MISPLACED: Table<MisplacedFinding> = {
  'pods-misplaced': {
    reason: 'PodsMisplaced',
    severity: 'note',
    check: 'placement',
    message({ policy, workloads }) {
      const pods = workloads.reduce((sum, each) => sum + each.pods, 0);
      return `${policy} would put ${counted(pods, 'running pod')} on other nodes. It acts only when a pod is created.`;
    },
    fix: ({ workloads }) => fixFor(workloads),
  },
};
