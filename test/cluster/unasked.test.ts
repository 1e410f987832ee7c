import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { tolerationFor } from '../../src/scheduling/tolerations.ts';
import { app, daemonSet, gate, gateTaint, placement, pod, rule } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { scratchFolder, until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { agentFor } from './gate-cases.ts';

let cluster;
const chart = scratchFolder().path;
const stored = (name, namespace = 'default') => cluster.api.get(paths.daemonSets({ namespace, name }));
const admitted = (manifest) =>
  cluster.api.create(paths.daemonSets({ namespace: 'default' }), manifest, { query: { dryRun: 'All' } });
const generationOf = async (name) => (await stored(name)).metadata.generation;
/** kubectl reads the version and then writes, so it would conflict with a status that the controller has yet to write. */
async function replace(manifest) {
  await until('its status', async () => {
    const { metadata, status } = await stored(manifest.metadata.name);
    return status.observedGeneration === metadata.generation;
  });
  return cluster.kubectl(['replace', '-f', '-'], manifest);
}
const keysOf = ({ spec }) => (spec.template?.spec ?? spec).tolerations?.map(({ key }) => key) ?? [];
const cli = async (...args) => (await taintkeeper([...args, `--kubeconfig=${cluster.kubeconfig}`])).stdout;
const OWN = ['first', 'second'].map((key) => tolerationFor({ key, effect: 'NoSchedule' }));
const GONE = tolerationFor(gateTaint('gone'));

beforeAll(async () => {
  cluster = await startCluster({ apiServerFlags: ['--enable-admission-plugins=PodNodeSelector'] });
  await cluster.install();
  // As 0.1.0 left it: with a policy's toleration, and no note.
  await cluster.kubectl(
    ['create', '-f', '-'],
    daemonSet('earlier', { labels: { kept: 'yes' }, spec: { tolerations: [...OWN, GONE] } }),
  );
  await cluster.startReplica(['--enable-taints']);
});
afterAll(() => cluster?.stop());

describe('an unchanged manifest that is applied after its policies have gone', () => {
  const kept = { podSelector: { matchLabels: { kept: 'yes' } } };
  const WAYS = {
    apply: (manifest) => cluster.kubectl(['apply', '-f', '-'], manifest),
    'server-side': (manifest) => cluster.kubectl(['apply', '--server-side', '-f', '-'], manifest),
    replace,
    helm(manifest) {
      mkdirSync(join(chart, 'templates'), { recursive: true });
      writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: agent\nversion: 1.0.0\n');
      writeFileSync(join(chart, 'templates/agent.yaml'), JSON.stringify(manifest));
      return cluster.helm(['upgrade', '--install', 'agent', chart]);
    },
  };
  const manifestOf = (name, tolerations = OWN) =>
    daemonSet(name, { labels: { kept: 'yes' }, spec: { tolerations } });

  beforeAll(async () => {
    await cluster.applyPolicies(
      gate('gone', { agents: [kept] }),
      rule('ruled', ['example.com/ruled:NoSchedule'], { tolerate: [kept] }),
    );
    await cluster.kubectl(['create', '-f', '-'], manifestOf('replace'));
    for (const way of ['apply', 'server-side', 'helm']) await WAYS[way](manifestOf(way));
    await until(
      'the note',
      async () => (await stored('earlier')).metadata.annotations['taintkeeper.dev/tolerations'],
    );
    await cluster.kubectl(['delete', 'startupgate/gone', 'nodetaintrule/ruled']);
    await until(
      'the policies to go',
      async () => keysOf(await admitted(manifestOf('probe'))).length === OWN.length,
    );
  });

  test.each([...Object.keys(WAYS), 'earlier'])(
    'rolls nothing, and its author can still remove a toleration: %s',
    async (name) => {
      const send = WAYS[name] ?? WAYS.replace;
      expect(keysOf(await stored(name))).toContain(GONE.key);
      await send(manifestOf(name));
      await send(manifestOf(name));
      expect(await generationOf(name)).toBe(1);
      await send(manifestOf(name, OWN.slice(0, 1)));
      expect(keysOf(await stored(name))).toEqual(['first']);
    },
  );
});

test('an agent is repaired ahead of DaemonSets that are only let in, and no stalled rollout holds the queue', async () => {
  const helpers = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => agentFor('queue', `helper-${name}`));
  for (const each of helpers.slice(0, 4)) each.spec.updateStrategy = { type: 'OnDelete' };
  await cluster.apply(...helpers, agentFor('queue'));
  await cluster.addNode('old', { labels: { case: 'queue' } });
  for (const { metadata } of helpers) await cluster.podOn(metadata.name, 'old');
  await cluster.applyPolicies(gate('queue', { tolerate: helpers.map(({ metadata }) => app(metadata.name)) }));
  const repaired = new Set();
  const stop = cluster.follow(
    paths.daemonSets({ namespace: 'default' }),
    ({ metadata: { name, generation } }) =>
      generation === 2 && /^(helper|queue)/.test(name) && repaired.add(name),
    { resourceVersion: (await stored('queue')).metadata.resourceVersion },
  );
  await cluster.addNode('queue', { labels: { case: 'queue' }, taints: [gateTaint('queue')] });
  await expect.poll(() => generationOf('queue'), { timeout: 30_000 }).toBe(2);
  for (const { metadata } of helpers) await cluster.podOn(metadata.name, 'queue');
  await expect.poll(() => [...repaired][0]).toBe('queue');
  await stop();
});

