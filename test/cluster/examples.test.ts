import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { daemonSet, pod, taint } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { valuesDuring } from '../harness/processes.ts';

let cluster;
const ready = async (app, node) => cluster.setReady(await cluster.podOn(app, node));

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
});
afterEach(() => cluster.kubectl(['delete', 'nodes', '--all']));
afterAll(() => cluster?.stop());

test('Cilium first, and then a security sensor', async () => {
  const cilium = taint('node.cilium.io/agent-not-ready=true:NoExecute');
  await cluster.applyExample('cilium-then-sensor');
  const system = ['cilium', 'kube-proxy'].map((name) =>
    daemonSet(name, {
      namespace: 'kube-system',
      labels: { 'k8s-app': name },
      spec: name === 'kube-proxy' ? { tolerations: [cilium] } : {},
    }),
  );
  const operator = pod('operator', { namespace: 'kube-system', labels: { 'io.cilium/app': 'operator' } });
  await cluster.apply(...system, operator, daemonSet('security-sensor'));
  await cluster.register('node', { taints: [cilium] });
  for (const name of ['cilium', 'kube-proxy', 'operator']) await ready(name, 'node');
  expect(
    await valuesDuring(1000, async () => [
      (await cluster.taintsOf('node')).length,
      await cluster.nodesOf('security-sensor'),
    ]),
  ).toEqual([[2, []]]);
  await cluster.removeTaint('node', cilium.key);
  await ready('security-sensor', 'node');
  await expect.poll(() => cluster.taintsOf('node')).toEqual([]);
  await cluster.kubectl(['delete', 'startupgates', '--all']);
});

test('GPU nodes', async () => {
  await cluster.applyExample('gpu-nodes');
  await cluster.addNamespace('training', { team: 'ml' });
  await cluster.addNode('gpus', { labels: { pool: 'gpu' } });
  await cluster.addNode('plain');
  await cluster.setNodeStatus('gpus', { allocatable: { 'nvidia.com/gpu': '8' } });
  await expect.poll(() => cluster.taintsOf('gpus')).toEqual(['nvidia.com/gpu=present:NoSchedule']);
  const spec = { nodeSelector: { pool: 'gpu' } };
  await cluster.apply(pod('web', { spec }), pod('train', { namespace: 'training', spec }));
  await expect.poll(() => cluster.nodesOf('train')).toEqual(['gpus']);
  expect(await cluster.nodesOf('web')).toEqual(['pending']);
});

test('a node-problem-detector condition', async () => {
  await cluster.applyExample('kernel-deadlock');
  await cluster.kubectl([
    'patch',
    'nodetaintrule',
    'kernel-deadlock',
    '--type=merge',
    '-p',
    '{"spec":{"settleTime":"1s"}}',
  ]);
  for (const name of ['stuck', 'plain']) await cluster.addNode(name);
  const report = (status) =>
    cluster.setNodeStatus('stuck', { conditions: [{ type: 'KernelDeadlock', status }] });
  await report('True');
  await expect.poll(() => cluster.taintsOf('stuck')).toEqual(['example.com/kernel-deadlock:NoExecute']);
  await report('False');
  await expect.poll(() => cluster.taintsOf('stuck')).toEqual([]);
});
