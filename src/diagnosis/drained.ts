// What a NodeRemediation's condition Drained says.
import type { Condition } from '../policy/fields.ts';
import type { NodeView } from '../model/node.ts';
import type { Remediation } from '../model/view.ts';
import { carriesTaintOf } from '../model/ownership.ts';
import { isFinished } from '../remediation/plan-remediations.ts';
import { stating, type Report } from './conditions.ts';
import { someOf } from './text.ts';

/** While `podsLeft` is unknown, what was said `before` stands, so that a change of leader changes nothing. */
export function drained(
  request: Remediation,
  node: NodeView | undefined,
  podsLeft: readonly string[] | undefined,
  before: Condition | undefined,
): Report['ready'] {
  const { id, nodeName, spec } = request;
  if (isFinished(request, node)) return stating(true, 'NodeGone', `Node ${nodeName} has been deleted.`);
  if (spec.effect !== 'NoExecute') return stating(false, 'NotEvicting', `${spec.effect} evicts nothing.`);
  if (!node || !carriesTaintOf(node, id))
    return stating(false, 'NotTainted', `The taint is not on ${nodeName}.`);
  if (!podsLeft)
    return before
      ? stating(before.status === 'True', before.reason, before.message)
      : stating(false, 'Pending', 'The pods are being read.');
  return podsLeft.length > 0
    ? stating(false, 'PodsRemain', `Still on ${nodeName}: ${someOf(podsLeft)}.`)
    : stating(true, 'PodsGone', `The pods that the taint evicts have left ${nodeName}.`);
}
