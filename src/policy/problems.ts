// Schema failures in the words of someone who edits YAML.
import type * as z from 'zod';
import { valueAt } from '../scheduling/objects.ts';

export interface Problem {
  path: PropertyKey[];
  message: string;
}

function formatPath(path: readonly PropertyKey[]): string {
  const format = (step: PropertyKey): string =>
    typeof step === 'string' && /^[A-Za-z_]\w*$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  return path.map(format).join('').replace(/^\./, '');
}

export function formatProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

/** The problem to fix first. An unknown field comes first, because a misspelling also causes the others. */
export function firstProblem(error: z.ZodError, input: unknown): Problem {
  const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
  if (!issue) return { path: [], message: error.message };
  const { path } = issue;
  if (issue.code === 'unrecognized_keys')
    return { path: [...path, ...issue.keys.slice(0, 1)], message: 'unknown field' };
  if (issue.code === 'invalid_key') return { path, message: issue.issues[0]?.message ?? issue.message };
  const value = valueAt(input, path);
  if (value === undefined) return { path, message: 'is required' };
  const isUnquoted = typeof value === 'boolean' || typeof value === 'number';
  if (issue.code === 'invalid_type' && issue.expected === 'string' && isUnquoted) {
    return { path, message: `must be a string, but reads as the ${typeof value} ${value}; put it in quotes` };
  }
  return { path, message: issue.message.replace(/^Invalid (input|option): /, '') };
}
