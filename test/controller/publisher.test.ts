import { expect, test } from 'vitest';
import { Publisher } from '../../src/controller/publisher.ts';
import { DEFAULT_SETTINGS } from '../../src/model/view.ts';
import { readKnownGates, readLeaderFindings } from '../../src/state/published.ts';
import { app, compile, gate, gateTaint } from '../builders.ts';

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const NONE = { refusals: [], contests: [], repairs: [], notSelected: [], watches: [] };

function leader(findings = {}) {
  const publisher = new Publisher('me', DEFAULT_SETTINGS);
  publisher.sources = () => ({ ...NONE, ...findings });
  let lease;
  return (policies) => {
    publisher.remember(policies);
    lease = { metadata: { annotations: publisher.annotations(lease)[0] }, spec: { holderIdentity: 'me' } };
    return lease;
  };
}

const bytesOf = (lease, name) => Buffer.byteLength(lease.metadata.annotations[`taintkeeper.dev/${name}`]);

test('of very many gates, one that did not fit is still remembered once it is removed', () => {
  const gates = many(3000, (index) => gate(`g${index}`));
  const renew = leader();
  const first = renew(compile(...gates));
  expect(bytesOf(first, 'gates')).toBeLessThanOrEqual(64 * 1024);
  const listed = new Set(readKnownGates(first).map(({ policy }) => policy));
  const removed = gates.find(({ metadata }) => !listed.has(`StartupGate/${metadata.name}`));
  const rest = compile(...gates.filter((each) => each !== removed));
  const second = renew(rest);
  expect(readKnownGates(second).map(({ taint }) => taint)).toContainEqual(removed.spec.taint);
  expect(renew(rest)).toEqual(second);
});

test("External gates with many agents crowd out no gate's taint, and a small one keeps its agents", () => {
  const agents = many(64, (index) => app(`${'a'.repeat(60)}${index}`));
  const large = many(60, (index) => gate(`g${index}`, { removal: 'External', agents }));
  const lease = leader()(compile(gate('a', { removal: 'External' }), ...large));
  expect(bytesOf(lease, 'gates')).toBeLessThanOrEqual(64 * 1024);
  expect(readKnownGates(lease)).toHaveLength(61);
  expect(readKnownGates(lease)).toContainEqual({
    policy: 'StartupGate/a',
    taint: gateTaint('a'),
    agents: [app('a')],
  });
});

test('long findings are cut short by their bytes, and every kind is still reported', () => {
  const cause = '\u0001語'.repeat(300);
  const refused = many(5000, (index) => ({ key: `example.com/${index}`, operator: 'Exists' }));
  const lease = leader({
    refusals: many(100, (index) => [`n${index}`, cause]),
    repairs: many(100, (index) => ({
      type: 'toleration-forbidden',
      policy: 'p',
      namespace: 'a',
      name: `d${index}`,
      refused,
    })),
    notSelected: many(100, (index) => ({ type: 'not-selected', policy: `p${index}`, cause })),
    watches: [{ type: 'watch-failing', resource: 'nodes', cause: cause.repeat(1000) }],
  })(compile());
  expect(bytesOf(lease, 'findings')).toBeLessThanOrEqual(80 * 1024);
  const { refusals, moreRefusals, repairs, notSelected, watches } = readLeaderFindings(lease);
  expect(refusals.length + moreRefusals).toBe(100);
  for (const list of [refusals, repairs, notSelected, watches]) expect(list).not.toEqual([]);
});

test('a leader that cannot read the cluster says so, across terms, until it can', () => {
  let now = 0;
  const publisher = new Publisher('me', DEFAULT_SETTINGS, () => now);
  const renewAt = (seconds, holderIdentity = 'me') => {
    now = seconds * 1000;
    const [annotations] = publisher.annotations({ metadata: {}, spec: { holderIdentity } } as any);
    return readLeaderFindings({ metadata: { annotations }, spec: { holderIdentity: 'me' } } as any)
      ?.stalledSeconds;
  };
  expect([renewAt(0), renewAt(20), renewAt(40)]).toEqual([undefined, undefined, 40]);
  expect(renewAt(50, 'another')).toBeUndefined();
  expect(renewAt(90)).toBe(40);
  publisher.isWorking = () => true;
  expect(renewAt(92)).toBeUndefined();
});
