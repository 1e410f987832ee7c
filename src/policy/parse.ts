import type * as z from 'zod';
import { isRecord, valueAt } from '../scheduling/objects.ts';
import { whyPatternsTooLarge } from './feature-patterns.ts';
import { labelSelector } from './fields.ts';
import { KINDS, type Kind } from './kinds.ts';
import { firstProblem, type Problem } from './problems.ts';
import { isSharedKey } from './shared-taint.ts';
import type { StartupGateSpec } from './startup-gate.ts';
import type { Pin } from './trust.ts';

type Specs = { [K in Kind]: z.output<(typeof KINDS)[K]['spec']> };
export type Policy<K extends Kind = Kind> = {
  [Each in K]: {
    kind: Each;
    name: string;
    spec: Specs[Each];
    createdAt?: number;
    changedAt?: number;
    generation?: number;
    pins?: readonly Pin[];
    ignoredFields?: string[];
  };
}[K];

export interface InvalidPolicy {
  kind: Kind;
  name: string;
  problem: Problem;
  /** A gate's key, which stays guarded. */
  taintKey?: string;
  /** For a gate on the shared taint: the nodes that it may select, from which that taint is not removed. */
  holdsShared?: { nodeSelector: StartupGateSpec['nodeSelector'] };
}
export type ParsedPolicy = Policy | InvalidPolicy;

const SPECS: { [K in Kind]: { spec: z.ZodType<Specs[K]> } } = KINDS;

/** The API server drops null fields before it validates, so a file's `tolerate:` with nothing after it is absent. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).filter(([, each]) => each !== null);
  return Object.fromEntries(kept.map(([key, each]) => [key, withoutNulls(each)]));
}

/** What an invalid gate on the shared taint still holds. If its selector cannot be read, that is every node. */
export function sharedHoldOf(spec: unknown): Pick<InvalidPolicy, 'holdsShared'> {
  if (valueAt(spec, ['holdOpen']) === true) return {};
  return { holdsShared: { nodeSelector: labelSelector.safeParse(valueAt(spec, ['nodeSelector'])).data } };
}

export function parsePolicy<K extends Kind>(
  kind: K,
  name: string,
  rawSpec: unknown,
): Policy<K> | InvalidPolicy {
  const input = withoutNulls(rawSpec ?? {});
  const tooLarge = kind === 'NodeTaintRule' && whyPatternsTooLarge(input);
  if (tooLarge) return { kind, name, problem: tooLarge };
  const result = SPECS[kind].spec.safeParse(input);
  if (result.success) {
    const policy: Policy<K> = { kind, name, spec: result.data };
    return policy;
  }
  const { path, message } = firstProblem(result.error, input);
  const rule = path[0] === 'rules' ? valueAt(input, [...path.slice(0, 2), 'name']) : undefined;
  const where = typeof rule === 'string' ? ` (rule ${JSON.stringify(rule)})` : '';
  const isLiveGate = kind === 'StartupGate' && valueAt(input, ['dryRun']) !== true;
  const key = isLiveGate && valueAt(input, ['taint', 'key']);
  const problem = { path: ['spec', ...path], message: message + where };
  const invalid = { kind, name, problem };
  if (typeof key === 'string' && !isSharedKey(key)) return { ...invalid, taintKey: key };
  return isLiveGate ? { ...invalid, ...sharedHoldOf(input) } : invalid;
}

/**
 * A stored policy may have a field from a later release. Dropping a gate or a placement for that would take
 * tolerations away, so it acts without the field. A rule or a remediation can evict, so it does not guess.
 */
export function parseStoredPolicy(kind: Kind, name: string, rawSpec: unknown): ParsedPolicy {
  if ((kind !== 'StartupGate' && kind !== 'PlacementPolicy') || !isRecord(rawSpec))
    return parsePolicy(kind, name, rawSpec);
  const ignoredFields = Object.keys(rawSpec).filter((field) => !Object.hasOwn(KINDS[kind].spec.shape, field));
  const known = Object.entries(rawSpec).filter(([field]) => !ignoredFields.includes(field));
  const parsed = parsePolicy(kind, name, Object.fromEntries(known));
  return isValid(parsed) && ignoredFields.length > 0 ? { ...parsed, ignoredFields } : parsed;
}

export function isValid(policy: ParsedPolicy): policy is Policy {
  return 'spec' in policy;
}
