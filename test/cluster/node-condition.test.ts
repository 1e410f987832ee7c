import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, gate, gateTaint, pod, remediation } from '../builders.ts';
import { EXAMPLES, startCluster } from '../harness/cluster.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';
import { valuesDuring } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

const TYPE = 'StartupGateTimedOut';
let cluster;
const conditionOf = async (node) =>
  (await cluster.getNode(node)).status.conditions.find(({ type }) => type === TYPE);
const statusOf = async (node) => (await conditionOf(node))?.status;
const cli = (...args) => taintkeeper([...args, '--kubeconfig', cluster.kubeconfig]);
const gateFor = (name, spec = {}) =>
  gate(name, {
    nodeSelector: { matchLabels: { pool: name } },
    setNodeCondition: true,
    schedulingTimeout: '1s',
    readinessTimeout: '1s',
    ...spec,
  });
const addNode = (name, pool = name) => cluster.addNode(name, { labels: { pool }, taints: [gateTaint(pool)] });
async function setUp(name, spec = {}) {
  await cluster.applyPolicies(gateFor(name, spec));
  await cluster.apply(daemonSet(name, { spec: { nodeSelector: { pool: name } } }));
  await addNode(name);
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.startReplica();
  await Promise.all([
    setUp('kept', { onTimeout: 'Keep' }),
    setUp('opened'),
    setUp('external', { removal: 'External' }),
    setUp('healthy', { schedulingTimeout: '1h', readinessTimeout: '1h' }),
  ]);
});
afterAll(() => cluster?.stop());

test('a timeout sets the condition whether the taint stays or goes, and a healthy join never does', async () => {
  await cluster.setReady(await cluster.podOn('healthy', 'healthy'));
  for (const name of ['kept', 'opened', 'external'])
    await expect
      .poll(() => conditionOf(name))
      .toMatchObject({
        status: 'True',
        message: `StartupGate/${name} timed out waiting for default/${name}.`,
      });
  for (const name of ['opened', 'healthy']) await expect.poll(() => cluster.taintsOf(name)).toEqual([]);
  expect(await conditionOf('healthy')).toBeUndefined();
});

test("neither a new leader nor a pod's changing message causes a write", async () => {
  // The controller manager writes to a new Node too, in its own time.
  const ours = () =>
    Promise.all(
      ['kept', 'opened'].map(async (name) => {
        const { metadata, spec } = await cluster.getNode(name);
        return [metadata.annotations['taintkeeper.dev/taints'], spec.taints, await conditionOf(name)];
      }),
    );
  await cluster.stopReplicas();
  const before = await ours();
  const replica = await cluster.startReplica();
  await expect.poll(() => replica.metric('taintkeeper_gate_nodes{gate="kept",state="timed_out"}')).toBe(1);
  const conditions = [{ type: 'Ready', status: 'False', message: 'another cause' }];
  await cluster.setReady(await cluster.podOn('kept', 'kept'), false, { conditions });
  expect(await valuesDuring(500, ours)).toEqual([before]);
});

