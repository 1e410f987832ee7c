// `closeAgain` for `Reboot`, on a node that is down. A kubelet can be Ready in the report that brings its new boot ID,
// and the scheduler then races any write, so the taint goes on beforehand.
// It is no wait: it has no clocks, and the rest of the planner sees the node without it.
import type { Gate } from '../policy/gate-order.ts';
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, sameTaint } from '../scheduling/taints.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { entryFor } from '../model/ownership.ts';
import type { Ledger } from './ledger.ts';
import type { Change } from '../model/outcomes.ts';
import { isoTime } from '../model/time.ts';
import { ownerIn, type Entry } from '../model/record.ts';

function isForDowntime({ owners }: Entry): boolean {
  return owners.length > 0 && owners.every(({ closedFor }) => closedFor === 'NodeDown');
}

export function withoutDowntimeTaints(node: NodeView): NodeView {
  const { record } = node;
  if (!record?.taints.some(isForDowntime)) return node;
  const entries = record.taints.filter(isForDowntime);
  return {
    ...node,
    taints: node.taints.filter((taint) => !entries.some((entry) => sameTaint(entry, taint))),
    record: { ...record, taints: record.taints.filter((entry) => !entries.includes(entry)) },
  };
}

/** The gates whose taint is on the node for its downtime, whatever is planned for it. */
export function closedWhileDown(node: NodeView, gates: readonly Gate[]): Gate[] {
  const entries = node.taints.flatMap((taint) => entryFor(node, taint) ?? []).filter(isForDowntime);
  return gates.filter(({ id }) => entries.some((entry) => ownerIn(entry, id)));
}

/** Only taintkeeper lifts the taint, so it must be able to start behind it, should these be the last nodes left. */
function admitsReplicas(taint: Taint, cluster: ClusterView): boolean | undefined {
  if (!cluster.ownTolerations) return undefined;
  // The list alone would not do: it is empty while every replica is being replaced.
  if (!toleratesForGood(cluster.ownTolerations, taint)) return false;
  return cluster.replicas()?.every(({ spec }) => toleratesForGood(spec.tolerations ?? [], taint));
}

/** Adds to what the ledger has planned for `withoutDowntimeTaints(node)`. `due` are the gates that a new boot would close. */
export function planDowntime(
  node: NodeView,
  due: readonly Gate[],
  ledger: Ledger,
  cluster: ClusterView,
  now: number,
) {
  const entries: Entry[] = [];
  const changes: Change[] = [];
  let { taints } = ledger;
  for (const gate of due) {
    const { key, value, effect } = gate.spec.taint;
    const taint = { key, ...(value && { value }), effect };
    const before = ownerIn(entryFor(node, taint), gate.id);
    const shared = entries.find((entry) => sameTaint(entry, taint));
    const isTaken = !shared && taints.some((each) => each.key === key);
    if (isTaken || !(admitsReplicas(taint, cluster) ?? before)) continue;
    const owner = before ?? { policy: gate.id, since: isoTime(now), closedFor: 'NodeDown' };
    if (shared) shared.owners.push(owner);
    else entries.push({ ...taint, added: true, owners: [owner] });
    const present = node.taints.find((each) => sameTaint(each, taint));
    // Whoever lifted it meant to. The entry stays, to remember that.
    if (entryFor(node, taint) && !present) continue;
    if (!shared) taints = [...taints, present ?? taint];
    if (!before) changes.push({ type: 'gate-closed-again', policy: gate.id, taint, closedFor: 'NodeDown' });
  }
  for (const taint of node.taints) {
    const entry = entryFor(node, taint);
    if (!entry || !isForDowntime(entry) || taints.some((each) => sameTaint(each, taint))) continue;
    // An invalid gate keeps what it owns, as it is.
    const owners = entry.owners.filter(({ policy }) => cluster.policies.invalid.has(policy));
    if (owners.length > 0 && !taints.some((each) => sameIdentity(each, taint))) {
      entries.push({ ...entry, owners });
      taints = [...taints, taint];
    } else changes.push({ type: 'taint-removed', taint, owners: entry.owners.map(({ policy }) => policy) });
  }
  const isSame = taints.length === node.taints.length && taints.every((each) => node.taints.includes(each));
  return { taints: isSame ? node.taints : taints, entries, changes };
}
