// What rules must know of Node Feature Discovery itself.
import type { PodMatcher } from './fields.ts';

/** As NFD's chart labels them, and as its kustomize manifests do. */
export const NFD_WORKERS: readonly PodMatcher[] = [
  { podSelector: { matchLabels: { 'app.kubernetes.io/name': 'node-feature-discovery', role: 'worker' } } },
  { podSelector: { matchLabels: { app: 'nfd-worker' } } },
];

export function isNfdWorkers({ podSelector }: PodMatcher): boolean {
  return NFD_WORKERS.some((each) => each.podSelector === podSelector);
}

/** NFD sets no taint whose key lacks a prefix, or has one under kubernetes.io other than its own. */
export function isDroppedByNfd(key: string): boolean {
  if (!key.includes('/')) return true;
  const prefix = `.${key.slice(0, key.indexOf('/'))}`;
  return prefix.endsWith('.kubernetes.io') && !prefix.endsWith('.feature.node.kubernetes.io');
}
