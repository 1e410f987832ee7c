// NodeTaintRules, checked against the gates and each other.
import type { Taint } from '../scheduling/objects.ts';
import { formatTaint, sameTaint, taintId } from '../scheduling/taints.ts';
import { compileMatch, featuresNamedBy, type FeatureTest } from './feature-match.ts';
import { mistakesIn, type Mistake } from './feature-mistakes.ts';
import type { PodMatcher } from './fields.ts';
import { policyId } from './kinds.ts';
import { NFD_WORKERS } from './nfd.ts';
import { NODE_FEATURES, type NodeTaintRuleSpec } from './node-taint-rule.ts';
import type { InvalidPolicy, Policy } from './parse.ts';
import type { Problem } from './problems.ts';
import { withPins } from './trust.ts';

export interface Rule {
  id: string;
  name: string;
  spec: NodeTaintRuleSpec;
  /** Undefined for a rule from a file. */
  createdAt: number | undefined;
  mistakes: Mistake[];
  entries: { name: string; taints: Taint[]; test: FeatureTest }[];
  /** The names of the features that it reads, in lower case. */
  features: string[];
  /** The spec's `tolerate`, and NFD's workers if the rule depends on them. */
  tolerate: PodMatcher[];
  /** The agents of the gates whose `agentsTolerate` names rules. */
  agents: readonly PodMatcher[];
}

export function readsNodeFeatures(features: readonly string[]): boolean {
  return features.some((name) => !NODE_FEATURES.some((builtIn) => builtIn === name));
}

export function toleratedBy({ tolerate, rules }: NodeTaintRuleSpec): PodMatcher[] {
  return [...tolerate, ...(readsNodeFeatures(rules.flatMap(featuresNamedBy)) ? NFD_WORKERS : [])];
}

type Named = Map<string, { taint: Taint; by: string }>;

/** Returns the first clash, or else the taints that the policy names. */
function checkTaints(
  policy: Policy<'NodeTaintRule'>,
  gateKeys: ReadonlyMap<string, string>,
  taken: Named,
): Problem | Named {
  const named: Named = new Map();
  for (const [ruleIndex, { name, taints }] of policy.spec.rules.entries()) {
    const rule = `rule ${JSON.stringify(name)}`;
    for (const [index, taint] of taints.entries()) {
      const path = ['spec', 'rules', ruleIndex, 'taints', index];
      const gate = gateKeys.get(taint.key);
      if (gate) return { path, message: `${taint.key} is the taint of ${gate} (${rule})` };
      const other = taken.get(taintId(taint)) ?? named.get(taintId(taint));
      if (other && !sameTaint(other.taint, taint))
        return {
          path,
          message: `${other.by} sets ${formatTaint(other.taint)}, with another value (${rule})`,
        };
      named.set(taintId(taint), { taint, by: `${rule} of ${policyId(policy)}` });
    }
  }
  return named;
}

/** Of two policies that clash, the one that comes first stays in force. */
export function compileRules(
  policies: readonly Policy<'NodeTaintRule'>[],
  gateKeys: ReadonlyMap<string, string>,
  agents: readonly PodMatcher[],
): { rules: Rule[]; invalid: InvalidPolicy[] } {
  const rules: Rule[] = [];
  const invalid: InvalidPolicy[] = [];
  const taken: Named = new Map();
  for (const policy of policies) {
    const { kind, name, spec } = policy;
    const checked = checkTaints(policy, gateKeys, taken);
    if ('message' in checked) {
      invalid.push({ kind, name, problem: checked });
      continue;
    }
    for (const [id, each] of checked) taken.set(id, each);
    const features = [...new Set(spec.rules.flatMap(featuresNamedBy))];
    rules.push({
      id: policyId(policy),
      name,
      spec,
      createdAt: policy.createdAt,
      mistakes: mistakesIn(spec),
      entries: spec.rules.map((each) => ({ name: each.name, taints: each.taints, test: compileMatch(each) })),
      features,
      agents,
      tolerate: withPins(toleratedBy(spec), policy.pins),
    });
  }
  return { rules, invalid };
}
