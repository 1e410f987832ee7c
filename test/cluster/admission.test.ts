import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import {
  app,
  daemonSet,
  DATADOG_AGENT,
  DATADOG_TAINT,
  DATADOG_TOLERATION,
  gate,
  placement,
  pod,
  workload,
} from '../builders.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster;
const poolTaint = (pool) => ({ key: 'dedicated', value: pool, effect: 'NoSchedule' });
const onPool = (pool) => ({
  nodeSelector: { pool },
  tolerations: [{ ...poolTaint(pool), operator: 'Equal' }],
});
const operator = (name, pool) =>
  pod(name, { namespace: 'ops', labels: { role: 'operator' }, spec: onPool(pool) });
const selectorInOps = async () =>
  (await cluster.admit(pod('helper', { namespace: 'ops' }))).spec.nodeSelector;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.addNode('plain');
  await cluster.addNode('gated', { taints: [DATADOG_TAINT] });
  for (const pool of ['a', 'b'])
    await cluster.addNode(`pool-${pool}`, { labels: { pool }, taints: [poolTaint(pool)] });
  await cluster.addNamespace('ops');
});
afterAll(() => cluster?.stop());

describe('agents', () => {
  test('without the webhook, a tainted node gets no agent pod', async () => {
    await cluster.apply(daemonSet('early', { labels: DATADOG_AGENT }));
    await expect.poll(() => cluster.nodesOf('early')).toEqual(['plain']);
    await expect
      .poll(() => cluster.api.get(paths.daemonSets({ namespace: 'default', name: 'early' })))
      .toMatchObject({ status: { desiredNumberScheduled: 1 } });
    await cluster.kubectl(['delete', 'daemonset', 'early']);
  });

  test('with it, the scheduler binds the agent there and other workloads stay off', async () => {
    await cluster.install(onPool('a'));
    await cluster.startReplica();
    await cluster.apply(
      daemonSet('agent', { labels: DATADOG_AGENT }),
      daemonSet('other'),
      workload('Deployment', 'web', { spec: { nodeSelector: { 'kubernetes.io/hostname': 'gated' } } }),
    );
    await expect.poll(() => cluster.nodesOf('agent')).toEqual(['gated', 'plain']);
    await expect.poll(() => cluster.nodesOf('other')).toEqual(['plain']);
    await expect
      .poll(async () => (await cluster.pods('web'))[0]?.status.conditions?.[0].reason)
      .toBe('Unschedulable');
  });
});

describe('placement', () => {
  test("the default policy hands on the placement of taintkeeper's own pod, but not its gate tolerations", async () => {
    await cluster.addNamespace('opted-in', { 'taintkeeper.dev/inherit': 'true' });
    for (const namespace of [NAMESPACE, 'opted-in']) {
      const { spec } = await cluster.admit(pod('helper', { namespace }));
      expect(spec.nodeSelector).toEqual({ pool: 'a' });
      expect(spec.tolerations.slice(2)).toEqual(onPool('a').tolerations);
    }
    expect((await cluster.admit(pod('unrelated'))).spec.nodeSelector).toBeUndefined();
  });

  test('a policy whose source has never been seen says so, and changes nothing', async () => {
    const source = { namespace: 'ops', podSelector: { matchLabels: { role: 'operator' } } };
    await cluster.applyPolicies(placement('ops', { source, targets: [{ namespace: 'ops' }] }));
    expect(await cluster.condition('PlacementPolicy', 'ops')).toMatchObject({
      status: 'True',
      reason: 'SourceNotFound',
    });
    expect(await selectorInOps()).toBeUndefined();
  });

  test("pods of a Deployment, a StatefulSet and a Job land on the operator's tainted pool", async () => {
    await cluster.apply(operator('operator-1', 'a'));
    await expect.poll(selectorInOps).toEqual({ pool: 'a' });
    for (const kind of ['Deployment', 'StatefulSet', 'Job']) {
      await cluster.apply(workload(kind, kind.toLowerCase(), { namespace: 'ops' }));
      await expect.poll(() => cluster.nodesOf(kind.toLowerCase())).toEqual(['pool-a']);
    }
  });

  test("a DaemonSet in the operator's namespace still runs on every node, and a pinned pod still schedules", async () => {
    const pinned = pod('pinned', {
      namespace: 'ops',
      spec: { nodeSelector: { 'kubernetes.io/hostname': 'plain' } },
    });
    const tolerations = [DATADOG_TOLERATION, ...onPool('b').tolerations];
    await cluster.apply(daemonSet('scanner', { namespace: 'ops', spec: { tolerations } }), pinned);
    await expect.poll(() => cluster.nodesOf('scanner')).toEqual(['gated', 'plain', 'pool-a', 'pool-b']);
    await expect.poll(() => cluster.nodesOf('pinned')).toEqual(['plain']);
  });

  test('when the operator moves, new pods follow with no restart', async () => {
    await cluster.apply(operator('operator-2', 'b'));
    await expect.poll(selectorInOps).toEqual({ pool: 'b' });
    await cluster.kubectl(['scale', 'deployment/deployment', '-n', 'ops', '--replicas=2']);
    await expect.poll(() => cluster.nodesOf('deployment')).toEqual(['pool-a', 'pool-b']);
  });

  test('old pods and Jobs can still be relabelled and deleted, and ReplicaSets do not multiply', async () => {
    await cluster.kubectl([
      'label',
      '-n',
      'ops',
      'pod/statefulset-0',
      'job/job',
      'deployment/deployment',
      'team=x',
    ]);
    await cluster.kubectl(['delete', '-n', 'ops', 'pod/statefulset-0', 'job/job', '--wait=false']);
    expect(await cluster.api.list('/apis/apps/v1/namespaces/ops/replicasets')).toHaveLength(1);
  });

  test('the placement holds while the operator is away, also across a restart', async () => {
    await expect
      .poll(async () => (await cluster.policy('PlacementPolicy', 'ops')).status.sourcePod)
      .toBe('ops/operator-2');
    for (const name of ['operator-1', 'operator-2']) await cluster.killPod(operator(name, ''));
    await cluster.stopReplicas();
    await cluster.startReplica();
    expect(await selectorInOps()).toEqual({ pool: 'b' });
    expect(await cluster.kubectl(['get', 'placementpolicy', 'ops'])).toMatch(
      /ops\/operator-2 +\{"pool":"b"\} +0 +True +Active/,
    );
  });
});

