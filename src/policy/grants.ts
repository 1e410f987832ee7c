// The tolerations that gates and rules give, and to whom.
import { compareText, type Taint } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import { tolerationFor, type Need } from '../scheduling/tolerations.ts';
import { admittedAgents } from './agents.ts';
import type { PodMatcher } from './fields.ts';
import type { Gate } from './gate-order.ts';
import { REMEDIATION_TAINT } from './names.ts';
import type { Rule } from './rule-set.ts';
import { NO_GATE, SHARED_TAINTS, taintsOf } from './shared-taint.ts';
import { awaitedPods } from './startup-gate.ts';

/** A toleration that a policy gives to the pods that it picks. */
export interface Grant extends Need {
  taint: Taint;
  policy: string;
  /**
   * Not worth restarting pods for. A DaemonSet gets it when its template changes anyway, or when the taint
   * blocks it.
   */
  isDeferred?: boolean;
  /** For a cloud controller. Only a repair adds it, and only a node that is not initialised calls for one. */
  isForCloudController?: boolean;
  /** From `extraTolerations`: the taint is a pool's, and no policy's. */
  isExtra?: boolean;
}

/** Listed on demand, since listing them for all gates at once is quadratic. */
type Granted = [PodMatcher, () => Grant[]];

/** No taint can have this value, so only a toleration of every value matches it. */
const ANY_VALUE = '*';

const BLOCKING_EFFECTS = ['NoSchedule', 'NoExecute'];

function grant(policy: string, taint: Taint): Grant {
  return { policy, taint, toleration: tolerationFor(taint) };
}

function deferred(each: Grant): Grant {
  return { ...each, isDeferred: true };
}

/** A gate with no value stands for any, which `{key, effect}` does not tolerate. */
function forAnyValue(each: Grant): Grant[] {
  return each.taint.value ? [] : [deferred({ ...each, taint: { ...each.taint, value: ANY_VALUE } })];
}

/** An External gate's key is its agent's, which pools and the agent give any value and effect. */
function forAnyEffect({ policy, taint: { key } }: Grant): Grant[] {
  return BLOCKING_EFFECTS.flatMap((effect) => forAnyValue(grant(policy, { key, effect })));
}

function ofGate(gate: Gate): Grant[] {
  return taintsOf(gate).map((taint) => grant(gate.id, taint));
}

function ofRule({ id, entries }: Rule): Grant[] {
  return entries.flatMap(({ taints }) => taints.map((taint) => grant(id, taint)));
}

function ofOtherKinds({ id, spec }: Gate, rules: readonly Rule[]): Grant[] {
  const remediation = BLOCKING_EFFECTS.map((effect) => grant(id, { key: REMEDIATION_TAINT, effect }));
  return [
    ...(spec.agentsTolerate.includes('NodeTaintRule') ? rules.flatMap(ofRule) : []),
    ...(spec.agentsTolerate.includes('NodeRemediation') ? remediation : []),
  ].map(deferred);
}

/** Spelt in full, since a whitelist does not read an omitted operator as `Equal`. */
function extraGrants({ id, spec }: Gate): Grant[] {
  return spec.extraTolerations.map(({ key = '', operator, value, effect, tolerationSeconds }) => ({
    policy: id,
    isExtra: true,
    // The taint that only a toleration at least as wide as this one tolerates.
    taint: { key, value: operator === 'Exists' ? ANY_VALUE : value, effect: effect ?? '' },
    toleration: {
      ...(key && { key }),
      operator: operator || 'Equal',
      ...(value && { value }),
      ...(effect && { effect }),
      ...(tolerationSeconds !== undefined && { tolerationSeconds }),
    },
  }));
}

/** Other pods with an agent's labels pass the gate, but must not get onto a reserved pool. */
function grantExtras(gate: Gate): Granted[] {
  if (gate.spec.extraTolerations.length === 0) return [];
  const daemons = gate.agents.map((matcher) => ({ ...matcher, isForDaemonSets: true }));
  return grantTo(daemons, () => extraGrants(gate));
}

function grantTo(matchers: readonly PodMatcher[], list: () => Grant[]): Granted[] {
  let listed: Grant[] | undefined;
  const once = (): Grant[] => (listed ??= list());
  return matchers.map((matcher) => [matcher, once]);
}

/** A grant for each of the gates' taints, and deferred grants for the other forms that such a taint can have. */
function gateTaints(gates: readonly Gate[]) {
  // If gates share a taint, the grant is attributed to the first.
  const byTaint = new Map(
    gates
      .toReversed()
      .flatMap(ofGate)
      .map((each) => [formatTaint(each.taint), each]),
  );
  const all = [...byTaint.values()].toSorted((a, b) => compareText(a.policy, b.policy));
  const external = new Set(gates.filter(({ spec }) => spec.removal === 'External').map(({ id }) => id));
  const variants = (each: Grant): Grant[] =>
    external.has(each.policy) ? forAnyEffect(each) : forAnyValue(each);
  return { all, variants };
}

/** What gets a cloud controller past every gate. */
export function compileCloudGrants(gates: readonly Gate[]): Grant[] {
  const { all, variants } = gateTaints(gates);
  // A pool may set the shared taint with no gate, and it stays until the node is initialised.
  const ungated = gates.some(({ isShared }) => isShared)
    ? []
    : SHARED_TAINTS.map((taint) => grant(NO_GATE, taint));
  return [...all, ...all.flatMap(variants), ...ungated]
    .filter(({ taint }) => BLOCKING_EFFECTS.includes(taint.effect))
    .map((each) => ({ ...deferred(each), isForCloudController: true }));
}

function gateGrants(gates: readonly Gate[], rules: readonly Rule[]): Granted[] {
  const { all, variants } = gateTaints(gates);
  return gates.flatMap((gate) => {
    const own = ofGate(gate);
    // Agents pass every other gate too, or two gates could block each other.
    const mayPass = (other: Grant): boolean =>
      other.policy !== gate.id &&
      !gate.earlier.flatMap(taintsOf).some((taint) => sameIdentity(taint, other.taint));
    const forAgents = (): Grant[] => {
      const passed = [...own, ...all.filter(mayPass)];
      return [...passed, ...passed.flatMap(variants), ...ofOtherKinds(gate, rules)];
    };
    return [
      ...grantTo(admittedAgents(gate), forAgents),
      ...grantTo(gate.spec.tolerate, () =>
        forAgents().map((each) => (own.includes(each) ? each : deferred(each))),
      ),
      ...grantTo(awaitedPods(gate.spec), () => forAgents().map(deferred)),
    ];
  });
}

export function compileGrants(gates: readonly Gate[], rules: readonly Rule[]): Granted[] {
  const byName = rules.toSorted((a, b) => compareText(a.name, b.name));
  return [
    ...gateGrants(gates, byName),
    ...gates.flatMap(grantExtras),
    ...byName.flatMap((rule) => grantTo(rule.tolerate, () => ofRule(rule))),
  ];
}
