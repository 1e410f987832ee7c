import { expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { app, daemonSet, gate, gateTaint, placement, pod, policy, rule, workload } from '../builders.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { setUpCase } from './gate-cases.ts';
import { diagnosing } from './on-call.ts';

const site = diagnosing();

test('kubectl shows a taint for every gate', async () => {
  const { cluster } = site;
  await cluster.applyPolicies(gate('own'), policy('StartupGate', 'plain', { agents: [app('plain')] }));
  await expect
    .poll(() => cluster.kubectl(['get', 'startupgates']))
    .toMatch(/^own +example.com\/own +0[^]*^plain +\(shared\) +0/m);
});

test('status names a waiting node and exits 0, and explain takes the gate as kubectl spells it', async () => {
  const { cluster, commands } = site;
  const spec = { agents: [{ namespace: 'default' }], except: ['default/profiler'] };
  const { join, ready, taints } = await setUpCase(cluster, 'falco', spec, ['falco', 'profiler']);
  await join('worker-1');
  await ready('falco', 'worker-1');
  await cluster.addNode('fargate-1', { labels: { 'eks.amazonaws.com/compute-type': 'fargate' } });
  await expect.poll(() => cluster.taintsOf('worker-1')).toEqual([]);
  await join();
  const state = { waiting: { reason: 'ImagePullBackOff' } };
  const containerStatuses = [{ name: 'main', image: 'main', imageID: '', ready: false, state }];
  await cluster.setReady(await cluster.podOn('falco', 'falco'), false, { containerStatuses });

  const { code, stdout } = await commands.run('status');
  expect([code, await taints()]).toEqual([0, ['example.com/falco=wait:NoSchedule']]);
  expect(stdout).toMatch(/^falco +1 +1 +0 +0 +0 +1$[^]*ImagePullBackOff[^]*^ +falco +.*times out in/m);
  await expect
    .poll(() => cluster.statusOf('StartupGate', 'falco'))
    .toMatchObject({ nodesWaiting: 1, nodesUncovered: 0, nodesSkipped: 0 });

  const asListed = (await cluster.kubectl(['get', 'startupgate', 'falco', '-o', 'name'])).trim();
  expect(await commands.json('explain', asListed)).toMatchObject({
    gate: 'falco',
    agents: [{ awaited: [{ daemonSet: 'default/falco' }], ignored: [{ daemonSet: 'default/profiler' }] }],
    conditions: [{ type: 'Ready', status: 'True' }, { type: 'Degraded' }],
  });
  const explained = await commands.run('explain', 'gate/falco');
  expect(explained).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringMatching(/virtual[^]*fargate-1/),
  });
  for (const object of ['gate/flaco', 'StartupGate/fal'])
    expect(await commands.run('explain', object)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean gate/falco?'),
    });
});

test("doctor's JSON gives each finding's reason", async () => {
  const { cluster, commands } = site;
  await cluster.applyPolicies(gate('typo'));
  await cluster.addNode('typo', { taints: [{ ...gateTaint('typo'), value: 'wiat' }] });
  expect(await commands.doctor('Node typo')).toMatchObject([{ reason: 'TaintMismatch', check: 'nodes' }]);
});

test('explain NODE lists the other Nodes only where they decide something', async () => {
  const { cluster } = site;
  const { rules } = await cluster.api.get(
    '/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper-viewer',
  );
  const withoutNodes = rules.map((each) => ({
    ...each,
    resources: each.resources.filter((name) => name !== 'nodes'),
  }));
  await cluster.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'one-node' },
    rules: [...withoutNodes, { apiGroups: [''], resources: ['nodes'], verbs: ['get'] }],
  });
  await cluster.kubectl(['create', 'serviceaccount', 'one-node']);
  await cluster.kubectl(
    'create clusterrolebinding one-node --clusterrole=one-node --serviceaccount=default:one-node'.split(' '),
  );
  const kubeconfig = cluster.kubeconfigFor((await cluster.kubectl(['create', 'token', 'one-node'])).trim());
  const explain = () => taintkeeper(['explain', 'cheap', '--kubeconfig', kubeconfig]);
  const { join } = await setUpCase(cluster, 'cheap', { closeAgain: { when: ['AgentUnready'] } });
  await cluster.applyPolicies(rule('hot', ['hot:NoExecute']));
  await join();
  await expect.poll(explain).toMatchObject({ code: 0, stdout: expect.stringContaining('StartupGate/cheap') });
  await cluster.setLabels('cheap', { hot: '' });
  expect((await explain()).stderr).toMatch(/list.*nodes/);
});

test('the commands that doctor prints move the pods that a placement would put elsewhere', async () => {
  const { cluster, commands } = site;
  const labels = { team: 'a' };
  await cluster.addNode('general');
  await cluster.apply(
    ...['Deployment', 'StatefulSet', 'Job'].map((kind) => workload(kind, kind.toLowerCase(), { labels })),
    daemonSet('daemon', { labels }),
    pod('bare', { labels }),
    pod('pinned', { labels, spec: { nodeName: 'general' } }),
  );
  for (const name of ['deployment', 'statefulset', 'job', 'daemon', 'bare'])
    await cluster.setReady(await cluster.podOn(name, 'general'));
  await cluster.addNode('ops', { labels: { pool: 'ops' } });
  await cluster.apply(pod('operator', { spec: { nodeName: 'ops', nodeSelector: { pool: 'ops' } } }));
  await cluster.applyPolicies(
    placement('ops', {
      source: { namespace: 'default', ...app('operator') },
      targets: [{ podSelector: { matchLabels: labels }, narrowDaemonSets: true }],
    }),
  );
  await until('the source', async () => (await cluster.statusOf('PlacementPolicy', 'ops')).sourcePod);

  const { notes, misplaced } = await commands.json('doctor');
  const note = notes.find(({ reason }) => reason === 'PodsMisplaced');
  expect(note.message).toContain('5 running pods');
  expect(misplaced.map(({ kind, name, command }) => [kind, name, command])).toEqual([
    ['DaemonSet', 'daemon', 'kubectl -n default rollout restart daemonset/daemon'],
    ['Deployment', 'deployment', 'kubectl -n default rollout restart deployment/deployment'],
    ['StatefulSet', 'statefulset', 'kubectl -n default rollout restart statefulset/statefulset'],
    ['Job', 'job', undefined],
    ['Pod', 'bare', undefined],
  ]);

  await commands.applyFix(note);
  await cluster.setReady(await cluster.podOn('deployment', 'ops'));
  await until('the old pods to be replaced', async () => {
    const pods = await cluster.api.list(paths.pods({ namespace: 'default' }));
    for (const each of pods.filter(({ metadata }) => metadata.deletionTimestamp)) await cluster.killPod(each);
    const left = pods.filter(({ spec }) => spec.nodeName === 'general');
    return left.length === 3 && (await cluster.pods('statefulset', 'spec.nodeName=ops')).length === 1;
  });
  expect((await commands.json('doctor')).misplaced.map(({ kind }) => kind)).toEqual(['Job', 'Pod']);
});
