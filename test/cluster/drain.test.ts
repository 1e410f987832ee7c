import https from 'node:https';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { issueCa, issueServing } from '../../src/tls/issue.ts';
import { daemonSet, pod, remediation, workload } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { listen, until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster;
const [CLOSED, EMPTIED] = ['NoSchedule', 'NoExecute'].map(
  (effect) => `taintkeeper.dev/remediation:${effect}`,
);
const condition = (name, type) => cluster.condition('NodeRemediation', name, type);
const explain = async (node) =>
  (await taintkeeper(['explain', node, '--kubeconfig', cluster.kubeconfig])).stdout;
const terminating = async (app) =>
  (await cluster.pods(app)).filter(({ metadata }) => metadata.deletionTimestamp);
const budget = (name, app, minAvailable, namespace = 'default') => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

/** A node with one Ready pod of the same name. */
async function addBusyNode(name) {
  await cluster.addNode(name, { taints: [{ key: 'reserved', effect: 'NoSchedule' }] });
  await cluster.apply(pod(name, { spec: { nodeName: name } }));
  await cluster.setReady(await cluster.podOn(name, name));
}

async function expectNamed(node, reason, name) {
  await expect
    .poll(() => condition(node, 'Drained'))
    .toMatchObject({ reason, message: expect.stringContaining(name) });
  await expect
    .poll(() => cluster.eventsOf(node))
    .toContainEqual(expect.stringMatching(`^${reason}: .*${name}`));
  expect(await explain(node)).toContain(name);
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ nodeSelector: { pool: 'none' }, maxRemediations: 10 });
  await cluster.startReplica();
});
afterAll(() => cluster?.stop());

test('four replicas behind a budget of three go one at a time, across a change of leader, and the storage plugin last', async () => {
  await cluster.addNamespace('shop');
  await cluster.addNode('worker-1', { labels: { storage: '' } });
  const web = workload('Deployment', 'web', { namespace: 'shop' });
  await cluster.apply(
    { ...web, spec: { ...web.spec, replicas: 4 } },
    daemonSet('plugin', { spec: { nodeSelector: { storage: '' } } }),
    budget('web', 'web', 3, 'shop'),
  );
  await until(
    'four replicas',
    async () => (await cluster.pods('web', 'spec.nodeName=worker-1')).length === 4,
  );
  for (const each of await cluster.pods('web')) await cluster.setReady(each);
  await cluster.podOn('plugin', 'worker-1');
  await cluster.addNode('worker-2');
  // A scheduler that has yet to hear of this node, and of the taint, would put a replacement back on the first.
  await cluster.apply(pod('scout', { spec: { nodeSelector: { 'kubernetes.io/hostname': 'worker-2' } } }));
  await cluster.podOn('scout', 'worker-2');
  await cluster.kubectl(['wait', '-n', 'shop', 'pdb/web', '--for=jsonpath={.status.disruptionsAllowed}=1']);

  await cluster.apply(remediation('worker-1'));
  await until('an eviction', async () => (await terminating('web')).length > 0);
  expect(await cluster.taintsOf('worker-1')).toEqual([CLOSED]);
  await expectNamed('worker-1', 'BlockedByBudget', 'PodDisruptionBudget shop/web to let shop/web-');
  expect(await explain('worker-1')).toMatch(/^note .*PodDisruptionBudget shop\/web/m);
  expect(await condition('worker-1', 'Succeeded')).toMatchObject({ status: 'Unknown' });
  expect(await cluster.kubectl(['get', 'noderemediations'])).toMatch(/ 5 +BlockedByBudget/);
  await cluster.stopReplicas();
  await cluster.startReplica();

  for (let moved = 0; moved < 4; moved++) {
    await until('the next eviction', async () => (await terminating('web')).length > 0);
    const [leaving, ...others] = await terminating('web');
    expect([others, await terminating('plugin')]).toEqual([[], []]);
    await cluster.killPod(leaving);
    const isNew = ({ status }) => status.phase === 'Pending';
    await cluster.setReady(
      await until('its replacement', async () =>
        (await cluster.pods('web', 'spec.nodeName=worker-2')).find(isNew),
      ),
    );
  }
  await expect.poll(() => cluster.taintsOf('worker-1')).toEqual([EMPTIED]);
  await cluster.killPod(
    await until('the plugin to be evicted', async () => (await terminating('plugin'))[0]),
  );
  await expect.poll(() => condition('worker-1', 'Succeeded')).toMatchObject({ status: 'True' });
}, 120_000);

