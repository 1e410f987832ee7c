// Whom a matcher trusts. Anyone can copy a pod's labels, so a matcher that names no namespace trusts only kube-system
// and the namespaces that had a matching DaemonSet when a leader first saw any. Recording those is called pinning.
import * as z from 'zod';
import { compareText, valueAt, type Labels } from '../scheduling/objects.ts';
import { formatSelector, selects } from '../scheduling/selectors.ts';
import type { PodMatcher } from './fields.ts';
import { excepts } from './matcher.ts';

const ALWAYS_TRUSTED = 'kube-system';

const pinSchema = z.object({
  podSelector: z.string().describe("The matcher's selector, as text."),
  namespaces: z.array(z.string()).describe('The namespaces where it first found DaemonSets.'),
});
export type Pin = z.infer<typeof pinSchema>;

export const trustedNamespaces = z
  .array(pinSchema)
  .optional()
  .describe('The namespaces, besides kube-system, that each matcher with only a `podSelector` trusts.');

export function pinsIn(status: unknown): Pin[] {
  return trustedNamespaces.safeParse(valueAt(status, ['trustedNamespaces'])).data ?? [];
}

export function goesByLabelsAlone({ namespace, namespaceSelector, podSelector }: PodMatcher): boolean {
  return !!podSelector && namespace === undefined && !namespaceSelector;
}

function pinOf(matcher: PodMatcher, pins: readonly Pin[]): Pin | undefined {
  if (pins.length === 0 || !goesByLabelsAlone(matcher)) return undefined;
  const text = formatSelector(matcher.podSelector);
  return pins.find(({ podSelector }) => podSelector === text);
}

export function withPins(matchers: readonly PodMatcher[], pins: readonly Pin[] = []): PodMatcher[] {
  return matchers.map((matcher) => {
    const pin = pinOf(matcher, pins);
    return pin ? { ...matcher, pinnedTo: pin.namespaces } : matcher;
  });
}

/** A matcher that is not pinned yet trusts every DaemonSet, since a leader would pin it to them all. */
export function trusts({ pinnedTo }: PodMatcher, namespace: string): boolean {
  return !pinnedTo || namespace === ALWAYS_TRUSTED || pinnedTo.includes(namespace);
}

export interface Labelled {
  namespace: string;
  name?: string;
  labels: Labels;
}

/** Whether a matcher that goes by labels alone would pick the DaemonSet if it trusted its namespace. */
export function hasLabelsOf(matcher: PodMatcher, { namespace, name, labels }: Labelled): boolean {
  return selects(matcher.podSelector, labels) && !excepts(matcher, namespace, name);
}

export function namespacesOf(objects: readonly Pick<Labelled, 'namespace'>[]): string[] {
  return [...new Set(objects.map(({ namespace }) => namespace))].toSorted(compareText);
}

/**
 * A matcher keeps its first pin in `known`. If it has none, it is pinned to the namespaces of the DaemonSets
 * that it matches.
 */
export function pinsFor(
  matchers: readonly PodMatcher[],
  known: readonly Pin[],
  daemonSets: readonly Labelled[],
): Pin[] {
  const pins = matchers.filter(goesByLabelsAlone).flatMap((matcher) => {
    const pin = pinOf(matcher, known);
    if (pin) return pin;
    const namespaces = namespacesOf(daemonSets.filter((each) => hasLabelsOf(matcher, each)));
    return namespaces.length > 0 ? { podSelector: formatSelector(matcher.podSelector), namespaces } : [];
  });
  return distinctPins(pins);
}

/** The first for each matcher. */
export function distinctPins(pins: readonly Pin[]): Pin[] {
  return pins.filter((pin) => pins.find(({ podSelector }) => podSelector === pin.podSelector) === pin);
}

/** A pinned matcher as plain ones, one for each namespace that it trusts. Any other stays as it is. */
export function perTrustedNamespace(matcher: PodMatcher): PodMatcher[] {
  const { pinnedTo, ...plain } = matcher;
  if (!pinnedTo) return [matcher];
  return [...new Set([...pinnedTo, ALWAYS_TRUSTED])].map((namespace) => ({ namespace, ...plain }));
}