describe('repeated applies', () => {
  const labels = { ...DATADOG_AGENT, 'taintkeeper.dev/inherit': 'true' };
  const own = {
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    tolerations: [{ key: 'own', operator: 'Exists' }],
  };

  test.each([
    ['client-bare', [], {}],
    ['client-own', [], own],
    ['server-bare', ['--server-side'], {}],
    ['server-own', ['--server-side'], own],
  ])('applying the DaemonSet %s ten times leaves its generation at 1', async (name, flags, spec) => {
    for (let i = 0; i < 10; i++)
      await cluster.kubectl(['apply', ...flags, '-f', '-'], daemonSet(name, { labels, spec }));
    const live = await cluster.api.get(paths.daemonSets({ namespace: 'default', name }));
    expect(live.metadata.generation).toBe(1);
    expect(live.spec.template.spec.tolerations).toContainEqual(DATADOG_TOLERATION);
    expect(live.spec.template.spec.nodeSelector.pool).toBe('a');
  });
});

describe('bad policies', () => {
  test.each([
    [{ agents: [{}] }, 'a pod matcher needs'],
    [{ agents: [{ podSelector: { matchLabel: { app: 'x' } } }] }, 'would match everything'],
    [{ taint: { key: 'node.kubernetes.io/not-ready' } }, 'reserved'],
    [{ settleTime: '5 minutes' }, 'settleTime'],
  ])('the API server refuses %j', async (spec, cause) => {
    await expect(
      cluster.kubectl(['apply', '--validate=false', '-f', '-'], gate('bad', spec)),
    ).rejects.toThrow(cause);
  });

  test('what a CRD cannot check is Ready=False with the cause, and the others keep working', async () => {
    const badKey = gate('bad-key', { agents: [app('x'), { podSelector: { matchLabels: { 'a b': 'c' } } }] });
    await cluster.applyPolicies(badKey, gate('loop', { after: ['loop'] }));
    expect(await cluster.condition('StartupGate', 'bad-key')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('spec.agents[1].podSelector.matchLabels["a b"]: must be a valid key'),
    });
    expect((await cluster.condition('StartupGate', 'loop')).message).toContain('cycle');
    expect((await cluster.admit(pod('x', { labels: DATADOG_AGENT }))).spec.tolerations.slice(2)).toEqual([
      DATADOG_TOLERATION,
    ]);
  });
});

test('failing to read its own pod is a fatal, clear error', async () => {
  const { code, stderr } = await taintkeeper([
    'serve',
    `--kubeconfig=${await cluster.accountKubeconfig()}`,
    `--namespace=${NAMESPACE}`,
    '--pod-name=ghost',
  ]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: cannot read taintkeeper's own pod taintkeeper\/ghost.*not found\n$/);
});

test('with the webhook stopped, pods and DaemonSets are still created', async () => {
  expect(await cluster.stopReplicas()).toEqual([0]);
  await cluster.apply(pod('late'), daemonSet('late-agent', { labels: DATADOG_AGENT }));
  await expect.poll(() => cluster.nodesOf('late')).toEqual(['plain']);
  await expect.poll(() => cluster.nodesOf('late-agent')).toContain('plain');
});
