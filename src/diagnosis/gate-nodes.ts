// A gate's nodes, grouped by their state and its cause, for `status` and `explain gate/NAME`.
import { verdictOn } from '../gates/replace.ts';
import { isOpen } from '../gates/state.ts';
import type { NodeView } from '../model/node.ts';
import type { Observed } from '../model/observed.ts';
import { isoTime } from '../model/time.ts';
import type { Gate } from '../policy/gate-order.ts';
import { hasKeyOf } from '../policy/shared-taint.ts';
import { compareText } from '../scheduling/objects.ts';
import { selects } from '../scheduling/selectors.ts';
import { waitOf, type GateOutcome } from '../taints/plan-gates.ts';
import type { NodeState } from './findings.ts';
import { causesOf, STRANDED_CAUSE, TAINT_OF_OTHER_GATE } from './wording/causes.ts';

/** The gravest first. Each node that a gate selects, or that has its taint, is in one of these. */
export const GATE_STATES = [
  'timedOut',
  'stranded',
  'uncovered',
  'waiting',
  'closedByOtherGate',
  'open',
  'notApplicable',
] as const;
export type StateAtGate = (typeof GATE_STATES)[number];

/** `none`: the gate is about to let go of the node, or is a dry run. */
export type Timeout =
  | { clock: 'running'; deadline: string; secondsLeft: number; onTimeout: 'Remove' | 'Keep' | 'Replace' }
  | { clock: 'expired' | 'paused' | 'queued' | 'none' };

export interface ListedNode {
  name: string;
  /** When it began to wait, or became uncovered. */
  since?: string;
  ageSeconds?: number;
  /** For a node that waits. */
  timeout?: Timeout;
}

export interface NodeAtGate {
  gate: Gate;
  state: StateAtGate;
  /** They name no node or pod, so that nodes can be grouped by them. */
  causes: string[];
  node: ListedNode;
  /** This gate is content, and another one holds the node. */
  waitsForOthers: boolean;
}

export interface CauseGroup {
  gate: string;
  state: StateAtGate;
  causes: string[];
  /** The oldest first. */
  nodes: ListedNode[];
}

export interface DiagnosedNode {
  node: NodeView;
  gates: readonly GateOutcome[];
  states: readonly NodeState[];
}

function stateAt({ gate, current }: GateOutcome, { node, states }: DiagnosedNode): StateAtGate | undefined {
  const has = (...types: NodeState['type'][]): boolean =>
    states.some(({ policy, type }) => policy === gate.id && types.includes(type));
  if (has('timed-out', 'overdue')) return 'timedOut';
  if (has('waiting')) return 'waiting';
  if (has('unselected', 'mismatch', 'gate-removed')) return 'stranded';
  if (!selects(gate.spec.nodeSelector, node.labels)) return undefined;
  if (current.phase === 'NotApplicable') return 'notApplicable';
  if (has('uncovered')) return 'uncovered';
  return node.taints.some((taint) => hasKeyOf(gate, taint)) ? 'closedByOtherGate' : 'open';
}

function timeoutOf(outcome: GateOutcome, node: NodeView, cluster: Observed, now: number): Timeout {
  const { gate, current, deadline } = outcome;
  if (gate.spec.dryRun) return { clock: 'none' };
  if (current.phase === 'TimedOut') return { clock: 'expired' };
  if (current.phase === 'Queued') return { clock: 'queued' };
  if (current.phase === 'Blocked' || current.phase === 'ClosedWhileDown') return { clock: 'paused' };
  if (!deadline) return { clock: 'none' };
  const isRemoved = gate.spec.onTimeout === 'Remove' && gate.spec.removal !== 'External';
  const isReplaced = !node.isDeleting && verdictOn(outcome, node, cluster) === 'Replace';
  return {
    clock: 'running',
    deadline: isoTime(deadline.at),
    secondsLeft: Math.round((deadline.at - now) / 1000),
    onTimeout: isRemoved ? 'Remove' : isReplaced ? 'Replace' : 'Keep',
  };
}

export function atGates(diagnosed: DiagnosedNode, cluster: Observed, now: number): NodeAtGate[] {
  const { node, gates } = diagnosed;
  const isHeld = gates.some((each) => !each.gate.spec.dryRun && waitOf(each)?.agrees === false);
  return gates.flatMap((outcome) => {
    const { gate, current, wait } = outcome;
    const state = stateAt(outcome, diagnosed);
    if (!state) return [];
    const listed: ListedNode = { name: node.name };
    if ('since' in current) {
      listed.since = isoTime(current.since);
      listed.ageSeconds = Math.max(0, Math.round((now - current.since) / 1000));
    }
    if (!isOpen(current)) listed.timeout = timeoutOf(outcome, node, cluster, now);
    const causes =
      state === 'stranded'
        ? [STRANDED_CAUSE]
        : state === 'closedByOtherGate'
          ? [TAINT_OF_OTHER_GATE]
          : causesOf(outcome, node, cluster);
    return { gate, state, causes, node: listed, waitsForOthers: isHeld && !!wait?.isReady };
  });
}

function byAge(a: ListedNode | undefined, b: ListedNode | undefined): number {
  return (b?.ageSeconds ?? -1) - (a?.ageSeconds ?? -1);
}

/**
 * A node is under each of its causes, so there are never more groups than causes, however they combine. Causes that
 * have the very same nodes share a group. The group with the oldest node is first.
 */
export function groupByCause(entries: readonly NodeAtGate[]): CauseGroup[] {
  const sorted = entries.toSorted((a, b) => byAge(a.node, b.node) || compareText(a.node.name, b.node.name));
  const byCause = new Map<string, CauseGroup>();
  for (const { gate, state, causes, node } of sorted) {
    for (const cause of new Set(causes)) {
      const key = JSON.stringify([gate.name, state, cause]);
      const group = byCause.get(key) ?? { gate: gate.name, state, causes: [cause], nodes: [] };
      group.nodes.push(node);
      byCause.set(key, group);
    }
  }
  const byNodes = new Map<string, CauseGroup>();
  for (const group of byCause.values()) {
    const key = JSON.stringify([group.gate, group.state, group.nodes.map(({ name }) => name)]);
    const same = byNodes.get(key);
    if (same) same.causes.push(...group.causes);
    else byNodes.set(key, group);
  }
  return [...byNodes.values()].toSorted(
    (a, b) => byAge(a.nodes[0], b.nodes[0]) || b.nodes.length - a.nodes.length,
  );
}
