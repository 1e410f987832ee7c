// Bounds what a cache or a command keeps of one object. Whoever may write in a namespace can put megabytes into
// almost any field.
import { ZodError } from 'zod';
import { GROUP } from '../policy/names.ts';
import { isRecord } from '../scheduling/objects.ts';
import { keyOf, type KubeObject } from './paths.ts';

const MAX_KEPT_KIB = 32;
/** No string that affects a decision is this long. */
const MAX_TEXT_LENGTH = 8192;
/** The size counted for each value, in addition to its text. */
const VALUE_BYTES = 8;
/** Large by design. Only taintkeeper's own Lease is kept, and a tenant may not write NodeFeatures. */
const EXEMPT = new Set(['leases', 'nodefeatures']);

/** The room that is left after `value`. It stops counting below zero. */
function roomAfter(value: unknown, room: number): number {
  let left = room - VALUE_BYTES;
  if (typeof value === 'string') return left - value.length;
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) {
    for (const item of value) if ((left = roomAfter(item, left)) < 0) break;
  } else if (isRecord(value)) {
    for (const key in value) if ((left = roomAfter(value[key], left - key.length)) < 0) break;
  }
  return left;
}

function fits(value: unknown, maxKib: number): boolean {
  return roomAfter(value, maxKib * 1024) >= 0;
}

/** Cuts long texts short, in place, and drops the lists of managed fields. */
function dropBulk(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  for (const key of Object.keys(value)) {
    const item: unknown = Reflect.get(value, key);
    if (typeof item !== 'string') {
      if (key === 'fieldsV1') Reflect.set(value, key, {});
      else dropBulk(item);
    } else if (item.length > MAX_TEXT_LENGTH && !key.startsWith(`${GROUP}/`)) {
      // A copy, because in V8 a slice keeps the whole text alive.
      Reflect.set(value, key, structuredClone(item.slice(0, MAX_TEXT_LENGTH)));
    }
  }
}

/** A selector only narrows the watch of a DaemonSet's pods, which are told apart by their owner. */
function dropLongSelector({ spec }: KubeObject & { spec?: unknown }): void {
  if (isRecord(spec) && isRecord(spec.selector) && !fits(spec.selector.matchExpressions, MAX_KEPT_KIB / 4))
    spec.selector.matchExpressions = undefined;
}

/** Leaving an agent out would open its gate. This one is awaited on every node, and has nothing to repair. */
function runningEverywhere<Raw extends KubeObject & { spec?: unknown }>(raw: Raw): Raw {
  const { selector, template } = isRecord(raw.spec) ? raw.spec : {};
  const spec = { tolerations: [{ operator: 'Exists' }], containers: [] };
  return { ...raw, spec: { selector, template: { ...(isRecord(template) && template), spec } } };
}

function attempt<Raw, T>(raw: Raw, trim: (raw: Raw) => T, maxKib: number): { kept: T } | undefined {
  try {
    const kept = trim(raw);
    return fits(kept, maxKib) ? { kept } : undefined;
  } catch (error) {
    // The schemas have limits too.
    if (error instanceof ZodError) return undefined;
    throw error;
  }
}

/** What `trim` keeps of an object, if that is within the limit. Otherwise `warn` is told what became of the object. */
export function trimWithinLimit<Raw extends KubeObject, T>(
  resource: string,
  raw: Raw,
  trim: (raw: Raw) => T | undefined,
  warn: (text: string) => void,
  maxKib = MAX_KEPT_KIB,
): T | undefined {
  if (!raw.metadata.namespace || EXEMPT.has(resource) || fits(raw, MAX_KEPT_KIB)) return trim(raw);
  dropBulk(raw);
  if (resource === 'daemonsets') dropLongSelector(raw);
  const whole = attempt(raw, trim, maxKib);
  if (whole) return whole.kept;
  const standIn = resource === 'daemonsets' ? attempt(runningEverywhere(raw), trim, maxKib) : undefined;
  const outcome = standIn ? 'assumed to run on every node, and is not repaired' : 'left out';
  warn(
    `${resource} ${keyOf(raw.metadata)} has over ${maxKib} KiB in the fields that taintkeeper reads, so it is ${outcome}`,
  );
  return standIn?.kept;
}
