import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { gate } from '../builders.ts';
import { CHART, EXAMPLES, NAMESPACE, startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

const RECORD = 'taintkeeper.dev/taints';
const REGISTRATION = paths.webhooks({ name: 'taintkeeper' });
const FENCED = 'taintkeeper may change only';

let cluster;
let account;
const documents = (text) =>
  parseAllDocuments(text)
    .map((each) => each.toJS())
    .filter(Boolean);
const render = async (values) =>
  documents(await cluster.helm(['template', 'taintkeeper', CHART, '-n', NAMESPACE, '-f', '-'], values));
const registrationIn = (objects) => objects.find(({ kind }) => kind === 'MutatingWebhookConfiguration');
const tryPatch = (path, type, patch) => account.patch(path, type, patch, { query: { dryRun: 'All' } });

beforeAll(async () => {
  cluster = await startCluster({ controllers: false });
  await cluster.install({ policies: [gate('mine')] });
  account = clusterFromFiles([await cluster.accountKubeconfig()]).client;
  await until('the fences', () =>
    tryPatch(REGISTRATION, 'merge', { metadata: { labels: { a: 'b' } } }).then(
      () => false,
      ({ message }) => message.includes(FENCED),
    ),
  );
});
afterAll(() => cluster?.stop());

describe('policies among the values', () => {
  const term = { feature: 'node.label', matchExpressions: { a: { op: 'In', valeu: ['b'] } } };
  test.each([
    ['dryrun', gate('a', { dryrun: true })],
    ['name', gate('a', { agents: [{ namespace: 'kube-system', name: 'cni' }] })],
    ['lables', { ...gate('a'), metadata: { name: 'a', lables: {} } }],
    ['taint', { ...gate('a'), kind: 'PlacementPolicy' }],
    [
      'valeu',
      { ...gate('a'), kind: 'NodeTaintRule', spec: { rules: [{ name: 'a', matchFeatures: [term] }] } },
    ],
  ])('the stray field %s fails `template` and `lint`', async (field, policy) => {
    const values = { policies: [policy] };
    await expect(render(values)).rejects.toThrow(new RegExp(`[aA]dditional propert.*${field}`));
    await expect(cluster.helm(['lint', CHART, '-f', cluster.write('typo.json', values)])).rejects.toThrow(
      'failed',
    );
  });

  test('every example passes, as do labels, annotations and empty keys', async () => {
    const folder = join(EXAMPLES, 'policies');
    const examples = readdirSync(folder)
      .flatMap((file) => documents(readFileSync(join(folder, file), 'utf8')))
      .filter(({ kind }) => ['StartupGate', 'PlacementPolicy', 'NodeTaintRule'].includes(kind));
    const metadata = { name: 'full', labels: { a: 'b' }, annotations: { c: 'd' } };
    const full = { ...gate('full', { tolerate: null, onTimeout: null }), metadata };
    const rendered = await render({ policies: [...examples, full] });
    expect(rendered.find((each) => each.metadata.name === 'full').metadata).toMatchObject(metadata);
  });
});

describe('the fence on annotations', () => {
  const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, i) => [i.toString(36), '']));
  const annotate = (path, annotations) => tryPatch(path, 'merge', { metadata: { annotations } });
  const addNode = async (name, annotations) => {
    await cluster.api.create(paths.nodes(), { metadata: { name, annotations } });
    return paths.nodes({ name });
  };

  test.each([
    ['none', {}],
    ['only-the-record', { [RECORD]: '{"a":"b"}' }],
    ['neighbours', { a: 'é"}, ', [RECORD]: '', z: `"${RECORD}":"", ` }],
    ['16000', many(16_000)],
    ['unprintable', { a: '\u0001'.repeat(260_000) }],
  ])('on a Node with annotations (%s), the record can be written and no other', async (name, annotations) => {
    const path = await addNode(name, annotations);
    await annotate(path, { [RECORD]: '{"version":1}' });
    await annotate(path, { [RECORD]: null });
    await expect(annotate(path, { [RECORD]: '{}', a: 'changed' })).rejects.toThrow(FENCED);
  });

  test('an annotation cannot be removed, or folded into a neighbour or the record', async () => {
    const path = await addNode('folded', { a: '1', z: '2' });
    for (const change of [{}, { a: '1", "z":"2' }, { a: '1, z: 2' }, { [RECORD]: '", "z":"2' }])
      await expect(annotate(path, { ...change, z: null })).rejects.toThrow(FENCED);
  });

  test('a DaemonSet with 16,000 can be given a toleration', async () => {
    const labels = { app: 'a' };
    await cluster.api.create(paths.daemonSets({ namespace: 'default' }), {
      metadata: { name: 'a', annotations: many(16_000) },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } },
      },
    });
    const path = paths.daemonSets({ namespace: 'default', name: 'a' });
    await tryPatch(path, 'merge', {
      spec: { template: { spec: { tolerations: [{ operator: 'Exists' }] } } },
    });
    await expect(annotate(path, { a: 'changed' })).rejects.toThrow(FENCED);
  });
});

