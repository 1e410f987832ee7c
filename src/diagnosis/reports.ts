// What the status of each kind of policy says.
import type { NamespaceView } from '../admission/whitelist.ts';
import { awaitsNothing } from '../gates/checks/checks.ts';
import { durationMs } from '../policy/duration.ts';
import type { Gate } from '../policy/gate-order.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { isDroppedByNfd } from '../policy/nfd.ts';
import { NFD_OUTPUTS } from '../policy/node-taint-rule.ts';
import { inheritable, type Source } from '../policy/placement.ts';
import type { PlacementPolicy, PolicySet } from '../policy/policy-set.ts';
import { readsNodeFeatures, type Rule } from '../policy/rule-set.ts';
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { CLOSING_TAINT, EVICTING_TAINT } from '../model/known-taints.ts';
import { isBeingDrained } from '../model/own-replicas.ts';
import { type NodeView, bootIdOf, isReady } from '../model/node.ts';
import type { ClusterView, Remediation } from '../model/view.ts';
import { isFinished, isMeant } from '../remediation/requests.ts';
import { stating, type Report, type Statement } from './conditions.ts';
import { isFinding, type Finding, type NodeFinding } from './findings.ts';
import { forbiddenPlacement } from './placements.ts';
import { diagnoseGate, diagnoseRemediation, isInUse, type GateSetting } from './policies.ts';
import type { StateIndex } from './state-index.ts';
import { untrustedAgents } from './trust.ts';
import { describe, NODE_PROBLEMS } from './wording/table.ts';

function inForce(isDryRun: boolean, message: string): Report['ready'] {
  return { status: true, reason: isDryRun ? 'DryRun' : 'Active', message };
}

function notReady(finding: Finding): Report['ready'] {
  return { ...describe(finding), status: false };
}

function exampleOf(policy: string, type: NodeFinding['type'], index: StateIndex): NodeFinding | undefined {
  const state = index.example(policy, type);
  return state && isFinding(state) ? state : undefined;
}

/** One statement for each kind of problem that some nodes have, with their number and one of them. */
function problemsOnNodes(policy: string, index: StateIndex, types = NODE_PROBLEMS): Statement[] {
  return types.flatMap((type) => {
    const example = exampleOf(policy, type, index);
    if (!example) return [];
    const { reason, message } = describe(example);
    const others = index.count(policy, type) - 1;
    return { reason, message: others > 0 ? `${message} (And ${others} more like it.)` : message };
  });
}

export function gateCounts({ id }: Gate, index: StateIndex) {
  return {
    nodesWaiting: index.count(id, 'waiting'),
    nodesTimedOut: index.count(id, 'timed-out', 'overdue'),
    nodesUncovered: index.count(id, 'uncovered'),
    nodesSkipped: index.count(id, 'skipped'),
    nodesStranded: index.count(id, 'unselected', 'mismatch', 'gate-removed'),
  };
}

export function gateReport(gate: Gate, setting: GateSetting, index: StateIndex): Report {
  const { id, spec } = gate;
  const taint = gate.isShared ? 'the shared taint' : formatTaint(spec.taint);
  const active =
    spec.removal === 'External'
      ? `The agents tolerate ${taint}, and remove it themselves.`
      : `Removes ${taint} once the agents${gate.isShared ? ' of all its gates' : ''} are Ready.`;
  const dryRun = `Would open ${index.count(id, 'would-open')} of the nodes that have ${taint}.`;
  const [own, onNodes] = [diagnoseGate(gate, setting).map(describe), problemsOnNodes(id, index)];
  const unused =
    isInUse(gate, setting) || !awaitsNothing(gate, setting.cluster)
      ? ''
      : ' Not in use: no DaemonSet matches its agents, and no node has its taint.';
  return {
    ready: inForce(spec.dryRun, (spec.dryRun ? dryRun : active) + unused),
    problems: spec.holdOpen ? [...own, ...onNodes] : [...onNodes, ...own],
    fields: { taint: gate.isShared ? '(shared)' : spec.taint.key, ...gateCounts(gate, index) },
  };
}

export function ruleCounts({ id }: Rule, index: StateIndex) {
  return {
    nodesMatched: index.count(id, 'matched'),
    nodesTainted: index.count(id, 'tainted'),
    nodesWaiting: index.count(id, 'over-budget', 'would-evict', 'last-replica', 'last-usable-node'),
    nodesUnknown: index.count(id, 'unknown'),
    nodesInConflict: index.count(id, 'conflict'),
  };
}

export function ruleReport(rule: Rule, cluster: ClusterView, index: StateIndex): Report {
  const { dryRuns } = cluster.policies;
  const { id, spec } = rule;
  const isDryRun = !!dryRuns?.ids.has(id);
  const ignored = Object.keys(NFD_OUTPUTS).filter((field) => spec.rules.some((each) => field in each));
  const mayBeFromNfd = ignored.length > 0 || readsNodeFeatures(rule.features);
  const keys = new Set(spec.rules.flatMap(({ taints }) => taints.map(({ key }) => key)));
  const dropped = mayBeFromNfd ? [...keys].filter(isDroppedByNfd) : [];
  const sentences = [
    isDryRun ? 'Would taint the nodes that match.' : 'Taints the nodes that match.',
    isDryRun && !spec.dryRun && 'taintkeeper runs without --enable-taints.',
    ignored.length > 0 && `Setting ${ignored.join(' and ')} is left to Node Feature Discovery (NFD).`,
    dropped.length > 0 && `NFD drops taints with the keys ${dropped.join(', ')}; taintkeeper adds them.`,
  ];
  return {
    ready: inForce(isDryRun, sentences.filter(Boolean).join(' ')),
    problems: [...problemsOnNodes(id, index), ...untrustedAgents(rule, cluster).map(describe)],
    fields: ruleCounts(rule, index),
  };
}

