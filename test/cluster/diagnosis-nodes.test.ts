// What the status, the Events and the commands say of a node that is not well.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { app, daemonSet, gate, gateTaint, pod, rule, taint } from '../builders.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { setUpCase } from './gate-cases.ts';
import { diagnosing, like, refuse } from './on-call.ts';

const site = diagnosing();
let cluster, commands;
beforeAll(() => void ({ cluster, commands } = site));

test('a refused removal is followed from its alert to its fix, in the words of the server', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'aks');
  await join();
  await until('the gate to close', async () => (await cluster.eventsOf('aks')).length);
  // Doctor wants a node that fits the chart's selector. This one has no room for the chart's pods, since they would be
  // collected a minute after it goes, in the middle of a later test.
  await cluster.setNodeStatus('aks', { allocatable: { cpu: '0' } });
  await cluster.setLabels('aks', { none: 'none' });
  const allow = await refuse(
    cluster,
    'aks',
    { resources: ['nodes'], operations: ['UPDATE'] },
    'has(object.spec.taints)',
    "a pool's taint stays",
  );
  await until('the policy to hold', () =>
    cluster.api
      .patch(paths.nodes({ name: 'aks' }), 'merge', { spec: { taints: [] } }, { query: { dryRun: 'All' } })
      .then(
        () => false,
        () => true,
      ),
  );
  await ready();
  await expect.poll(() => site.replica.metric('taintkeeper_problems{reason="WriteRefused"}')).toBe(1);
  await expect
    .poll(() => commands.problemsOn('aks'))
    .toEqual([like('WriteRefused', /a pool's taint stays/, /taintNewNodes/)]);
  await expect
    .poll(() => commands.degraded('aks'))
    .toMatchObject({
      reason: 'WriteRefused',
      message: expect.stringContaining("pool's taint stays"),
    });
  await expect
    .poll(async () => (await cluster.eventsOf('aks')).slice(1))
    .toEqual([expect.stringMatching(/^WriteRefused: .*pool's taint stays/)]);
  for (const args of [['status'], ['doctor']]) expect((await commands.run(...args)).code).toBe(1);
  expect((await commands.run('explain', 'aks')).stdout).not.toContain('removed now');

  await allow();
  await expect.poll(taints).toEqual([]);
  await expect.poll(async () => (await commands.degraded('aks')).status).toBe('False');
  await expect.poll(() => commands.doctor('')).toEqual([]);
  expect((await commands.run('doctor')).code).toBe(0);
  expect((await commands.json('doctor')).skipped.map(({ check }) => check)).toEqual([
    'webhook',
    'certificates',
  ]);
});

test('a Node whose annotations are full is reported, and still opens and times out', async () => {
  const { ready, taints } = await setUpCase(cluster, 'full');
  await cluster.addNode('full', { labels: { case: 'full' } });
  const metadata = { annotations: { a: 'x'.repeat(256 * 1024 - 100) } };
  await cluster.api.patch(paths.nodes({ name: 'full' }), 'merge', {
    metadata,
    spec: { taints: [gateTaint('full')] },
  });
  await expect
    .poll(() => commands.problemsOn('full'))
    .toEqual([like('WriteRefused', /annotations: Too long/, /kubectl edit node full/)]);
  await ready();
  await expect.poll(taints).toEqual([]);
  // The pod fails first: a leader that saw the taint return beside a Ready pod would just open the node.
  await cluster.setReady(await cluster.podOn('full', 'full'), false);
  await cluster.applyPolicies(gate('full', { readinessTimeout: '2s' }), rule('case', ['new:NoSchedule']));
  await cluster.addTaint('full', gateTaint('full'));
  await expect.poll(() => cluster.eventsOf('full')).toContainEqual(expect.stringMatching(/^GateTimedOut/));
  expect(await taints()).toEqual([]);
});

test('`explain` counts the other nodes that a gate has closed again, as the leader does', async () => {
  const closeAgain = { when: ['AgentUnready'], unreadyFor: '1s', maxNodes: 1 };
  const { join, ready } = await setUpCase(cluster, 'sick', { closeAgain });
  const nodes = ['sick-1', 'sick-2'];
  for (const node of nodes) await join(node).then(() => ready('sick', node));
  const open = async () => {
    const taints = await Promise.all(nodes.map(cluster.taintsOf));
    return nodes.filter((_, index) => taints[index].length === 0);
  };
  await expect.poll(open).toEqual(nodes);
  const containerStatuses = [{ name: 'main', image: 'main', imageID: '', ready: false, restartCount: 1 }];
  for (const each of await cluster.pods('sick')) await cluster.setReady(each, false, { containerStatuses });
  await expect.poll(async () => (await commands.degraded('sick')).reason).toBe('BudgetExhausted');
  await expect.poll(open).toHaveLength(1);

  const [node] = await open();
  await expect
    .poll(async () => (await commands.json('explain', node)).findings.map(({ reason }) => reason))
    .toContain('BudgetExhausted');
});

test("a pod with taintkeeper's label is no replica if it is in another namespace, or has finished", async () => {
  const { join } = await setUpCase(cluster, 'own');
  await join();
  const labels = { 'app.kubernetes.io/name': 'taintkeeper', 'app.kubernetes.io/instance': 'taintkeeper' };
  const { namespace } = (await cluster.ownPod()).metadata;
  const spec = { nodeName: 'own', serviceAccountName: 'default' };
  const tolerationProblems = () => commands.doctor('example.com/own');
  await cluster.apply(pod('z-elsewhere', { labels, spec }));
  expect(await tolerationProblems()).toEqual([]);

  await cluster.apply(pod('z-evicted', { namespace, labels, spec }));
  await expect.poll(tolerationProblems).toMatchObject([{ check: 'own-tolerations' }]);
  const evicted = ['-n', namespace, 'pod', 'z-evicted'];
  await cluster.kubectl(['patch', ...evicted, '--subresource=status', '-p', '{"status":{"phase":"Failed"}}']);
  expect(await tolerationProblems()).toEqual([]);
  await cluster.kubectl(['delete', ...evicted]);
});

test("an agent's pod that is refused", async () => {
  await cluster.addNamespace('tight');
  await cluster.kubectl(['-n', 'tight', 'create', 'quota', 'none', '--hard=pods=0']);
  await until(
    'the quota',
    async () => (await cluster.api.get('/api/v1/namespaces/tight/resourcequotas/none')).status.hard,
  );
  const { join } = await setUpCase(cluster, 'quota', {}, []);
  await cluster.apply(daemonSet('quota', { namespace: 'tight' }));
  await join();
  await expect
    .poll(() => commands.problemsOn('quota'))
    .toEqual([like('AgentPodRefused', /tight\/quota.*exceeded quota: none/)]);
  await expect.poll(async () => (await commands.degraded('quota')).reason).toBe('AgentPodRefused');
  await cluster.kubectl(['delete', 'daemonset', '-n', 'tight', 'quota']);
});

test('a node that no agent targets, while a gate that nothing uses is no problem', async () => {
  await cluster.applyPolicies(gate('sensor', { taintNewNodes: true, onTimeout: 'Keep' }), gate('idle'));
  await cluster.apply(daemonSet('sensor', { spec: { nodeSelector: { os: 'linux' } } }));
  await cluster.addNode('win', { labels: { os: 'windows' } });
  await expect
    .poll(() => commands.problemsOn('win'))
    .toEqual([like('NoAgent', /default\/sensor has the nodeSelector os=linux/)]);
  await expect.poll(async () => (await commands.degraded('sensor')).reason).toBe('NoAgent');
  expect((await commands.json('doctor')).passed).not.toContain('agents');
  for (const name of ['datadog', 'idle']) expect((await commands.degraded(name)).status).toBe('False');
});

test('the label that an agent needs would come from a DaemonSet that the gate holds back', async () => {
  const { join } = await setUpCase(cluster, 'plugin', {}, []);
  await cluster.apply(
    daemonSet('labeller'),
    daemonSet('plugin', { spec: { nodeSelector: { accel: 'yes' } } }),
  );
  await join();
  await expect
    .poll(() => commands.problemsOn('plugin'))
    .toEqual([like('NoAgent', /accel=yes.*off the node: default\/labeller/, /tolerate/)]);
});

test('a toleration that just misses the taint, on an agent and on a `tolerate` DaemonSet', async () => {
  const spec = { tolerations: [{ key: 'nvidia.com/gpu', value: 'present' }] };
  await cluster.applyPolicies(gate('gpu', { tolerate: [app('driver')] }));
  await cluster.apply(daemonSet('gpu', { spec }), daemonSet('driver', { spec }));
  await cluster.addNode('gpu', { taints: [gateTaint('gpu'), taint('nvidia.com/gpu=true:NoSchedule')] });
  const misses = (name) =>
    new RegExp(`default/${name} does not tolerate nvidia.com/gpu=true.*closest.*=present`);
  await expect
    .poll(() => commands.problemsOn('gpu'))
    .toEqual([like('NoAgent', misses('gpu')), like('KeptOffByTaint', misses('driver'))]);
});

test("a rule's taint that drops the agent leaves the node uncovered", async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'drop');
  await cluster.applyPolicies(rule('accel', ['accel:NoSchedule']));
  await join();
  await ready();
  await cluster.setLabels('drop', { accel: 'yes' });
  await expect.poll(taints).toEqual(['accel:NoSchedule']);
  expect(await commands.problemsOn('drop')).toEqual([]);
  await cluster.killPod(await cluster.podOn('drop', 'drop'));
  await expect
    .poll(() => commands.problemsOn('drop'))
    .toEqual([like('Uncovered', /does not tolerate accel/, /edit nodetaintrule accel/)]);
  await expect
    .poll(() => site.replica.metric('taintkeeper_gate_nodes{gate="drop",state="uncovered"}'))
    .toBe(1);
});

test.each([
  ['timeout', { readinessTimeout: '1s' }, 'GateTimedOut'],
  ['hand', {}, 'GateOpenedByHand'],
])('a node opened by %s is uncovered until its agent is Ready', async (name, spec, reason) => {
  const { join, ready } = await setUpCase(cluster, name, spec);
  await join();
  await until('the gate to close', async () => (await cluster.eventsOf(name)).length);
  if (name === 'hand') await cluster.removeTaint(name, gateTaint(name).key);
  await expect
    .poll(() => commands.problemsOn(name))
    .toEqual([like('Uncovered', new RegExp(`opened by (a )?${name}.*not Ready`))]);
  await expect
    .poll(() => cluster.statusOf('StartupGate', name))
    .toMatchObject({ nodesUncovered: 1, nodesWaiting: 0 });
  await expect.poll(async () => (await cluster.eventsOf(name)).at(-1)).toMatch(reason);
  const seconds = () => site.replica.metric(`taintkeeper_uncovered_seconds_total{gate="${name}"}`);
  const counted = await seconds();
  await expect.poll(seconds).toBeGreaterThan(counted);
  await ready();
  await expect.poll(() => cluster.statusOf('StartupGate', name)).toMatchObject({ nodesUncovered: 0 });
  const record = async () =>
    JSON.parse((await cluster.getNode(name)).metadata.annotations['taintkeeper.dev/taints']);
  await expect.poll(record).toEqual({
    version: 1,
    taints: [],
    gates: expect.arrayContaining([{ policy: `StartupGate/${name}`, wasReady: true }]),
    logs: expect.arrayContaining([
      expect.objectContaining({
        policy: `StartupGate/${name}`,
        periods: [expect.objectContaining({ to: expect.any(Number) })],
      }),
    ]),
  });
});

test('a rollout uncovers nothing, and a pool that keeps the agent off is only listed', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'roll');
  await join();
  await ready();
  await expect.poll(taints).toEqual([]);
  await cluster.addNode('pool', { labels: { case: 'roll' }, taints: [taint('dedicated:NoSchedule')] });
  await cluster.killPod(await cluster.podOn('roll', 'roll'));
  expect(await valuesDuring(2000, async () => (await commands.degraded('roll')).status)).toEqual(['False']);
  const { code, stdout } = await commands.run('status');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/roll +1 +0 +0 +0 +0 +1[^]*pool +NotCovered/)]);
});

