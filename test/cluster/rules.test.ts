import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { app, daemonSet, modules, nodeFeature, pod, policy, rule, taint, term } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';

let cluster;
const statusOf = (name) => cluster.statusOf('NodeTaintRule', name);
const remove = (name) => cluster.api.delete(policyPath('NodeTaintRule', name));
async function whileDown(change) {
  await cluster.stopReplicas();
  await change();
  await cluster.startReplica(['--enable-taints']);
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.startReplica();
});
afterAll(() => cluster?.stop());

test('a NodeFeatureRule moves over, and acts only under --enable-taints', async () => {
  const both = ['example.com/bar=abc:NoSchedule', 'example.com/foo=abc:NoSchedule'];
  for (const name of ['with', 'without']) await cluster.addNode(name);
  await cluster.applyExample('from-nfd');
  expect(await statusOf('dummy')).toMatchObject({ nodesUnknown: 2 });
  // NFD arrives after taintkeeper.
  await foreignCrd(cluster, 'nfd.k8s-sigs.io/v1alpha1', 'NodeFeature', 'Namespaced');
  await cluster.apply(nodeFeature('with', modules('dummy')), nodeFeature('without', modules('other')));
  await expect
    .poll(() => statusOf('dummy'))
    .toMatchObject({ nodesMatched: 1, nodesTainted: 0, nodesUnknown: 0 });
  expect((await cluster.condition('NodeTaintRule', 'dummy')).message).toMatch(/--enable-taints.*labels.*NFD/);
  expect(await cluster.taintsOf('with')).toEqual([]);

  await whileDown(() => {});
  await expect.poll(() => cluster.taintsOf('with')).toEqual(both);
  expect(await cluster.taintsOf('without')).toEqual([]);
  await cluster.kubectl(['delete', 'nodefeature', 'with']);
  await expect.poll(() => statusOf('dummy')).toMatchObject({ nodesTainted: 1, nodesUnknown: 1 });
  expect(await cluster.taintsOf('with')).toEqual(both);

  await cluster.stopReplicas();
  await cluster.startReplica();
  await expect.poll(() => cluster.taintsOf('with')).toEqual([]);
  await whileDown(() => remove('dummy'));
});

describe('ownership', () => {
  const [ADMIN, ONE, TWO] = ['admin=x:NoSchedule', 'one:NoSchedule', 'two=2:PreferNoSchedule'];

  test.each([
    ['running', (change) => change()],
    ['down', whileDown],
  ])(
    'edits, mismatches and deletions remove just their taints, with taintkeeper %s',
    async (name, during) => {
      const nodes = [`${name}-a`, `${name}-b`];
      const taints = () => Promise.all(nodes.map(cluster.taintsOf));
      for (const node of nodes)
        await cluster.addNode(node, { labels: { [name]: '' }, taints: [taint(ADMIN)] });
      await cluster.apply(rule(name, [ONE, TWO]));
      await expect.poll(taints).toEqual([
        [ADMIN, ONE, TWO],
        [ADMIN, ONE, TWO],
      ]);
      await during(() =>
        Promise.all([cluster.apply(rule(name, [ONE])), cluster.setLabels(nodes[1], { [name]: null })]),
      );
      await expect.poll(taints).toEqual([[ADMIN, ONE], [ADMIN]]);
      await during(() => remove(name));
      await expect.poll(taints).toEqual([[ADMIN], [ADMIN]]);
      await expect
        .poll(async () => (await cluster.eventsOf(nodes[0])).map((text) => text.split(':')[0]))
        .toEqual(['TaintAdded', 'TaintAdded', 'TaintRemoved', 'TaintRemoved']);
    },
  );

  test('a shared taint stays until both let go, comes back when removed by hand, and outlasts a broken edit', async () => {
    const taints = () => cluster.taintsOf('shared');
    await cluster.addNode('shared', { labels: { left: '', right: '' } });
    await cluster.applyPolicies(rule('left', [ONE]), rule('right', [ONE]));
    await expect.poll(() => statusOf('right')).toMatchObject({ nodesTainted: 1 });
    await cluster.removeTaint('shared', 'one');
    await expect.poll(taints).toEqual([ONE]);
    await cluster.applyPolicies(
      rule('right', [ONE], { matchFeatures: [term('node.label', 'right', 'InRegexp', '(')] }),
    );
    expect(await cluster.condition('NodeTaintRule', 'right')).toMatchObject({
      status: 'False',
      message: expect.stringMatching(/RE2.*rule "right"/),
    });
    await remove('left');
    expect(await valuesDuring(1500, taints)).toEqual([[ONE]]);
    await remove('right');
    await expect.poll(taints).toEqual([]);
  });

  test("an administrator's taint with the same key and effect is left as it was", async () => {
    await cluster.addNode('mine', {
      labels: { mine: '' },
      taints: ['same=1:NoSchedule', 'other=admin:NoSchedule'].map(taint),
    });
    const before = await cluster.taintsOf('mine');
    await cluster.apply(rule('mine', ['same=1:NoSchedule', 'other=rule:NoSchedule']));
    await expect.poll(() => statusOf('mine')).toMatchObject({ nodesInConflict: 1, nodesTainted: 0 });
    await remove('mine');
    expect(await valuesDuring(1000, () => cluster.taintsOf('mine'))).toEqual([before]);
  });
});

