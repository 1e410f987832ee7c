import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mutate } from '../../src/admission/mutate.ts';
import { readReview } from '../../src/admission/review.ts';
import { matches } from '../../src/policy/matcher.ts';
import { covers, hasEntries, policiesLeftOut, wantedEntries } from '../../src/registration/narrowing.ts';
import { CHART_SELECTOR, WIDE_NAME } from '../../src/registration/registration.ts';
import { fewestScopes, MAX_SCOPES, scopesByPolicy } from '../../src/registration/scopes.ts';
import { selects } from '../../src/scheduling/selectors.ts';
import { contextOf } from '../admission/admit.ts';
import { labels, requirements } from '../arbitraries.ts';
import { app, compile, gate, placement, pod, requirement, review, rule } from '../builders.ts';

const NOT_IGNORED = requirement('taintkeeper.dev/ignore', 'NotIn', 'true');
const registrationOf = (fields = {}): any => ({
  metadata: { annotations: { [CHART_SELECTOR]: JSON.stringify({ matchExpressions: [NOT_IGNORED] }) } },
  webhooks: [
    {
      name: WIDE_NAME,
      clientConfig: { caBundle: 'YQ==' },
      rules: [{ resources: ['pods'] }, { resources: ['daemonsets'] }],
      matchConditions: [{ name: CHART_SELECTOR }],
      ...fields,
    },
  ],
});
const scopesOf = (policies) => fewestScopes([...scopesByPolicy(policies).values()].flat());
const narrowed = (registration, policies) => ({
  ...registration,
  webhooks: wantedEntries(registration, scopesOf(policies)),
});
const inUse = ({ webhooks }) => webhooks.filter(({ rules }) => rules);
const timesSent = ({ webhooks }, podLabels, namespaceLabels) =>
  webhooks.filter(
    ({ rules, objectSelector, namespaceSelector }) =>
      rules.some(({ resources }) => resources.includes('pods')) &&
      selects(objectSelector, podLabels) &&
      selects(namespaceSelector, namespaceLabels),
  ).length;
const sends = (registration, podLabels, namespaceLabels) =>
  timesSent(registration, podLabels, namespaceLabels) > 0;

const namespace = fc.constantFrom('one', 'two', 'three');
const selector = fc.oneof(
  fc.record({ matchLabels: labels.filter((each) => Object.keys(each).length > 0) }),
  fc.record({ matchExpressions: requirements }),
);
const matcher = fc.oneof(
  fc.record({ namespace, podSelector: selector }, { requiredKeys: ['podSelector'] }),
  fc.record({ namespace }),
  fc.record({ namespaceSelector: selector, podSelector: selector }, { requiredKeys: ['namespaceSelector'] }),
);
const matchers = fc.array(matcher, { minLength: 1, maxLength: 2 });
const policy = fc.oneof(
  fc.record({ agents: matchers, tolerate: matchers }).map((spec) => [gate, spec]),
  fc
    .record({ namespace, podSelector: selector })
    .map((awaited) => [gate, { agents: undefined, waitFor: [{ pod: awaited }] }]),
  fc.record({ agents: matchers, agentsTolerate: fc.constant(['NodeTaintRule']) }).map((spec) => [gate, spec]),
  fc
    .record({ tolerate: matchers })
    .map((spec) => [(name, all) => rule(name, [`example.com/${name}:NoSchedule`], all), spec]),
  fc.record({ targets: matchers }).map((spec) => [placement, spec]),
);
const policies = fc
  .array(fc.tuple(policy, fc.boolean()), { maxLength: 4 })
  .map((all) => all.map(([[build, spec], dryRun]: any, index) => build(`p${index}`, { ...spec, dryRun })));
const pods = fc.array(fc.tuple(labels, namespace, labels), { minLength: 8, maxLength: 8 });

test('whatever admission would patch or report on, the registration selects', () => {
  const seen = { patched: 0, spared: 0 };
  fc.assert(
    fc.property(policies, pods, (declared, candidates) => {
      const base = contextOf(declared);
      const registration = narrowed(registrationOf(), base.policies);
      for (const [podLabels, name, more] of candidates) {
        const namespaceLabels = { ...more, 'kubernetes.io/metadata.name': name };
        const request: any = readReview(review(pod('p', { namespace: name, labels: podLabels })));
        const { operations, actions } = mutate(request, { ...base, namespaceLabels: () => namespaceLabels });
        const isSent = sends(registration, podLabels, namespaceLabels);
        seen.patched += Number(operations.length > 0);
        seen.spared += Number(!isSent);
        expect(isSent || operations.length + actions.length === 0).toBe(true);
      }
      expect([...scopesByPolicy(base.policies).values()].every((each) => covers(registration, each))).toBe(
        true,
      );
      expect(hasEntries(registration, narrowed(registration, base.policies).webhooks)).toBe(true);
    }),
    { seed: 14, numRuns: 600 },
  );
  expect(Math.min(seen.patched, seen.spared)).toBeGreaterThan(500);
});