test("an agent's own key that returns to an old node is timed from then, and no fix removes it", async () => {
  const spec = {
    taint: taint('example.com/cni=true:NoExecute'),
    removal: 'External',
    schedulingTimeout: '1s',
    readinessTimeout: '8s',
  };
  await cluster.applyPolicies(gate('cni', spec));
  await cluster.apply(daemonSet('cni', { spec: { tolerations: [{ operator: 'Exists' }] } }));
  await cluster.addNode('old');
  const agent = await cluster.podOn('cni', 'old');
  await cluster.setReady(agent);
  await sleep(10_000);
  await cluster.setReady(agent, false);
  await cluster.addTaint('old', taint('example.com/cni:NoSchedule'));
  expect(await commands.problemsOn('old')).toEqual([]);
  expect((await commands.json('explain', 'old')).taints[0].owners[0].waitsFor).toEqual([
    expect.stringMatching(/default\/cni.*not Ready/),
  ]);
  await expect
    .poll(() => commands.problemsOn('old'))
    .toEqual([like('TimedOut', /readiness timeout/, /^(?![^]*kubectl taint)/)]);
  await expect.poll(() => cluster.statusOf('StartupGate', 'cni')).toMatchObject({ nodesTimedOut: 1 });
  expect(await cluster.taintsOf('old')).toEqual(['example.com/cni:NoSchedule']);
});

