// What the Node condition StartupGateTimedOut should say.
import { compareText, own } from '../scheduling/objects.ts';
import { TIMEOUT_CONDITION } from '../policy/names.ts';
import { checksOn, unready } from '../gates/checks/checks.ts';
import type { ClusterView } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import type { Plan } from '../taints/plan.ts';
import type { Statement } from './conditions.ts';
import type { NodeState } from './findings.ts';
import { oneLine, someOf } from './text.ts';

export interface ConditionChange {
  /** Undefined removes the condition. */
  to: (Statement & { status: 'True' | 'False' }) | undefined;
  policies: string[];
}

function isTimeout(state: NodeState): boolean {
  if (state.type === 'uncovered') return state.cause === 'timeout';
  return state.type === 'timed-out' || state.type === 'overdue';
}

/** Names alone, so that a pod whose message flaps costs no write. Undefined while a cache is cold. */
function missing(policy: string, { gates, gaps }: Plan): string[] | undefined {
  const { agents } = [...gates, ...gaps].find(({ gate }) => gate.id === policy) ?? {};
  return agents && [...new Set(unready(agents).map(({ name }) => name))].toSorted(compareText);
}

function describeTimeouts(policies: readonly string[], plan: Plan): string {
  const sentences = policies.map((policy) => {
    const names = missing(policy, plan) ?? [];
    return `${policy} timed out${names.length > 0 ? ` waiting for ${someOf(names)}` : ''}.`;
  });
  return oneLine(sentences.join(' '));
}

/** Undefined when no write is due. The message is also the memory of which gates the condition speaks for. */
export function conditionChange(
  node: NodeView,
  plan: Plan,
  states: readonly NodeState[],
  cluster: ClusterView,
): ConditionChange | undefined {
  const status = own(node.conditions, TIMEOUT_CONDITION);
  const asking = cluster.policies.gates.filter(({ spec }) => spec.setNodeCondition).map(({ id }) => id);
  const words = node.timeoutMessage?.split(/,? /) ?? [];
  const named = asking.filter((id) => words.includes(id));
  const timedOut = asking.filter((id) => states.some((each) => each.policy === id && isTimeout(each)));
  // The record knows of a timeout that no state shows: as the gate opens, in a remediation, or with a cold cache.
  const isRecorded = (id: string): boolean =>
    plan.coverage.some(({ gate, cause }) => gate.id === id && cause === 'timeout');
  // Nor is it over because the gate's clocks start afresh.
  const waitsAgain = (id: string): boolean => {
    const outcome = plan.gates.find(({ gate, agrees }) => gate.id === id && !agrees);
    const agents = outcome && checksOn(node, outcome.gate, cluster);
    return !!outcome && (!agents || unready(agents).length > 0);
  };
  const isHidden = (id: string): boolean =>
    timedOut.includes(id) ? !missing(id, plan) : isRecorded(id) || waitsAgain(id);
  if (status === 'True' && named.some(isHidden)) return undefined;

  if (timedOut.length > 0) {
    const message = describeTimeouts(timedOut, plan);
    if (status === 'True' && message === node.timeoutMessage) return undefined;
    return { to: { status: 'True', reason: 'TimedOut', message }, policies: timedOut };
  }
  if (status === undefined) return undefined;
  if (named.length === 0) return { to: undefined, policies: [] };
  if (status === 'False') return undefined;
  const message = `The timeout of ${named.join(', ')} is over.`;
  return { to: { status: 'False', reason: 'TimeoutOver', message }, policies: named };
}
