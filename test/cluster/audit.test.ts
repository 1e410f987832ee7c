import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { app, daemonSet, pod, policy } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

const SENSOR = 'default/sensor';
let cluster;

async function audit(...args) {
  const { code, stdout, stderr } = await taintkeeper(['audit', ...args, '-o', 'json']);
  return { code, stderr, ...(stdout && JSON.parse(stdout)) };
}

async function accountWith(name, role) {
  await cluster.kubectl(['create', 'serviceaccount', name, '-n', 'default']);
  const subject = `--serviceaccount=default:${name}`;
  await cluster.kubectl(['create', 'clusterrolebinding', name, `--clusterrole=${role}`, subject]);
  await until('the binding', () =>
    cluster.kubectl(['auth', 'can-i', 'list', 'nodes', `--as=system:serviceaccount:default:${name}`]),
  );
  const token = await cluster.kubectl(['create', 'token', name, '-n', 'default']);
  return `--kubeconfig=${cluster.kubeconfigFor(token.trim())}`;
}

async function startPod(name, nodeName, startedAt, phase = 'Running', labels = {}) {
  const { metadata } = await cluster.api.create(
    paths.pods({ namespace: 'default' }),
    pod(name, { labels, spec: { nodeName } }),
  );
  const state = phase === 'Running' ? { running: { startedAt } } : { terminated: { startedAt, exitCode: 0 } };
  const containerStatuses = [
    { name: 'main', image: 'main', imageID: '', ready: false, restartCount: 0, state },
  ];
  await cluster.api.patch(`${paths.pods(metadata)}/status`, 'merge', {
    status: { phase, containerStatuses },
  });
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.apply(daemonSet('sensor'));
});
afterAll(() => cluster?.stop());

test('before an install, the cluster and its dumps give the same answer, also with few rights', async () => {
  const { metadata } = await cluster.addNode('n1', { labels: { agentpool: 'general' } });
  const after = (seconds) => new Date(Date.parse(metadata.creationTimestamp) + 1000 * seconds).toISOString();
  const conditions = (seconds) => [{ type: 'Ready', status: 'True', lastTransitionTime: after(seconds) }];
  await cluster.setNodeStatus('n1', { conditions: conditions(10) });
  await cluster.setReady(await cluster.podOn('sensor', 'n1'), true, { conditions: conditions(30) });
  // More than a command keeps of one object.
  const labels = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`label-${index}`, 'x']));
  await startPod('job', 'n1', after(18), 'Succeeded', labels);
  await startPod('late', 'n1', after(31));

  const kinds = 'nodes,pods,daemonsets';
  await cluster.kubectl(['create', 'clusterrole', 'lister', '--verb=list', `--resource=${kinds}`]);
  const dump = async (format) =>
    cluster.write(`dump.${format}`, await cluster.kubectl(['get', kinds, '-A', '-o', format]));
  const admin = `--kubeconfig=${cluster.kubeconfig}`;
  for (const source of [admin, await accountWith('lister', 'lister'), await dump('json'), await dump('yaml')])
    expect(await audit(source, '--agent', SENSOR)).toMatchObject({
      code: 1,
      agents: [
        { name: SENSOR, gates: [], nodes: 1, unknown: 0, readySeconds: { p50: 30, max: 30 }, exposedPods: 1 },
      ],
      groups: [{ name: 'general', nodes: 1, waitSeconds: { p50: 20, max: 20 } }],
      exposed: [{ pod: 'default/job', node: 'n1', agent: SENSOR, seconds: 12, cause: 'NoGate' }],
    });
  expect(await audit(admin)).toMatchObject({ code: 0, stderr: '', exposed: [] });
  await cluster.api.delete(paths.nodes({ name: 'n1' }));
});

test("a viewer sees the pod that a timeout exposed, after the agent's pod has been replaced", async () => {
  await cluster.install();
  await cluster.startReplica();
  const viewer = await accountWith('viewer', 'taintkeeper-viewer');
  const spec = { agents: [app('sensor')], taintNewNodes: true, readinessTimeout: '2s' };
  await cluster.applyPolicies(policy('StartupGate', 'sensor', spec));
  await cluster.addNode('n2');
  await expect.poll(() => cluster.eventsOf('n2')).toContainEqual(expect.stringContaining('TimedOut'));
  await expect.poll(() => cluster.taintsOf('n2')).toEqual([]);
  const startedAt = Date.now() + 1000;
  await startPod('web', 'n2', new Date(startedAt).toISOString());
  const exposed = [{ pod: 'default/web', node: 'n2', agent: SENSOR, cause: 'TimedOut' }];
  expect(await audit(viewer)).toMatchObject({
    code: 1,
    stderr: '',
    exposed: [{ ...exposed[0], ongoing: true }],
  });

  await until('a later second', () => Date.now() > startedAt + 1000);
  const first = await cluster.setReady(await cluster.podOn('sensor', 'n2'));
  await expect.poll(async () => (await cluster.statusOf('StartupGate', 'sensor')).nodesUncovered).toBe(0);
  // The leader records when it saw the pod turn Ready, which may be in a later second than the pod's own stamp.
  const readyAt = await until('the end of the exposure to be recorded', async () => {
    const { logs } = JSON.parse((await cluster.getNode('n2')).metadata.annotations[RECORD_ANNOTATION]);
    return 1000 * logs.find((log) => log.policy === 'StartupGate/sensor').periods[0].to;
  });
  const { lastTransitionTime } = first.status.conditions.find(({ type }) => type === 'Ready');
  expect(readyAt).toBeGreaterThanOrEqual(Date.parse(lastTransitionTime));
  expect(readyAt).toBeLessThanOrEqual(Date.now());
  await until('a later second', () => Date.now() > readyAt + 3000);
  await cluster.killPod(first);
  await cluster.setReady(await cluster.podOn('sensor', 'n2'));
  const seconds = readyAt / 1000 - Math.floor(startedAt / 1000);
  const dump = cluster.write(
    'gateless.json',
    await cluster.kubectl(['get', 'nodes,pods,ds', '-A', '-o', 'json']),
  );
  for (const source of [viewer, dump])
    expect(await audit(source)).toMatchObject({
      code: 1,
      agents: [{ gates: ['sensor'], nodes: 1, unknown: 0 }],
      exposed: [{ ...exposed[0], seconds }],
    });
});
