// All policies together, checked against each other and indexed for admission.
import { compareText, type Taint } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import { tolerationFor, type Need } from '../scheduling/tolerations.ts';
import type { PodMatcher } from './fields.ts';
import { orderGates, type Gate } from './gate-order.ts';
import { policyId } from './kinds.ts';
import { describeMatcher } from './matcher.ts';
import { MatcherIndex } from './matcher-index.ts';
import { REMEDIATION_TAINT } from './names.ts';
import { isValid, type InvalidPolicy, type ParsedPolicy } from './parse.ts';
import type { PlacementPolicySpec } from './placement-policy.ts';
import { compileRules, type Rule } from './rule-set.ts';

export const OWN_POD = "taintkeeper's own pod";

export interface PlacementPolicy {
  id: string;
  name: string;
  spec: PlacementPolicySpec;
  /** Names the source. Policies with the same source have the same key. */
  sourceKey: string;
}

/** A toleration that a policy gives to the pods that it picks. */
export interface Grant extends Need {
  taint: Taint;
  policy: string;
}

/** The policies in force. Dry runs are kept apart, so that nothing which acts can see them. */
export interface PolicySet {
  gates: Gate[];
  gatesByKey: Map<string, Gate[]>;
  rules: Rule[];
  /** In order of precedence. */
  placements: PlacementPolicy[];
  /** By policy id. These change nothing. */
  invalid: Map<string, InvalidPolicy>;
  /** By policy id: fields of a later release. */
  ignoredFields: Map<string, string[]>;
  /** Taint keys for which a toleration is never inherited. */
  guardedKeys: Set<string>;
  /** An agent's grants are listed on demand, since listing them for all gates at once is quadratic. */
  grants: MatcherIndex<() => Grant[]>;
  targets: MatcherIndex<{ policy: PlacementPolicy; narrowDaemonSets: boolean }>;
  usesNamespaceLabels: boolean;
  /** What a dry run reports is how `switchedOn`, which holds all policies, differs from this set. */
  dryRuns?: { ids: ReadonlySet<string>; switchedOn: PolicySet };
}

function grant(policy: string, taint: Taint): Grant {
  return { policy, taint, toleration: tolerationFor(taint) };
}

function gateGrants(gates: readonly Gate[]): [PodMatcher, () => Grant[]][] {
  // Of the gates that share a taint, the first speaks for all.
  const byTaint = new Map(
    gates.toReversed().map(({ id, spec }) => [formatTaint(spec.taint), grant(id, spec.taint)]),
  );
  const all = [...byTaint.values()].toSorted((a, b) => compareText(a.policy, b.policy));
  return gates.flatMap((gate) => {
    const { agents, tolerate, taint } = gate.spec;
    const own = [grant(gate.id, taint)];
    // Agents pass every other gate too, or two gates could block each other.
    const mayPass = (other: Grant): boolean =>
      other.policy !== gate.id && !gate.earlier.some(({ spec }) => sameIdentity(spec.taint, other.taint));
    let listed: Grant[] | undefined;
    const forAgents = (): Grant[] => (listed ??= [...own, ...all.filter(mayPass)]);
    return [
      ...agents.map((matcher): [PodMatcher, () => Grant[]] => [matcher, forAgents]),
      ...tolerate.map((matcher): [PodMatcher, () => Grant[]] => [matcher, () => own]),
    ];
  });
}

function ruleGrants(rules: readonly Rule[]): [PodMatcher, () => Grant[]][] {
  return rules
    .toSorted((a, b) => compareText(a.name, b.name))
    .flatMap(({ id, tolerate, entries }) => {
      const all = entries.flatMap(({ taints }) => taints.map((taint) => grant(id, taint)));
      return tolerate.map((matcher): [PodMatcher, () => Grant[]] => [matcher, () => all]);
    });
}

