import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { daemonSet, gate, gateTaint, pod, taint } from '../builders.ts';
import { EXAMPLES, startCluster } from '../harness/cluster.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';
import { until, valuesDuring } from '../harness/processes.ts';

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
  await cluster.addNode('gpus');
  await cluster.addNode('plain');
  await cluster.setNodeStatus('gpus', { allocatable: { 'nvidia.com/gpu': '8' } });
  await expect.poll(() => cluster.taintsOf('gpus')).toEqual(['nvidia.com/gpu=present:NoSchedule']);
  // The label comes last, so a scheduler that knows of it knows of the taint too.
  await cluster.setLabels('gpus', { pool: 'gpu' });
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

/** A client with no rights but those that Node Health Check gathers by their label. */
async function asNodeHealthCheck() {
  const name = 'node-health-check';
  const matchLabels = { 'rbac.ext-remediation/aggregate-to-ext-remediation': 'true' };
  await cluster.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name },
    aggregationRule: { clusterRoleSelectors: [{ matchLabels }] },
  });
  await cluster.kubectl(['create', 'serviceaccount', name]);
  const binding = [`--clusterrole=${name}`, `--serviceaccount=default:${name}`];
  await cluster.kubectl(['create', 'clusterrolebinding', name, ...binding]);
  const token = (await cluster.kubectl(['create', 'token', name])).trim();
  const { client } = clusterFromFiles([await cluster.kubeconfigFor(token)]);
  await until('the role to be gathered', () => client.list(paths.remediationTemplates()));
  return client;
}

test('Node Health Check drains a timed-out node from the template, with only the role that the chart gives it', async () => {
  await foreignCrd(cluster, 'remediation.medik8s.io/v1alpha1', 'NodeHealthCheck', 'Cluster');
  const deletion = 'machine-deletion-remediation.medik8s.io/v1alpha1';
  await foreignCrd(cluster, deletion, 'MachineDeletionRemediationTemplate', 'Namespaced');
  await cluster.kubectl(['apply', '-f', join(EXAMPLES, 'replace/node-health-check.yaml')]);
  expect(await cluster.kubectl(['get', 'taintkeeper', '-o', 'name'])).toContain(
    'noderemediationtemplate.taintkeeper.dev/drain',
  );
  const check = await cluster.api.get('/apis/remediation.medik8s.io/v1alpha1/nodehealthchecks/workers');
  const timeouts = { schedulingTimeout: '1s', readinessTimeout: '1s' };
  await cluster.applyPolicies(gate('stuck', { ...timeouts, onTimeout: 'Keep', setNodeCondition: true }));
  await cluster.addNode('sick', { taints: [gateTaint('stuck')] });
  await cluster.apply(pod('tenant', { spec: { nodeName: 'sick' } }));
  const [unhealthy] = check.spec.unhealthyConditions;
  const health = async () =>
    (await cluster.getNode('sick')).status.conditions.find(({ type }) => type === unhealthy.type)?.status;
  await expect.poll(health).toBe(unhealthy.status);

  const client: any = await asNodeHealthCheck();
  for (const path of [paths.remediationTemplates(), policyPath('NodeRemediation')])
    await client.watch(path, { query: { timeoutSeconds: '1' }, timeoutMs: 30_000 }, () => {});
  const { name } = check.spec.escalatingRemediations[0].remediationTemplate;
  const template = await client.get(paths.remediationTemplates({ name }));
  expect(await client.list(policyPath('NodeRemediation'))).toEqual([]);
  const { apiVersion, kind, metadata } = check;
  await client.create(policyPath('NodeRemediation'), {
    apiVersion: template.apiVersion,
    kind: template.kind.replace(/Template$/, ''),
    metadata: {
      name: 'sick',
      annotations: { 'remediation.medik8s.io/node-name': 'sick' },
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: false }],
    },
    spec: template.spec.template.spec,
  });
  const path = policyPath('NodeRemediation', 'sick');
  const succeeded = async () =>
    (await client.get(path)).status?.conditions.find(({ type }) => type === 'Succeeded')?.status;
  await expect.poll(async () => (await cluster.pods('tenant'))[0].metadata.deletionTimestamp).toBeTruthy();
  await expect.poll(succeeded).toBe('Unknown');

  await until('the step to be marked as timed out', async () => {
    const current = await client.get(path);
    current.metadata.annotations['remediation.medik8s.io/nhc-timed-out'] = new Date().toISOString();
    await cluster.kubectl(
      ['--as=system:serviceaccount:default:node-health-check', 'replace', '-f', '-'],
      current,
    );
    return true;
  });
  await until('the drain to succeed', async () => {
    const pods = await cluster.api.list(paths.pods(), { query: { fieldSelector: 'spec.nodeName=sick' } });
    await Promise.all(pods.filter((each) => each.metadata.deletionTimestamp).map(cluster.killPod));
    return (await succeeded()) === 'True';
  });
  // Were the node to look healthy now, the check would end the remediation and never reach its next step.
  expect(await valuesDuring(1000, health)).toEqual([unhealthy.status]);

  await client.delete(path);
  await expect.poll(() => cluster.taintsOf('sick')).toEqual([expect.stringContaining('stuck')]);
});

test.each([{ nodeName: 'sick' }, { fenced: true }])(
  'a template cannot say %j for every node',
  async (spec) => {
    const template = {
      apiVersion: 'taintkeeper.dev/v1alpha1',
      kind: 'NodeRemediationTemplate',
      metadata: { name: 'unsafe' },
      spec: { template: { spec } },
    };
    await expect(cluster.apply(template)).rejects.toThrow(
      new RegExp(`unknown field.*${Object.keys(spec)[0]}`),
    );
  },
);
