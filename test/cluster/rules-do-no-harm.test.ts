import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { pod, rule, taint, term } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { untilSchedulerIsCurrent } from './scheduler.ts';

let cluster;
const statusOf = (name) => cluster.statusOf('NodeTaintRule', name);
const degraded = (name) => cluster.condition('NodeTaintRule', name, 'Degraded');
const run = async (...args) => (await taintkeeper([...args, '--kubeconfig', cluster.kubeconfig])).stdout;
const nodeNamed = (name) => cluster.api.get(paths.nodes({ name }));
async function changeLeader() {
  await cluster.stopReplicas();
  await cluster.startReplica();
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
});
afterEach(() => cluster.kubectl(['delete', 'nodetaintrules,nodes', '--all']));
afterAll(() => cluster?.stop());

test('a label that is gone for a moment evicts nothing, and a new leader keeps the time when that is due', async () => {
  for (const name of ['gap', 'plain']) await cluster.addNode(name, { labels: { avx: '' } });
  const matchFeatures = [term('node.label', 'avx', 'DoesNotExist')];
  await cluster.applyPolicies(rule('avx', ['old:NoExecute'], { matchFeatures, settleTime: '1h' }));
  const record = async () => (await nodeNamed('gap')).metadata.annotations?.['taintkeeper.dev/taints'];
  await cluster.setLabels('gap', { avx: null });
  const { since } = JSON.parse(await until('the record', record)).settling[0];
  await changeLeader();
  await cluster.setLabels('plain', { avx: null, other: '' });
  await expect.poll(() => statusOf('avx')).toMatchObject({ nodesMatched: 2 });
  const due = new Date(Date.parse(since) + 3_600_000).toISOString();
  expect(await run('explain', 'gap')).toContain(`old:NoExecute is due to be added at ${due}`);
  await cluster.setLabels('gap', { avx: '' });
  await expect.poll(record).toBeUndefined();
  expect(await cluster.eventsOf('gap')).not.toContainEqual(expect.stringMatching(/^TaintAdded/));
});

test('a rule that matches every Linux node leaves one, where a new replica starts', async () => {
  const names = Array.from({ length: 20 }, (_, index) => `linux-${index}`);
  await Promise.all(names.map((name) => cluster.addNode(name)));
  const matchFeatures = [term('node.label', 'kubernetes.io/os', 'In', 'linux')];
  await cluster.applyPolicies(rule('all', ['all:NoSchedule'], { matchFeatures }));
  await expect.poll(() => statusOf('all')).toMatchObject({ nodesTainted: 19, nodesWaiting: 1 });
  expect(await degraded('all')).toMatchObject({
    reason: 'LastReplica',
    message: expect.stringContaining('"key":"all"'),
  });
  const left = (await cluster.api.list(paths.nodes())).find(({ spec }) => !spec.taints?.length).metadata.name;

  const replicas = () => cluster.api.list(paths.pods({ namespace: 'taintkeeper' }));
  const earlier = new Set((await replicas()).map(({ metadata }) => metadata.uid));
  await untilSchedulerIsCurrent(cluster, left);
  await cluster.kubectl(['-n', 'taintkeeper', 'scale', 'deployment/taintkeeper', '--replicas=3']);
  await expect
    .poll(async () =>
      (await replicas())
        .filter(({ metadata }) => !earlier.has(metadata.uid))
        .map(({ spec }) => spec.nodeName),
    )
    .toContain(left);
  expect(await run('status')).toContain(`held back on ${left}`);

  await cluster.kubectl(['delete', 'node', left]);
  await expect
    .poll(async () => (await degraded('all')).message)
    .toContain('keeps it off all the remaining nodes');
  await cluster.addNode('next');
  await expect.poll(async () => (await degraded('all')).message).toContain('held back on next');
  expect(await statusOf('all')).toMatchObject({ nodesTainted: 19 });
});

test('IsTrue on a condition is reported in the status and by the commands, and matches nothing', async () => {
  await cluster.addNode('ready');
  const matchFeatures = [term('node.condition', 'Ready', 'IsTrue')];
  await cluster.applyPolicies(rule('never', ['never:NoSchedule'], { matchFeatures }));
  const meant = 'Ready: {op: In, value: ["True"]}';
  expect(await degraded('never')).toMatchObject({
    reason: 'NeverMatches',
    message: expect.stringContaining(meant),
  });
  expect(await cluster.condition('NodeTaintRule', 'never')).toMatchObject({ status: 'True' });
  expect(await statusOf('never')).toMatchObject({ nodesMatched: 0 });
  for (const command of ['status', 'doctor', 'plan']) expect(await run(command)).toContain(meant);
});

const NFD_TAINTS = 'nfd.node.kubernetes.io/taints';

/** nfd-master removes what its annotation lists, by key and effect, and then the annotation in a second write. */
async function nfdLetsGo(name) {
  const listed = (await nodeNamed(name)).metadata.annotations[NFD_TAINTS].split(',').map(taint);
  await cluster.kubectl(['taint', 'node', name, ...listed.map(({ key, effect }) => `${key}:${effect}-`)]);
  await cluster.kubectl(['annotate', 'node', name, `${NFD_TAINTS}-`]);
}

test('moving from NFD as the manual says lets no pending pod onto the reserved node', async () => {
  const [RESERVED, HANDOVER] = ['example.com/gpu=true:NoSchedule', 'example.com/handover:NoSchedule'];
  await cluster.addNode('ordinary');
  const gpu = await cluster.addNode('gpu', {
    labels: { gpu: '' },
    annotations: { [NFD_TAINTS]: RESERVED },
    taints: [taint(RESERVED)],
  });
  await cluster.apply(pod('intruder', { spec: { nodeSelector: { gpu: '' } } }));
  const seen = new Array<number>();
  const stop = cluster.follow(
    paths.nodes(),
    ({ metadata, spec }) => {
      if (metadata.name === 'gpu') seen.push(spec.taints?.length ?? 0);
    },
    { resourceVersion: gpu.metadata.resourceVersion },
  );

  await cluster.applyPolicies(rule('gpu', [RESERVED, HANDOVER], { settleTime: undefined }));
  await expect
    .poll(() => statusOf('gpu'))
    .toMatchObject({ nodesMatched: 1, nodesTainted: 1, nodesInConflict: 1 });
  await nfdLetsGo('gpu');
  await expect.poll(() => statusOf('gpu')).toMatchObject({ nodesInConflict: 0, nodesWaiting: 0 });
  await cluster.applyPolicies(rule('gpu', [RESERVED], { settleTime: undefined }));
  await expect.poll(() => cluster.taintsOf('gpu')).toEqual([RESERVED]);
  await stop();
  expect(Math.min(...seen)).toBe(1);
  expect(await cluster.nodesOf('intruder')).toEqual(['pending']);

  await cluster.kubectl(['delete', 'nodetaintrule', 'gpu']);
  await expect.poll(() => cluster.nodesOf('intruder')).toEqual(['gpu']);
});
