// The limit on what a NodeTaintRule's patterns compile to. It is checked before any is compiled.
import { RE2Set } from 're2js';
import { isRecord } from '../scheduling/objects.ts';
import type { Problem } from './problems.ts';

/** About one for each character, class or operator, with repetitions written out. */
const MAX_INSTRUCTIONS = 50_000;

// What is slow to parse, in instructions that take as long to compile.
const PATTERN_COST = 10;
const UNICODE_CLASS_COST = 500;
/** Ignoring case visits each code point of a range. */
const FOLDED_RANGE_COST = 10_000;

interface Syntax {
  subs?: Syntax[] | null;
  runes?: number[] | null;
  op: number;
}

function parse(pattern: string): Syntax[] {
  const set = new RE2Set();
  try {
    set.add(pattern);
  } catch {
    // The schema says what is wrong with it.
  }
  return set.regexps;
}

const LITERAL = parse('ab')[0]?.op;

/** Stops counting once over `allowed`. */
function costOf(pattern: string, allowed: number): number {
  const count = (search: RegExp): number => pattern.match(search)?.length ?? 0;
  let cost = PATTERN_COST + UNICODE_CLASS_COST * count(/\\p/gi);
  if (/\(\?[msU]*i/.test(pattern)) cost += FOLDED_RANGE_COST * count(/-(?:\\x\{|[^ -\u024f])/g);
  if (cost + pattern.length > allowed) return cost + pattern.length;
  let instructions = 0;
  const pending = parse(pattern);
  for (let node = pending.pop(); node && cost + instructions <= allowed; node = pending.pop()) {
    instructions += node.op === LITERAL ? (node.runes?.length ?? 1) : 1;
    for (const sub of node.subs ?? []) pending.push(sub);
  }
  return cost + Math.max(instructions, pattern.length);
}

function* patternsIn(value: unknown, path: PropertyKey[]): Generator<[string, PropertyKey[]]> {
  if (Array.isArray(value)) {
    for (const [index, each] of value.entries()) yield* patternsIn(each, [...path, index]);
  } else if (isRecord(value) && value.op === 'InRegexp' && Array.isArray(value.value)) {
    for (const [index, each] of value.value.entries())
      if (typeof each === 'string') yield [each, [...path, 'value', index]];
  } else if (isRecord(value)) {
    for (const [key, each] of Object.entries(value)) yield* patternsIn(each, [...path, key]);
  }
}

/** Names the pattern at which a spec, not yet validated, passes the limit. */
export function whyPatternsTooLarge(spec: unknown): Problem | undefined {
  let left = MAX_INSTRUCTIONS;
  for (const [pattern, path] of patternsIn(spec, ['spec'])) {
    left -= costOf(pattern, left);
    if (left < 0) {
      const limit = `the policy's patterns compile to over the limit of ${MAX_INSTRUCTIONS} instructions`;
      return { path, message: `${limit}; use fewer patterns, or write + instead of a count such as {900}` };
    }
  }
  return undefined;
}
