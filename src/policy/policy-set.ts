// All policies together, checked against each other and indexed for admission.
import { compareText } from '../scheduling/objects.ts';
import { orderGates, type Gate } from './gate-order.ts';
import { compileCloudGrants, compileGrants, type Grant } from './grants.ts';
import { policyId } from './kinds.ts';
import { describeMatcher } from './matcher.ts';
import { MatcherIndex } from './matcher-index.ts';
import { REMEDIATION_TAINT } from './names.ts';
import { isValid, type InvalidPolicy, type ParsedPolicy } from './parse.ts';
import type { PlacementPolicySpec } from './placement-policy.ts';
import { compileRules, type Rule } from './rule-set.ts';
import { SHARED_KEYS, taintsOf } from './shared-taint.ts';
import type { Evidence } from './startup-gate.ts';

export const OWN_POD = "taintkeeper's own pod";

export interface PlacementPolicy {
  id: string;
  name: string;
  spec: PlacementPolicySpec;
  /** Names the source. Policies with the same source have the same key. */
  sourceKey: string;
}

/** The policies in force. Dry runs are kept apart, so that nothing which acts can see them. */
export interface PolicySet {
  gates: Gate[];
  /** A gate on the shared taint is under both of its keys. */
  gatesByKey: Map<string, Gate[]>;
  /** False until the gates have been listed, and while their CRD is missing. */
  areGatesRead: boolean;
  rules: Rule[];
  /** In order of precedence. */
  placements: PlacementPolicy[];
  /** By policy id. These change nothing. */
  invalid: Map<string, InvalidPolicy>;
  /** By policy id: the fields that this version does not know. */
  ignoredFields: Map<string, string[]>;
  /** Taint keys for which a toleration is never inherited. */
  guardedKeys: Set<string>;
  grants: MatcherIndex<() => Grant[]>;
  /** For the DaemonSets that tolerate the cloud provider's taint by name. */
  cloudGrants: Grant[];
  targets: MatcherIndex<{ policy: PlacementPolicy; narrowDaemonSets: boolean }>;
  usesNamespaceLabels: boolean;
  /** What a dry run reports is how `switchedOn`, which holds all policies, differs from this set. */
  dryRuns?: { ids: ReadonlySet<string>; switchedOn: PolicySet };
}

function compileAll(parsed: readonly ParsedPolicy[]): PolicySet {
  const valid = parsed.filter(isValid).toSorted((a, b) => compareText(a.name, b.name));
  const declaredGates = valid.filter((policy) => policy.kind === 'StartupGate');
  const { gates, invalid: cyclic } = orderGates(declaredGates);
  const gatesByKey = new Map<string, Gate[]>();
  for (const gate of gates)
    for (const { key } of taintsOf(gate)) gatesByKey.set(key, [...(gatesByKey.get(key) ?? []), gate]);
  const { rules, invalid: clashing } = compileRules(
    parsed.filter(isValid).filter((policy) => policy.kind === 'NodeTaintRule'),
    new Map(declaredGates.map((gate) => [gate.spec.taint.key, policyId(gate)])),
    gates.flatMap(({ spec, agents }) => (spec.agentsTolerate.includes('NodeTaintRule') ? agents : [])),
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

  const grants = compileGrants(gates, rules);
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
    areGatesRead: true,
    rules,
    placements,
    invalid: new Map(invalid.map((policy) => [policyId(policy), policy])),
    ignoredFields: new Map(
      valid.flatMap((each) => (each.ignoredFields ? [[policyId(each), each.ignoredFields]] : [])),
    ),
    guardedKeys: new Set([
      REMEDIATION_TAINT,
      ...SHARED_KEYS,
      ...invalid.flatMap(({ taintKey }) => taintKey ?? []),
      ...declaredGates.map(({ spec }) => spec.taint.key),
    ]),
    grants: new MatcherIndex(grants),
    cloudGrants: compileCloudGrants(gates),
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

/** The set to use when reporting on one policy. */
export function setOf(id: string, policies: PolicySet): PolicySet {
  return policies.dryRuns?.ids.has(id) ? policies.dryRuns.switchedOn : policies;
}

/** The gates in force, and then the dry runs. */
export function allGates({ gates, dryRuns }: PolicySet): Gate[] {
  return [...gates, ...(dryRuns?.switchedOn.gates.filter(({ id }) => dryRuns.ids.has(id)) ?? [])];
}

export function awaits(kind: keyof Evidence, policies: PolicySet): boolean {
  return allGates(policies).some(({ spec }) => spec.waitFor.some((evidence) => evidence[kind]));
}
