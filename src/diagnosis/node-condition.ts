// What the Node condition StartupGateTimedOut should say.
import { unready } from '../gates/checks/check.ts';
import { appliesTo } from '../gates/membership.ts';
import { hasTimedOut } from '../gates/state.ts';
import type { NodeView } from '../model/node.ts';
import { TIMEOUT_CONDITION } from '../policy/names.ts';
import { compareText, own } from '../scheduling/objects.ts';
import type { GateOutcome } from '../taints/plan-gates.ts';
import type { Statement } from './conditions.ts';
import { oneLine, someOf } from './text.ts';

export interface ConditionChange {
  /** Undefined removes the condition. */
  to: (Statement & { status: 'True' | 'False' }) | undefined;
  policies: string[];
}

/** Names alone, so that a pod whose message flaps costs no write. */
function describeTimeout({ gate, checks }: GateOutcome): string {
  const names = [...new Set(unready(checks).map(({ name }) => name))].toSorted(compareText);
  return `${gate.id} timed out${names.length > 0 ? ` waiting for ${someOf(names)}` : ''}.`;
}

/** A cold cache shows nothing that is missing, and nor does a crash loop while the agent is Ready for a moment. */
function hidesWhatIsMissing({ checks, current }: GateOutcome): boolean {
  return !checks || (current.phase === 'Uncovered' && unready(checks).length === 0);
}

function idsOf(gates: readonly GateOutcome[]): string[] {
  return gates.map(({ gate }) => gate.id);
}

/** Undefined when no write is due. */
export function conditionChange(node: NodeView, gates: readonly GateOutcome[]): ConditionChange | undefined {
  const status = own(node.conditions, TIMEOUT_CONDITION);
  const asking = gates.filter(
    ({ gate: { spec } }) => (spec.setNodeCondition || spec.onTimeout === 'Replace') && appliesTo(spec, node),
  );
  const timedOut = asking
    .filter(({ current }) => hasTimedOut(current))
    .toSorted((a, b) => compareText(a.gate.id, b.gate.id));
  if (timedOut.length > 0) {
    const message = oneLine(timedOut.map(describeTimeout).join(' '));
    const isSaid =
      status === 'True' && (message === node.timeoutMessage || timedOut.some(hidesWhatIsMissing));
    return isSaid
      ? undefined
      : { to: { status: 'True', reason: 'TimedOut', message }, policies: idsOf(timedOut) };
  }
  if (status === undefined) return undefined;
  if (asking.length === 0) return { to: undefined, policies: [] };
  if (status === 'False') return undefined;
  const message = 'No gate is timed out on this node.';
  return { to: { status: 'False', reason: 'TimeoutOver', message }, policies: idsOf(asking) };
}
