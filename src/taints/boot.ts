// The boot that a Node's record holds, by which any leader notices a reboot.
import { closesFor } from '../gates/close-again.ts';
import { isOpen } from '../gates/state.ts';
import { hasRemediationTaint } from '../model/known-taints.ts';
import { bootIdOf } from '../model/node.ts';
import { isOpenedByUs, type TaintRecord } from '../model/record.ts';
import { isoTime } from '../model/time.ts';
import type { Ledger } from './ledger.ts';
import type { GateOutcome, PlanInput } from './plan-gates.ts';

function needsBoot({ gate, next }: GateOutcome): boolean {
  if (next.phase === 'NotApplicable' && next.why === 'NotSelected') return false;
  const waitsForUs = !isOpen(next) && gate.spec.removal === 'WhenReady';
  return waitsForUs || next.history.timeout !== 'None' || closesFor(gate, 'Reboot');
}

export function bootToRecord(
  gates: readonly GateOutcome[],
  ledger: Ledger,
  { node, now }: PlanInput,
): TaintRecord['boot'] {
  const [id, recorded] = [bootIdOf(node), node.record?.boot];
  // An invalid gate that holds the node needs the old boot once it is fixed.
  if (!id || !gates.some(needsBoot))
    return ledger.entries.some(({ owners }) => owners.some(isOpenedByUs)) ? recorded : undefined;
  // Keep the old boot ID until the gate has closed for the reboot. During a remediation, that happens when it ends.
  const isPending =
    gates.some(({ isRebootPending }) => isRebootPending) || hasRemediationTaint(ledger.taints);
  // `seen` moves only with a write that is made anyway.
  if (recorded && (isPending || (recorded.id === id && ledger.taints === node.taints))) return recorded;
  const { reboot } = node;
  const began = reboot && {
    after: isoTime(Math.min(reboot.after, now)),
    by: isoTime(Math.min(reboot.by, now)),
  };
  return { id, seen: isoTime(now), began };
}
