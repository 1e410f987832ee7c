import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { app, daemonSet, gate, gateTaint, placement, pod, taint } from '../builders.ts';
import { kubernetesTool } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { succeed, until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster, viewer;
const run = (...args) => taintkeeper(['explain', ...args, '--kubeconfig', viewer]);
const explain = async (name) => JSON.parse((await run(`pod/${name}`, '-o', 'json')).stdout);
const reasons = async (name) => (await explain(name)).findings.map(({ reason }) => reason);

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
  const resources =
    'pods,nodes,namespaces,daemonsets,leases,mutatingwebhookconfigurations,startupgates,placementpolicies,nodetaintrules,noderemediations';
  for (const command of [
    'serviceaccount reader',
    `clusterrole reader --verb=get,list --resource=${resources}`,
    'clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader',
  ])
    await cluster.kubectl(['create', ...command.split(' ')]);
  viewer = cluster.kubeconfigFor((await cluster.kubectl(['create', 'token', 'reader'])).trim());
  await cluster.addNode('ops-1', { labels: { pool: 'ops' } });
  await cluster.addNode('gpu-1', { taints: [taint('nvidia.com/gpu=true:NoSchedule')] });
  await cluster.apply(pod('operator', { spec: { nodeName: 'ops-1', nodeSelector: { pool: 'ops' } } }));
  await cluster.applyPolicies(
    gate('cni', { tolerate: [app('web'), app('logs')] }),
    placement('ops', { source: { namespace: 'default', ...app('operator') }, targets: [app('web')] }),
  );
  await until('the source', async () => (await cluster.statusOf('PlacementPolicy', 'ops')).sourcePod);
  for (const name of ['worker-1', 'worker-2']) await cluster.addNode(name, { taints: [gateTaint('cni')] });
});
afterAll(() => cluster?.stop());

test('a scheduled pod shows what each policy gave it', async () => {
  await cluster.apply(pod('web'));
  await cluster.podOn('web', 'ops-1');
  expect(await explain('web')).toMatchObject({
    node: 'ops-1',
    given: [
      { policy: 'StartupGate/cni', type: 'toleration' },
      { policy: 'StartupGate/datadog', type: 'toleration' },
      { policy: 'PlacementPolicy/ops', type: 'nodeSelector', key: 'pool', value: 'ops' },
    ],
    findings: [],
  });
  for (const kind of ['po', 'pods'])
    expect((await run(`${kind}/web`)).stdout).toContain('looks no different');
});

test('a pod whose author named its node has not missed the selector', async () => {
  await cluster.apply(pod('pinned', { labels: { app: 'web' }, spec: { nodeName: 'gpu-1' } }));
  expect(await reasons('pinned')).toEqual([]);
});

test("a Pending pod gets each taint with its nodes, and the scheduler's words for the rest", async () => {
  const containers = [{ name: 'main', image: 'main', resources: { requests: { cpu: '64' } } }];
  await cluster.apply(
    pod('train', { spec: { containers, tolerations: [{ key: 'nvidia.com/gpu', value: 'present' }] } }),
  );
  await expect
    .poll(async () => (await explain('train')).findings)
    .toMatchObject([
      { reason: 'PodUnscheduled', nodes: ['ops-1'], message: expect.stringContaining('Insufficient cpu') },
      { nodes: ['worker-1', 'worker-2'], message: expect.stringContaining('StartupGate/cni') },
      { nodes: ['gpu-1'], message: expect.stringContaining('nvidia.com/gpu=present') },
    ]);
});

test("a DaemonSet's pod is judged against its one node", async () => {
  await cluster.apply(
    daemonSet('idle', { spec: { schedulerName: 'absent', nodeSelector: { pool: 'ops' } } }),
  );
  const { metadata } = await until('its pod', async () => (await cluster.pods('idle'))[0]);
  expect((await explain(metadata.name)).findings).toMatchObject([
    { reason: 'PodUnscheduled', nodes: ['ops-1'] },
  ]);
});

test('text from the cluster cannot forge a finding', async () => {
  await cluster.apply(pod('forged', { spec: { schedulerName: 'absent' } }));
  const conditions = [{ type: 'PodScheduled', status: 'False', message: 'x\nProblem: forged\u202E\u009B' }];
  await cluster.api.patch(`${paths.pods({ namespace: 'default', name: 'forged' })}/status`, 'strategic', {
    status: { conditions },
  });
  for (const format of ['text', 'json']) {
    const { stdout } = await run('pod/forged', '-o', format);
    expect(stdout).toContain('Problem: forged');
    expect(stdout).not.toMatch(/^Problem: forged|[\u202E\u009B]/m);
  }
});

test("the namespace is the flag's, then the context's, and a missing pod is bad input", async () => {
  const { name } = (await cluster.ownPod()).metadata;
  const missing = await run(`pod/${name}`);
  expect(missing).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`no pod ${name} in the namespace default`),
  });
  const setNamespace = (namespace) =>
    succeed(kubernetesTool('kubectl'), [
      '--kubeconfig',
      viewer,
      'config',
      'set-context',
      '--current',
      `--namespace=${namespace}`,
    ]);
  await setNamespace('taintkeeper');
  expect(await reasons(name)).toContain('PodIgnored');
  expect((await run('pod/web', '-n', 'default')).code).toBe(0);
  await setNamespace('default');
});

test('what was created while no replica answered is named, and the printed fix mends it', async () => {
  await cluster.stopReplicas();
  await cluster.apply(
    pod('late', { labels: { app: 'web' } }),
    daemonSet('logs', { spec: { nodeSelector: { pool: 'ops' } } }),
  );
  const { name } = (await cluster.podOn('logs', 'ops-1')).metadata;
  await expect.poll(() => cluster.nodesOf('web')).not.toContain('pending');
  expect((await explain('late')).findings).toMatchObject([
    { reason: 'AdmissionMissed', message: expect.stringMatching(/StartupGate\/cni.*nodeSelector pool=ops/) },
  ]);
  expect(await reasons(name)).toEqual(['TemplateMissed', 'AdmissionMissed']);
  const [{ fix }] = (await explain(name)).findings;

  await cluster.startReplica();
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HOME: dirname(cluster.kubeconfig),
    PATH: dirname(kubernetesTool('kubectl')),
  };
  await succeed('/bin/sh', ['-c', fix], { env });
  const old = await until('the old pod to go', async () =>
    (await cluster.pods('logs')).find(({ metadata }) => metadata.deletionTimestamp),
  );
  await cluster.killPod(old);
  expect(await reasons((await cluster.podOn('logs', 'ops-1')).metadata.name)).toEqual([]);
});
