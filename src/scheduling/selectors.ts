import { own, type Labels, type LabelSelector, type Requirement } from './objects.ts';

/** The length of a label's value. BigInt() takes more than linear time. */
const MAX_DIGITS = 63;

/** Reads an integer as Go's ParseInt(text, 10, 64) does. */
export function parseInt64(text: string | null | undefined): bigint | undefined {
  if (!text || text.length > MAX_DIGITS || !/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

/** Whether a label's value, or its absence, meets one requirement. An unknown operator matches nothing. */
export function satisfies(value: string | undefined, { operator, values }: Requirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && !!values?.includes(value);
    case 'NotIn':
      return value === undefined || !values?.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
    case 'Lt': {
      const actual = parseInt64(value);
      const bound = values?.length === 1 ? parseInt64(values[0]) : undefined;
      if (actual === undefined || bound === undefined) return false;
      return operator === 'Gt' ? actual > bound : actual < bound;
    }
    default:
      return false;
  }
}

export function hasLabels(labels: Labels, wanted: Labels | null | undefined): boolean {
  for (const key in wanted) if (own(labels, key) !== wanted[key]) return false;
  return true;
}

export function meetsAll(labels: Labels, requirements: readonly Requirement[] | null | undefined): boolean {
  return !requirements || requirements.every((each) => satisfies(own(labels, each.key), each));
}

/** An absent selector matches everything. */
export function selects(selector: LabelSelector | undefined, labels: Labels): boolean {
  return (
    !selector || (hasLabels(labels, selector.matchLabels) && meetsAll(labels, selector.matchExpressions))
  );
}

export function asRequirements(labels: Labels | null | undefined): Requirement[] {
  return Object.entries(labels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

export function requirementsOf(selector: LabelSelector | undefined): Requirement[] {
  return [...asRequirements(selector?.matchLabels), ...(selector?.matchExpressions ?? [])];
}

/** The `labelSelector` query syntax. Keys and values must be valid labels, which the policy schemas ensure. */
export function formatSelector(selector: LabelSelector | undefined): string {
  const format = ({ key, operator, values }: Requirement): string => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    if (operator === 'In' && values?.length === 1) return `${key}=${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values?.join(',')})`;
  };
  return requirementsOf(selector).map(format).toSorted().join(',');
}
