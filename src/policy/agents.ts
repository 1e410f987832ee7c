// What a gate's `agents` mean. No other file reads that field of a gate in force.
import { requirementsOf } from '../scheduling/selectors.ts';
import type { PodMatcher } from './fields.ts';
import { withPins, type Pin } from './trust.ts';

/** One matcher for each entry. Admission, the watches and the checks all go by these, so whatever narrows an entry goes here. */
export function agentMatchers(
  { agents = [] }: { agents?: PodMatcher[] },
  pins?: readonly Pin[],
): PodMatcher[] {
  return withPins(agents, pins);
}

/** Whom admission takes for a gate's agents. An entry that requires no label value would pick nearly every pod. */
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
