// What a NodeRemediation's conditions Drained and Succeeded say.
import type { Condition } from '../policy/fields.ts';
import type { DrainPod } from '../model/contents.ts';
import { EVICTING_TAINT } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import { nameOf, type Remediation } from '../model/view.ts';
import { carriesTaintOf, entryFor } from '../model/ownership.ts';
import { ownerIn } from '../model/record.ts';
import { isFinished } from '../remediation/requests.ts';
import { compareText } from '../scheduling/objects.ts';
import { stating, type Report } from './conditions.ts';
import type { NodeState } from './findings.ts';
import { diagnoseRemediation } from './policies.ts';
import { someOf } from './text.ts';
import { isDrainFinding } from './wording/drains.ts';
import { describe } from './wording/table.ts';

/** While `pods` is unknown, the conditions from `before` are kept, so that a change of leader changes nothing. */
export function drained(
  request: Remediation,
  node: NodeView | undefined,
  { pods, states }: { pods: readonly DrainPod[] | undefined; states: readonly NodeState[] },
  before: Condition | undefined,
): Report['ready'] {
  const { id, nodeName, spec } = request;
  if (isFinished(request, node)) return stating(true, 'NodeGone', `Node ${nodeName} has been deleted.`);
  if (spec.effect !== 'NoExecute') return stating(false, 'NotEvicting', `${spec.effect} evicts nothing.`);
  if (!node || !carriesTaintOf(node, id))
    return stating(false, 'NotTainted', `The taint is not on ${nodeName}.`);
  if (!pods)
    return before && before.reason !== 'NotTainted'
      ? stating(before.status === 'True', before.reason, before.message)
      : stating(false, 'Pending', 'The pods are being read.');
  const findings = states.filter(isDrainFinding).filter(({ policy }) => policy === id);
  const obstacles = findings.map(describe);
  const details = obstacles.map(({ message }) => message);
  if (pods.length === 0 && ownerIn(entryFor(node, EVICTING_TAINT), id))
    return stating(
      true,
      'PodsGone',
      [`The pods that the taint evicts have left ${nodeName}.`, ...details].join(' '),
    );
  if (obstacles[0]) return stating(false, obstacles[0].reason, details.join(' '));
  return pods.length > 0
    ? stating(false, 'PodsRemain', `Still on ${nodeName}: ${someOf(pods.map(nameOf).toSorted(compareText))}.`)
    : stating(false, 'Pending', `The pods have left ${nodeName}, and the taint is not NoExecute yet.`);
}

/** Node Health Check goes on to its next remediator at False, so False is used only when waiting cannot help. */
export function succeeded(
  request: Remediation,
  node: NodeView | undefined,
  { ready, drained: progress }: Record<'ready' | 'drained', Report['ready']>,
): NonNullable<Report['succeeded']> {
  if (progress.status) return progress;
  if (request.spec.dryRun || diagnoseRemediation(request, node)) return { ...ready, status: false };
  if (request.spec.effect !== 'NoExecute') return progress;
  return { ...(ready.status ? progress : ready), status: undefined };
}
