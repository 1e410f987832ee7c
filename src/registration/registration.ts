// The MutatingWebhookConfiguration. The chart renders the wide entry, for all pods and DaemonSets. Under
// `webhook.scope: Policies` the leader fills in narrow entries and mutes the wide one, in one write.
import type { Webhook } from '../diagnosis/pod.ts';
import * as z from 'zod';
import type { KubeObject } from '../kube/paths.ts';
import { GROUP } from '../policy/names.ts';
import { parseStored } from '../policy/stored.ts';
import { own, requirement, type LabelSelector, type Requirement } from '../scheduling/objects.ts';

export interface Entry {
  name: string;
  rules?: { resources?: string[] }[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
  matchConditions?: { name: string }[];
  clientConfig: { caBundle?: string; service?: { namespace: string; name: string } };
}

export interface Registration extends KubeObject {
  webhooks?: Entry[];
}

export const WIDE_NAME = `workloads.${GROUP}`;
export const NARROW_SUFFIX = `.narrow.${GROUP}`;
/**
 * The chart's objectSelector, in an annotation whose presence also allows narrowing. The wide entry has it as a
 * matchCondition of the same name, which leaves its objectSelector to the leader.
 */
export const CHART_SELECTOR = `${GROUP}/object-selector`;
/** Mutes the wide entry, as nothing has this label. A false matchCondition would cost each pod three times as much. */
export const MUTE: Requirement = { key: `${GROUP}/narrowed`, operator: 'Exists' };

export function isOwn({ name }: Entry): boolean {
  return name.endsWith(`.${GROUP}`);
}

export function isNarrow({ name }: Entry): boolean {
  return name.endsWith(NARROW_SUFFIX);
}

export function isMuted({ objectSelector }: Entry): boolean {
  return !!objectSelector?.matchExpressions?.some(({ key }) => key === MUTE.key);
}

export function unmuted(entry: Entry): Entry {
  const matchExpressions = entry.objectSelector?.matchExpressions?.filter(({ key }) => key !== MUTE.key);
  return { ...entry, objectSelector: { ...entry.objectSelector, matchExpressions } };
}

export function requiring(selector: LabelSelector | undefined, more: readonly Requirement[]): LabelSelector {
  return { ...selector, matchExpressions: [...(selector?.matchExpressions ?? []), ...more] };
}

/** Undefined where the registration is to stay wide. */
export function chartSelector({ metadata }: Registration): Requirement[] | undefined {
  const schema = z.object({ matchExpressions: z.array(requirement) });
  return parseStored(schema, own(metadata.annotations, CHART_SELECTOR))?.matchExpressions;
}

/** The entries as `webhook.scope: All` would have them: what the user's own settings let through. */
export function wideEntries(registration: Registration): Entry[] {
  const fromChart = chartSelector(registration) ?? [];
  return (registration.webhooks ?? [])
    .filter((entry) => !isNarrow(entry))
    .map((entry) =>
      entry.name === WIDE_NAME
        ? {
            ...entry,
            objectSelector: requiring(unmuted(entry).objectSelector, fromChart),
            matchConditions: entry.matchConditions?.filter(({ name }) => name !== CHART_SELECTOR),
          }
        : entry,
    );
}

/** For the commands, which ask whether an object would be sent to the webhook. */
export function ownWebhooks(registration: Registration): Webhook[] {
  return wideEntries(registration)
    .filter(isOwn)
    .map(({ rules = [], namespaceSelector, objectSelector }) => ({
      registration: registration.metadata.name,
      resources: rules.flatMap(({ resources = [] }) => resources),
      namespaceSelector,
      objectSelector,
    }));
}
