// What a gate's `agents` mean. No other file reads that field of a gate in force.
import type { PodSpec, Toleration } from '../scheduling/objects.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import type { PodMatcher } from './fields.ts';
import { excepts } from './matcher.ts';
import { withPins, type Pin } from './trust.ts';

/** Gives each matcher the part of a gate's `except` that can concern it. */
export function withExceptions(matchers: readonly PodMatcher[], all: readonly string[] = []): PodMatcher[] {
  return matchers.map((matcher) => {
    const except = all.filter((name) => !matcher.namespace || name.startsWith(`${matcher.namespace}/`));
    return except.length > 0 ? { ...matcher, except } : matcher;
  });
}

/** One matcher for each entry. Admission, the watches and the checks all go by these, so whatever narrows an entry goes here. */
export function agentMatchers(
  { agents = [], except }: { agents?: PodMatcher[]; except?: readonly string[] },
  pins?: readonly Pin[],
): PodMatcher[] {
  return withPins(withExceptions(agents, except), pins);
}

/** An agent's template as it will be once admission or a repair has added a gate's `extraTolerations`. */
export function withExtraTolerations(
  spec: PodSpec,
  { extraTolerations = [] }: { extraTolerations?: readonly Toleration[] },
): PodSpec {
  if (extraTolerations.length === 0) return spec;
  return { ...spec, tolerations: [...(spec.tolerations ?? []), ...extraTolerations] };
}

/**
 * The matchers that admission uses for a gate's agents. An entry that requires no label value would pick
 * nearly every pod.
 */
export function admittedAgents({ agents }: { agents: readonly PodMatcher[] }): PodMatcher[] {
  return agents.map((matcher) =>
    requirementsOf(matcher.podSelector).some(({ operator }) => operator === 'In')
      ? matcher
      : { ...matcher, isForDaemonSets: true },
  );
}

/** The DaemonSets that a gate awaits wherever they run. While a cache is cold there are none. */
export function agentDaemonSets<T>(
  { agents }: { agents: readonly PodMatcher[] },
  cluster: { daemonSets(matcher: PodMatcher): readonly T[] | undefined },
): T[] {
  return [...new Set(agents.flatMap((matcher) => cluster.daemonSets(matcher) ?? []))];
}

/** The DaemonSets that an entry of `agents` would pick, if they were not in `except`. */
export function exceptedBy<T extends { namespace: string; name: string }>(
  matcher: PodMatcher,
  cluster: { daemonSets(matcher: PodMatcher): readonly T[] | undefined },
): T[] {
  const picked = matcher.except && cluster.daemonSets({ ...matcher, except: undefined });
  return (picked ?? []).filter(({ namespace, name }) => excepts(matcher, namespace, name));
}
