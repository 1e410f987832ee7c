// What the status and the commands say of policies, node pools and taintkeeper itself.
import { issueCa, issueServing } from '../../src/tls/issue.ts';
import { afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { GATES_ANNOTATION } from '../../src/policy/names.ts';
import { daemonSet, gate, gateTaint, taint } from '../builders.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';
import { taintkeeper } from '../harness/program.ts';
import { setUpCase } from './gate-cases.ts';
import { diagnosing, like } from './on-call.ts';

const site = diagnosing();
let cluster, commands;
beforeAll(() => void ({ cluster, commands } = site));
beforeAll(() => foreignCrd(cluster, 'karpenter.sh/v1', 'NodePool', 'Cluster'));
afterEach(() => cluster.kubectl(['delete', 'nodepools', '--all']));

const admin = (...args) => taintkeeper([...args, '--kubeconfig', cluster.kubeconfig]);
const nodePool = (name, os, spec = {}) => ({
  apiVersion: 'karpenter.sh/v1',
  kind: 'NodePool',
  metadata: { name },
  spec: {
    template: {
      spec: { requirements: [{ key: 'kubernetes.io/os', operator: 'In', values: [os] }], ...spec },
    },
  },
});
const onOs = (os, spec = {}) => ({ spec: { nodeSelector: { 'kubernetes.io/os': os }, ...spec } });
const EVERYTHING = { tolerations: [{ operator: 'Exists' }] };

test('advice for NodePools is right, and can be applied as printed', async () => {
  const cni = taint('example.com/cni=true:NoExecute');
  await cluster.applyPolicies(gate('cni', { taint: cni, removal: 'External', schedulingTimeout: '1s' }));
  await cluster.apply(
    daemonSet('cni', onOs('linux', EVERYTHING)),
    nodePool('win', 'windows'),
    nodePool('wrong', 'linux', { startupTaints: [{ ...cni, value: 'yes' }] }),
    nodePool('lasting', 'linux', { taints: [cni] }),
  );
  const found = await commands.doctor('NodePool');
  expect(found.map(({ message }) => /NodePool (\w+)/.exec(message)![1])).toEqual(['lasting', 'wrong']);
  for (const finding of found) await commands.applyFix(finding);
  for (const name of ['lasting', 'wrong']) {
    const { startupTaints, taints = [] } = (await cluster.api.get(paths.nodePools({ name }))).spec.template
      .spec;
    expect([startupTaints, taints]).toEqual([[cni], []]);
  }
  expect(await commands.doctor('NodePool')).toEqual([]);

  await cluster.addNode('win', { labels: { 'kubernetes.io/os': 'windows' }, taints: [cni] });
  await expect
    .poll(() => site.replica.metric('taintkeeper_gate_nodes{gate="cni",state="timed_out"}'))
    .toBe(1);
  expect(await commands.doctor('Node win is stuck')).toMatchObject([{ check: 'nodes' }]);
});

test('what tolerates everything cannot be ordered', async () => {
  await cluster.applyPolicies(gate('first'), gate('disk', { after: ['first'] }));
  await cluster.apply(daemonSet('first'), daemonSet('disk', { spec: EVERYTHING }));
  await expect.poll(async () => (await commands.degraded('disk')).reason).toBe('OrderNotKept');
  expect(await commands.doctor('it tolerates every taint')).toMatchObject([
    { message: expect.stringMatching(/default\/disk/) },
  ]);
});

test.each([
  ['deleted', ['delete', 'startupgate', 'deleted']],
  ['dry', ['patch', 'startupgate', 'dry', '--type=merge', '-p', '{"spec":{"dryRun":true}}']],
])('a gate that is %s while a pool still sets its taint', async (name, retire) => {
  const { join } = await setUpCase(cluster, name);
  await cluster.apply(
    nodePool('general', 'linux', { startupTaints: [taint('other:NoSchedule'), gateTaint(name)] }),
  );
  // A gate is remembered from the Lease's next renewal on.
  await expect
    .poll(() => cluster.api.get(paths.leases({ namespace: 'taintkeeper', name: 'taintkeeper' })))
    .toHaveProperty(
      ['metadata', 'annotations', GATES_ANNOTATION],
      expect.stringContaining(`StartupGate/${name}`),
    );
  await cluster.kubectl(retire);
  await cluster.stopReplicas();
  await join();
  const pruned = await admin('prune', '--dry-run');
  expect([pruned.code, pruned.stdout]).toEqual([
    1,
    expect.stringMatching(new RegExp(`Node ${name} is stuck[^]*NodePool general`)),
  ]);
  site.replica = await cluster.startReplica();
  await expect.poll(() => site.replica.metric('taintkeeper_problems{reason="GateRemoved"}')).toBe(1);
  expect(await commands.problemsOn(name)).toEqual([like('GateRemoved', /has been deleted|is now a dry run/)]);
  const found = await commands.doctor(gateTaint(name).key);
  expect(found.map(({ check }) => check)).toEqual(['nodes', 'karpenter']);
  for (const finding of found) await commands.applyFix(finding);
  expect(await commands.doctor(gateTaint(name).key)).toEqual([]);
  expect(
    (await cluster.api.get(paths.nodePools({ name: 'general' }))).spec.template.spec.startupTaints,
  ).toHaveLength(1);
});

test('only a toleration that blocks something is a fault, and its fix changes nothing else', async () => {
  const labels = { 'taintkeeper.dev/inherit': 'true' };
  await cluster.applyPolicies(gate('logs'));
  await cluster.stopReplicas();
  await cluster.apply(
    daemonSet('logs-win', { labels: { app: 'logs-win' }, ...onOs('windows') }),
    daemonSet('logs', { labels, ...onOs('linux') }),
  );
  await cluster.apply(
    gate('logs-win', { taint: gateTaint('logs') }),
    gate('gpu', { nodeSelector: { matchLabels: { pool: 'gpu' } } }),
    daemonSet('gpu', { spec: EVERYTHING }),
  );
  await cluster.addNode('win', { labels: { 'kubernetes.io/os': 'windows' } });
  await cluster.addNode('gpu', { labels: { 'kubernetes.io/os': 'linux', pool: 'gpu' } });
  await cluster.startReplica(['--no-repair']);
  onTestFinished(async () => {
    await cluster.stopReplicas();
    site.replica = await cluster.startReplica();
  });
  await expect.poll(() => commands.doctor('No leader')).toEqual([]);
  expect((await commands.doctor('DaemonSet default/logs-win')).map(({ message }) => message)).toEqual([
    expect.not.stringContaining('example.com/gpu'),
  ]);
  const [finding] = await commands.doctor('DaemonSet default/logs does not');
  expect(finding.message).toContain('example.com/gpu');
  await commands.applyFix(finding);
  const { spec } = (await cluster.api.get(paths.daemonSets({ namespace: 'default', name: 'logs' }))).spec
    .template;
  expect(spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux' });
  for (const { key } of spec.tolerations) expect(finding.fix).toContain(key);
});

test('a watch that keeps failing', async () => {
  const grant = (resource) =>
    cluster.kubectl([
      'patch',
      'clusterrole',
      'taintkeeper',
      '--type=json',
      '-p',
      JSON.stringify([{ op: 'replace', path: `/rules/${index}/resources`, value: [resource] }]),
    ]);
  const { rules } = await cluster.api.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper');
  const index = rules.findIndex(({ resources }) => resources.includes('daemonsets'));
  await cluster.stopReplicas();
  await grant('nothing');
  site.replica = await cluster.startReplica();
  await expect
    .poll(() => commands.degraded('datadog'))
    .toMatchObject({ reason: 'WatchFailing', message: expect.stringMatching(/daemonsets.*forbidden/) });
  await expect.poll(() => commands.doctor('watch of daemonsets')).toHaveLength(1);
  await grant('daemonsets');
  await expect.poll(async () => (await commands.degraded('datadog')).status).toBe('False');
  await expect.poll(() => commands.doctor('watch of')).toEqual([]);
});

test('a missing CRD is named, and a new replica still starts', async () => {
  await cluster.kubectl(['delete', 'crd', 'noderemediations.taintkeeper.dev']);
  await expect.poll(async () => (await commands.degraded('datadog')).reason).toBe('CRDMissing');
  const [finding] = await commands.doctor('noderemediations.taintkeeper.dev is missing');
  await cluster.stopReplicas();
  site.replica = await cluster.startReplica();
  await commands.applyFix(finding);
  await expect.poll(async () => (await commands.degraded('datadog')).status).toBe('False');
});

const DAY_MS = 86_400_000;
test.each([
  [/expired/, -30],
  [/not valid/, 30],
])('a serving certificate that is %s fails, though its CA follows it', async (message, days) => {
  await cluster.stopReplicas();
  const ca = await issueCa(Date.now() - 60 * DAY_MS, 400 * DAY_MS);
  const leaf = await issueServing(
    ca,
    ['taintkeeper.taintkeeper.svc'],
    Date.now() + days * DAY_MS,
    20 * DAY_MS,
  );
  await cluster.api.patch(paths.secrets({ namespace: 'taintkeeper', name: 'taintkeeper-tls' }), 'merge', {
    stringData: { 'tls.crt': leaf.cert + ca.cert },
  });
  await cluster.api.patch(paths.webhooks({ name: 'taintkeeper' }), 'json', [
    { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: btoa(ca.cert) },
  ]);
  const { findings } = JSON.parse((await admin('doctor', '-o', 'json')).stdout);
  expect(findings.filter(({ check }) => check === 'certificates')).toMatchObject([
    { message: expect.stringMatching(message) },
  ]);
});