test('the fence lets nothing else through', async () => {
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  for (const patch of [
    { metadata: { labels: { a: 'b' } } },
    { metadata: { annotations: { 'taintkeeper.dev/taints': '{}' } } },
    { status: { allocatable: { cpu: '1' } } },
    { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
    { status: { conditions: [{ type: 'Ready', $patch: 'delete' }] } },
    { status: { conditions: [{ type: 'Other', status: 'True' }] } },
  ])
    await expect(client.patch(`${paths.nodes({ name: 'kept' })}/status`, 'strategic', patch)).rejects.toThrow(
      'may change only',
    );
  // The API server drops the spec from a write to the status.
  await client
    .patch(`${paths.nodes({ name: 'kept' })}/status`, 'strategic', { spec: { taints: [] } })
    .catch(() => {});
  expect(await cluster.taintsOf('kept')).toHaveLength(1);
});

test("the Node Health Check recipe applies, and names the node's condition", async () => {
  await foreignCrd(cluster, 'remediation.medik8s.io/v1alpha1', 'NodeHealthCheck', 'Cluster');
  await foreignCrd(
    cluster,
    'machine-deletion-remediation.medik8s.io/v1alpha1',
    'MachineDeletionRemediationTemplate',
    'Namespaced',
  );
  await cluster.kubectl(['apply', '-f', join(EXAMPLES, 'replace/node-health-check.yaml')]);
  const { spec } = await cluster.api.get('/apis/remediation.medik8s.io/v1alpha1/nodehealthchecks/workers');
  const [{ type, status }] = spec.unhealthyConditions;
  expect(await conditionOf('kept')).toMatchObject({ type, status, lastTransitionTime: expect.any(String) });
});

test('a refused write is reported and holds up no gate, and Ready agents make the condition False', async () => {
  const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper';
  const { rules } = await cluster.api.get(role);
  await cluster.api.patch(role, 'merge', {
    rules: rules.filter(({ resources }) => !resources.includes('nodes/status')),
  });
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  await expect
    .poll(() =>
      client
        .patch(`${paths.nodes({ name: 'kept' })}/status`, 'merge', {}, { query: { dryRun: 'All' } })
        .catch(String),
    )
    .toContain('cannot patch resource "nodes/status"');
  await cluster.setReady(await cluster.podOn('kept', 'kept'));
  await expect.poll(() => cluster.taintsOf('kept')).toEqual([]);
  await expect
    .poll(() => cluster.condition('StartupGate', 'kept', 'Degraded'))
    .toMatchObject({ reason: 'WriteRefused' });
  await cluster.api.patch(role, 'merge', { rules });
  await expect.poll(() => statusOf('kept')).toBe('False');
  await expect
    .poll(() => cluster.condition('StartupGate', 'kept', 'Degraded'))
    .not.toMatchObject({ reason: 'WriteRefused' });
});

test('the condition goes with the field, and with the gate', async () => {
  await cluster.apply(gateFor('kept', { setNodeCondition: false }));
  await cluster.kubectl(['delete', 'startupgate', 'external']);
  await expect.poll(() => Promise.all(['kept', 'external'].map(statusOf))).toEqual([undefined, undefined]);
});

test('Drained waits for terminating pods alone, and a remediation whose Node is gone is finished', async () => {
  await cluster.addNode('sick');
  const spec = { nodeName: 'sick' };
  await cluster.apply(
    pod('victim', { spec }),
    pod('tolerant', { spec: { ...spec, tolerations: [{ operator: 'Exists' }] } }),
    pod('mirror', { spec, metadata: { annotations: { 'kubernetes.io/config.mirror': 'a' } } }),
    remediation('sick'),
  );
  const condition = (type) => cluster.condition('NodeRemediation', 'sick', type);
  await expect.poll(async () => (await cluster.pods('victim'))[0].metadata.deletionTimestamp).toBeTruthy();
  await expect
    .poll(() => condition('Drained'))
    .toMatchObject({ status: 'False', message: 'Still on sick: default/victim.' });
  await cluster.killPod((await cluster.pods('victim'))[0]);
  await cluster.kubectl(['wait', 'noderemediation/sick', '--for=condition=Drained', '--timeout=20s']);
  await cluster.kubectl(['delete', 'node', 'sick']);
  await expect.poll(() => condition('Ready')).toMatchObject({ status: 'True', reason: 'Finished' });
  for (const command of ['status', 'doctor'])
    expect((await cli(command)).stdout).not.toContain('NodeRemediation/sick');
});

test('prune removes the condition', async () => {
  await cluster.stopReplicas();
  expect((await cli('prune', '--wait')).stdout).toMatch(/node\/opened +condition StartupGateTimedOut/);
  expect((await cluster.getNode('opened')).status.conditions.map(({ type }) => type)).toEqual(['Ready']);
});
