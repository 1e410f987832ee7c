import type { Labels } from '../scheduling/objects.ts';
import { formatSelector, selects } from '../scheduling/selectors.ts';
import type { PodMatcher } from './fields.ts';

/** A pod, or a workload by its template's labels. */
export interface Subject {
  namespace: string;
  labels: Labels;
  /** Undefined when they could not be read. No namespaceSelector matches then, not even a negative one. */
  namespaceLabels: Labels | undefined;
  /** It is a DaemonSet, or a pod of one. */
  isDaemon?: boolean;
  /** The name of that DaemonSet. */
  daemonSet?: string | null;
}

export function excepts({ except }: PodMatcher, namespace: string, daemonSet: Subject['daemonSet']): boolean {
  return !!daemonSet && !!except?.includes(`${namespace}/${daemonSet}`);
}

/**
 * Matches without checking which namespaces the matcher trusts. That is enough for a toleration, since any
 * author can write one.
 */
export function matches(matcher: PodMatcher, subject: Subject): boolean {
  if (matcher.isForDaemonSets && !subject.isDaemon) return false;
  if (matcher.namespace !== undefined && matcher.namespace !== subject.namespace) return false;
  if (excepts(matcher, subject.namespace, subject.daemonSet)) return false;
  if (!selects(matcher.podSelector, subject.labels)) return false;
  if (!matcher.namespaceSelector) return true;
  return !!subject.namespaceLabels && selects(matcher.namespaceSelector, subject.namespaceLabels);
}

export interface NamespaceLookup {
  namespaceLabels(name: string): Labels | undefined;
}

export function subjectOfDaemonSet(
  { namespace, name, labels }: { namespace: string; name: string; labels: Labels },
  namespaces: NamespaceLookup,
): Subject {
  const namespaceLabels = namespaces.namespaceLabels(namespace);
  return { namespace, labels, namespaceLabels, isDaemon: true, daemonSet: name };
}

/** The pods or workloads that a matcher picks. For DaemonSets, ask a `DaemonSetIndex`. */
export function picked<T extends Pick<Subject, 'namespace' | 'labels' | 'daemonSet'>>(
  matcher: PodMatcher,
  candidates: readonly T[],
  namespaces: NamespaceLookup,
): T[] {
  return candidates.filter(({ namespace, labels, daemonSet }) =>
    matches(matcher, {
      namespace,
      labels,
      daemonSet,
      namespaceLabels: namespaces.namespaceLabels(namespace),
    }),
  );
}

/** The same text for the same matcher, so it also serves as a key. */
export function describeMatcher({ namespace, namespaceSelector, podSelector, except }: PodMatcher): string {
  const parts = [podSelector ? `pods with ${formatSelector(podSelector)}` : 'pods'];
  if (namespace !== undefined) parts.push(`in namespace ${namespace}`);
  if (namespaceSelector) parts.push(`in namespaces with ${formatSelector(namespaceSelector)}`);
  if (except) parts.push('that are not in `except`');
  return parts.join(' ');
}

/** The label that the API server puts on every namespace. */
export function nameLabel(namespace: string): Labels {
  return { 'kubernetes.io/metadata.name': namespace };
}
