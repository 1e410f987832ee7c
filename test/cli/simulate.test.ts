import { expect, test } from 'vitest';
import { daemonSet, DATADOG_TAINT, gate, gateTaint, pod, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { taintkeeper } from '../harness/program.ts';

async function simulate(items, ...flags) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  return JSON.parse((await taintkeeper(['simulate', '-', '-o', 'json', ...flags], { input })).stdout).groups;
}
const asking = (requests) => ({ containers: [{ name: 'main', resources: { requests } }] });

test('passing taints are dropped by key before DaemonSets are fitted', async () => {
  const dropped = {
    'ToBeDeletedByClusterAutoscaler=1:NoSchedule': "the autoscaler's own",
    'node.kubernetes.io/not-ready:NoSchedule': 'node condition',
    'ignore-taint.cluster-autoscaler.kubernetes.io/a:NoExecute': 'startup taint',
    'start:NoSchedule': 'startup taint',
    'ignore:NoSchedule': 'startup taint',
    'boot.example.com/x:NoSchedule': 'startup taint',
    'status-taint.cluster-autoscaler.kubernetes.io/a:NoSchedule': 'status taint',
    'status:NoSchedule': 'status taint',
  };
  const pool = taint('pool=a:NoSchedule');
  const [group] = await simulate(
    [
      nodeManifest('n', { taints: [pool, ...Object.keys(dropped).map(taint)] }),
      daemonSet('in', { spec: { tolerations: [pool] } }),
      daemonSet('out'),
    ],
    ...'--template --startup-taint=start --ignore-taint=ignore --startup-taint-prefix=boot. --status-taint=status'.split(
      ' ',
    ),
  );
  expect(group).toMatchObject({ name: 'n', taints: [pool], daemonSets: ['default/in'], warnings: [] });
  expect(group.droppedTaints.map(({ reason }) => reason)).toEqual(Object.values(dropped));
  expect(group.excludedDaemonSets).toEqual([
    { name: 'default/out', reason: 'it does not tolerate pool=a:NoSchedule' },
  ]);
});

test('a running node keeps its daemon and mirror pods, and gains a missing DaemonSet only if forced or critical', async () => {
  const onNode = (name, metadata) =>
    pod(name, { metadata, spec: { nodeName: 'n', ...asking({ cpu: 0.5, memory: '1Gi' }) } });
  const ownedBy = (name) => ({ ownerReferences: [{ kind: 'DaemonSet', name }] });
  const critical = { priorityClassName: 'system-node-critical' };
  const items = [
    nodeManifest('n'),
    ...['running', 'leaving'].map((name) => daemonSet(name)),
    daemonSet('critical', { spec: critical }),
    daemonSet('polite', { spec: { ...critical, preemptionPolicy: 'Never' } }),
    onNode('running-x', ownedBy('running')),
    onNode('leaving-x', { ...ownedBy('leaving'), deletionTimestamp: '2030-01-01T00:00:00Z' }),
    onNode('static', { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
    onNode('web', {}),
  ];
  expect((await simulate(items))[0]).toMatchObject({
    daemonSets: ['default/critical', 'default/running'],
    requests: { cpu: '1', memory: '2Gi', pods: '3' },
    remaining: { cpu: '7', memory: '30Gi', pods: '107' },
  });
  expect((await simulate(items, '--force-ds'))[0].daemonSets).toHaveLength(4);
});

test("groups are found by label, and a gate's or remediation's taint on any of their nodes is warned of", async () => {
  const inPool = (name, taints, zone) =>
    nodeManifest(name, { labels: { 'cloud.google.com/gke-nodepool': 'pool', zone }, taints });
  const nodes = [
    inPool('a', [], 'x'),
    inPool('b', [DATADOG_TAINT, gateTaint('g'), taint('taintkeeper.dev/remediation:NoExecute')], 'y'),
  ];
  const flagsIn = ([group]) => group.warnings.map((text) => text.split(' ').at(-1));
  const STATUS = '--status-taint=taintkeeper.dev/remediation';
  expect(flagsIn(await simulate(nodes))).toEqual([`--startup-taint=${DATADOG_TAINT.key}`, STATUS]);
  expect(flagsIn(await simulate([...nodes, gate('g')], STATUS))).toEqual(['--startup-taint=example.com/g']);
  expect((await simulate(nodes, '--group-by=zone')).map(({ name }) => name)).toEqual(['x', 'y']);
});

test('a bad quantity is refused with its place', async () => {
  const input =
    'apiVersion: v1\nkind: Node\nmetadata: {name: n1}\nstatus:\n  allocatable:\n    memory: 4GB\n';
  expect(await taintkeeper(['simulate', '-'], { input })).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/stdin:6.*memory: must be a quantity/),
  });
});

