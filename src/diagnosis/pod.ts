// What admission missed in a pod, and what keeps it Pending.
import { describeAction, type Addition } from '../admission/actions.ts';
import { isIgnored } from '../admission/mutate.ts';
import type { AdmissionContext } from '../admission/types.ts';
import { IGNORE_LABEL } from '../policy/names.ts';
import { namespaceOf } from '../policy/placement.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { isSharedTaint } from '../policy/shared-taint.ts';
import { whyNotSelected } from '../scheduling/affinity.ts';
import {
  compareText,
  isMirrorPod,
  type LabelSelector,
  type Metadata,
  type Pod,
  type Taint,
} from '../scheduling/objects.ts';
import { obstacleTo, type Obstacle } from '../scheduling/obstacles.ts';
import { selects } from '../scheduling/selectors.ts';
import { formatTaint, sameTaint } from '../scheduling/taints.ts';
import type { NodeView } from '../model/node.ts';
import { admitAgain, givenTo, missingFromTemplate, type OwningDaemonSet } from './pod-admission.ts';
import { isOnDelete, refusesRepair, upgradingOwner } from '../admission/repair-refusal.ts';
import type { Owner } from '../model/view.ts';

/** One of taintkeeper's webhooks, as registered. */
export interface Webhook {
  registration: string;
  resources: string[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface PodState {
  /** Its `nodeName` is there only if its author wrote it, as admission saw it. */
  pod: Pod;
  context: AdmissionContext;
  /** By policy id. */
  policyCreatedAt: ReadonlyMap<string, number>;
  webhooks: readonly Webhook[];
  daemonSet?: OwningDaemonSet;
  /** For a pod that waits for a node: the nodes that it could be meant for. */
  unscheduled?: { nodes: readonly NodeView[]; schedulerMessage: string | undefined };
}

type Selector = 'namespaceSelector' | 'objectSelector';

export interface PodRef {
  namespace: string;
  name: string;
  /** Whether something makes another when it is deleted. */
  isOwned: boolean;
}

export type PodFinding =
  | { type: 'pod-static' }
  | { type: 'pod-ignored'; missing: Addition[] }
  | { type: 'pod-no-webhook'; missing: Addition[] }
  | { type: 'pod-excluded'; missing: Addition[]; registration: string; selector: Selector }
  | { type: 'pod-predates-policy'; missing: Addition[]; pod: PodRef }
  | { type: 'pod-missed'; missing: Addition[]; pod: PodRef }
  | {
      type: 'pod-template-missed';
      missing: Addition[];
      namespace: string;
      name: string;
      rolls: boolean;
      owner?: Owner;
    }
  | { type: 'pod-admission-warning'; warning: string }
  | { type: 'pod-dry-run'; policy: string; actions: string[] }
  | { type: 'pod-kept-off'; obstacle: Obstacle; policies: string[]; nodes: string[]; total: number }
  | { type: 'pod-unscheduled'; pod: PodRef; nodes: string[]; schedulerMessage: string | undefined };

export interface PodDiagnosis {
  given: Addition[];
  findings: PodFinding[];
}

function refTo(pod: Pod): PodRef {
  const isOwned = !!pod.metadata?.ownerReferences?.length;
  return { namespace: namespaceOf(pod), name: pod.metadata?.name ?? '', isOwned };
}

/** Why the API server does not send an object to the webhook. Undefined if it does. */
export function whyNotSent(
  { pod, webhooks, context }: Pick<PodState, 'pod' | 'webhooks' | 'context'>,
  resource: string,
  metadata: Metadata | null | undefined,
):
  | { type: 'pod-no-webhook' }
  | { type: 'pod-excluded'; registration: string; selector: Selector }
  | undefined {
  const namespaceLabels = context.namespaceLabels(namespaceOf(pod)) ?? {};
  const candidates = webhooks.filter(({ resources }) => resources.includes(resource));
  const inNamespace = candidates.filter(({ namespaceSelector }) =>
    selects(namespaceSelector, namespaceLabels),
  );
  if (inNamespace.some(({ objectSelector }) => selects(objectSelector, metadata?.labels ?? {})))
    return undefined;
  if (!candidates[0]) return { type: 'pod-no-webhook' };
  const selector = inNamespace.length > 0 ? 'objectSelector' : 'namespaceSelector';
  return { type: 'pod-excluded', registration: candidates[0].registration, selector };
}

function templateFinding(state: PodState): Extract<PodFinding, { type: 'pod-template-missed' }> | undefined {
  const { daemonSet, context, pod } = state;
  if (!daemonSet || whyNotSent(state, 'daemonsets', daemonSet.metadata)) return undefined;
  const missing = missingFromTemplate(daemonSet, context);
  const owner = upgradingOwner(daemonSet.metadata, daemonSet);
  if (missing.length === 0 || (!owner && refusesRepair(daemonSet.metadata, daemonSet))) return undefined;
  return {
    type: 'pod-template-missed',
    missing,
    namespace: namespaceOf(pod),
    name: daemonSet.metadata.name,
    rolls: !isOnDelete(daemonSet),
    ...(owner && { owner }),
  };
}

function missedFindings(state: PodState, additions: Addition[]): PodFinding[] {
  const { pod, policyCreatedAt } = state;
  const unsent = whyNotSent(state, 'pods', pod.metadata);
  if (unsent) return additions.length > 0 ? [{ ...unsent, missing: additions }] : [];
  const createdAt = Date.parse(pod.metadata?.creationTimestamp ?? '');
  const isNewer = ({ policy }: Addition): boolean => (policyCreatedAt.get(policy) ?? 0) > createdAt;
  const findings = [
    { type: 'pod-predates-policy', missing: additions.filter(isNewer), pod: refTo(pod) },
    { type: 'pod-missed', missing: additions.filter((each) => !isNewer(each)), pod: refTo(pod) },
  ] as const;
  return findings.filter(({ missing }) => missing.length > 0);
}

function admissionFindings(state: PodState): PodFinding[] {
  const { pod, context } = state;
  if (isMirrorPod(pod.metadata)) return [{ type: 'pod-static' }];
  if (isIgnored(pod.metadata)) {
    const { [IGNORE_LABEL]: _, ...labels } = pod.metadata?.labels ?? {};
    const unlabelled = { ...pod, metadata: { ...pod.metadata, labels } };
    return [{ type: 'pod-ignored', missing: admitAgain(unlabelled, context).additions }];
  }
  const { additions, warnings, actions } = admitAgain(pod, context);
  const template = templateFinding(state);
  const dryRuns = new Map<string, string[]>();
  for (const action of actions.filter(({ dryRun }) => dryRun))
    dryRuns.set(action.policy, [...(dryRuns.get(action.policy) ?? []), describeAction(action)]);
  return [
    ...(template ? [template] : []),
    ...missedFindings(state, additions),
    ...warnings.map((warning): PodFinding => ({ type: 'pod-admission-warning', warning })),
    ...[...dryRuns].map(([policy, all]): PodFinding => ({
      type: 'pod-dry-run',
      policy,
      actions: all,
    })),
  ];
}

/** The record's owners, or before the leader has written one, the gates that declare the taint. */
function ownersOf(taint: Taint, node: NodeView, { gatesByKey }: PolicySet): string[] {
  const recorded = node.record?.taints.find((entry) => sameTaint(entry, taint))?.owners ?? [];
  if (recorded.length > 0) return recorded.map(({ policy }) => policy);
  return (gatesByKey.get(taint.key) ?? [])
    .filter(
      ({ spec, isShared }) =>
        !spec.dryRun &&
        (isShared ? isSharedTaint(taint) : sameTaint(spec.taint, taint)) &&
        selects(spec.nodeSelector, node.labels),
    )
    .map(({ id }) => id);
}

function policiesBehind(obstacle: Obstacle, node: NodeView, state: PodState, given: Addition[]): string[] {
  if (obstacle.type === 'taint') return ownersOf(obstacle.taint, node, state.context.policies);
  const isCause = (addition: Addition): boolean => {
    if (addition.type === 'nodeSelector')
      return obstacle.type === 'nodeSelector' && obstacle.key === addition.key;
    if (addition.type !== 'affinity' || obstacle.type !== 'affinity') return false;
    // The author's part of the affinity may be what the node fails.
    return whyNotSelected({ terms: addition.terms }, node) !== undefined;
  };
  return given.filter(isCause).map(({ policy }) => policy);
}

function schedulingFindings(state: PodState, given: Addition[]): PodFinding[] {
  const { pod, unscheduled } = state;
  if (!unscheduled) return [];
  const total = unscheduled.nodes.length;
  const groups = new Map<string, Extract<PodFinding, { type: 'pod-kept-off' }>>();
  const open: string[] = [];
  for (const node of unscheduled.nodes.toSorted((a, b) => compareText(a.name, b.name))) {
    const obstacle = obstacleTo(pod.spec, node, node.taints);
    if (!obstacle) {
      open.push(node.name);
      continue;
    }
    const policies = policiesBehind(obstacle, node, state, given);
    // A taint's `timeAdded` differs from node to node.
    const key = JSON.stringify([
      obstacle.type === 'taint' ? formatTaint(obstacle.taint) : obstacle,
      policies,
    ]);
    const group = groups.get(key) ?? { type: 'pod-kept-off', obstacle, policies, nodes: [], total };
    group.nodes.push(node.name);
    groups.set(key, group);
  }
  const keptOff = [...groups.values()].toSorted((a, b) => b.nodes.length - a.nodes.length);
  if (total > 0 && open.length === 0) return keptOff;
  const { schedulerMessage } = unscheduled;
  return [{ type: 'pod-unscheduled', pod: refTo(pod), nodes: open, schedulerMessage }, ...keptOff];
}

export function diagnosePod(state: PodState): PodDiagnosis {
  const given = givenTo(state.pod, state.context);
  return { given, findings: [...admissionFindings(state), ...schedulingFindings(state, given)] };
}
