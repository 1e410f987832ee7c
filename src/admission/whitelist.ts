// A namespace's tolerationsWhitelist. The PodTolerationRestriction plugin refuses a pod with any toleration outside it.
import * as z from 'zod';
import { WHITELIST_ANNOTATION } from '../policy/names.ts';
import { parseStored } from '../policy/stored.ts';
import { daemonTolerations } from '../scheduling/daemon-fit.ts';
import {
  own,
  tolerationSchema,
  type Labels,
  type Metadata,
  type PodSpec,
  type Toleration,
} from '../scheduling/objects.ts';
import { secondsTolerated } from '../scheduling/tolerations.ts';
import { NODE_SELECTOR_ANNOTATION, readNamespaceSelector } from '../scheduling/implied-selector.ts';

export type Whitelist = readonly Toleration[];

/** What admission needs of a Namespace. */
export interface NamespaceView {
  name: string;
  labels: Labels;
  whitelist?: Whitelist;
  nodeSelector?: Labels;
}

const FIELDS = Object.keys(tolerationSchema.shape).map(
  (name) => [name, new RegExp(`^${name}$`, 'iu')] as const,
);

/** Go matches field names in any case, and ignores null. */
function asGoReads(entry: Record<string, unknown> | null): unknown {
  const given = Object.entries(entry ?? {}).filter(([, value]) => value !== null);
  return Object.fromEntries(
    FIELDS.flatMap(([name, pattern]) =>
      given.filter(([key]) => pattern.test(key)).map(([, value]) => [name, value]),
    ),
  );
}

const entrySchema = z.record(z.string(), z.unknown()).nullable().transform(asGoReads).pipe(tolerationSchema);
const whitelistSchema = z.array(entrySchema).nullable();

/** An empty annotation or list allows everything. With an unreadable one the plugin refuses every pod. */
function readWhitelist(text: unknown): Whitelist | undefined {
  if (!text) return undefined;
  const entries = parseStored(whitelistSchema, text);
  if (entries === undefined) return [];
  return entries?.length ? entries : undefined;
}

export function viewOfNamespace({
  name,
  labels,
  annotations,
}: Pick<Metadata, 'name' | 'labels' | 'annotations'>): NamespaceView {
  return {
    name: name ?? '',
    labels: labels ?? {},
    whitelist: readWhitelist(own(annotations, WHITELIST_ANNOTATION)),
    nodeSelector: readNamespaceSelector(own(annotations, NODE_SELECTOR_ANNOTATION)),
  };
}

/** Equal for tolerations that the API server stores alike. */
export function spellingOf({ key, operator, value, effect, tolerationSeconds }: Toleration): string {
  return JSON.stringify([key || '', operator || '', value || '', effect || '', tolerationSeconds ?? null]);
}

/** By an entry's spelling without its time: the longest time that it allows. */
const indexes = new WeakMap<Whitelist, Map<string, number>>();

function indexOf(whitelist: Whitelist): Map<string, number> {
  let index = indexes.get(whitelist);
  if (index) return index;
  indexes.set(whitelist, (index = new Map<string, number>()));
  for (const entry of whitelist) {
    const { key, operator, value, effect } = entry;
    const longest = effect === 'NoExecute' ? secondsTolerated(entry) : Infinity;
    const scope = spellingOf({
      key,
      effect,
      operator: operator || 'Equal',
      value: operator === 'Exists' ? '' : value,
    });
    index.set(scope, Math.max(longest, index.get(scope) ?? -Infinity));
    index.set(`exactly ${spellingOf(entry)}`, Infinity);
  }
  return index;
}

/** Stricter than the scheduler: an omitted operator counts as `Equal` in the entry, but not in the toleration. */
export function isAllowed(toleration: Toleration, whitelist: Whitelist | undefined): boolean {
  if (!whitelist) return true;
  const index = indexOf(whitelist);
  if (index.has(`exactly ${spellingOf(toleration)}`)) return true;
  const { key, operator, value } = toleration;
  const scopes: Toleration[] = [{ operator: 'Exists' }, { key, operator: 'Exists' }];
  if (operator === 'Equal') scopes.push({ key, operator, value });
  const permits = (entry: Toleration): boolean =>
    secondsTolerated(toleration) <= (index.get(spellingOf(entry)) ?? -Infinity);
  return scopes.some((scope) => permits(scope) || permits({ ...scope, effect: toleration.effect }));
}

/** The tolerations for which a DaemonSet's next pod would be refused. */
export function refusedIn(spec: PodSpec, whitelist: Whitelist | undefined): Toleration[] {
  return whitelist ? daemonTolerations(spec).filter((each) => !isAllowed(each, whitelist)) : [];
}

export function whitelistsIn(
  namespaces: readonly NamespaceView[],
): (namespace: string) => Whitelist | undefined {
  const byName = new Map(namespaces.map(({ name, whitelist }) => [name, whitelist]));
  return (name) => byName.get(name);
}
