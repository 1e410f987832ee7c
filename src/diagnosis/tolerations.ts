// DaemonSets that lack a toleration that they will need on the next new node, or for their next pod.
import { forbiddenTo, isNeededOn, missedBy, type Forbidden, type Missed } from '../admission/repair.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import type { Grant } from '../policy/grants.ts';
import { taintFor, taintsOf } from '../policy/shared-taint.ts';
import { daemonObstacle, daemonTolerations } from '../scheduling/daemon-fit.ts';
import type { Taint, Toleration } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { tolerates, toleratesForGood } from '../scheduling/tolerations.ts';
import { checksOn } from '../gates/checks/checks.ts';
import type { DaemonSetView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { lastingTaints } from '../model/known-taints.ts';
import type { Snapshot } from './cluster.ts';
import { named, type Finding, type Named, type PolicyFinding } from './findings.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import { isInUse, type GateSetting } from './policies.ts';
import type { StateIndex } from './state-index.ts';

interface Question {
  snapshot: Snapshot;
  index: StateIndex;
  setting: GateSetting;
}

/** Whether the taint would block the DaemonSet on nodes like those it runs on. `hosts` are those nodes. */
function blocks(
  grant: Grant,
  daemonSet: DaemonSetView,
  hosts: readonly NodeView[],
  question: Question,
): boolean {
  const { policy, taint, isExtra } = grant;
  const { snapshot, index, setting } = question;
  const { cluster, nodes } = snapshot;
  if (taint.effect === 'PreferNoSchedule') return false;
  if (isExtra) return blocksNow(grant, daemonSet, hosts, question);
  if (hosts.some(({ name }) => index.nodes(policy, 'matched').has(name))) return true;
  const gates = (cluster.policies.gatesByKey.get(taint.key) ?? []).filter(
    (gate) => taintsOf(gate).some((each) => sameIdentity(each, taint)) && isInUse(gate, setting),
  );
  return gates.some((gate) => {
    const { nodeSelector, taintNewNodes } = gate.spec;
    const isAgent = agentDaemonSets(gate, cluster).includes(daemonSet);
    if (hosts.length === 0) return !nodeSelector && (isAgent || nodes.length === 0);
    const isGated = (node: NodeView): boolean =>
      node.taints.some(({ key }) => key === taint.key) ||
      (taintFor(gate, node).key === taint.key &&
        (taintNewNodes || !!checksOn(node, gate, cluster)?.some((agent) => agent.daemonSet)));
    return hosts.some((node) => selects(nodeSelector, node.labels) && isGated(node));
  });
}

/** Whether the taint is on one of the DaemonSet's nodes already, or waits to evict it. */
function blocksNow(
  { policy, taint, toleration }: Grant,
  { spec }: DaemonSetView,
  hosts: readonly NodeView[],
  { index }: Question,
): boolean {
  const isInTheWay = (each: Taint): boolean =>
    each.effect !== 'PreferNoSchedule' &&
    tolerates(toleration, each) &&
    !toleratesForGood(daemonTolerations(spec), each);
  const waiting = taint.effect === 'NoExecute' ? index.nodes(policy, 'would-evict') : undefined;
  return hosts
    .filter(({ isDown }) => !isDown)
    .some(({ name, taints }) => waiting?.has(name) || taints.some(isInTheWay));
}

function tolerationsOf(grants: readonly Grant[]): Toleration[] {
  return grants.map(({ toleration }) => toleration);
}

/** The missing grants whose taint will block the DaemonSet. */
function neededOf({ daemonSet, missing }: Missed, question: Question): Grant[] {
  const { cluster, nodes } = question.snapshot;
  const { spec } = daemonSet;
  const repaired = { ...spec, tolerations: [...(spec.tolerations ?? []), ...tolerationsOf(missing)] };
  const hosts = nodes.filter(
    (node) => !daemonObstacle(repaired, node, lastingTaints(node.taints, cluster.policies)),
  );
  return missing.filter((grant) =>
    (grant.isDeferred ? blocksNow : blocks)(
      grant,
      daemonSet,
      hosts.filter(({ taints }) => isNeededOn(grant, spec, taints)),
      question,
    ),
  );
}

export function forbiddenFinding(policy: string, { daemonSet, refused }: Forbidden) {
  return { type: 'toleration-forbidden', policy, ...named(daemonSet), refused } as const;
}

function missingFinding(missed: Missed, question: Question): PolicyFinding[] {
  const { isIgnored, refusesRepair } = missed.daemonSet;
  const needed = neededOf(missed, question);
  return needed.slice(0, 1).map(({ policy }) => ({
    type: 'toleration-missing',
    policy,
    daemonSet: named(missed.daemonSet),
    needed: tolerationsOf(needed),
    all: tolerationsOf(missed.missing),
    isIgnored,
    refusesRepair,
  }));
}

export function missingTolerations(question: Question): PolicyFinding[] {
  const { cluster, published } = question.snapshot;
  return (cluster.daemonSets(EVERYTHING) ?? []).flatMap((daemonSet): PolicyFinding[] => {
    const isIt = ({ namespace, name }: Partial<Named>): boolean =>
      namespace === daemonSet.namespace && name === daemonSet.name;
    const isReported = published.some((each) =>
      each.type === 'not-repaired'
        ? isIt(each.daemonSet)
        : each.type === 'toleration-forbidden' && isIt(each),
    );
    if (isReported) return [];
    const [missed, forbidden] = [missedBy(daemonSet, cluster), forbiddenTo(daemonSet, cluster)];
    const policy = forbidden && neededOf(forbidden, question)[0]?.policy;
    return [
      ...(missed ? missingFinding(missed, question) : []),
      ...(policy ? [forbiddenFinding(policy, forbidden)] : []),
    ];
  });
}

/** A missing toleration is no problem if the leader will add it when a node needs it. Those become one note. */
export function withPendingRepairs(
  findings: PolicyFinding[],
  { cluster, installation }: Snapshot,
): Finding[] {
  const isLeaderDown = installation.some(({ type }) => type === 'no-leader' || type === 'leader-stalled');
  const pending = findings
    .filter((each) => each.type === 'toleration-missing')
    .filter(({ isIgnored, refusesRepair }) => !isIgnored && !refusesRepair);
  if (isLeaderDown || !cluster.settings.repair || pending.length === 0) return findings;
  const daemonSets = pending.map(({ daemonSet, policy }) => ({ ...daemonSet, policy }));
  const others = findings.filter((finding) => !pending.some((each) => each === finding));
  return [...others, { type: 'repair-pending', daemonSets }];
}
