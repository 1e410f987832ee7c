// What someone with the stock `edit` role in one namespace can do to a default install.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import {
  app,
  daemonSet,
  DATADOG_AGENT,
  DATADOG_TAINT,
  gate,
  placement,
  pod,
  requirement,
  rule,
} from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster;
const TENANT = ['--as=tenant', '-n', 'team-a'];
const asTenant = (object, ...flags) => cluster.kubectl([...TENANT, 'create', '-f', '-', ...flags], object);
const json = async (command) =>
  JSON.parse((await taintkeeper([command, '-o', 'json', '--kubeconfig', cluster.kubeconfig])).stdout);
const trusted = async () => (await cluster.statusOf('StartupGate', 'datadog'))?.trustedNamespaces;
const DATADOG_PIN = [{ podSelector: 'agent.datadoghq.com/component=agent', namespaces: ['datadog'] }];
const keysOf = ({ tolerations = [] }: any) => tolerations.map(({ key }) => key);
const eventually = (read) => expect.poll(read, { timeout: 30_000 });

async function changeLeader() {
  await cluster.stopReplicas();
  await cluster.startReplica();
  await until('a leader', () => cluster.leader());
}

async function expectToOpen(node) {
  await cluster.addNode(node, { taints: [DATADOG_TAINT] });
  await cluster.setReady(await cluster.podOn('datadog', node));
  await eventually(() => cluster.taintsOf(node)).toEqual([]);
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true, nodeSelector: { none: 'none' } });
  await Promise.all(['datadog', 'team-a'].map((name) => cluster.addNamespace(name)));
  await cluster.kubectl([
    '-n',
    'team-a',
    'create',
    'rolebinding',
    'edit',
    '--clusterrole=edit',
    '--user=tenant',
  ]);
  await until('the edit role', () => cluster.kubectl([...TENANT, 'auth', 'can-i', 'create', 'daemonsets']));
  await cluster.startReplica();
  await until('the default gate', () => cluster.condition('StartupGate', 'datadog'));
});
afterAll(() => cluster?.stop());

test("a copy of the agent's label holds no node, and is reported", async () => {
  await cluster.apply(daemonSet('datadog', { namespace: 'datadog', labels: DATADOG_AGENT }));
  const spec = { schedulingGates: [{ name: 'never' }] };
  await asTenant(daemonSet('copy', { namespace: 'team-a', labels: DATADOG_AGENT, spec }));
  await expectToOpen('first');
  await eventually(trusted).toEqual(DATADOG_PIN);
  await eventually(() => cluster.condition('StartupGate', 'datadog', 'Degraded')).toMatchObject({
    message: expect.stringContaining('ignores DaemonSet team-a/copy'),
  });
  const [status, doctor] = await Promise.all([json('status'), json('doctor')]);
  for (const { findings } of [status, doctor])
    expect(findings).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('team-a/copy as an UntrustedAgent') }),
    );
  expect(doctor.notes.find(({ reason }) => reason === 'NamespacesNotNamed').fix).toContain(
    '{"namespace":"datadog",',
  );
});

test('the copy stays ignored after the status is erased, and under the next leader', async () => {
  await cluster.api.patch(`${policyPath('StartupGate', 'datadog')}/status`, 'merge', {
    status: { trustedNamespaces: null },
  });
  await eventually(trusted).toEqual(DATADOG_PIN);
  await changeLeader();
  await expectToOpen('second');
  expect(await trusted()).toEqual(DATADOG_PIN);
});

test("a bare pod with the labels of a rule's tolerate does not hold the rule off", async () => {
  await cluster.addNode('sick');
  await asTenant(pod('keep', { namespace: 'team-a', spec: { nodeName: 'sick' } }));
  await cluster.applyPolicies(
    rule('sick', ['sick:NoExecute'], { tolerate: [app('keep')], settleTime: '0s' }),
  );
  await cluster.setLabels('sick', { sick: 'yes' });
  await expect.poll(() => cluster.taintsOf('sick'), { timeout: 30_000 }).toEqual(['sick:NoExecute']);
});

test("a newer pod with the labels of a placement's source takes over nothing, also after a restart", async () => {
  const operator = (name, namespace, pool) =>
    pod(name, {
      namespace,
      labels: { app: 'operator' },
      spec: { nodeName: 'first', nodeSelector: { pool } },
    });
  const source = async () => (await cluster.statusOf('PlacementPolicy', 'p')).sourcePod;
  const inherited = async () => (await cluster.admit(pod('web'))).spec.nodeSelector;
  await cluster.apply(operator('a', 'datadog', 'real'));
  await cluster.applyPolicies(placement('p', { source: app('operator') }));
  await eventually(source).toBe('datadog/a');
  await asTenant(operator('z', 'team-a', 'tenant'));
  await cluster.killPod({ metadata: { namespace: 'datadog', name: 'a' } });
  await eventually(async () => (await cluster.condition('PlacementPolicy', 'p')).message).toContain(
    'datadog/a, as it was last seen',
  );
  await changeLeader();
  expect(await inherited()).toEqual({ pool: 'real' });
  await cluster.apply(operator('b', 'datadog', 'moved'));
  await eventually(source).toBe('datadog/b');
  expect(await inherited()).toEqual({ pool: 'moved' });
});

test('a gate on every DaemonSet lets no other pod through, even one that claims a DaemonSet as its owner', async () => {
  const namespaceSelector = { matchExpressions: [requirement('kubernetes.io/metadata.name', 'Exists')] };
  await cluster.applyPolicies(gate('all', { agents: [{ namespaceSelector }] }));
  const admitted = async (object) =>
    JSON.parse(await asTenant(object, '--dry-run=server', '-o', 'json')).spec;
  expect(keysOf((await admitted(daemonSet('d', { namespace: 'team-a' }))).template.spec)).toContain(
    'example.com/all',
  );
  const { uid } = (await cluster.api.get(paths.daemonSets({ namespace: 'team-a', name: 'copy' }))).metadata;
  const claiming = pod('p', {
    namespace: 'team-a',
    labels: { 'controller-revision-hash': 'x' },
    metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'copy', uid }] },
  });
  for (const object of [pod('p', { namespace: 'team-a' }), claiming])
    expect(keysOf(await admitted(object))).not.toContain('example.com/all');
});

test.each([
  ['', 'pods', 'status'],
  ['', 'namespaces', ''],
  ['', 'nodes', ''],
  ['apps', 'daemonsets', 'status'],
  ['storage.k8s.io', 'csinodes', ''],
  ['resource.k8s.io', 'resourceslices', ''],
  ['nfd.k8s-sigs.io', 'nodefeatures', ''],
  ['taintkeeper.dev', 'startupgates', 'status'],
])('the tenant cannot write %s %s %s', async (group, resource, subresource) => {
  for (const verb of ['create', 'update', 'patch']) {
    const spec = {
      user: 'tenant',
      resourceAttributes: { namespace: 'team-a', verb, group, resource, subresource },
    };
    const { status } = await cluster.api.create('/apis/authorization.k8s.io/v1/subjectaccessreviews', {
      spec,
    });
    expect(status.allowed).toBe(false);
  }
});
