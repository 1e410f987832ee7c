// Whether the autoscalers are configured correctly for taintkeeper's taints.
import { GROUP_LABELS, KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import type { NodePoolView } from '../autoscaler/node-pools.ts';
import { hasStartupTaint, isTooUnready, STARTUP_MS } from '../autoscaler/readiness.ts';
import { karpenterDisregards, whyDropped, type AutoscalerFlags } from '../autoscaler/recognised-taints.ts';
import { isBefore, STARTUP_TAINT_PREFIX_SINCE, type Version } from '../autoscaler/versions.ts';
import { isReady, type NodeView } from '../model/node.ts';
import type { ClusterView } from '../model/view.ts';
import { declares, type Gate } from '../policy/gate-order.ts';
import { MultiMap } from '../policy/multi-map.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { isSharedKey, isSharedTaint, KARPENTER_KEY, KARPENTER_TAINT } from '../policy/shared-taint.ts';
import { own, type Requirement, type Taint } from '../scheduling/objects.ts';
import { sameIdentity, taintId } from '../scheduling/taints.ts';
import { poolFit, type Fleet, type PoolFit } from './pool-fit.ts';

interface ClusterAutoscaler {
  /** `namespace/name`. */
  pod: string;
  flags: AutoscalerFlags;
  version?: Version;
}

export interface AutoscalerInput extends Fleet {
  /** In force and in use, with no dry runs. */
  gates: readonly Gate[];
  cluster: Fleet['cluster'] & Pick<ClusterView, 'remediations'>;
  nodePools: readonly NodePoolView[];
  autoscalers: readonly ClusterAutoscaler[];
  karpenterVersion?: Version;
}

export type PoolFault =
  /** `isAdded`: `taintNewNodes` puts it on the pool's nodes all the same. */
  | { type: 'undeclared'; taint: Taint; isAdded: boolean }
  | { type: 'mismatch'; taint: Taint; gate: string; wanted: Taint }
  | { type: 'permanent'; taint: Taint; gate: string }
  | { type: 'unselected'; taint: Taint; gate: string }
  | { type: 'no-agent'; taint: Taint; gate: string; why: string };

export interface PoolPatch {
  pool: string;
  /** All the pools, if a report combines several that need the same patch. */
  pools?: string[];
  isReadOnly?: boolean;
  faults: PoolFault[];
  /** Taints that only an old Karpenter needs declared. The pool must change anyway, so the patch adds them too. */
  alsoIfOld?: Taint[];
  /** The lists that change, with every fault fixed. */
  lists: { taints?: Taint[]; startupTaints?: Taint[] };
}

export type AutoscalerFinding =
  | { type: 'autoscaler-unaware'; pod: string; key: string }
  | { type: 'autoscaler-status-taint'; pod: string; key: string }
  | { type: 'autoscaler-untrusted'; pods: string[] }
  /** Without `group`, the whole cluster. `closed` are the unready nodes that have a startup taint. */
  | {
      type: 'autoscaler-halted';
      pod: string;
      group?: string;
      nodes: number;
      unready: number;
      closed: string[];
    }
  | { type: 'autoscaler-lacks-prefix-flag'; pod: string; version: Version }
  | ({ type: 'pool-taints' } & PoolPatch)
  /** Karpenter's version cannot be seen, and a recent one needs no patch. */
  | ({ type: 'pool-taints-if-old' } & PoolPatch)
  | { type: 'pool-partly-gated'; pool: string; gate: string; taint: Taint }
  /** `matchExpressions` are the gate's own, and one that leaves the pools out. */
  | {
      type: 'gate-taints-pool-without-agent';
      gate: string;
      taint: Taint;
      pools: { name: string; why: string }[];
      matchExpressions: Requirement[];
    };

function clusterAutoscalerFindings({ gates, cluster, autoscalers }: AutoscalerInput): AutoscalerFinding[] {
  const keys = new Set(gates.map(({ spec }) => spec.taint.key));
  if (cluster.remediations.length > 0) keys.add(REMEDIATION_TAINT);
  // Where the version is unknown the flag is believed, since a release that lacks it does not start.
  const lacksFlag = ({ flags, version }: ClusterAutoscaler): boolean =>
    !!flags.startupTaintPrefix?.length && isBefore(version, STARTUP_TAINT_PREFIX_SINCE);
  const findings = [...keys].flatMap((key): AutoscalerFinding[] => {
    const takenAs = (each: ClusterAutoscaler) =>
      whyDropped(key, lacksFlag(each) ? { ...each.flags, startupTaintPrefix: [] } : each.flags);
    const unaware = autoscalers.find((each) => !takenAs(each));
    if (unaware) return [{ type: 'autoscaler-unaware', pod: unaware.pod, key }];
    const misled = autoscalers.find((each) => key !== REMEDIATION_TAINT && takenAs(each) === 'status taint');
    return misled ? [{ type: 'autoscaler-status-taint', pod: misled.pod, key }] : [];
  });
  const old = autoscalers.find(lacksFlag);
  if (old?.version)
    findings.unshift({ type: 'autoscaler-lacks-prefix-flag', pod: old.pod, version: old.version });
  return findings;
}

/** Where closed nodes help to put the cluster, or one group, over Cluster Autoscaler's limit on unready nodes. */
export function haltedScaling(
  autoscalers: readonly ClusterAutoscaler[],
  nodes: readonly NodeView[],
  now: number,
): AutoscalerFinding[] {
  const groupOf = ({ labels }: NodeView): string | undefined =>
    GROUP_LABELS.map((key) => key !== KARPENTER_POOL_LABEL && own(labels, key)).find(Boolean) || undefined;
  const judge = (members: readonly NodeView[], group?: string): AutoscalerFinding[] => {
    for (const { pod, flags } of autoscalers) {
      const isClosed = ({ taints }: NodeView): boolean => hasStartupTaint(taints, flags);
      const unready = members.filter(
        (node) => now - node.createdAt > STARTUP_MS && (isClosed(node) || !isReady(node)),
      );
      const closed = unready.filter(isClosed).map(({ name }) => name);
      if (closed.length > 0 && isTooUnready(unready.length, members.length))
        return [
          { type: 'autoscaler-halted', pod, group, nodes: members.length, unready: unready.length, closed },
        ];
    }
    return [];
  };
  const whole = judge(nodes);
  if (whole.length > 0) return whole;
  const groups = new MultiMap<string | undefined, NodeView>();
  for (const node of nodes) groups.add(groupOf(node), node);
  return [...new Set(nodes.map(groupOf))].flatMap((group) =>
    group ? judge([...groups.get(group)], group) : [],
  );
}

/** A pool's `taints` and `startupTaints`, with the fixes made so far. */
interface Corrections {
  taints: Taint[];
  startupTaints: Taint[];
  faults: PoolFault[];
}

/** Takes out a taint that nothing would remove. */
function dropTaint(fixed: Corrections, fit: PoolFit, gate: Gate): void {
  const { taint: wanted } = gate.spec;
  const isIt = (taint: Taint): boolean => fit.gates.some(({ spec }) => declares(spec.taint, taint));
  const isStartup = (taint: Taint): boolean => sameIdentity(taint, wanted);
  for (const taint of [...fixed.taints.filter(isIt), ...fixed.startupTaints.filter(isStartup)]) {
    const fault = { taint, gate: gate.name };
    fixed.faults.push(
      fit.type === 'no-agent'
        ? { type: 'no-agent', ...fault, why: fit.why }
        : { type: 'unselected', ...fault },
    );
  }
  fixed.taints = fixed.taints.filter((taint) => !isIt(taint));
  fixed.startupTaints = fixed.startupTaints.filter((taint) => !isStartup(taint));
}

/** Replaces the pool's entries for the taint with one correct entry in `startupTaints`. */
function correctTaint(fixed: Corrections, fit: PoolFit, gate: Gate, gates: readonly Gate[]): void {
  const { taint: wanted } = gate.spec;
  const isRight = (taint: Taint): boolean => fit.gates.some(({ spec }) => declares(spec.taint, taint));
  // An entry with another effect is a typo, unless it is another gate's.
  const isMeant = (taint: Taint): boolean =>
    sameIdentity(taint, wanted) ||
    (taint.key === wanted.key && !gates.some(({ spec }) => sameIdentity(spec.taint, taint)));
  const permanent = fixed.taints.filter(isMeant);
  const meant = [...fixed.startupTaints.filter(isMeant), ...permanent];
  const [first] = meant;
  if (!first) return;
  // Karpenter tells taints apart by key and effect, and refuses a pool that has one in both lists.
  const entry = meant.find(isRight) ?? { ...wanted, value: wanted.value ?? first.value };
  for (const taint of permanent) fixed.faults.push({ type: 'permanent', taint, gate: gate.name });
  for (const taint of meant.filter((each) => !isRight(each)))
    fixed.faults.push({ type: 'mismatch', taint, gate: gate.name, wanted });
  fixed.taints = fixed.taints.filter((taint) => !permanent.includes(taint));
  const kept = fixed.startupTaints.flatMap((taint) =>
    taint === first ? [entry] : isMeant(taint) ? [] : [taint],
  );
  fixed.startupTaints = kept.includes(entry) ? kept : [...kept, entry];
}

/** An agent that removes its own taint does so whether or not the gate selects the node. */
function isRemovedByAgent(pool: NodePoolView, gate: Gate, input: AutoscalerInput): boolean {
  const anywhere = { ...gate, spec: { ...gate.spec, nodeSelector: undefined } };
  return gate.spec.removal === 'External' && poolFit(pool, [anywhere], input).type !== 'no-agent';
}

/** The shared taint is removed from a node that no gate selects, so any pool can list it, under either key. */
function correctSharedTaint(fixed: Corrections, pool: NodePoolView, input: AutoscalerInput): void {
  const listed = [...pool.startupTaints, ...pool.taints].find(({ key }) => isSharedKey(key));
  const taint = { key: listed?.key ?? KARPENTER_KEY, effect: 'NoSchedule' } as const;
  const gates = input.gates
    .filter(({ isShared }) => isShared)
    .map((gate) => ({ ...gate, spec: { ...gate.spec, taint } }));
  if (!gates[0]) return;
  if (listed) return correctTaint(fixed, { type: 'all', gates }, gates[0], gates);
  if (karpenterDisregards(taint.key, input.karpenterVersion) === 'yes') return;
  const fits = gates.map((gate) => ({ gate, type: poolFit(pool, [gate], input).type }));
  const isAdded = fits.some(({ gate, type }) => gate.spec.taintNewNodes && type !== 'unselected');
  if (!isAdded && !fits.some(({ type }) => type === 'all' || type === 'some')) return;
  fixed.faults.push({ type: 'undeclared', taint, isAdded });
  fixed.startupTaints.push(taint);
}

function poolFindings(pool: NodePoolView, input: AutoscalerInput): AutoscalerFinding[] {
  const fixed: Corrections = { taints: [...pool.taints], startupTaints: [...pool.startupTaints], faults: [] };
  const findings: AutoscalerFinding[] = [];
  correctSharedTaint(fixed, pool, input);
  for (const id of new Set(
    input.gates.filter(({ isShared }) => !isShared).map(({ spec }) => taintId(spec.taint)),
  )) {
    const fit = poolFit(
      pool,
      input.gates.filter(({ spec }) => taintId(spec.taint) === id),
      input,
    );
    const gate = fit.gates.find(({ spec }) => spec.taint.value) ?? fit.gates[0];
    if (!gate) continue;
    if (fit.type === 'unselected' || fit.type === 'no-agent') {
      if (fit.type === 'no-agent' || !isRemovedByAgent(pool, gate, input)) dropTaint(fixed, fit, gate);
      continue;
    }
    correctTaint(fixed, fit, gate, input.gates);
    const { taint } = gate.spec;
    const isDisregarded = karpenterDisregards(taint.key, input.karpenterVersion) === 'yes';
    const isDeclared = fixed.startupTaints.some((each) => sameIdentity(each, taint));
    // Declared on a pool that is only partly gated, the taint keeps the other nodes closed for ever.
    if (fit.type === 'some' && (isDeclared || !isDisregarded))
      findings.push({ type: 'pool-partly-gated', pool: pool.name, gate: gate.name, taint });
    if (fit.type !== 'all' || isDeclared || isDisregarded) continue;
    fixed.faults.push({
      type: 'undeclared',
      taint,
      isAdded: fit.gates.some(({ spec }) => spec.taintNewNodes),
    });
    fixed.startupTaints.push(taint);
  }
  if (fixed.faults.length === 0) return findings;
  const changed = (['taints', 'startupTaints'] as const).filter(
    (list) => JSON.stringify(fixed[list]) !== JSON.stringify(pool[list]),
  );
  const lists = Object.fromEntries(changed.map((list) => [list, fixed[list]]));
  const ifOld = fixed.faults.filter(
    ({ type, taint }) =>
      type === 'undeclared' && karpenterDisregards(taint.key, input.karpenterVersion) === 'if-recent',
  );
  const faults = fixed.faults.filter((fault) => !ifOld.includes(fault));
  const patch = { pool: pool.name, isReadOnly: pool.isReadOnly, lists };
  return [
    faults.length > 0
      ? { type: 'pool-taints', ...patch, faults, alsoIfOld: ifOld.map(({ taint }) => taint) }
      : { type: 'pool-taints-if-old', ...patch, faults: ifOld },
    ...findings,
  ];
}

/** One finding for all the pools, since a second patch of the selector would undo the first. */
function gateFindings(gate: Gate, input: AutoscalerInput): AutoscalerFinding[] {
  const { taintNewNodes, nodeSelector, whenNoAgent } = gate.spec;
  // A pool's shared taint may be there for other gates, so it is the gate that has to change.
  const isHeld = (pool: NodePoolView): boolean =>
    gate.isShared
      ? whenNoAgent !== 'Skip' && (taintNewNodes || pool.startupTaints.some(isSharedTaint))
      : taintNewNodes;
  const taint = gate.isShared ? KARPENTER_TAINT : gate.spec.taint;
  const pools = input.nodePools.filter(isHeld).flatMap((pool) => {
    const fit = poolFit(pool, [gate], input);
    return fit.type === 'no-agent' ? [{ name: pool.name, why: fit.why }] : [];
  });
  if (pools.length === 0) return [];
  const others = { key: KARPENTER_POOL_LABEL, operator: 'NotIn', values: pools.map(({ name }) => name) };
  const matchExpressions = [...(nodeSelector?.matchExpressions ?? []), others];
  return [{ type: 'gate-taints-pool-without-agent', gate: gate.name, taint, pools, matchExpressions }];
}

export function diagnoseAutoscalers(input: AutoscalerInput): AutoscalerFinding[] {
  return [
    ...clusterAutoscalerFindings(input),
    ...input.gates.flatMap((gate) => gateFindings(gate, input)),
    ...input.nodePools.flatMap((pool) => poolFindings(pool, input)),
  ];
}
