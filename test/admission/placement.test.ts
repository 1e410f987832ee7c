import { expect, test } from 'vitest';
import {
  affinity,
  app,
  daemonSet,
  gate,
  gateTaint,
  placement,
  pod,
  requirement,
  workload,
} from '../builders.ts';
import { admit, ON_POOL, POOL_TOLERATION, contextOf } from './admit.ts';

const context = contextOf([placement('p')]);
const narrowing = [placement('p', { targets: [{ namespace: 'default', narrowDaemonSets: true }] })];

test('a target inherits the selector and tolerations; the source and an opted-out pod do not', () => {
  expect(admit(pod('helper'), context).spec).toMatchObject(ON_POOL);
  expect(admit(pod('operator'), context).patch).toEqual([]);
  expect(admit(pod('helper', { labels: { 'taintkeeper.dev/inherit': 'false' } }), context).patch).toEqual([]);
});

test.each([
  ['nodeName', pod('p', { spec: { nodeName: 'n' } })],
  ['a hostname selector', pod('p', { spec: { nodeSelector: { 'kubernetes.io/hostname': 'n' } } })],
  [
    'a name affinity',
    pod('p', { spec: { affinity: affinity({ matchFields: [requirement('metadata.name', 'In', 'n')] }) } }),
  ],
  ['a DaemonSet owner', pod('p', { metadata: { ownerReferences: [{ kind: 'DaemonSet' }] } })],
  ['being a DaemonSet', daemonSet('d')],
])('a workload tied to its nodes by %s gets tolerations only', (_, object) => {
  const { spec } = admit(object, context);
  expect(spec.tolerations).toEqual([POOL_TOLERATION]);
  expect(spec.nodeSelector?.pool).toBeUndefined();
});

test.each([
  [{ nodeSelector: { pool: 'mine' } }, 'the workload sets "mine"'],
  [{ affinity: affinity([requirement('pool', 'NotIn', 'ops')]) }, 'node affinity contradicts it'],
])("the author's %j wins, with a warning", (spec, warning) => {
  const answer = admit(pod('p', { spec }), context);
  expect(answer.spec.nodeSelector?.pool).not.toBe('ops');
  expect(answer.warnings).toEqual([expect.stringContaining(warning)]);
});

test('automatic, keyless, gate and remediation tolerations are not inherited', () => {
  const tolerations = [
    { key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 },
    { key: 'node.kubernetes.io/disk-pressure', operator: 'Exists', effect: 'NoSchedule' },
    { operator: 'Exists' },
    gateTaint('g'),
    { key: 'taintkeeper.dev/remediation', operator: 'Exists' },
    POOL_TOLERATION,
  ];
  const daemon = contextOf(
    [placement('p'), gate('g')],
    { tolerations },
    { ownerReferences: [{ kind: 'DaemonSet' }] },
  );
  expect(admit(pod('helper'), daemon).spec.tolerations).toEqual([POOL_TOLERATION]);
});

test('one policy applies, whole: the highest priority, then the first by name', () => {
  const policies = [
    placement('a'),
    placement('c', { priority: 1 }),
    placement('b', { priority: 1, inherit: ['tolerations'] }),
  ];
  expect(admit(pod('helper'), contextOf(policies)).actions).toEqual([
    {
      policy: 'PlacementPolicy/b',
      type: 'toleration',
      toleration: expect.objectContaining({ key: 'dedicated' }),
    },
  ]);
});

test("required affinity is ANDed with the workload's own", () => {
  const [zone, x, y] = [
    requirement('zone', 'In', 'z'),
    requirement('x', 'Exists'),
    requirement('y', 'Exists'),
  ];
  const source = contextOf([placement('p', { inherit: ['nodeAffinity'] })], { affinity: affinity([x], [y]) });
  const { spec } = admit(pod('helper', { spec: { affinity: affinity([zone]) } }), source);
  expect(spec.affinity).toEqual(affinity([zone, x], [zone, y]));
});

test('with no source ever seen, the workload is unchanged, with a warning', () => {
  expect(admit(pod('helper'), contextOf([placement('p', { source: app('absent') })]))).toMatchObject({
    patch: [],
    warnings: [expect.stringContaining('has not been seen')],
  });
});

test.each(['DaemonSet', 'Deployment'])(
  "a %s's next update replaces what it inherited, and keeps its own",
  (kind) => {
    const { result } = admit(
      workload(kind, 'w', { spec: { nodeSelector: { os: 'linux' } } }),
      contextOf(narrowing),
    );
    expect(result.spec.template.spec.nodeSelector).toEqual({ os: 'linux', pool: 'ops' });
    const moved = contextOf(narrowing, { nodeSelector: { tier: 'new' } });
    expect(admit(result, moved, { operation: 'UPDATE' }).spec.nodeSelector).toEqual({
      os: 'linux',
      tier: 'new',
    });
  },
);
