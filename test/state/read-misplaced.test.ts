import { expect, test } from 'vitest';
import { misplacedFindings } from '../../src/diagnosis/misplaced.ts';
import { describe } from '../../src/diagnosis/wording/table.ts';
import { resourceOf } from '../../src/kube/paths.ts';
import { readMisplaced } from '../../src/state/read-misplaced.ts';
import { affinity, compile, placement, pod, requirement, workload } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name, uid: name, controller: true }] });
const podOf = (kind, name, spec = {}, suffix = '0') =>
  pod(`${name}-${suffix}`, { metadata: ownedBy(kind, name), spec: { nodeName: 'general', ...spec } });

function controller(kind, name, { own = {}, metadata = {}, ...options }: any = {}) {
  const made = workload(kind, name, { ...options, metadata: { uid: name, ...metadata } });
  return { ...made, spec: { ...made.spec, ...own }, status: { replicas: 1 } };
}

/** The Deployment `web` with one pod on the node `general`. */
const deployment = (options = {}, podSpec = {}) => [
  controller('Deployment', 'web', options),
  controller('ReplicaSet', 'web-abc', { metadata: ownedBy('Deployment', 'web') }),
  podOf('ReplicaSet', 'web-abc', podSpec),
];

async function examine(
  objects,
  { spec = {}, source = { nodeSelector: { pool: 'ops' } }, webhook = {}, taints = [] }: any = {},
) {
  const scene = newScene();
  scene.addNode('general', [], { pool: 'general', disk: 'hdd' });
  scene.addNode('ops', taints, { pool: 'ops' });
  const policies = compile(placement('ops', spec));
  const context = {
    policies,
    ownPods: undefined,
    sourceOf: () => ({ pod: 'default/operator', placement: source }),
    namespaceLabels: () => ({}),
  };
  const reader: any = {
    list: async (path, keep) =>
      objects
        .filter(({ kind }) => `${kind.toLowerCase()}s` === resourceOf(path))
        .map(keep)
        .filter(Boolean),
  };
  const webhooks = [{ registration: 'taintkeeper', resources: ['pods', 'daemonsets'], ...webhook }];
  const workloads = await readMisplaced(reader, scene.listed(), { context, webhooks });
  return misplacedFindings(workloads).map(describe)[0];
}

const RESTART = 'kubectl -n default rollout restart deployment/web';
const NARROWING = { spec: { targets: [{ namespace: 'default', narrowDaemonSets: true }] } };

test.each([
  ['was created before the placement', {}, undefined],
  ['has what an earlier source handed on', { nodeSelector: { pool: 'general' } }, undefined],
  [
    'misses an inherited affinity',
    {},
    { nodeAffinity: [{ matchExpressions: [requirement('pool', 'In', 'ops')] }] },
  ],
])("a Deployment's pod that %s is moved by a restart", async (_, podSpec, source) => {
  expect(
    await examine(deployment({}, podSpec), { source, spec: { inherit: ['nodeSelector', 'nodeAffinity'] } }),
  ).toMatchObject({
    severity: 'note',
    message: expect.stringContaining('1 running pod '),
    fix: RESTART,
  });
});

test.each([
  ['is on a suitable node by chance', deployment({}, { nodeName: 'ops' }), {}],
  ['has no node yet', deployment({}, { nodeName: undefined }), {}],
  ['has its own value for the key', deployment({ spec: { nodeSelector: { pool: 'general' } } }), {}],
  [
    'has an affinity against it',
    deployment({ spec: { affinity: affinity([requirement('pool', 'NotIn', 'ops')]) } }),
    {},
  ],
  ['names its node', deployment({ spec: { nodeName: 'general' } }), {}],
  ['opts out', deployment({ labels: { 'taintkeeper.dev/inherit': 'false' } }), {}],
  [
    'is never sent to the webhook',
    deployment(),
    { webhook: { namespaceSelector: { matchLabels: { a: 'b' } } } },
  ],
  ['inherits only tolerations', deployment(), { spec: { inherit: ['tolerations'] } }],
  [
    'is of a DaemonSet that is not narrowed',
    [controller('DaemonSet', 'logs'), podOf('DaemonSet', 'logs')],
    {},
  ],
])('a pod that %s is not counted', async (_, objects, options) => {
  expect(await examine(objects, options)).toBeUndefined();
});

const withPod = (kind, options) => [controller(kind, 'db', options), podOf(kind, 'db')];
const ON_DELETE = { updateStrategy: { type: 'OnDelete' } };

test.each([
  ['OnDelete', withPod('StatefulSet', { own: ON_DELETE }), {}],
  ['partition', withPod('StatefulSet', { own: { updateStrategy: { rollingUpdate: { partition: 2 } } } }), {}],
  ['paused', deployment({ own: { paused: true } }), {}],
  ['all its pods at once', deployment({ own: { strategy: { type: 'Recreate' } } }), {}],
  ['cannot restart this kind', withPod('ReplicaSet', { metadata: ownedBy('Rollout', 'canary') }), {}],
  ['unasked', withPod('DaemonSet', { own: ON_DELETE, metadata: ownedBy('ClusterPolicy', 'gpu') }), NARROWING],
  ['Let it finish', [podOf('Job', 'backup')], {}],
  ['from its manifest', [pod('bare', { spec: { nodeName: 'general' } })], {}],
  ['stay Pending', deployment({ spec: { nodeSelector: { disk: 'hdd' } } }), {}],
  ['stay Pending', deployment(), { taints: ['node.kubernetes.io/unschedulable:NoSchedule'] }],
  ['stay Pending', deployment(), { taints: ['node.kubernetes.io/unreachable:NoSchedule'] }],
  ['dry run', deployment(), { spec: { dryRun: true } }],
  ['x.u000arm -rf', [podOf('Thing', 'x\nrm -rf /')], {}],
])(
  'where a restart is no cure, one comment says so and nothing can be run: %s',
  async (text, objects, options) => {
    expect((await examine(objects, options)).fix.split('\n')).toEqual([
      expect.stringMatching(`^# .*${text}`),
    ]);
  },
);

test("a DaemonSet's restart is printed though its nodes are cordoned, since its pods tolerate that", async () => {
  const taints = ['node.kubernetes.io/unschedulable:NoSchedule'];
  const { fix } = await examine(withPod('DaemonSet', {}), { ...NARROWING, taints });
  expect(fix).toBe('kubectl -n default rollout restart daemonset/db');
});

test('thousands of pods give a few lines, the largest workloads first', async () => {
  const objects = Array.from({ length: 1000 }, (_, index) => [
    controller('StatefulSet', `db-${index}`),
    podOf('StatefulSet', `db-${index}`),
    pod(`bare-${index}`, { spec: { nodeName: 'general' } }),
  ]).flat();
  const { message, fix } = await examine([...objects, podOf('StatefulSet', 'db-999', {}, '1')]);
  expect(message).toContain('2001 running pods');
  expect(fix.split('\n')).toHaveLength(13);
  expect(fix).toMatch(/^#.*volumes.*\n.*statefulset\/db-999\n[^]*bare-0 and 999 more[^]*990 more workloads/);
});