test('a healthy join has no misleading Event, and a wait for a leader is counted', async () => {
  const { join, ready } = await setUpCase(cluster, 'calm');
  await cluster.register('calm', { labels: { case: 'calm' }, taints: [gateTaint('calm')] });
  await expect
    .poll(() => cluster.eventsOf('calm'))
    .toEqual([expect.stringMatching(/^GateClosed: .*, and waits for default\/calm\.$/)]);
  await cluster.stopReplicas();
  await join('late');
  await ready('calm', 'late');
  await sleep(4000);
  expect((await commands.run('explain', 'late')).stdout).toContain('once there is a leader');
  site.replica = await cluster.startReplica();
  await expect
    .poll(() => cluster.eventsOf('late'))
    .toContainEqual(expect.stringMatching(/^GateOpened: .* after ([3-9]|\d\d)s/));
});

test("a pod's message cannot forge a finding or act on the terminal", async () => {
  const { join } = await setUpCase(cluster, 'forge', { readinessTimeout: '0s', onTimeout: 'Keep' });
  await join();
  const message = 'x\nFAIL  forged\n        rm -rf /\u202E\u009B2J\u2028';
  await cluster.setReady(await cluster.podOn('forge', 'forge'), false, {
    conditions: [{ type: 'Ready', status: 'False', message }],
  });
  await expect.poll(() => commands.problemsOn('forge')).toEqual([like('TimedOut', /forged/)]);
  for (const args of [['status'], ['doctor'], ['explain', 'forge']]) {
    for (const format of ['text', 'json'])
      expect((await commands.run(...args, '-o', format)).stdout).not.toMatch(
        /[\u202E\u009B\u2028]|^FAIL {2}forged|^ *rm /m,
      );
  }
  await expect
    .poll(async () => (await commands.degraded('forge')).message)
    .toContain(String.raw`x\u000aFAIL`);
});
