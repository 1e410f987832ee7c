// No one object stops the leader, and the leader does not stop itself.
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, gate, gateTaint, pod, remediation, requirement, rule } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { setUpCase } from './gate-cases.ts';
import { untilSchedulerIsCurrent } from './scheduler.ts';

const REMEDIATING = 'taintkeeper.dev/remediation:NoExecute';
let cluster, replica;
const degraded = (kind, name) => cluster.condition(kind, name, 'Degraded');

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true, maxRemediations: '100%', nodeSelector: { pool: 'system' } });
  replica = await cluster.startReplica(['--lease-duration=15s']);
});
afterEach(() => cluster.kubectl(['delete', 'noderemediations,nodetaintrules,nodes,daemonsets', '--all']));
afterAll(() => cluster?.stop());

test('a DaemonSet whose selector is too long for a URL stops neither opening nor timeouts', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'long', {}, []);
  const long = daemonSet('long');
  const values = Array.from({ length: 20_000 }, (_, index) => `${'v'.repeat(50)}${index}`);
  long.spec.selector.matchExpressions = [requirement('other', 'NotIn', ...values)];
  await cluster.api.create(paths.daemonSets({ namespace: 'default' }), long);
  await join();
  await join('late');
  await ready();
  await expect.poll(taints).toEqual([]);
  // Only now, or the timeout would race the Ready agent.
  await cluster.apply(gate('long', { readinessTimeout: '1s' }));
  await expect.poll(() => cluster.eventsOf('late')).toContainEqual(expect.stringMatching(/^GateTimedOut/));
  await expect.poll(async () => (await cluster.eventsOf('long')).at(-1)).toMatch(/^GateOpened/);
});

test.each([['many', Object.fromEntries(Array.from({ length: 16_000 }, (_, index) => [`a${index}`, '']))]])(
  'a Node whose annotations are %s times out, and is remediated across a change of leader',
  async (name, annotations) => {
    const { join, taints } = await setUpCase(cluster, name);
    // Several controllers write to a new Node at once. With the annotations, each of their retries would be slow.
    await join();
    await cluster.podOn(name, name);
    await cluster.api.patch(paths.nodes({ name }), 'merge', { metadata: { annotations } });
    await cluster.apply(gate(name, { readinessTimeout: '1s' }));
    await expect.poll(taints).toEqual([]);
    await cluster.apply(remediation(name, { forceAfter: '0s' }));
    await expect.poll(taints).toEqual([REMEDIATING]);
    await cluster.stopReplicas();
    replica = await cluster.startReplica(['--lease-duration=15s']);
    await cluster.kubectl(['delete', 'noderemediation', name]);
    expect(await taints()).toEqual([]);
  },
);

test('neither a remediation nor a rule takes the last replica, until another is Ready elsewhere', async () => {
  await cluster.addNode('sys-1', { labels: { pool: 'system', bad: '' } });
  const replicas = (node) =>
    cluster.api.list(paths.pods({ namespace: 'taintkeeper' }), {
      query: { fieldSelector: `spec.nodeName=${node}` },
    });
  await until('both replicas', async () => (await replicas('sys-1')).length === 2);
  for (const each of await replicas('sys-1')) await cluster.setReady(each);
  await cluster.applyPolicies(remediation('sys-1', { forceAfter: '0s' }), rule('bad', ['bad:NoExecute']));
  await expect
    .poll(() => cluster.condition('NodeRemediation', 'sys-1'))
    .toMatchObject({ status: 'False', reason: 'LastReplica' });
  await expect.poll(() => degraded('NodeTaintRule', 'bad')).toMatchObject({ reason: 'LastReplica' });
  expect(await valuesDuring(1000, () => cluster.taintsOf('sys-1'))).toEqual([[]]);
  expect((await taintkeeper(['explain', 'sys-1', '--kubeconfig', cluster.kubeconfig])).stdout).toContain(
    'last replica',
  );

  await cluster.addNode('sys-2', { labels: { pool: 'system' } });
  await untilSchedulerIsCurrent(cluster, 'sys-2');
  await cluster.kubectl(['-n', 'taintkeeper', 'scale', 'deployment/taintkeeper', '--replicas=3']);
  await cluster.setReady(await until('a replica on sys-2', async () => (await replicas('sys-2'))[0]));
  await expect.poll(() => cluster.taintsOf('sys-1')).toEqual(['bad:NoExecute', REMEDIATING]);
});

test("it backs off from a writer that keeps removing a rule's taint, and says so", async () => {
  await cluster.applyPolicies(rule('fought', ['fought:NoSchedule']));
  await cluster.addNode('fought', { labels: { fought: '' } });
  const tainted = () => until('the taint', async () => (await cluster.taintsOf('fought')).length > 0);
  const undo = async () => {
    await cluster.removeTaint('fought', 'fought');
    await tainted();
  };
  await tainted();
  for (let count = 0; count < 3; count++) await undo();
  // The fifth write is followed by a wait of 2 s. A busy machine can only make that longer.
  const before = performance.now();
  await undo();
  await undo();
  expect(performance.now() - before).toBeGreaterThan(1500);
  await expect.poll(() => degraded('NodeTaintRule', 'fought')).toMatchObject({ reason: 'TaintContested' });
  expect(await replica.metric('taintkeeper_node_events_total{reason="TaintContested"}')).toBe(1);
  // The commands learn of it with the Lease's next renewal.
  await expect
    .poll(async () => (await taintkeeper(['status', '--kubeconfig', cluster.kubeconfig])).stdout)
    .toContain('TaintContested');
  await expect.poll(() => cluster.taintsOf('fought')).toEqual(['fought:NoSchedule']);
});

test('a gate with a field from a later release stays in force without it, and names it', async () => {
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/fromTheFuture';
  await cluster.kubectl([
    'patch',
    'crd',
    'startupgates.taintkeeper.dev',
    '--type=json',
    '-p',
    JSON.stringify([{ op: 'add', path, value: { type: 'string' } }]),
  ]);
  await until('the field to be known', () => cluster.apply(gate('later', { fromTheFuture: 'x' })));
  await expect
    .poll(() => degraded('StartupGate', 'later'))
    .toMatchObject({ reason: 'UnknownField', message: expect.stringContaining('spec.fromTheFuture') });
  // The API server takes up the registration's new entry a moment after it is written.
  await expect
    .poll(async () => (await cluster.admit(pod('later'))).spec.tolerations)
    .toContainEqual(expect.objectContaining(gateTaint('later')));
});