function compileAll(parsed: readonly ParsedPolicy[]): PolicySet {
  const valid = parsed.filter(isValid).toSorted((a, b) => compareText(a.name, b.name));
  const declaredGates = valid.filter((policy) => policy.kind === 'StartupGate');
  const { gates, invalid: cyclic } = orderGates(declaredGates);
  const gatesByKey = new Map<string, Gate[]>();
  for (const gate of gates)
    gatesByKey.set(gate.spec.taint.key, [...(gatesByKey.get(gate.spec.taint.key) ?? []), gate]);
  const { rules, invalid: clashing } = compileRules(
    parsed.filter(isValid).filter((policy) => policy.kind === 'NodeTaintRule'),
    new Map(declaredGates.map((gate) => [gate.spec.taint.key, policyId(gate)])),
  );
  const placements = valid
    .filter((policy) => policy.kind === 'PlacementPolicy')
    .map((policy) => ({
      id: policyId(policy),
      name: policy.name,
      spec: policy.spec,
      sourceKey: policy.spec.source ? describeMatcher(policy.spec.source) : OWN_POD,
    }))
    .toSorted((a, b) => b.spec.priority - a.spec.priority);

  const grants = [...gateGrants(gates), ...ruleGrants(rules)];
  const targets = placements.flatMap((policy) =>
    policy.spec.targets.map(
      (target) => [target, { policy, narrowDaemonSets: target.narrowDaemonSets }] as const,
    ),
  );
  const invalid = [...parsed.filter((policy) => 'problem' in policy), ...cyclic, ...clashing];
  const matchers = [
    ...[...grants, ...targets].map(([matcher]) => matcher),
    ...placements.map(({ spec }) => spec.source),
  ];
  return {
    gates,
    gatesByKey,
    rules,
    placements,
    invalid: new Map(invalid.map((policy) => [policyId(policy), policy])),
    ignoredFields: new Map(
      valid.flatMap((each) => (each.ignoredFields ? [[policyId(each), each.ignoredFields]] : [])),
    ),
    guardedKeys: new Set([
      REMEDIATION_TAINT,
      ...invalid.flatMap(({ taintKey }) => taintKey ?? []),
      ...declaredGates.map(({ spec }) => spec.taint.key),
    ]),
    grants: new MatcherIndex(grants),
    targets: new MatcherIndex(targets),
    usesNamespaceLabels: matchers.some((matcher) => matcher?.namespaceSelector),
  };
}

/** The order of `parsed` matters only where two NodeTaintRules clash: the earlier stays in force. */
export function compilePolicies(parsed: readonly ParsedPolicy[], { enableTaints = false } = {}): PolicySet {
  const isDryRun = (policy: ParsedPolicy): boolean =>
    isValid(policy) && (policy.spec.dryRun || (policy.kind === 'NodeTaintRule' && !enableTaints));
  const inForce = compileAll(parsed.filter((policy) => !isDryRun(policy)));
  const ids = new Set(parsed.filter(isDryRun).map(policyId));
  if (ids.size === 0) return inForce;
  const asksForDryRun = (policy: ParsedPolicy): number => Number(isValid(policy) && policy.spec.dryRun);
  const switchedOn = compileAll(parsed.toSorted((a, b) => asksForDryRun(a) - asksForDryRun(b)));
  return { ...inForce, dryRuns: { ids, switchedOn } };
}

/** For what must be read on behalf of dry runs too. */
export function withDryRuns(policies: PolicySet): PolicySet {
  return policies.dryRuns?.switchedOn ?? policies;
}

/** The set that speaks for one policy. */
export function setOf(id: string, policies: PolicySet): PolicySet {
  return policies.dryRuns?.ids.has(id) ? policies.dryRuns.switchedOn : policies;
}

/** The gates in force, and then the dry runs. */
export function allGates({ gates, dryRuns }: PolicySet): Gate[] {
  return [...gates, ...(dryRuns?.switchedOn.gates.filter(({ id }) => dryRuns.ids.has(id)) ?? [])];
}

export function awaitsCsiDrivers(policies: PolicySet): boolean {
  return allGates(policies).some(({ spec }) => spec.waitFor.some(({ csiDriver }) => csiDriver));
}
