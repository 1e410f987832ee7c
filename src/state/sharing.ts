// Objects in one cache are much alike: a DaemonSet's pods have the same labels and tolerations. Each parse makes
// another copy of those, which at 5,000 nodes is a sixth of the heap.
import { isRecord } from '../scheduling/objects.ts';

function isPlain(value: unknown): value is Record<string, unknown> {
  return Array.isArray(value) || (isRecord(value) && Object.getPrototypeOf(value) === Object.prototype);
}

/** Where a part of `value` equals the neighbour's, reuses the neighbour's copy. That includes strings. */
function share<T>(value: T, neighbour: unknown): T;
function share(value: unknown, neighbour: unknown): unknown {
  if (value === neighbour) return neighbour;
  if (!isPlain(value) || !isPlain(neighbour)) return value;
  const [keys, others] = [Object.keys(value), Object.keys(neighbour)];
  let isEqual = keys.length === others.length && Array.isArray(value) === Array.isArray(neighbour);
  for (const [index, key] of keys.entries()) {
    if (Object.hasOwn(neighbour, key)) value[key] = share(value[key], neighbour[key]);
    isEqual &&= key === others[index] && value[key] === neighbour[key];
  }
  return isEqual ? neighbour : value;
}

/** Makes each result of `trim` share what it can with the one before. Nobody may change a result afterwards. */
export function sharing<Raw, T>(
  trim: (raw: Raw, previous: T | undefined) => T | undefined,
): (raw: Raw, previous: T | undefined) => T | undefined {
  let last: T | undefined;
  return (raw, previous) => (last = share(trim(raw, previous), last));
}
