// Taints that outlive their gate: on nodes, and in the NodePools that go on setting them.
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { declares } from '../policy/gate-order.ts';
import { compilePolicies, type PolicySet } from '../policy/policy-set.ts';
import { isSharedKey, NO_GATE } from '../policy/shared-taint.ts';
import { perTrustedNamespace } from '../policy/trust.ts';
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { entryFor } from '../model/ownership.ts';
import { isOpenedByUs } from '../model/record.ts';
import type { Finding, GateFate, NodeFinding, PolicyFinding } from './findings.ts';
import type { KnownGate } from '../model/observed.ts';

interface Gates {
  policies: PolicySet;
  knownGates: readonly KnownGate[];
  daemonSets?: ClusterView['daemonSets'];
  /** Nothing removes the shared taint any more. */
  isUninstalled?: boolean;
}

function fateOf(policy: string, { invalid, dryRuns, gates }: PolicySet): GateFate {
  if (invalid.has(policy)) return 'invalid';
  if (dryRuns?.ids.has(policy)) return 'dry-run';
  return gates.some(({ id }) => id === policy) ? 'changed' : 'deleted';
}

function removedGate(taint: Taint, { policies, knownGates, daemonSets }: Gates, recorded?: string) {
  const strands = ({ taint: declared, agents }: KnownGate): boolean =>
    agents
      ? declared.key === taint.key && agents.every((each) => daemonSets?.(each)?.length === 0)
      : declares(declared, taint);
  const policy = recorded ?? knownGates.findLast(strands)?.policy;
  if (!policy || isSharedKey(taint.key) || policies.gatesByKey.has(taint.key)) return undefined;
  // The key has a new use.
  if (
    policies.rules.some(({ entries }) =>
      entries.some(({ taints }) => taints.some(({ key }) => key === taint.key)),
    )
  )
    return undefined;
  return { policy, taint, fate: fateOf(policy, policies) };
}

/** `taints` are those of the node's that stay. */
export function removedGatesOn(node: NodeView, taints: readonly Taint[], gates: Gates): NodeFinding[] {
  return taints.flatMap((taint) => {
    const owner = entryFor(node, taint)?.owners.find(isOpenedByUs);
    const removed = removedGate(taint, gates, owner?.policy);
    return removed ? [{ type: 'gate-removed', node: node.name, ...removed }] : [];
  });
}

export function removedGatesIn(pool: NodePoolView, gates: Gates): PolicyFinding[] {
  // From the end of each list, so that applying one fix leaves the next one's index right.
  return (['startupTaints', 'taints'] as const).flatMap((list) =>
    [...pool[list].entries()].toReversed().flatMap(([index, taint]): PolicyFinding[] => {
      const place = { pool: pool.name, list, index };
      if (gates.isUninstalled && isSharedKey(taint.key))
        return [{ type: 'pool-sets-shared-taint', policy: NO_GATE, taint, ...place }];
      const removed = removedGate(taint, gates);
      return removed ? [{ type: 'pool-sets-removed-gate', ...place, ...removed }] : [];
    }),
  );
}

/**
 * What stays closed without taintkeeper: the gates' taints that others put on nodes, and the NodePools that
 * set them.
 */
export function leftBehind(
  nodes: readonly NodeView[],
  pools: readonly NodePoolView[],
  known: readonly KnownGate[],
  policies: PolicySet,
): Finding[] {
  const recorded = nodes
    .flatMap(({ record }) => record?.taints ?? [])
    .flatMap(({ owners, key, value, effect }) =>
      owners.filter(isOpenedByUs).map(({ policy }) => ({ policy, taint: { key, value, effect } })),
    );
  const distinct = new Map(recorded.map((gate) => [formatTaint(gate.taint), gate]));
  const gates = {
    policies: compilePolicies([]),
    isUninstalled: true,
    knownGates: [...distinct.values(), ...rememberGates(known, policies)],
  };
  return [
    ...nodes.flatMap((node) =>
      removedGatesOn(
        node,
        node.taints.filter((taint) => !entryFor(node, taint)?.added),
        gates,
      ),
    ),
    ...pools.flatMap((pool) => removedGatesIn(pool, gates)),
  ].map((finding) => ({ ...finding, fate: 'uninstalled' }));
}

/** The most that are remembered. The oldest are forgotten first. */
const MAX_KNOWN_GATES = 64;

/** Adds the gates in force. The shared taint is removed with or without a gate, so its gates are left out. */
export function rememberGates(known: readonly KnownGate[], { gates }: PolicySet): KnownGate[] {
  const keys = new Set(gates.map(({ spec }) => spec.taint.key));
  const inForce = gates
    .filter(({ isShared }) => !isShared)
    .map(({ id, spec, agents }) => ({
      policy: id,
      taint: spec.taint,
      ...(spec.removal === 'External' && { agents: agents.flatMap(perTrustedNamespace) }),
    }));
  return [...known.filter(({ taint }) => !keys.has(taint.key)).slice(-MAX_KNOWN_GATES), ...inForce];
}