describe('the fence on the registration', () => {
  const set = (path, value) => ({ op: 'add', path, value });

  test('caBundle can be written', async () => {
    const webhooks = [{ name: 'nodes.taintkeeper.dev', clientConfig: { caBundle: 'YQ==' } }];
    const written = await account.patch(REGISTRATION, 'strategic', { webhooks });
    expect(written.webhooks[1].clientConfig.caBundle).toBe('YQ==');
  });

  test.each([
    [set('/webhooks/0/rules/0/resources', ['*'])],
    [set('/webhooks/1/failurePolicy', 'Fail')],
    [set('/webhooks/1/objectSelector', {})],
    [set('/webhooks/0/namespaceSelector', { matchLabels: { a: 'b' } })],
    [set('/webhooks/0/matchConditions', [{ name: 'never', expression: 'false' }])],
    [set('/webhooks/0/clientConfig/service/name', 'other')],
    [set('/webhooks/0/clientConfig', { url: 'https://127.0.0.1:1' })],
    [set('/metadata/annotations/a', 'b')],
    [set('/metadata/finalizers', ['example.com/a'])],
    [{ op: 'remove', path: '/webhooks/1' }],
    [{ op: 'remove', path: '/webhooks' }],
    [{ op: 'move', from: '/webhooks/1', path: '/webhooks/0' }],
    [
      { op: 'copy', from: '/webhooks/1', path: '/webhooks/-' },
      set('/webhooks/35/name', 'more.taintkeeper.dev'),
    ],
  ])('%j is refused', async (...patch) => {
    const kubectl = ['--as', `system:serviceaccount:${NAMESPACE}:taintkeeper`, 'patch', '--type=json'];
    await expect(
      cluster.kubectl([...kubectl, 'mutatingwebhookconfiguration/taintkeeper', '-p', JSON.stringify(patch)]),
    ).rejects.toThrow(FENCED);
  });
});

test('`webhook.nodes: false` names Nodes in no webhook and no admission policy, and absent it is true', async () => {
  const namingNodes = async (nodes) =>
    (await render({ webhook: { nodes, annotations: null } })).filter(
      (each) =>
        each.apiVersion.startsWith('admissionregistration') && JSON.stringify(each).includes('"nodes'),
    );
  expect(await namingNodes(false)).toEqual([]);
  expect(await namingNodes(null)).toHaveLength(4);
});

test("cert-manager's Secrets carry the label that uninstalling selects, and annotations join its own", async () => {
  const annotations = { 'admissions.enforcer/disabled': 'true' };
  const objects = await render({ tls: { certManager: { enabled: true } }, webhook: { annotations } });
  expect(
    objects
      .filter(({ kind }) => kind === 'Certificate')
      .map(({ spec }) => spec.secretTemplate.labels['app.kubernetes.io/name']),
  ).toEqual(['taintkeeper', 'taintkeeper']);
  expect(registrationIn(objects).metadata.annotations).toMatchObject({
    ...annotations,
    'cert-manager.io/inject-ca-from': 'taintkeeper/taintkeeper',
  });
});

test('for an issuer that gives no ca.crt, `tls.caBundle` is published and nothing is injected', async () => {
  const tls = (issuerRef) => ({ tls: { caBundle: 'a', certManager: { enabled: true, issuerRef } } });
  const { metadata, webhooks } = registrationIn(await render(tls({ name: 'mine' })));
  expect(metadata.annotations).not.toHaveProperty(['cert-manager.io/inject-ca-from']);
  expect(webhooks.slice(0, 2).map(({ clientConfig }) => clientConfig.caBundle)).toEqual(['YQ==', 'YQ==']);
  await expect(render(tls({}))).rejects.toThrow('issuerRef');
});

test("after a policy of the chart's was patched, Helm 4 upgrades with --force-conflicts", async () => {
  const patch = JSON.stringify({ spec: { agents: [{ namespace: 'patched' }] } });
  await cluster.kubectl(['patch', 'startupgate/mine', '--type=merge', '-p', patch]);
  const upgrade = ['upgrade', 'taintkeeper', CHART, '-n', NAMESPACE, '--reset-then-reuse-values'];
  await expect(cluster.helm(upgrade)).rejects.toThrow('conflict');
  await cluster.helm([...upgrade, '--force-conflicts']);
  expect((await cluster.policy('StartupGate', 'mine')).spec.agents).toEqual(gate('mine').spec.agents);
  expect((await cluster.api.get(REGISTRATION)).webhooks[1].clientConfig.caBundle).toBe('YQ==');
});

test('doctor says that `taintNewNodes` comes late under `webhook.nodes: false`', async () => {
  const doctor = async () => (await taintkeeper(['doctor', '--kubeconfig', cluster.kubeconfig])).stdout;
  const message = 'StartupGate/new sets taintNewNodes, but the webhook is not registered for Nodes';
  await cluster.apply(gate('new', { taintNewNodes: true }));
  expect(await doctor()).not.toContain(message);
  await cluster.install({ webhook: { nodes: false } });
  expect(await doctor()).toContain(message);
});
