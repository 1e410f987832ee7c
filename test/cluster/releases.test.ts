// Which release acts, and what the commands take for it while a tenant with the stock `edit` role forges its objects.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, DATADOG_AGENT, gate, pod, review, rule, taint } from '../builders.ts';
import { CHART, NAMESPACE, startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { patchOf, send, startServe, taintkeeper } from '../harness/program.ts';

const OWN = { 'app.kubernetes.io/name': 'taintkeeper', 'app.kubernetes.io/instance': 'taintkeeper' };
const POOL = 'pool=a:NoSchedule';

let cluster, second, viewer;
const asTenant = (...items) =>
  cluster.kubectl(['--as=tenant', '-n', 'shop', 'apply', '-f', '-'], {
    apiVersion: 'v1',
    kind: 'List',
    items,
  });
const kubeconfigOf = async (namespace, account) =>
  cluster.kubeconfigFor((await cluster.kubectl(['create', 'token', account, '-n', namespace])).trim());
const view = (...args) => taintkeeper([...args, '--kubeconfig', viewer]);
async function patchOfSecond(labels) {
  const { data } = await cluster.api.get(paths.secrets({ namespace: NAMESPACE, name: 'a-taintkeeper-tls' }));
  const tls = { ca: Buffer.from(data['ca.crt'], 'base64'), servername: `a-taintkeeper.${NAMESPACE}.svc` };
  return patchOf(await send(second.port, { ...tls, body: review(pod('agent', { labels })) }));
}
const deployment = (name, labels, container) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name },
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } },
  },
});

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.addNamespace('shop');
  for (const line of [
    'create rolebinding tenant -n shop --clusterrole=edit --user=tenant',
    'create clusterrolebinding on-call --clusterrole=taintkeeper-viewer --serviceaccount=default:default',
  ])
    await cluster.kubectl(line.split(' '));
  viewer = await kubeconfigOf('default', 'default');
  await cluster.addNode('pooled', { taints: [taint(POOL)] });
  const { uid } = (await cluster.getNode('pooled')).metadata;
  const record = {
    version: 1,
    taints: [{ ...taint(POOL), added: true, owners: [{ policy: 'NodeTaintRule/x' }] }],
  };
  const annotations = {
    'taintkeeper.dev/records': JSON.stringify([[uid, { text: JSON.stringify(record) }]]),
  };
  await until('the edit role', () =>
    asTenant(
      {
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: 'taintkeeper', labels: OWN, annotations },
        spec: {
          holderIdentity: 'forged',
          leaseDurationSeconds: 15,
          renewTime: '2099-01-01T00:00:00.000000Z',
        },
      },
      deployment('taintkeeper', OWN, { image: 'main', args: ['--enable-taints'] }),
      deployment('scaler', { app: 'scaler' }, { image: 'cluster-autoscaler:v1.34.0' }),
    ),
  );
  await cluster.apply(daemonSet('agent', { labels: DATADOG_AGENT }));
});
afterAll(async () => {
  await second?.stop();
  await cluster?.stop();
});

test("a tenant's Lease is no leader", async () => {
  for (const command of ['status', 'doctor'])
    expect((await view(command)).stdout).toMatch(/No leader holds the lease.*\n.*-n taintkeeper /);
});

test("a tenant's Deployment is not taintkeeper, and its autoscaler is none until it may change Nodes", async () => {
  const { stderr } = await view('plan');
  expect(stderr).toContain("shop/taintkeeper has taintkeeper's label, but is ignored");
  expect(stderr).toContain('shop/scaler looks like an autoscaler, but is ignored');
  await cluster.apply(gate('asked', { taintNewNodes: true }));
  const doctor = async () => (await view('doctor')).stdout;
  await expect.poll(doctor).toMatch(/shop\/scaler\S+ looks like an autoscaler, but is not checked/);
  expect(await doctor()).toMatch(/^ok +No Cluster Autoscaler/m);

  await cluster.kubectl('create clusterrole scaler --verb=update --resource=nodes'.split(' '));
  await cluster.kubectl(
    'create clusterrolebinding scaler --clusterrole=scaler --serviceaccount=shop:scaler'.split(' '),
  );
  expect(await doctor()).toMatch(/Cluster Autoscaler \(shop\/scaler\S+ treats/);
  await cluster.kubectl(['delete', 'clusterrolebinding/scaler', 'startupgate/asked']);
});

test("a tenant's ConfigMap is not nidhogg's", async () => {
  const config = JSON.stringify({ daemonsets: [{ namespace: 'default', name: 'agent' }] });
  await asTenant({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'forged' },
    data: { 'config.json': config },
  });
  const { stdout, stderr } = await taintkeeper(['init', '--kubeconfig', cluster.kubeconfig]);
  expect(stdout).not.toContain('nidhogg');
  expect(stderr).toContain("shop/forged looks like nidhogg's ConfigMap, but is ignored");
});

