// What a gate's `agents` mean. No other file reads that field of a gate in force.
import type { PodMatcher } from './fields.ts';

/** One matcher for each entry. Admission, the watches and the checks all go by these. */
export function agentMatchers({ agents = [] }: { agents?: PodMatcher[] }): PodMatcher[] {
  return agents;
}

/** The DaemonSets that a gate awaits wherever they run. While a cache is cold there are none. */
export function agentDaemonSets<T>(
  { agents }: { agents: readonly PodMatcher[] },
  cluster: { daemonSets(matcher: PodMatcher): readonly T[] | undefined },
): T[] {
  return [...new Set(agents.flatMap((matcher) => cluster.daemonSets(matcher) ?? []))];
}
