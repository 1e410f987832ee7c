// One expression of Node Feature Discovery's rule grammar: its schema, and what it says of one value.
import { RE2JS } from 're2js';
import * as z from 'zod';
import { parseMilli } from '../scheduling/quantity.ts';
import { parseInt64 } from '../scheduling/selectors.ts';
import { cel } from './fields.ts';

const NO_VALUE = ['Exists', 'DoesNotExist', 'IsTrue', 'IsFalse'] as const;
const SOME_VALUES = ['In', 'NotIn', 'InRegexp'] as const;
const ONE_VALUE = ['Gt', 'Ge', 'Lt', 'Le'] as const;
const TWO_VALUES = ['GtLt', 'GeLe'] as const;

const fields = z.strictObject({
  op: z.enum([...NO_VALUE, ...SOME_VALUES, ...ONE_VALUE, ...TWO_VALUES]).describe('The operator.'),
  value: z.array(z.string().max(1024)).max(256).optional().describe('The values to compare with.'),
  type: z
    .enum(['', 'version'])
    .optional()
    .describe('With `version`, versions are compared instead of integers.'),
});
export type Expression = z.infer<typeof fields>;

/** True, false, or unknown with the reason. */
export type Verdict = boolean | { unknown: string };

/** A flag has no value, which is null here. An absent element is undefined. */
export type ValueTest = (value: string | null | undefined, isQuantity?: boolean) => Verdict;

function isAmong(operators: readonly string[], op: string): boolean {
  return operators.includes(op);
}

type Ordinal = readonly (number | bigint)[];

function ordinalOf(text: string, { type }: Expression, isQuantity = false): Ordinal | undefined {
  if (type === 'version') {
    return /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?/
      .exec(text)
      ?.slice(1)
      .map((part) => Number(part) || 0);
  }
  const milli = isQuantity ? parseMilli(text) : undefined;
  const value = milli === undefined ? parseInt64(text) : milli / 1000;
  return value === undefined ? undefined : [value];
}

function compare(a: Ordinal = [], b: Ordinal = []): number {
  const signs = a.map((part, index) => Number(part > (b[index] ?? 0)) - Number(part < (b[index] ?? 0)));
  return signs.find((sign) => sign !== 0) ?? 0;
}

function notOrdinal(text: string, { type }: Expression): string {
  return `${JSON.stringify(text)} is not ${type === 'version' ? 'a version' : 'an integer'}`;
}

function whyNotPattern(pattern: string): string | undefined {
  try {
    RE2JS.compile(pattern);
    return undefined;
  } catch (error) {
    return `${JSON.stringify(pattern)} is not an RE2 pattern: ${error instanceof Error ? error.message : ''}`;
  }
}

/** Checks of each value do not fit the API server's CEL budget, so they show in status. */
function whyBadValues(expression: Expression): string | undefined {
  const { op, value = [] } = expression;
  if (op === 'InRegexp') return value.map(whyNotPattern).find(Boolean);
  if (!isAmong([...ONE_VALUE, ...TWO_VALUES], op)) return undefined;
  const bad = value.find((text) => !ordinalOf(text, expression));
  if (bad !== undefined) return notOrdinal(bad, expression);
  const [low, high] = value.map((text) => ordinalOf(text, expression));
  if (op === 'GeLe')
    return compare(low, high) > 0 ? 'the first value must not be above the second' : undefined;
  return high && compare(low, high) >= 0 ? 'the first value must be below the second' : undefined;
}

export const expressionSchema = cel(
  fields.superRefine((expression, context) => {
    const message = whyBadValues(expression);
    if (message) context.addIssue({ code: 'custom', path: ['value'], message });
  }),
  {
    holds: ({ op, value = [] }) =>
      isAmong(SOME_VALUES, op)
        ? value.length > 0
        : value.length === Number(isAmong(ONE_VALUE, op)) + 2 * Number(isAmong(TWO_VALUES, op)),
    rule:
      `self.op in ${JSON.stringify(NO_VALUE)} ? !has(self.value) || size(self.value) == 0 : has(self.value) && ` +
      `(self.op in ${JSON.stringify(SOME_VALUES)} ? size(self.value) > 0 : ` +
      `size(self.value) == (self.op in ${JSON.stringify(TWO_VALUES)} ? 2 : 1))`,
    message:
      'Exists, DoesNotExist, IsTrue and IsFalse take no value; Gt, Ge, Lt and Le one; GtLt and GeLe two; ' +
      'In, NotIn and InRegexp one or more',
  },
);

function comparison(expression: Expression, holds: (toFirst: number, toSecond: number) => boolean) {
  const [first, second] = (expression.value ?? []).map((text) => ordinalOf(text, expression));
  return (value: string, isQuantity?: boolean): Verdict => {
    const actual = ordinalOf(value, expression, isQuantity);
    if (!actual) return { unknown: notOrdinal(value, expression) };
    return holds(compare(actual, first), compare(actual, second));
  };
}

function testOfPresent(expression: Expression): (value: string, isQuantity?: boolean) => Verdict {
  const { op, value: values = [] } = expression;
  switch (op) {
    case 'Exists':
    case 'DoesNotExist':
      return () => op === 'Exists';
    case 'IsTrue':
    case 'IsFalse':
      return (value) => value === String(op === 'IsTrue');
    case 'In':
    case 'NotIn':
      return (value) => values.includes(value) === (op === 'In');
    case 'InRegexp': {
      const patterns = values.map((pattern) => RE2JS.compile(pattern));
      return (value) => patterns.some((pattern) => pattern.matcher(value).find());
    }
    case 'Gt':
      return comparison(expression, (sign) => sign > 0);
    case 'Ge':
      return comparison(expression, (sign) => sign >= 0);
    case 'Lt':
      return comparison(expression, (sign) => sign < 0);
    case 'Le':
      return comparison(expression, (sign) => sign <= 0);
    case 'GtLt':
      return comparison(expression, (low, high) => low > 0 && high < 0);
    case 'GeLe':
      return comparison(expression, (low, high) => low >= 0 && high <= 0);
  }
}

export function compileExpression(expression: Expression): ValueTest {
  const { op } = expression;
  const test = testOfPresent(expression);
  return (value, isQuantity) => {
    if (value === undefined) return op === 'DoesNotExist';
    return value === null ? op === 'Exists' : test(value, isQuantity);
  };
}