test.each([NAMESPACE, 'default'])('helm refuses a second release in the namespace %s', async (namespace) => {
  await expect(
    cluster.helm(['install', 'other', CHART, '-n', namespace, '--dry-run=server']),
  ).rejects.toThrow('already installed in this cluster');
});

test('a second release that arrives without Helm stands by, and says why', async () => {
  await cluster.startReplica();
  // Its name sorts first, and only it would let the rule act.
  const flags = ['-n', NAMESPACE, '--set=enableTaints=true'];
  await cluster.kubectl(['apply', '-f', '-'], await cluster.helm(['template', 'a', CHART, ...flags]));
  const { metadata, spec } = await until('its pod', async () => {
    const query = { labelSelector: 'app.kubernetes.io/instance=a' };
    return (await cluster.api.list(paths.pods({ namespace: NAMESPACE }), { query }))[0];
  });
  second = await startServe([
    ...spec.containers[0].args.slice(1),
    `--kubeconfig=${await kubeconfigOf(NAMESPACE, 'a-taintkeeper')}`,
    `--namespace=${NAMESPACE}`,
    `--pod-name=${metadata.name}`,
    '--lease-duration=4s',
    '--shutdown-delay=0s',
  ]);
  await until('it to be ready', second.isReady);
  await cluster.addNode('hot', { labels: { hot: '' } });
  await cluster.applyPolicies(rule('hot', ['hot:PreferNoSchedule']));

  expect(await second.metric('taintkeeper_leader')).toBe(0);
  expect(second.logs()).toContainEqual(
    expect.objectContaining({
      release: 'taintkeeper/taintkeeper',
      msg: expect.stringContaining('standing by'),
    }),
  );
  expect(await patchOfSecond(DATADOG_AGENT)).toEqual([]);
  for (const command of ['status', 'doctor'])
    expect(await view(command)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/taintkeeper\/a-taintkeeper stands by.*\n +helm uninstall a /),
    });
  expect(await cluster.taintsOf('hot')).toEqual([]);
});

test('it takes over when the first is uninstalled', async () => {
  await cluster.helm(['uninstall', 'taintkeeper', '-n', NAMESPACE]);
  await cluster.stopReplicas();
  await expect.poll(() => cluster.taintsOf('hot')).toEqual(['hot:PreferNoSchedule']);
  await cluster.applyPolicies(gate('later'));
  await expect.poll(() => patchOfSecond({ app: 'later' })).not.toEqual([]);
});

test("after the last uninstall, prune does not take a tenant's word that a pool's taint is taintkeeper's", async () => {
  await second?.stop();
  await cluster.kubectl(['delete', 'mutatingwebhookconfigurations', '--all']);
  const expired = { spec: { holderIdentity: '' } };
  await cluster.api.patch(paths.leases({ namespace: 'shop', name: 'taintkeeper' }), 'merge', expired);
  const prune = (...flags) => taintkeeper(['prune', '--kubeconfig', cluster.kubeconfig, ...flags]);
  const { stderr } = await prune('--wait');
  expect(await cluster.taintsOf('pooled')).toEqual([POOL]);
  expect(stderr).toContain("namespace shop has taintkeeper's label, and is ignored");
  expect((await prune('--dry-run', '--namespace=shop')).stdout).toContain(`taint ${POOL}`);
});
