// From policies to the few pairs of selectors that pick every pod which admission could patch.
import { admittedAgents } from '../policy/agents.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { nameLabel } from '../policy/matcher.ts';
import { withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import { awaitedPods } from '../policy/startup-gate.ts';
import { compareText, type Requirement } from '../scheduling/objects.ts';
import { asRequirements, requirementsOf } from '../scheduling/selectors.ts';

/** The pods that meet every requirement. */
export type Scope = Record<'namespace' | 'object', Requirement[]>;

/** The API server tries each entry on every pod. */
export const MAX_SCOPES = 32;
/** As JSON. Every API server keeps the registration in memory, and etcd takes 1.5 MiB. */
const MAX_SIZE = 65_536;

const textOf = (value: unknown): string => JSON.stringify(value);
const byText = (a: unknown, b: unknown): number => compareText(textOf(a), textOf(b));

/** Sorted and without repeats, so that equal lists have equal text. */
export function canonical(requirements: readonly Requirement[]): Requirement[] {
  const all = requirements.map(({ key, operator, values }) => ({
    key,
    operator,
    ...(values?.length ? { values: [...new Set(values)].toSorted(compareText) } : {}),
  }));
  return [...new Map(all.map((each) => [textOf(each), each])).values()].toSorted(byText);
}

/** A selector cannot see a pod's owner. The DaemonSet controller gives each of its pods this label, as StatefulSets' does. */
const DAEMON_POD: Requirement = { key: 'controller-revision-hash', operator: 'Exists' };

function scopeOfMatcher({ namespace, namespaceSelector, podSelector, isForDaemonSets }: PodMatcher): Scope {
  const byName = namespace === undefined ? [] : asRequirements(nameLabel(namespace));
  return {
    namespace: canonical([...byName, ...requirementsOf(namespaceSelector)]),
    object: canonical([...requirementsOf(podSelector), ...(isForDaemonSets ? [DAEMON_POD] : [])]),
  };
}

/** By policy id. A dry run counts, since it reports on the pods that it would patch. */
export function scopesByPolicy(policies: PolicySet): Map<string, Scope[]> {
  const matchers = [withDryRuns(policies), policies].flatMap(({ gates, rules, placements }) => [
    ...gates.map(
      ({ id, spec, agents }) =>
        [id, [...admittedAgents({ agents }), ...spec.tolerate, ...awaitedPods(spec)]] as const,
    ),
    ...rules.map(({ id, tolerate }) => [id, tolerate] as const),
    ...placements.map(({ id, spec }) => [id, spec.targets] as const),
  ]);
  const scopes = new Map<string, Scope[]>();
  for (const [id, each] of matchers) scopes.set(id, [...(scopes.get(id) ?? []), ...each.map(scopeOfMatcher)]);
  return scopes;
}

function implies(stricter: Requirement, looser: Requirement): boolean {
  if (stricter.key !== looser.key || stricter.operator !== looser.operator) return false;
  const [few, many] = looser.operator === 'NotIn' ? [looser, stricter] : [stricter, looser];
  const allowed = new Set(many.values);
  return (few.values ?? []).every((value) => allowed.has(value));
}

/** The requirements of `outer` that some pod of `inner` may fail. */
function unmet(outer: Scope, inner: Scope): { part: keyof Scope; requirement: Requirement }[] {
  return (['namespace', 'object'] as const).flatMap((part) =>
    outer[part]
      .filter((looser) => !inner[part].some((stricter) => implies(stricter, looser)))
      .map((requirement) => ({ part, requirement })),
  );
}

/** True only if `outer` picks every pod of `inner`. It may be false even so, which costs an entry. */
function contains(outer: Scope, inner: Scope): boolean {
  return unmet(outer, inner).length === 0;
}

const OPPOSITE: Record<string, string> = {
  In: 'NotIn',
  NotIn: 'In',
  Exists: 'DoesNotExist',
  DoesNotExist: 'Exists',
};

/** Leaves out the pods that `other` picks. A selector has no "or", so they stay unless one requirement tells them apart. */
function without(scope: Scope, other: Scope): Scope {
  const [only, ...more] = unmet(other, scope);
  const operator = only && OPPOSITE[only.requirement.operator];
  if (!operator || more.length > 0) return scope;
  return { ...scope, [only.part]: [...scope[only.part], { ...only.requirement, operator }] };
}

/**
 * The API server sends a pod once for each entry that selects it. So each scope leaves out the pods of those before it,
 * as far as `without` and the size limit allow. Together they pick the same pods.
 */
export function withoutOverlaps(scopes: readonly Scope[]): readonly Scope[] {
  const length = ({ namespace, object }: Scope): number => namespace.length + object.length;
  const apart: Scope[] = [];
  for (const scope of scopes.toSorted((a, b) => length(a) - length(b)))
    apart.push(apart.reduce(without, scope));
  return textOf(apart).length > MAX_SIZE ? scopes : apart;
}

/** True only if the scopes pick every pod of `needed` between them. They must be in the order of `withoutOverlaps`. */
export function pickAllOf(scopes: readonly Scope[], needed: Scope): boolean {
  let rest = needed;
  for (const scope of scopes) {
    if (contains(scope, rest)) return true;
    rest = without(rest, scope);
  }
  return false;
}

/** Makes one of the scopes that differ only in the values of their last `In`. */
function mergeValues(scopes: readonly Scope[], part: keyof Scope): Scope[] {
  const groups = new Map<string, { scope: Scope; index: number; values: string[] }>();
  const withValues = (scope: Scope, index: number, values: string[]): Scope => ({
    ...scope,
    [part]: scope[part].map((each, at) => (at === index ? { ...each, values } : each)),
  });
  for (const scope of scopes) {
    const index = scope[part].findLastIndex(({ operator }) => operator === 'In');
    const key = textOf(withValues(scope, index, []));
    const group = groups.get(key) ?? { scope, index, values: [] };
    group.values.push(...(scope[part][index]?.values ?? []));
    groups.set(key, group);
  }
  return [...groups.values()].map(({ scope, index, values }) => {
    const merged = withValues(scope, index, values);
    return { ...merged, [part]: canonical(merged[part]) };
  });
}

/** Scopes that pick exactly the same pods. Undefined if that is every pod, or they are past the limits. */
export function fewestScopes(scopes: readonly Scope[]): Scope[] | undefined {
  const merged = mergeValues(mergeValues(scopes, 'object'), 'namespace');
  // Before the comparison of each with each.
  if (textOf(merged).length > MAX_SIZE) return undefined;
  let kept: Scope[] = [];
  for (const scope of merged.toSorted(byText)) {
    if (!kept.some((other) => contains(other, scope)))
      kept = [...kept.filter((other) => !contains(scope, other)), scope];
  }
  const picksAll = kept.some(({ namespace, object }) => namespace.length + object.length === 0);
  return picksAll || kept.length > MAX_SCOPES ? undefined : kept;
}