test.each([
  ['take no value', rule('bad', [], { matchFeatures: [term('f', 'e', 'Exists', 'x')] })],
  ['GtLt and GeLe two', rule('bad', [], { matchFeatures: [term('f', 'e', 'GeLe', '1')] })],
  ['Unsupported value', rule('bad', ['a:Never'])],
  ['reserved', rule('bad', ['node.kubernetes.io/not-ready:NoExecute'])],
  ['should match', rule('bad', ['a b:NoExecute'])],
  ['needs matchExpressions', rule('bad', [], { matchFeatures: [{ feature: 'node.label' }] })],
  ['needs a term', policy('NodeTaintRule', 'bad', { rules: [{ name: 'bad' }] })],
  ['maxNoExecuteNodes', rule('bad', [], { maxNoExecuteNodes: '150%' })],
  ['maxNoExecuteNodes', rule('bad', [], { maxNoExecuteNodes: -1 })],
])('the API server refuses a bad rule: %s', async (cause, bad) => {
  await expect(cluster.apply(bad)).rejects.toThrow(cause);
});

test('NoExecute waits until a `tolerate` DaemonSet has been repaired, and then evicts only the others', async () => {
  await cluster.addNode('sick', { labels: { sick: '' } });
  await cluster.apply(
    daemonSet('detector', { spec: { nodeSelector: { sick: '' } } }),
    pod('victim', { spec: { nodeName: 'sick' } }),
  );
  const old = await cluster.podOn('detector', 'sick');
  await cluster.apply(rule('sick', ['sick:NoExecute'], { tolerate: [app('detector')] }));
  await expect.poll(() => cluster.taintsOf('sick')).toEqual(['sick:NoExecute']);
  await cluster.killPod(old);
  const repaired = await cluster.podOn('detector', 'sick');
  await expect.poll(async () => (await cluster.pods('victim'))[0].metadata.deletionTimestamp).toBeTruthy();
  expect((await cluster.podOn('detector', 'sick')).metadata.uid).toBe(repaired.metadata.uid);
  const evictions = await cluster.api.list(paths.events(), {
    query: { fieldSelector: 'reason=TaintManagerEviction' },
  });
  expect(evictions.map(({ involvedObject }) => involvedObject.name)).not.toContain(repaired.metadata.name);
});

test('NoExecute stops waiting for a pod once its namespace is no longer selected', async () => {
  await cluster.addNamespace('spared', { spared: 'yes' });
  await cluster.addNode('relabel', { labels: { relabel: '' } });
  await cluster.apply(pod('old', { namespace: 'spared', spec: { nodeName: 'relabel' } }));
  const tolerate = [{ namespaceSelector: { matchLabels: { spared: 'yes' } } }];
  await cluster.applyPolicies(rule('relabel', ['relabel:NoExecute'], { tolerate }));
  expect((await cluster.condition('NodeTaintRule', 'relabel', 'Degraded')).message).toContain(
    'pod spared/old',
  );
  await cluster.kubectl(['label', 'namespace', 'spared', 'spared-']);
  await expect.poll(() => cluster.taintsOf('relabel')).toEqual(['relabel:NoExecute']);
});

test('when 100 nodes match at once, the budget is never exceeded, across a change of leader', async () => {
  // The rule comes first, so that both replicas know it when they admit the pods.
  const spec = { tolerate: [{ namespace: 'default', ...app('keeper') }], maxNoExecuteNodes: 20 };
  await cluster.applyPolicies(
    rule('many', ['many:NoExecute'], { ...spec, matchFeatures: [term('node.label', 'none', 'Exists')] }),
  );
  await cluster.stopReplicas();
  for (let count = 0; count < 2; count++) await cluster.startReplica(['--enable-taints', '--budget-rest=0s']);
  const nodes = Array.from({ length: 100 }, (_, index) => `many-${index}`);
  await Promise.all(nodes.map((name) => cluster.addNode(name, { labels: { many: '' } })));
  await Promise.all(
    nodes.map((nodeName) =>
      cluster.api.create(
        paths.pods({ namespace: 'default' }),
        pod(nodeName, { labels: { app: 'keeper' }, spec: { nodeName } }),
      ),
    ),
  );

  const leader = await until('a leader', cluster.leader);
  const [tainted, everTainted] = [new Set<string>(), new Set<string>()];
  let most = 0;
  const { resourceVersion } = (await cluster.api.get(paths.nodes(), { query: { limit: '1' } })).metadata;
  const stop = cluster.follow(
    paths.nodes(),
    ({ metadata: { name }, spec: { taints = [] } }) => {
      if (taints.some(({ key }) => key === 'many')) for (const set of [tainted, everTainted]) set.add(name);
      else tainted.delete(name);
      most = Math.max(most, tainted.size);
      // The leader dies with writes in flight.
      if (everTainted.size === 1) void leader.stop('SIGKILL');
    },
    { resourceVersion },
  );
  await cluster.apply(rule('many', ['many:NoExecute'], spec));
  await expect
    .poll(() => statusOf('many'))
    .toMatchObject({ nodesMatched: 100, nodesTainted: 20, nodesWaiting: 80 });
  expect((await cluster.condition('NodeTaintRule', 'many', 'Degraded')).reason).toBe('BudgetExhausted');
  await expect.poll(() => tainted.size).toBe(20);
  await Promise.all([...tainted].map((name) => cluster.setLabels(name, { many: null })));
  await expect
    .poll(() => statusOf('many'))
    .toMatchObject({ nodesMatched: 80, nodesTainted: 20, nodesWaiting: 60 });
  await expect.poll(() => everTainted.size).toBe(40);
  await stop();
  expect(most).toBe(20);
  expect((await cluster.pods('keeper')).filter(({ metadata }) => !metadata.deletionTimestamp)).toHaveLength(
    100,
  );
});
