// What a policy's status should say, and how that becomes conditions.
import type { CommonStatus, Condition } from '../policy/fields.ts';

export interface Statement {
  reason: string;
  message: string;
}

export interface Report {
  /** Whether the policy is in force. */
  ready: Statement & { status: boolean };
  /** Problems to report even if the policy is Ready. The first gives `Degraded` its reason. */
  problems?: Statement[];
  /** Of a NodeRemediation. */
  drained?: Report['ready'];
  /** Likewise. Without a status it is Unknown. */
  succeeded?: Statement & { status: boolean | undefined };
  fields?: Record<string, unknown>;
}

export function stating(status: boolean, reason: string, message: string): Report['ready'] {
  return { status, reason, message };
}

/** The limit of Kubernetes' own conditions is 32 KiB, and nobody reads that far. */
const MAX_MESSAGE_LENGTH = 4096;

/** `lastTransitionTime` moves only with a condition's status, so an unchanged report gives an equal result. */
export function toStatus(
  { ready, problems = [], drained, succeeded, fields }: Report,
  policy: { generation: number; status: CommonStatus },
  now: number,
): CommonStatus {
  const observedGeneration = policy.generation;
  const condition = (
    type: string,
    holds: boolean | undefined,
    { reason, message: whole }: Statement,
  ): Condition => {
    const status = holds === undefined ? 'Unknown' : holds ? 'True' : 'False';
    const same = policy.status.conditions?.find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+/, '');
    const message = Array.from(whole).slice(0, MAX_MESSAGE_LENGTH).join('');
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const degraded = {
    reason: problems[0]?.reason ?? 'NoProblems',
    message: problems.map(({ message }) => message).join(' '),
  };
  const conditions = [
    condition('Ready', ready.status, ready),
    condition('Degraded', problems.length > 0, degraded),
    ...(drained ? [condition('Drained', drained.status, drained)] : []),
    ...(succeeded ? [condition('Succeeded', succeeded.status, succeeded)] : []),
  ];
  // Through JSON, so that it compares equal to what the API server sends back.
  return JSON.parse(JSON.stringify({ ...fields, observedGeneration, conditions }));
}
