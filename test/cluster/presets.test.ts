import { resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { PRESETS as ALL_PRESETS, type PresetName } from '../../src/policy/presets.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { DATADOG_TAINT, taint } from '../builders.ts';
import { kubernetesMinor } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { HAS_GPU, startStandIns, workloadOf } from './agent-stand-ins.ts';

/** Before 1.34 the API server serves no ResourceSlices by default. node-life.test.ts has that case. */
const PRESETS =
  kubernetesMinor() < 34 ? ALL_PRESETS.filter(({ name }) => name !== 'nvidia-dra-driver') : ALL_PRESETS;
const FIXTURES = resolve(import.meta.dirname, '../fixtures/agents');
const AGENTS: Record<PresetName, string> = {
  'aws-ebs-csi': 'ebs-csi-node',
  'aws-efs-csi': 'efs-csi-node',
  cilium: 'cilium',
  'crowdstrike-falcon': 'falcon-sensor',
  datadog: 'datadog',
  'datadog-csi': 'datadog-csi-driver-node-server',
  'fluent-bit': 'fluent-bit',
  'istio-cni': 'istio-cni-node',
  'nvidia-dra-driver': 'nvidia-dra-driver-kubelet-plugin',
  'nvidia-gpu-operator': 'nvidia-device-plugin-daemonset',
};
const GPU = { [HAS_GPU]: 'true' };
/** As pools set them. Cilium's has a value, and the EBS driver's another effect than its preset. */
const POOL_TAINTS = [
  taint('node.cilium.io/agent-not-ready=true:NoExecute'),
  taint('ebs.csi.aws.com/agent-not-ready:NoSchedule'),
  ...PRESETS.map(({ spec }) => spec.taint),
].filter(({ key }, index, all) => all.findIndex((each) => each.key === key) === index);

let cluster;
let standIns;
const podsOf = async (workload) =>
  (await cluster.api.list(paths.pods())).filter((pod) => workloadOf(pod) === workload);
const nodesOf = async (workload) => (await podsOf(workload)).flatMap(({ spec }) => spec.nodeName ?? []);

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ presets: PRESETS.map(({ name }) => name) });
  await cluster.startReplica();
  await cluster.kubectl(['apply', '-f', FIXTURES]);
  standIns = startStandIns(cluster);
});
afterAll(async () => {
  await standIns?.stop();
  await cluster?.stop();
});

test("a cluster's only node opens from behind every preset, with all that the agents need starting there", async () => {
  await cluster.addNode('first', { labels: GPU, taints: POOL_TAINTS });
  await expect.poll(() => cluster.taintsOf('first')).toEqual([]);
});

test.concurrent.for(PRESETS)(
  '$name: a new node waits for its agent, and then opens',
  async ({ name, spec }) => {
    standIns.held.set(name, AGENTS[name]);
    const taints = 'taintNewNodes' in spec ? [] : [spec.taint];
    await cluster.addNode(name, { labels: name.startsWith('nvidia-') ? GPU : {}, taints });
    await until(`its agent on ${name}`, async () => (await nodesOf(AGENTS[name])).includes(name));
    const isShut = async () => (await cluster.taintsOf(name)).includes(formatTaint(spec.taint));
    expect(await valuesDuring(1500, isShut)).toEqual([true]);
    standIns.held.delete(name);
    await until(`${name} to open`, async () => (await cluster.taintsOf(name)).length === 0, 30_000);
  },
);

test('a Windows node waits only for the agents that run there', async () => {
  const os = 'node.kubernetes.io/os=windows:NoSchedule';
  const others = [os, 'ebs.csi.aws.com/agent-not-ready:NoExecute', 'cni.istio.io/not-ready:NoSchedule'];
  const taints = [DATADOG_TAINT, ...others.map(taint)];
  await cluster.addNode('windows', { labels: { 'kubernetes.io/os': 'windows' }, taints });
  await expect.poll(() => cluster.taintsOf('windows')).toEqual([os]);
});

test('in that mixed fleet no gate is degraded, and no node counts as uncovered', async () => {
  const health = async ({ name }) => [
    name,
    (await cluster.condition('StartupGate', name, 'Degraded'))?.status,
    (await cluster.statusOf('StartupGate', name)).nodesUncovered,
  ];
  await expect
    .poll(() => Promise.all(PRESETS.map(health)))
    .toEqual(PRESETS.map(({ name }) => [name, 'False', 0]));
});

test("with every node lost, taintkeeper's included, new ones open once Cilium's operator has tolerations of its own", async () => {
  await cluster.stopReplicas();
  await cluster.api.delete(paths.nodes());
  const namespaces = new Set(
    (await cluster.api.list(paths.pods())).map(({ metadata }) => metadata.namespace),
  );
  for (const namespace of namespaces)
    await cluster.api.delete(paths.pods({ namespace: String(namespace) }), {
      query: { gracePeriodSeconds: '0' },
    });
  const general = POOL_TAINTS.filter(({ key }) => !key.includes('nvidia'));
  await cluster.addNode('general', { taints: general });
  await cluster.addNode('gpu', { labels: GPU, taints: POOL_TAINTS });
  await until("taintkeeper's pod to be bound", async () => (await nodesOf('taintkeeper')).length > 0);
  expect(await valuesDuring(1000, () => nodesOf('cilium-operator'))).toEqual([[]]);

  const patch = JSON.stringify({ spec: { template: { spec: { tolerations: [{ operator: 'Exists' }] } } } });
  await cluster.kubectl(['patch', '-n', 'kube-system', 'deployment/cilium-operator', '-p', patch]);
  await until("taintkeeper's pod to run", async () =>
    (await podsOf('taintkeeper')).some(({ status }) => status.phase === 'Running'),
  );
  await cluster.startReplica();
  await expect.poll(() => cluster.taintsOf('general')).toEqual([]);
  await expect.poll(() => cluster.taintsOf('gpu')).toEqual([]);
});
