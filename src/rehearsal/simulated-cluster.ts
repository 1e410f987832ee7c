// A cluster of one new node, which the real planner and diagnosis are run on.
import { isIgnored } from '../admission/mutate.ts';
import { refusedIn } from '../admission/whitelist.ts';
import { formatToleration } from '../diagnosis/wording/obstacles.ts';
import { viewOf } from '../model/cluster.ts';
import type { NodeView } from '../model/node.ts';
import type { Observed } from '../model/observed.ts';
import type { AgentPod } from '../model/pods.ts';
import { readRecord } from '../model/record.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { nodeSchema, own, type Labels } from '../scheduling/objects.ts';
import { Budgets } from '../taints/budgets.ts';
import { admit, type ClusterModel } from './cluster-model.ts';
import type { NewNode } from './new-node.ts';

export interface Simulated {
  node: NodeView;
  /** By the DaemonSet's UID. */
  pods: Map<string, AgentPod>;
  repaired: Map<string, DaemonSetView>;
  /** Pods that `waitFor` names and no DaemonSet makes. */
  otherPods: Map<PodMatcher, AgentPod>;
  /** By an entry of `waitFor`, as JSON: since when it is assumed to hold. */
  assumed: Map<string, number>;
}

/** The node as the API server stores it, at time 0. */
export function register(
  { name, labels, taints, startupTaints }: NewNode,
  model: ClusterModel,
  isAdmitted: boolean,
): Simulated {
  const object = { metadata: { name, labels }, spec: { taints: [...startupTaints, ...taints] } };
  const request = { group: '', kind: 'Node', operation: 'CREATE', namespace: '', object };
  const { metadata, spec } = nodeSchema.parse(isAdmitted ? admit(request, model.admission) : object);
  const annotation = own(metadata.annotations, RECORD_ANNOTATION);
  const recordText = typeof annotation === 'string' ? annotation : undefined;
  const node: NodeView = {
    name,
    uid: name,
    createdAt: 0,
    joinedAt: 0,
    labels,
    taints: spec?.taints ?? [],
    taintedBy: 0,
    recordText,
    record: readRecord(recordText),
    conditions: { Ready: 'True' },
    info: {},
    allocatable: {},
    roomForRecord: Infinity,
    readyChangedAt: 0,
    isDown: false,
    isDeleting: false,
    isIgnored: isIgnored(metadata),
    reboot: undefined,
    conditionsSince: { Ready: 0 },
    resourcesSince: {},
  };
  return { node, pods: new Map(), repaired: new Map(), otherPods: new Map(), assumed: new Map() };
}

export function readyPod(
  { namespace, name, labels, uid }: { namespace: string; name: string; labels: Labels; uid?: string },
  node: string,
  now: number,
): AgentPod {
  const state = { isBound: true, isTerminating: false, hasStarted: true, slackMs: 0 };
  const times = { startedAt: now, readySince: now, unreadySince: undefined };
  return { namespace, name, labels, ownerUid: uid, node, problem: undefined, ...state, ...times };
}

/** A live view: it follows `state` as that changes. */
export function observeSimulated(state: Simulated, model: ClusterModel) {
  const { policies, settings, admission, inventory } = model;
  const daemonSets = (matcher: PodMatcher): DaemonSetView[] =>
    model.daemonSets(matcher).map((each) => state.repaired.get(each.uid) ?? each);
  const view = viewOf({
    policies,
    settings,
    budgets: new Budgets(settings.budgetRestMs),
    warmBy: 0,
    namespaces: admission,
    nodes: { size: inventory.nodes.length + 1, get: () => state.node, values: () => [state.node] },
    daemonSets,
    agentPods: () => [...state.pods.values()],
    podRefusal({ namespace, spec }) {
      const refused = refusedIn(spec, admission.whitelistOf?.(namespace)).map(formatToleration);
      const message = `the namespace's tolerationsWhitelist forbids ${refused.join(', ')}`;
      return refused.length > 0 ? { message, at: 0 } : undefined;
    },
  });
  return {
    ...view,
    assumedSince: (evidence) => state.assumed.get(JSON.stringify(evidence)),
    daemonSets,
    // An assumed pod has no labels to match, so it is kept under the matcher that asked for it.
    awaitedPods: (matcher, node) =>
      [view.awaitedPods(matcher, node) ?? [], state.otherPods.get(matcher) ?? []].flat(),
  } satisfies Observed;
}

export type SimulatedCluster = ReturnType<typeof observeSimulated>;
