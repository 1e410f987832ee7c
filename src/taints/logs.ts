// The gates' logs in a Node's record: when they are written, and what goes when there is no room.
import { writeRecord, type GateLog, type TaintRecord } from '../model/record.ts';
import type { Ledger } from './ledger.ts';
import type { GateOutcome, PlanInput } from './plan-gates.ts';

/** More than a gate's note takes. */
export const NOTE_BYTES = 512;
/** Half of what `roomForRecord` takes to be ample. */
const MAX_BYTES_WITH_LOGS = 32 * 1024;

interface Logged {
  logs: GateLog[];
  text: string | undefined;
}

/** Drops the longest logs until the record fits, with room to spare for a note. */
function fitting(record: TaintRecord, logs: GateLog[], room: number): Logged {
  const text = writeRecord({ ...record, logs });
  if (logs.length === 0 || (text?.length ?? 0) < Math.min(room - NOTE_BYTES, MAX_BYTES_WITH_LOGS))
    return { logs, text };
  const byLength = logs.toSorted((a, b) => JSON.stringify(b).length - JSON.stringify(a).length);
  return fitting(record, byLength.slice(1), room);
}

/** The record's text. Its logs stay as they are unless the plan writes anyway, or an uncovered period has changed. */
export function withLogs(
  record: TaintRecord,
  gates: readonly GateOutcome[],
  ledger: Ledger,
  { node, cluster }: PlanInput,
): Logged {
  const stored = node.record?.logs ?? [];
  const frozen = stored.filter(({ policy }) => cluster.policies.invalid.has(policy));
  const fresh = gates.flatMap(({ log }) => log ?? []);
  const write = (logs: GateLog[]): Logged => fitting(record, [...logs, ...frozen], node.roomForRecord);
  if (ledger.taints === node.taints && !gates.some(({ isLogDue }) => isLogDue)) {
    const asBefore = write(stored.filter(({ policy }) => fresh.some((log) => log.policy === policy)));
    if (asBefore.text === node.recordText) return asBefore;
  }
  return write(fresh);
}