test("the GPU Operator's driver keeps its template, and the commands say what to set in its ClusterPolicy", async () => {
  const driver = agentFor('gpu', 'driver');
  driver.spec.updateStrategy = { type: 'OnDelete' };
  driver.metadata.ownerReferences = [
    {
      apiVersion: 'nvidia.com/v1',
      kind: 'ClusterPolicy',
      name: 'cluster-policy',
      uid: 'u',
      controller: true,
    },
  ];
  await cluster.apply(driver, agentFor('gpu'));
  await cluster.applyPolicies(gate('gpu', { tolerate: [app('driver')] }));
  await cluster.addNode('gpu', { labels: { case: 'gpu' }, taints: [gateTaint('gpu')] });
  await expect
    .poll(async () => (await cluster.condition('StartupGate', 'gpu', 'Degraded')).message)
    .toContain('default/driver');
  await cluster.podOn('gpu', 'gpu');
  await replace(driver);
  expect(await generationOf('driver')).toBe(1);
  for (const command of [['doctor'], ['plan'], ['init'], ['explain', 'gpu']])
    expect
      .soft((await cli(...command)).replaceAll(/\s+(# +)?/g, ' '), command[0])
      .toContain('spec.daemonsets.tolerations of "ClusterPolicy/cluster-policy"');

  await cluster.kubectl(['annotate', 'daemonset', 'driver', 'taintkeeper.dev/repair=true']);
  await cluster.podOn('driver', 'gpu');
});

describe('a selector that Kubernetes gives a pod', () => {
  const labels = { placed: 'yes' };
  const untilPlaced = () =>
    until('the placement', async () => (await cluster.admit(pod('p', { labels }))).spec.nodeSelector?.pool);
  const sandboxed = { runtimeClassName: 'sandboxed' };
  beforeAll(async () => {
    await cluster.addNamespace('pinned');
    await cluster.kubectl([
      'annotate',
      'namespace',
      'pinned',
      'scheduler.alpha.kubernetes.io/node-selector=pool=sandbox',
    ]);
    await cluster.addNode('sandbox', { labels: { pool: 'sandbox', zone: 'a' } });
    await cluster.apply({
      apiVersion: 'node.k8s.io/v1',
      kind: 'RuntimeClass',
      metadata: { name: 'sandboxed' },
      handler: 'runsc',
      scheduling: { nodeSelector: { pool: 'sandbox' } },
    });
    await cluster.addNode('infra', { labels: { pool: 'infra', zone: 'a' } });
    await cluster.apply(
      pod('operator', { spec: { nodeName: 'infra', nodeSelector: { pool: 'infra', zone: 'a' } } }),
    );
    await cluster.applyPolicies(
      placement('infra', {
        source: { namespace: 'default', ...app('operator') },
        targets: [{ podSelector: { matchLabels: labels }, narrowDaemonSets: true }],
      }),
    );
    await untilPlaced();
  });

  test.each([
    ['its RuntimeClass', { spec: sandboxed }],
    ['its namespace', { namespace: 'pinned' }],
  ])('from %s wins over a placement', async (_, options: any) => {
    await cluster.apply(daemonSet('builds', { labels, ...options }));
    expect((await stored('builds', options.namespace)).spec.template.spec.nodeSelector).toEqual({
      zone: 'a',
    });
    expect((await cluster.admit(pod('p', { labels, ...options }))).spec.nodeSelector).toEqual({
      pool: 'sandbox',
      zone: 'a',
    });
  });

  test('keeps a gate from waiting for an agent that cannot run on the node', async () => {
    await cluster.applyPolicies(gate('runsc', { whenNoAgent: 'Skip' }));
    await cluster.apply(agentFor('runsc', 'runsc', sandboxed));
    await cluster.addNode('inside', {
      labels: { case: 'runsc', pool: 'sandbox' },
      taints: [gateTaint('runsc')],
    });
    await cluster.addNode('outside', { labels: { case: 'runsc' }, taints: [gateTaint('runsc')] });
    await expect.poll(() => cluster.taintsOf('outside')).toEqual([]);
    expect(await cluster.taintsOf('inside')).toHaveLength(1);
  });

  test('that a replica may not read leaves it ready, and the template without a selector', async () => {
    await cluster.stopReplicas();
    const roles = JSON.parse(
      await cluster.kubectl([
        'get',
        'clusterroles',
        '-l',
        'app.kubernetes.io/name=taintkeeper',
        '-o',
        'json',
      ]),
    );
    for (const role of roles.items)
      role.rules = role.rules.filter(({ resources }) => !resources.includes('runtimeclasses'));
    await cluster.kubectl(['replace', '-f', '-'], roles);
    await cluster.startReplica();
    await untilPlaced();
    const { spec } = await admitted(daemonSet('unread', { labels, spec: sandboxed }));
    expect(spec.template.spec.nodeSelector).toBeUndefined();
  });
});