test("it selects no pod that no policy picks, nor one that the user's selectors leave out", () => {
  fc.assert(
    fc.property(
      fc.array(matcher, { minLength: 1, maxLength: 8 }),
      selector,
      pods,
      (agents, mine, candidates) => {
        const registration = narrowed(
          registrationOf({ namespaceSelector: mine }),
          compile(gate('g', { agents: agents.slice(0, 1), tolerate: agents })),
        );
        for (const [podLabels, name, more] of candidates) {
          const namespaceLabels = { ...more, 'kubernetes.io/metadata.name': name };
          const isPicked = agents.some((each) =>
            matches(each, { namespace: name, labels: podLabels, namespaceLabels }),
          );
          expect(sends(registration, podLabels, namespaceLabels)).toBe(
            isPicked && selects(mine, namespaceLabels),
          );
          expect(
            sends(registration, { ...podLabels, 'taintkeeper.dev/ignore': 'true' }, namespaceLabels),
          ).toBe(false);
        }
      },
    ),
    { seed: 14, numRuns: 400 },
  );
});

const gates = (count, agent) =>
  compile(...Array.from({ length: count }, (_, at) => gate(`g${at}`, { agents: [agent(at)] })));
const byOwnKey = (at) => ({ podSelector: { matchLabels: { [`key-${at}`]: 'x' } } });

test('matchers that differ in one value share an entry', () => {
  expect(scopesOf(gates(200, (at) => app(`a${at}`)))).toHaveLength(1);
  expect(scopesOf(gates(200, (at) => ({ namespace: `n${at}`, ...app('a') })))).toHaveLength(1);
});

test('past the limit it goes back to the entries that the chart rendered', () => {
  const narrow = narrowed(registrationOf(), gates(MAX_SCOPES, byOwnKey));
  expect(narrow.webhooks).toHaveLength(MAX_SCOPES + 2);
  expect(hasEntries(registrationOf(), inUse(narrowed(narrow, gates(MAX_SCOPES + 1, byOwnKey))))).toBe(true);
});

test('it also goes back where the copies of a large CA bundle would crowd etcd', () => {
  const registration = registrationOf({ clientConfig: { caBundle: 'YWFh'.repeat(25_000) } });
  const narrow = narrowed(registration, gates(2, byOwnKey));
  expect(narrow.webhooks).toHaveLength(4);
  expect(hasEntries(registration, inUse(narrowed(narrow, gates(15, byOwnKey))))).toBe(true);
});

test("without the chart's annotation, as under webhook.scope All, the narrow entries go", () => {
  const some = gates(2, byOwnKey);
  const unmarked = { ...narrowed(registrationOf(), some), metadata: {} };
  expect(hasEntries(registrationOf(), narrowed(unmarked, some).webhooks)).toBe(true);
});

test('a policy is not covered until it has an entry', () => {
  const registration = narrowed(registrationOf(), gates(1, byOwnKey));
  const scopes = scopesByPolicy(gates(2, byOwnKey));
  expect([...scopes.values()].map((each) => covers(registration, each))).toEqual([true, false]);
});

test('a pod that several policies pick by one label each is sent once', () => {
  const team = { namespaceSelector: { matchLabels: { team: 'a' } } };
  const agents = [byOwnKey(0), byOwnKey(1), team, { namespace: 'one', ...app('a') }];
  const registration = narrowed(
    registrationOf(),
    gates(4, (at) => agents[at]),
  );
  const podLabels = { 'key-0': 'x', 'key-1': 'x', ...app('a').podSelector.matchLabels };
  expect(timesSent(registration, podLabels, { team: 'a', 'kubernetes.io/metadata.name': 'one' })).toBe(1);
});

test('a long list of values is not repeated in the other entries', () => {
  const many = gates(1030, (at) => (at < 30 ? byOwnKey(at) : app(`an-application-with-a-long-name-${at}`)));
  expect(narrowed(registrationOf(), many).webhooks).toHaveLength(33);
});

test('with entries lost or in another order, a policy is covered only if its pods are sent', () => {
  const seen = { covered: 0, leftOut: 0 };
  fc.assert(
    fc.property(
      fc.array(matcher, { minLength: 2, maxLength: 6 }),
      fc.nat(),
      pods,
      (targets, lost, candidates) => {
        const compiled = compile(...targets.map((each, at) => placement(`p${at}`, { targets: [each] })));
        const whole = narrowed(registrationOf(), compiled);
        expect(policiesLeftOut({ ...whole, webhooks: whole.webhooks.toReversed() }, compiled)).toEqual([]);
        const webhooks = whole.webhooks.filter(({ name }) => !name.startsWith(`pods-${1 + (lost % 3)}.`));
        const leftOut = policiesLeftOut({ ...whole, webhooks }, compiled);
        seen.leftOut += leftOut.length;
        for (const [podLabels, name, more] of candidates) {
          const namespaceLabels = { ...more, 'kubernetes.io/metadata.name': name };
          const subject = { namespace: name, labels: podLabels, namespaceLabels };
          if (
            !targets.some((each, at) => matches(each, subject) && !leftOut.includes(`PlacementPolicy/p${at}`))
          )
            continue;
          seen.covered++;
          expect(sends({ webhooks }, podLabels, namespaceLabels)).toBe(true);
        }
      },
    ),
    { seed: 14, numRuns: 400 },
  );
  expect(Math.min(seen.covered, seen.leftOut)).toBeGreaterThan(200);
});
