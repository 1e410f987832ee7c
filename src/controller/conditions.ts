// What a policy's status should say, and how that becomes conditions.
import type { Condition } from '../policy/fields.ts';
import type { PolicyStatus, StoredPolicy } from '../state/stored-policy.ts';
import type { Finding } from '../taints/outcomes.ts';
import type { FindingIndex } from './finding-index.ts';

export interface Remark {
  reason: string;
  message: string;
}

export interface Report {
  /** Whether the policy is in force. */
  ready: Remark & { status: boolean };
  /** What needs attention all the same. The first gives `Degraded` its reason. */
  problems?: Remark[];
  fields?: Record<string, unknown>;
}

export function inForce(dryRun: boolean, message: string): Report['ready'] {
  return { status: true, reason: dryRun ? 'DryRun' : 'Active', message };
}

/** Gives a remark for a state that some nodes are in, with their number and one of them. */
export function remarksOn(policy: string, findingIndex: FindingIndex) {
  return (state: Finding['state'], reason: string, say: (detail: string) => string): Remark[] => {
    const example = findingIndex.example(policy, state);
    if (!example) return [];
    const others = findingIndex.count(policy, state) - 1;
    return [
      {
        reason,
        message: `On ${example.node}${others > 0 ? ` and ${others} more` : ''}, ${say(example.detail)}.`,
      },
    ];
  };
}

/** `lastTransitionTime` moves only with a condition's status, so an unchanged report gives an equal result. */
export function toStatus(
  { ready, problems = [], fields }: Report,
  policy: StoredPolicy,
  now: number,
): PolicyStatus {
  const observedGeneration = policy.generation;
  const condition = (type: string, holds: boolean, { reason, message }: Remark): Condition => {
    const status = holds ? 'True' : 'False';
    const same = policy.status.conditions?.find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+/, '');
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const degraded = {
    reason: problems[0]?.reason ?? 'NoProblems',
    message: problems.map(({ message }) => message).join(' '),
  };
  const conditions = [
    condition('Ready', ready.status, ready),
    condition('Degraded', problems.length > 0, degraded),
  ];
  // Through JSON, so that it compares equal to what the API server sends back.
  return JSON.parse(JSON.stringify({ ...fields, observedGeneration, conditions }));
}
