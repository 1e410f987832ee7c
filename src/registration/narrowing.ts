// The entries that a registration should have, and which pods those that it has select.
import { isDeepStrictEqual } from 'node:util';
import { PROBE_LABEL } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import {
  chartSelector,
  isMuted,
  isNarrow,
  MUTE,
  NARROW_SUFFIX,
  requiring,
  unmuted,
  WIDE_NAME,
  wideEntries,
  type Entry,
  type Registration,
} from './registration.ts';
import { canonical, pickAllOf, scopesByPolicy, withoutOverlaps, type Scope } from './scopes.ts';

/** As JSON. Each copy repeats the CA bundle, and etcd's 1.5 MiB must leave an injector room to enlarge them all. */
const MAX_COPIES_SIZE = 524_288;

/** The scope to use when no policy picks a pod: the admission policy needs one entry for pods before it lets the wide entry be muted. */
const PROBES: Scope = { namespace: [], object: [{ key: PROBE_LABEL, operator: 'Exists' }] };

function isForPods({ resources }: NonNullable<Entry['rules']>[number]): boolean {
  return isDeepStrictEqual(resources, ['pods']);
}

function scopeOfEntry({ namespaceSelector, objectSelector }: Entry): Scope {
  return {
    namespace: canonical(requirementsOf(namespaceSelector)),
    object: canonical(requirementsOf(objectSelector)),
  };
}

function wideEntry(registration: Registration): Entry | undefined {
  return wideEntries(registration).find(({ name }) => name === WIDE_NAME);
}

function within(wide: Entry, { namespace, object }: Scope): Entry {
  return {
    ...wide,
    rules: wide.rules?.filter(isForPods),
    namespaceSelector: requiring(wide.namespaceSelector, namespace),
    objectSelector: requiring(wide.objectSelector, object),
  };
}

/** Each is a copy of the wide entry, so it keeps the user's settings and whatever a provider has added. */
function narrowEntries(wide: Entry, scopes: readonly Scope[]): Entry[] {
  // An objectSelector cannot see a template's labels, so every DaemonSet is still sent.
  const rules = wide.rules?.filter((rule) => !isForPods(rule));
  const copies = [
    { ...wide, name: `daemonsets${NARROW_SUFFIX}`, rules },
    ...(scopes.length > 0 ? withoutOverlaps(scopes) : [PROBES]).map((scope, index) => ({
      ...within(wide, scope),
      name: `pods-${index + 1}${NARROW_SUFFIX}`,
    })),
  ];
  return JSON.stringify(copies).length > MAX_COPIES_SIZE ? [] : copies;
}

/** Wide where `scopes` is undefined, the copies are too large, or the chart does not allow narrowing. */
export function wantedEntries(registration: Registration, scopes: readonly Scope[] | undefined): Entry[] {
  const wide = wideEntry(registration);
  const narrow = scopes && wide && chartSelector(registration) ? narrowEntries(wide, scopes) : [];
  const charts = (registration.webhooks ?? [])
    .filter((entry) => !isNarrow(entry))
    .map((entry) => {
      if (entry.name !== WIDE_NAME || isMuted(entry) === narrow.length > 0) return entry;
      return isMuted(entry)
        ? unmuted(entry)
        : { ...entry, objectSelector: requiring(entry.objectSelector, [MUTE]) };
    });
  // The chart renders every narrow entry, so one that is not needed stays, with no rules.
  const spare = (chartSelector(registration) ? (registration.webhooks ?? []) : [])
    .filter((entry) => isNarrow(entry) && !narrow.some(({ name }) => name === entry.name))
    .map((entry) => ({ ...entry, rules: undefined }));
  return [...charts, ...narrow, ...spare];
}

/** Disregards order, since Helm and AKS each have their own, and what is empty, since the API server drops it. */
export function hasEntries({ webhooks = [] }: Registration, wanted: readonly Entry[]): boolean {
  const meaning = (entries: readonly Entry[]): Map<string, unknown> =>
    new Map(
      entries.map((entry) => {
        const { namespaceSelector: _, objectSelector: __, rules = [], matchConditions = [], ...rest } = entry;
        return [entry.name, [rest, rules, matchConditions, scopeOfEntry(entry)]];
      }),
    );
  return isDeepStrictEqual(meaning(webhooks), meaning(wanted));
}

/** Whether the API server sends these pods, as far as the user's own selectors let it. */
export function covers(registration: Registration, scopes: readonly Scope[]): boolean {
  const { webhooks = [] } = registration;
  const wide = wideEntry(registration);
  if (!wide || !webhooks.some(isMuted)) return true;
  const sent = webhooks
    .filter((entry) => isNarrow(entry) && entry.rules?.some(isForPods))
    .toSorted((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }))
    .map(scopeOfEntry);
  return scopes.every((scope) => pickAllOf(sent, scopeOfEntry(within(wide, scope))));
}

/** The ids of the policies that have pods which the API server does not send. */
export function policiesLeftOut(registration: Registration, policies: PolicySet): string[] {
  return [...scopesByPolicy(policies)]
    .filter(([, scopes]) => !covers(registration, scopes))
    .map(([id]) => id);
}
