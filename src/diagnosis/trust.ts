// Findings on matchers that go by labels alone.
import { EVERYTHING } from '../model/daemon-sets.ts';
import { nameOf, type ClusterView } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import type { Gate } from '../policy/gate-order.ts';
import { isNfdWorkers } from '../policy/nfd.ts';
import type { Rule } from '../policy/rule-set.ts';
import { goesByLabelsAlone, hasLabelsOf, namespacesOf, trusts } from '../policy/trust.ts';
import { compareText } from '../scheduling/objects.ts';
import type { PolicyFinding, TrustEntry } from './findings.ts';
import { someOf } from './text.ts';

type Cluster = Pick<ClusterView, 'daemonSets'>;

function entriesOf(policy: Gate | Rule): TrustEntry[] {
  const under = (field: TrustEntry['field'], matchers: readonly PodMatcher[]): TrustEntry[] =>
    matchers.filter(goesByLabelsAlone).map((matcher) => ({ field, matcher }));
  return 'entries' in policy
    ? under('tolerate', policy.tolerate)
    : [...under('agents', policy.agents), ...under('tolerate', policy.spec.tolerate)];
}

/** The DaemonSets that have a matcher's labels, in namespaces that it does not trust. */
export function untrustedBy(matcher: PodMatcher, cluster: Cluster) {
  return (cluster.daemonSets(EVERYTHING) ?? []).filter(
    (each) => !trusts(matcher, each.namespace) && hasLabelsOf(matcher, each),
  );
}

/** The namespaces to write into the matcher: those it is pinned to, and kube-system if that has a match. */
function namespacesToName(matcher: PodMatcher, cluster: Cluster): string[] {
  return [...new Set([...(matcher.pinnedTo ?? []), ...namespacesOf(cluster.daemonSets(matcher) ?? [])])];
}

/** One short finding for each matcher, however many copies there are. */
export function untrustedAgents(policy: Gate | Rule, cluster: Cluster): PolicyFinding[] {
  return entriesOf(policy).flatMap((entry): PolicyFinding[] => {
    const names = untrustedBy(entry.matcher, cluster).map(nameOf).toSorted(compareText);
    if (names.length === 0) return [];
    const namespaces = namespacesToName(entry.matcher, cluster);
    return [{ type: 'untrusted-agent', policy: policy.id, ...entry, namespaces, daemonSets: someOf(names) }];
  });
}

/** A gate's entry of `tolerate` that has found no DaemonSet only hands out tolerations, which any author can write. */
export function unnamedNamespaces(policy: Gate | Rule, cluster: Cluster): PolicyFinding[] {
  return entriesOf(policy)
    .filter(({ matcher }) => !isNfdWorkers(matcher))
    .map((entry) => ({ ...entry, namespaces: namespacesToName(entry.matcher, cluster) }))
    .filter(({ field, namespaces }) => field === 'agents' || 'entries' in policy || namespaces.length > 0)
    .map((entry) => ({ type: 'namespaces-not-named', policy: policy.id, ...entry }));
}
