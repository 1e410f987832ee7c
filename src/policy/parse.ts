import type * as z from 'zod';
import { isRecord, valueAt } from '../scheduling/objects.ts';
import { whyPatternsTooLarge } from './feature-patterns.ts';
import { KINDS, type Kind } from './kinds.ts';
import { firstProblem, type Problem } from './problems.ts';

type Specs = { [K in Kind]: z.output<(typeof KINDS)[K]['spec']> };
export type Policy<K extends Kind = Kind> = {
  [Each in K]: { kind: Each; name: string; spec: Specs[Each] };
}[K];

export interface InvalidPolicy {
  kind: Kind;
  name: string;
  problem: Problem;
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
  return { kind, name, problem: { path: ['spec', ...path], message: message + where } };
}

export function isValid(policy: ParsedPolicy): policy is Policy {
  return 'spec' in policy;
}
