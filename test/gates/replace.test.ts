import { expect, test } from 'vitest';
import { MAX_POOLS, nextReplacements, verdictOn } from '../../src/gates/replace.ts';
import { NO_HISTORY } from '../../src/gates/state.ts';
import { compile, gate } from '../builders.ts';

const MINUTE = 60_000;
const AT = 100 * MINUTE;
const gateWith = (spec = {}): any => compile(gate('agent', { onTimeout: 'Replace', ...spec })).gates[0];
const GATE = gateWith({ schedulingTimeout: '1m', readinessTimeout: '1m' });
const node = (name, { pool = 'a', at = 0, isDeleting = false, ...marks }: any = {}): any => ({
  name,
  uid: name,
  createdAt: at,
  joinedAt: at,
  isDeleting,
  karpenter: { pool, ...marks },
});
const last = (count, pool = 'a') => ({ pool, nodeUid: 'old', at: AT, count });

function next(stored, stuck, { others = [], after = 0, opened = [], by = GATE }: any = {}) {
  const candidates = stuck.map((each) => ({ node: each, gate: by }));
  const fleet = {
    nodes: [...stuck, ...others],
    candidates,
    openedAt: new Map<string, number>(opened),
    now: AT + after,
  };
  return nextReplacements(stored, fleet).map(({ pool, nodeUid, count }) => `${pool} ${nodeUid} ${count}`);
}

test('each pool replaces its oldest stuck node first', () => {
  expect(next([], [node('x', { at: 2 }), node('y', { at: 1 }), node('z', { pool: 'b', at: 3 })])).toEqual([
    'a y 1',
    'b z 1',
  ]);
});

test('a deletion that has not gone through is counted once', () => {
  expect(next([last(1)], [node('old'), node('x')], { after: 60 * MINUTE })).toEqual(['a old 1']);
});

test('a deleted Node that lingers holds its pool up for 15 minutes', () => {
  const others = [node('old', { isDeleting: true })];
  const stuck = [node('new', { at: AT + 1 })];
  expect(next([last(1)], stuck, { others, after: 14 * MINUTE })).toEqual(['a old 1']);
  expect(next([last(1)], stuck, { others, after: 15 * MINUTE })).toEqual(['a new 2']);
});

test('the next replacement waits for the new node, and for both timeouts if none is launched', () => {
  expect(next([last(1)], [node('x')], { after: MINUTE })).toEqual(['a old 1']);
  expect(next([last(1)], [node('x')], { after: 2 * MINUTE })).toEqual(['a x 2']);
  const others = [node('new', { at: AT + MINUTE })];
  expect(next([last(1)], [node('x')], { others, after: 2 * MINUTE })).toEqual(['a old 1']);
  expect(next([last(1)], [node('x'), ...others], { after: 2 * MINUTE })).toEqual(['a x 2']);
});

test('after three, a pool waits until one of its nodes opens or the gate is edited', () => {
  const resumed = (options) => next([last(3)], [node('x')], { after: 60 * MINUTE, ...options });
  expect(resumed({ opened: [['b', AT + 1]] })).toEqual(['a old 3']);
  expect(resumed({ opened: [['a', AT - 1]] })).toEqual(['a old 3']);
  expect(resumed({ opened: [['a', AT + 1]] })).toEqual(['a x 1']);
  expect(resumed({ by: { ...GATE, changedAt: AT + MINUTE } })).toEqual(['a x 1']);
});

test("a change to the gate's labels is no edit, though a new leader finds a later time on it", () => {
  const resumed = (generation) =>
    next([{ ...last(3), generation: 2 }], [node('x')], {
      after: 60 * MINUTE,
      by: { ...GATE, changedAt: AT + MINUTE, generation },
    });
  expect([resumed(2), resumed(3)]).toEqual([['a old 3'], ['a x 1']]);
});

test('a full record forgets no pool that has nodes, and makes room when one has none', () => {
  const stored = Array.from({ length: MAX_POOLS }, (_, index) => last(3, `pool-${index}`));
  const others = stored.map(({ pool }) => node(pool, { pool }));
  expect(next(stored, [node('x')], { others })).not.toContain('a x 1');
  expect(next(stored, [node('x')], { others: others.slice(1) })).toContain('a x 1');
});

test.each([
  ['Replace', {}],
  [undefined, { gate: gateWith({ onTimeout: 'Keep' }) }],
  ['External', { gate: gateWith({ removal: 'External' }) }],
  ['WasOpen', { current: { phase: 'TimedOut', cause: 'Reboot', history: NO_HISTORY } }],
  ['MayOpen', { checks: undefined }],
  ['MayOpen', { wait: { settledAt: AT } }],
])('only a join that is known to have failed is replaced: %s', (verdict, changes) => {
  const current = { phase: 'TimedOut', cause: 'Join', history: NO_HISTORY };
  const outcome: any = { gate: GATE, current, checks: [], ...changes };
  const cluster: any = { settings: { replaceNodes: true } };
  expect(verdictOn(outcome, node('x'), cluster)).toBe(verdict);
});
