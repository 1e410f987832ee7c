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

export type Whitelist = readonly Toleration[];

/** What admission needs of a Namespace. */
export interface NamespaceView {
  name: string;
  labels: Labels;
  whitelist?: Whitelist;
}

const whitelistSchema = z.array(tolerationSchema);

/** An empty list allows everything. With an unreadable one the plugin refuses pods whatever is added. */
export function viewOfNamespace({
  name,
  labels,
  annotations,
}: Pick<Metadata, 'name' | 'labels' | 'annotations'>): NamespaceView {
  const whitelist = parseStored(whitelistSchema, own(annotations, WHITELIST_ANNOTATION));
  return { name: name ?? '', labels: labels ?? {}, whitelist: whitelist?.length ? whitelist : undefined };
}

/** Equal for tolerations that the API server stores alike. */
export function spellingOf({ key, operator, value, effect, tolerationSeconds }: Toleration): string {
  return JSON.stringify([key || '', operator || '', value || '', effect || '', tolerationSeconds ?? null]);
}

/** Stricter than the scheduler: an omitted operator passes for `Equal` in the entry, but not in the toleration. */
function permits(entry: Toleration, toleration: Toleration): boolean {
  const isExists = entry.operator === 'Exists';
  if ((entry.key || !isExists) && (entry.key || '') !== (toleration.key || '')) return false;
  if (entry.effect && entry.effect !== toleration.effect) return false;
  const longest = entry.effect === 'NoExecute' ? (entry.tolerationSeconds ?? Infinity) : Infinity;
  if ((toleration.tolerationSeconds ?? Infinity) > longest) return false;
  if (isExists || spellingOf(entry) === spellingOf(toleration)) return true;
  const areEqual = (entry.operator || 'Equal') === 'Equal' && toleration.operator === 'Equal';
  return areEqual && (entry.value || '') === (toleration.value || '');
}

export function isAllowed(toleration: Toleration, whitelist: Whitelist | undefined): boolean {
  return !whitelist || whitelist.some((entry) => permits(entry, toleration));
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
