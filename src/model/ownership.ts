// Whose a node's taints are, and what a policy may ask for.
import type { Taint } from '../scheduling/objects.ts';
import { sameIdentity, sameTaint } from '../scheduling/taints.ts';
import type { ForcedBy, PlanFinding } from './outcomes.ts';
import { ownerIn, type Entry, type Owner } from './record.ts';
import { isRuleBudget } from './slots.ts';
import type { NodeView } from './node.ts';

/** A policy's wish for a taint. */
export interface Claim {
  taint: Taint;
  owner: Owner;
  /** The rule of a NodeTaintRule that matches. */
  rule?: string;
  forcedBy?: ForcedBy;
  /** The policy cannot tell: the taint stays if the policy owns it, and is not added. */
  keepOnly?: boolean;
}

export interface DesiredTaints {
  claims: Claim[];
  findings: PlanFinding[];
}

/** A node's entry for a taint. Once someone has changed the value, the taint is theirs and has none. */
export function entryFor({ record }: Pick<NodeView, 'record'>, taint: Taint): Entry | undefined {
  return record?.taints.find((entry) => sameTaint(entry, taint));
}

/** The NodeTaintRules that put a taint on a node. */
export function rulesBehind(node: NodeView, taint: Taint): string[] {
  return (entryFor(node, taint)?.owners ?? []).map(({ policy }) => policy).filter(isRuleBudget);
}

export function carriesTaintOf(node: NodeView, policy: string): boolean {
  return node.taints.some((taint) => ownerIn(entryFor(node, taint), policy));
}

/** The taint of the same key and effect that someone else put on the node. */
export function foreignTaint(node: NodeView, wanted: Taint): Taint | undefined {
  return node.taints.find((taint) => sameIdentity(taint, wanted) && !entryFor(node, taint)?.added);
}