export function placementReport(
  placementPolicy: PlacementPolicy,
  source: Source | undefined,
  isPresent: boolean,
  { guardedKeys }: PolicySet,
  namespaces: readonly NamespaceView[],
): Report {
  const { id: policy, spec, sourceKey } = placementPolicy;
  if (!source) {
    // Ready all the same: `helm --wait` waits on any other status, and the operator may come in a later release.
    const absent = describe({ type: 'source-not-found', policy, source: sourceKey });
    return { ready: { ...absent, status: true }, problems: [absent] };
  }
  const { pod, placement } = source;
  const handedOn = inheritable(placement, spec, guardedKeys);
  const verb = spec.dryRun ? 'would inherit' : 'inherit';
  const hasKeyless = spec.inherit.includes('tolerations') && placement.tolerations?.some(({ key }) => !key);
  return {
    ready: inForce(spec.dryRun, `Workloads ${verb} from ${pod}${isPresent ? '' : ', as it was last seen'}.`),
    problems: [
      ...(hasKeyless ? [describe({ type: 'keyless-toleration', policy, pod })] : []),
      ...forbiddenPlacement(placementPolicy, handedOn, namespaces).map(describe),
    ],
    fields: {
      sourcePod: pod,
      sourceMatcher: sourceKey,
      placement: handedOn,
    },
  };
}

function describeDryRun({ nodeName, spec }: Remediation, node: NodeView | undefined): string {
  const { effect, forceAfter, fenced } = spec;
  const add = (taint: Taint): string => `Would add ${formatTaint(taint)} to ${nodeName}`;
  const isDown = !!node && !isReady(node);
  const fencing = fenced && isDown ? ' Would also mark it out of service.' : '';
  if (effect !== 'NoExecute') return `${add(CLOSING_TAINT)}, and evict nothing.${fencing}`;
  if (isDown || (forceAfter !== undefined && durationMs(forceAfter) === 0)) {
    const because = isDown ? 'the node is not Ready' : `forceAfter is ${forceAfter}`;
    return `${add(EVICTING_TAINT)} at once, whatever the PodDisruptionBudgets say, because ${because}.${fencing}`;
  }
  const forcing = forceAfter ? ` After ${forceAfter}, it would do so whatever the budgets say.` : '';
  return `${add(CLOSING_TAINT)}, evict its pods within their PodDisruptionBudgets, wait for its volumes to detach, and then change the taint to NoExecute.${forcing}`;
}

function remediationReadiness(
  request: Remediation,
  node: NodeView | undefined,
  index: StateIndex,
): Report['ready'] {
  const { id, nodeName, spec } = request;
  const taint = formatTaint({ key: REMEDIATION_TAINT, effect: spec.effect });
  if (request.isDeleting) return stating(false, 'Deleting', `The taints are being removed from ${nodeName}.`);
  if (isFinished(request, node))
    return stating(true, 'Finished', `The Node ${nodeName} that this remediation was for is gone.`);
  const misdirected = diagnoseRemediation(request, node);
  if (misdirected) return notReady(misdirected);
  if (spec.dryRun) {
    const inTheWay = problemsOnNodes(id, index, ['several-budgets', 'blocked-by-budget']);
    return stating(
      true,
      'DryRun',
      [describeDryRun(request, node), ...inTheWay.map(({ message }) => message)].join(' '),
    );
  }
  if (index.count(id, 'tainted') > 0) {
    if (node && spec.effect === 'NoExecute' && isBeingDrained(node))
      return stating(true, 'Draining', `${nodeName} has ${formatTaint(CLOSING_TAINT)} while it is drained.`);
    return index.count(id, 'fenced') > 0
      ? stating(true, 'Fenced', `${nodeName} has ${taint} and is out of service.`)
      : stating(true, 'Tainted', `${nodeName} has ${taint} until this object is deleted.`);
  }
  const obstacle =
    exampleOf(id, 'write-refused', index) ??
    exampleOf(id, 'contested', index) ??
    exampleOf(id, 'remediation-conflict', index) ??
    exampleOf(id, 'last-replica', index) ??
    exampleOf(id, 'remediation-queued', index);
  return obstacle ? notReady(obstacle) : stating(false, 'Pending', `About to add ${taint}.`);
}

/** The status is also where the Node's identity is pinned. */
export function remediationReport(
  request: Remediation,
  node: NodeView | undefined,
  index: StateIndex,
): Report {
  const { id, nodeName, spec, nodeUid, bootId } = request;
  const pinned = node && request.hasFinalizer && isMeant(request, node) ? node : undefined;
  // Until someone sets `fenced`, a reboot is just another attempt to fix the node, so follow its boot ID.
  const keepsBoot = !pinned || (spec.fenced && bootId !== undefined);
  return {
    ready: remediationReadiness(request, node, index),
    problems: problemsOnNodes(id, index, [
      'write-refused',
      'no-room-for-record',
      'contested',
      'last-replica',
      'eviction-refused',
      ...(spec.dryRun ? [] : (['several-budgets'] as const)),
      'stuck-terminating',
      'fenced-but-ready',
      'fenced-but-returned',
    ]),
    fields: { nodeName, nodeUID: nodeUid ?? pinned?.uid, bootID: keepsBoot ? bootId : bootIdOf(pinned) },
  };
}
