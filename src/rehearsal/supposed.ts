// The gates that a join does not meet but a real node might: dry runs, and those whose taint a pool may set.
import type { Finding } from '../diagnosis/findings.ts';
import { awaitsNothing } from '../gates/checks/checks.ts';
import { isVirtual } from '../model/known-taints.ts';
import { isDefaultGate } from '../policy/defaults.ts';
import type { Gate } from '../policy/gate-order.ts';
import { isValid, type ParsedPolicy } from '../policy/parse.ts';
import { allGates } from '../policy/policy-set.ts';
import { hasKeyOf, taintFor, taintsOf } from '../policy/shared-taint.ts';
import { distinctBy } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import type { ClusterModel } from './cluster-model.ts';
import { rehearseColdStart } from './cold-start.ts';
import { findingsOf } from './join-findings.ts';
import { Join } from './join.ts';
import { runningNodes, type NewNode } from './new-node.ts';
import { rollsIn } from './outcomes.ts';
import { loopingTaints, refusesKey } from './pool-limits.ts';
import { removersIn } from './removers.ts';
import type { Found } from './report.ts';

export function switchedOn(policy: ParsedPolicy): ParsedPolicy {
  return isValid(policy) && policy.kind === 'StartupGate'
    ? { ...policy, spec: { ...policy.spec, dryRun: false } }
    : policy;
}

/**
 * A NodePool states its taints, and `findings` say which it should add. Other pools are known only by their Nodes, so
 * any gate but an idle default one may be in use there. A written Node is believed, unless no group at all has the taint.
 */
function unseenGates(
  { newNode, startupTaints, state: { node }, cluster }: Join,
  seenKeys: ReadonlySet<string>,
  findings: readonly Finding[],
): Gate[] {
  const { group } = newNode;
  const advised = findings.flatMap((each) =>
    'lists' in each && !each.isReadOnly && each.pool === group.pool?.name
      ? (each.lists.startupTaints ?? [])
      : [],
  );
  const mayHave = (gate: Gate): boolean =>
    group.pool
      ? advised.some((each) => hasKeyOf(gate, each))
      : runningNodes(group).length > 0 || !taintsOf(gate).some(({ key }) => seenKeys.has(key));
  if (isVirtual(node)) return [];
  return allGates(cluster.policies).filter((gate) => {
    const { taintNewNodes, holdOpen, nodeSelector } = gate.spec;
    if (taintNewNodes || holdOpen || !selects(nodeSelector, node.labels)) return false;
    if (startupTaints.some((taint) => hasKeyOf(gate, taint))) return false;
    return (
      mayHave(gate) &&
      !(isDefaultGate({ kind: 'StartupGate', name: gate.name }) && awaitsNothing(gate, cluster))
    );
  });
}

function withTaintsOf(gates: readonly Gate[], newNode: NewNode): NewNode {
  const added = distinctBy(
    gates.map((gate) => taintFor(gate, newNode)),
    ({ key }) => key,
  );
  return { ...newNode, startupTaints: [...newNode.startupTaints, ...added] };
}

/** A NodePool states its taints, so only the other groups get a note. */
function unseenTaintNotes({ newNode }: Join, gates: readonly Gate[]): Found[] {
  const { pool, name, alike } = newNode.group;
  return (pool ? [] : gates).map(({ id: policy, spec: { taint } }) => ({
    finding: refusesKey(newNode, taint.key)
      ? { type: 'key-too-long', groups: [name], taint }
      : { type: 'taint-unseen', groups: [name], policy, taint },
    isFailure: false,
    alike,
  }));
}

/** What the second joins show that the first did not: launch loops, and further repairs. */
function differences(again: ReadonlyMap<Join, Join>): Finding[] {
  const loops = [...again].flatMap(([before, after]): Finding[] => {
    const taints = loopingTaints(before).length > 0 ? [] : loopingTaints(after);
    return taints.length > 0 ? [{ type: 'launch-loop', groups: [after.newNode.group.name], taints }] : [];
  });
  const rolls = rollsIn([...again.keys()]);
  const daemonSets = rollsIn([...again.values()]).filter((name) => !rolls.includes(name));
  return daemonSets.length > 0 ? [...loops, { type: 'would-also-roll', daemonSets }] : loops;
}

/** Runs each join again, with those gates in force. `model` has the dry runs switched on. Nothing found here fails the plan. */
export function rehearseAgain(
  joins: readonly Join[],
  model: ClusterModel,
  advice: readonly Finding[],
  onJoin: (index: number) => void,
): { again: Map<Join, Join>; found: Found[] } {
  const seenKeys = new Set(joins.flatMap(({ startupTaints }) => startupTaints.map(({ key }) => key)));
  const unseen = new Map(joins.map((join) => [join, unseenGates(join, seenKeys, advice)]));
  const removers = removersIn(model);
  const again = new Map<Join, Join>();
  for (const [join, gates] of unseen) {
    onJoin(again.size);
    const isSame = join.model === model && gates.length === 0;
    const newNode = withTaintsOf(
      gates.filter(({ spec }) => !refusesKey(join.newNode, spec.taint.key)),
      join.newNode,
    );
    again.set(join, isSame ? join : new Join(newNode, model, { hasLeader: true, removers }).run());
  }
  const supposing = [
    ...(joins.some((join) => join.model !== model) ? ['the dry runs were in force'] : []),
    ...([...unseen.values()].some((gates) => gates.length > 0) ? ["the pools set their gates' taints"] : []),
  ].join(' and ');
  if (!supposing) return { again, found: [] };
  const second = [...again.values()];
  const found = [
    ...second.flatMap(findingsOf),
    ...rehearseColdStart(second, model, removers).found,
    ...differences(again).map((finding) => ({ finding })),
  ];
  return {
    again,
    found: [
      ...[...unseen].flatMap(([join, gates]) => unseenTaintNotes(join, gates)),
      ...found.map((each) => ({ ...each, isFailure: false, supposing })),
    ],
  };
}