test('a dry run names the budget in the way, and a pod that two budgets match is named', async () => {
  await addBusyNode('twice');
  await cluster.apply(budget('first', 'twice', 1), remediation('twice', { dryRun: true }));
  await expect.poll(async () => (await condition('twice', 'Ready'))?.message).toContain('default/first');
  expect(await condition('twice', 'Succeeded')).toMatchObject({ status: 'False', reason: 'DryRun' });
  await cluster.apply(budget('second', 'twice', 0), remediation('twice', { dryRun: false }));
  await expectNamed('twice', 'SeveralBudgets', 'default/first, default/second');
  await cluster.apply(remediation('twice', { forceAfter: '1s' }));
  await expect.poll(() => cluster.taintsOf('twice')).toContain(EMPTIED);
});

test('NoExecute waits for a volume that stays attached', async () => {
  await cluster.addNode('disk');
  await cluster.apply(
    {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'VolumeAttachment',
      metadata: { name: 'attached' },
      spec: { attacher: 'example.com', nodeName: 'disk', source: { persistentVolumeName: 'pv-data' } },
    },
    remediation('disk'),
  );
  await expectNamed('disk', 'VolumesAttached', 'pv-data');
  expect(await cluster.taintsOf('disk')).toEqual([CLOSED]);
  await cluster.kubectl(['delete', 'volumeattachment', 'attached']);
  await expect.poll(() => condition('disk', 'Drained')).toMatchObject({ status: 'True' });
});

test('the service account may not evict a pod without its UID, or cut its grace period short', async () => {
  await addBusyNode('kept');
  const { metadata } = await cluster.podOn('kept', 'kept');
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  for (const deleteOptions of [undefined, { preconditions: { uid: metadata.uid }, gracePeriodSeconds: 0 }]) {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'kept' }, deleteOptions };
    await expect(client.create(`${paths.pods(metadata)}/eviction`, eviction)).rejects.toThrow(
      'only by its UID',
    );
  }
});

test('a webhook that refuses an eviction with a 429 is quoted, and is not taken for a budget', async () => {
  const ca = await issueCa(Date.now(), 3_600_000);
  const server = https.createServer(
    await issueServing(ca, ['127.0.0.1'], Date.now(), 3_600_000),
    (request, response) => {
      void json(request).then(({ request: { uid, name }, ...review }: any) => {
        const status = { code: 429, message: 'a migration is pending' };
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ ...review, response: { uid, allowed: name !== 'guarded', status } }));
      });
    },
  );
  const clientConfig = { url: `https://127.0.0.1:${await listen(server)}`, caBundle: btoa(ca.cert) };
  const rules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] },
  ];
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'guard' },
    webhooks: [
      {
        name: 'guard.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig,
        rules,
      },
    ],
  });
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'noderemediation/guarded', 'validatingwebhookconfiguration/guard']);
    server.close().closeAllConnections();
  });
  await addBusyNode('guarded');
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'guarded' } };
  const path = `${paths.pods({ namespace: 'default', name: 'guarded' })}/eviction`;
  await expect
    .poll(() =>
      cluster.api.create(path, eviction, { query: { dryRun: 'All' }, retryThrottled: false }).catch(String),
    )
    .toContain('migration');
  await cluster.apply(remediation('guarded'));
  await expectNamed('guarded', 'EvictionRefused', 'a migration is pending');
});

test('without the right to evict, that is reported and the node is not forced', async () => {
  const role = JSON.parse(await cluster.kubectl(['get', 'clusterrole', 'taintkeeper', '-o', 'json']));
  const setRules = (rules) =>
    cluster.kubectl(['patch', 'clusterrole', 'taintkeeper', '-p', JSON.stringify({ rules })]);
  await setRules(role.rules.filter(({ resources }) => !resources.includes('pods/eviction')));
  await addBusyNode('denied');
  await cluster.apply(remediation('denied'));
  await expectNamed('denied', 'EvictionRefused', 'pods/eviction');
  expect(await cluster.taintsOf('denied')).not.toContain(EMPTIED);
  await setRules(role.rules);
  await expect.poll(() => condition('denied', 'Drained')).toMatchObject({ reason: 'PodsRemain' });
  expect(await terminating('denied')).toHaveLength(1);
});