const run = (items, ...flags) =>
  taintkeeper(['simulate', '-', ...flags], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });

test("a pod annotated as a DaemonSet's takes its share of a new node", async () => {
  const annotated = (name, value) =>
    pod(name, {
      metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/daemonset-pod': value } },
      spec: { nodeName: 'n', ...asking({ cpu: 1 }) },
    });
  const node = nodeManifest('n', { status: { allocatable: { cpu: '4' } } });
  const [group] = await simulate([node, annotated('yes', 'true'), annotated('no', 'false')]);
  expect(group).toMatchObject({ daemonPods: ['default/yes'], remaining: { cpu: '3' } });
});

test.each([
  ['1.32', []],
  ['v1.33.0', ['default/critical']],
])('under version %s the missing critical DaemonSets that count are %j', async (version, expected) => {
  const items = [
    nodeManifest('n'),
    daemonSet('critical', { spec: { priorityClassName: 'system-node-critical' } }),
  ];
  expect((await simulate(items, '--autoscaler-version', version))[0].daemonSets).toEqual(expected);
});

test.each([
  [['--autoscaler-version=1.35', '--startup-taint-prefix=a'], /only from 1\.36/],
  [['--autoscaler-version=new'], /such as 1\.33/],
])('%j is refused', async (flags, message) => {
  expect(await run([nodeManifest('n')], ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test('a node that is being deleted, or has only just become Ready, is not copied', async () => {
  const readyFor = (name, seconds, taints: any[] = []): any => {
    const lastTransitionTime = new Date(Date.now() - seconds * 1000).toISOString();
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime }];
    return nodeManifest(name, { labels: { agentpool: 'p' }, taints, status: { conditions } });
  };
  const deleted = readyFor('a', 600);
  deleted.metadata.deletionTimestamp = '2020-01-01T00:00:00Z';
  const scaledDown = readyFor('b', 600, [taint('ToBeDeletedByClusterAutoscaler=1:NoSchedule')]);
  expect((await simulate([deleted, scaledDown, readyFor('c', 0), readyFor('d', 61)]))[0].node).toBe('d');
});

test.each([
  [4, 8, 1],
  [9, 20, 0],
  [3, 3, 0],
])(
  'startup taints on %i of %i nodes give %i warnings that the autoscaler stops',
  async (tainted, total, count) => {
    const nodes = Array.from({ length: total }, (_, index) =>
      nodeManifest(`n${index}`, { taints: index < tainted ? [taint('start:NoSchedule')] : [] }),
    );
    const { stdout } = await run(nodes, '--startup-taint=start', '-o', 'json');
    expect(JSON.parse(stdout).warnings).toHaveLength(count);
  },
);

test("it warns of a gate's key as a status taint, and of one group that is wholly closed", async () => {
  const { key } = gateTaint('cni');
  const nodes = (length, agentpool, taints) =>
    Array.from({ length }, (_, at) => nodeManifest(`${agentpool}-${at}`, { labels: { agentpool }, taints }));
  const items = [gate('cni'), ...nodes(4, 'closed', [gateTaint('cni')]), ...nodes(74, 'open', [])];
  const warnings = async (flag) => (await simulate(items, flag)).map((group) => group.warnings);
  expect(await warnings(`--status-taint=${key}`)).toEqual([
    [expect.stringContaining('10 nodes for one pod')],
    [],
  ]);
  expect(await warnings(`--startup-taint=${key}`)).toEqual([
    [expect.stringMatching(/4 of 4 nodes.*stops scaling this group/)],
    [],
  ]);
});

test('a DaemonSet that its RuntimeClass keeps off is counted as the autoscaler counts it, with a warning', async () => {
  const runtimeClass = {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'sandboxed' },
    scheduling: { nodeSelector: { pool: 'sandbox' } },
  };
  const [group] = await simulate(
    [nodeManifest('n'), runtimeClass, daemonSet('d', { spec: { runtimeClassName: 'sandboxed' } })],
    '--template',
  );
  expect(group).toMatchObject({
    daemonSets: ['default/d'],
    warnings: [expect.stringContaining('its RuntimeClass')],
  });
});
