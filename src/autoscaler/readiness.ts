// Which nodes Cluster Autoscaler takes as ready, and what follows when too few are.
import type { Taint } from '../scheduling/objects.ts';
import type { SampleNode } from './inputs.ts';
import { TO_BE_DELETED, whyDropped, type AutoscalerFlags } from './recognised-taints.ts';

/** How long a node has been Ready before the autoscaler copies it. */
const STABLE_AFTER_MS = 60_000;
/** The defaults of `--max-total-unready-percentage` and `--ok-total-unready-count`. Both must be exceeded. */
const MAX_UNREADY_PERCENT = 45;
const OK_UNREADY_COUNT = 3;
/** A younger node that is not ready counts as still starting. */
export const STARTUP_MS = 15 * 60_000;

/** The limit holds for the whole cluster, and for each group. */
export function isTooUnready(unready: number, all: number): boolean {
  return unready > OK_UNREADY_COUNT && unready * 100 > all * MAX_UNREADY_PERCENT;
}

function readyCondition({ status }: SampleNode) {
  return status?.conditions?.find((each) => each.type === 'Ready' && each.status === 'True');
}

export function hasStartupTaint(
  taints: readonly Taint[] | null | undefined,
  flags: AutoscalerFlags,
): boolean {
  return !!taints?.some(({ key }) => whyDropped(key, flags) === 'startup taint');
}

function isReady(node: SampleNode, flags: AutoscalerFlags): boolean {
  return !!readyCondition(node) && !hasStartupTaint(node.spec?.taints, flags);
}

export function isGoodSample(node: SampleNode, flags: AutoscalerFlags, now: number): boolean {
  const { metadata, spec } = node;
  const isLeaving = !!metadata.deletionTimestamp || spec?.taints?.some(({ key }) => key === TO_BE_DELETED);
  // A file may give no time, and then the node is not fresh.
  const isFresh = now - Date.parse(readyCondition(node)?.lastTransitionTime ?? '') < STABLE_AFTER_MS;
  return isReady(node, flags) && !isFresh && !isLeaving && !spec?.unschedulable;
}

export function unreadyWarnings(
  nodes: readonly SampleNode[],
  flags: AutoscalerFlags,
  of: 'cluster' | 'group' = 'cluster',
): string[] {
  const unready = nodes.filter((node) => !isReady(node, flags));
  if (!isTooUnready(unready.length, nodes.length)) return [];
  const tainted = unready.filter((node) => hasStartupTaint(node.spec?.taints, flags)).length;
  return [
    `${unready.length} of ${nodes.length} nodes count as unready, ${tainted} of them with a startup taint; the autoscaler stops${of === 'group' ? ' scaling this group' : ''} while over ${MAX_UNREADY_PERCENT}% are unready and older than 15 minutes`,
  ];
}
