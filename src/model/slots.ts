// The names of the budgets, and those in which a node holds a slot.
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { own, type Labels, type Taint } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import type { TaintRecord } from './record.ts';

// A rule's budget goes by the rule's id. Remediations share these two.
export const REMEDIATIONS = 'remediations';
export const CONTROL_PLANE = 'control-plane';
/** Held only by a write in flight that evicts one of taintkeeper's own pods. */
export const OWN_REPLICAS = 'own-replicas';
/** Held only by a write in flight that adds a taint, after which the node may be of no use to a replica. */
export const BEING_TAINTED = 'being-tainted';

export function isControlPlane(labels: Labels): boolean {
  return ['control-plane', 'master'].some(
    (role) => own(labels, `node-role.kubernetes.io/${role}`) !== undefined,
  );
}

/** The nodes that a gate has closed for an agent that is not Ready, until that agent is. */
export function closedBudget(gate: string): string {
  return `closed by ${gate}`;
}

export function isRuleBudget(budget: string): boolean {
  return budget.startsWith('NodeTaintRule/');
}

/** The budgets in which a node with this record holds a slot. */
export function slotsIn(record: TaintRecord | undefined, labels: Labels): string[] {
  const entries = record?.taints ?? [];
  const evicting = entries.filter(({ effect }) => effect === 'NoExecute').flatMap(({ owners }) => owners);
  const slots = new Set(evicting.map(({ policy }) => policy).filter(isRuleBudget));
  for (const { policy, closedFor } of entries.flatMap(({ owners }) => owners))
    if (closedFor === 'AgentUnready') slots.add(closedBudget(policy));
  for (const { policy, holdsSlot } of record?.gates ?? []) if (holdsSlot) slots.add(closedBudget(policy));
  const remediations = entries.filter(({ key }) => key === REMEDIATION_TAINT).flatMap(({ owners }) => owners);
  if (remediations.length > 0 && !remediations.some(({ fenced }) => fenced)) {
    slots.add(REMEDIATIONS);
    if (isControlPlane(labels)) slots.add(CONTROL_PLANE);
  }
  return [...slots];
}

/** Every node with a NoExecute taint is filed under it, whoever the record says put it there. */
export function taintBudget(taint: Taint): string {
  return `taint ${formatTaint(taint)}`;
}
