import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths, policyPath } from '../../src/kube/paths.ts';
import {
  app,
  daemonSet,
  DATADOG_AGENT,
  DATADOG_TAINT,
  gate,
  gateTaint,
  remediation,
  rule,
} from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { asKubelet, nodeManifest } from '../harness/kubelet.ts';
import { scratchFolder, valuesDuring } from '../harness/processes.ts';
import { agentFor } from './gate-cases.ts';

let cluster;
let replica;
const chart = scratchFolder().path;
const generationOf = async (name) =>
  (await cluster.api.get(paths.daemonSets({ namespace: 'default', name }))).metadata.generation;
const installAgent = (image) => {
  const spec = { containers: [{ name: 'main', image }], tolerations: [{ key: 'own', operator: 'Exists' }] };
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: agent\nversion: 1.0.0\n');
  writeFileSync(
    join(chart, 'templates/agent.yaml'),
    JSON.stringify(daemonSet('agent', { labels: DATADOG_AGENT, spec })),
  );
  return cluster.helm(['upgrade', '--install', 'agent', chart]);
};

beforeAll(async () => {
  cluster = await startCluster();
  await installAgent('v1');
  await cluster.install({
    webhook: { objectSelector: { matchExpressions: [{ key: 'shielded', operator: 'DoesNotExist' }] } },
  });
  replica = await cluster.startReplica(['--enable-taints']);
});
afterAll(() => cluster?.stop());

describe('repair', () => {
  test('an agent that Helm installed earlier is left alone until a taint blocks it, then repaired, and still upgrades', async () => {
    expect(await valuesDuring(1500, () => generationOf('agent'))).toEqual([1]);
    await cluster.addNode('gated', { taints: [DATADOG_TAINT] });
    await cluster.setReady(await cluster.podOn('agent', 'gated'));
    await expect.poll(() => cluster.taintsOf('gated')).toEqual([]);
    await expect
      .poll(() => cluster.eventsOf('agent'))
      .toEqual([expect.stringMatching(/^Repaired.*not-ready/)]);
    await installAgent('v2');
    const { spec } = (await cluster.api.get(paths.daemonSets({ namespace: 'default', name: 'agent' }))).spec
      .template;
    expect([spec.containers[0].image, spec.tolerations.map(({ key }) => key)]).toEqual([
      'v2',
      ['own', DATADOG_TAINT.key],
    ]);
  });

  test('one that does not take is reported, and retried with backoff', async () => {
    const agent = agentFor('shielded');
    agent.metadata.labels = { shielded: 'yes' };
    await cluster.applyPolicies(gate('shielded'));
    await cluster.apply(agent);
    await cluster.addNode('shielded', { labels: { case: 'shielded' }, taints: [gateTaint('shielded')] });
    await expect
      .poll(async () => (await cluster.condition('StartupGate', 'shielded', 'Degraded')).message)
      .toMatch(/default\/shielded.*had no effect/);
    await expect.poll(() => replica.metric('taintkeeper_repairs_total{outcome="not-taken"}')).toBe(2);
    await expect
      .poll(() => cluster.eventsOf('shielded'))
      .toContainEqual(expect.stringMatching(/^NotRepaired/));
    await cluster.kubectl(['delete', 'daemonset', 'shielded']);
  });

  test('one that its owner reverts is not fought over', async () => {
    const agent = agentFor('reverted');
    await cluster.apply(agent);
    await cluster.applyPolicies(gate('reverted'));
    await cluster.addNode('reverted', { labels: { case: 'reverted' }, taints: [gateTaint('reverted')] });
    await cluster.podOn('reverted', 'reverted');
    // The label on both versions hides the update from the webhook.
    const path = paths.daemonSets(agent.metadata);
    await cluster.api.patch(path, 'merge', { metadata: { labels: { shielded: 'yes' } } });
    await cluster.api.patch(path, 'merge', { spec: { template: { spec: { tolerations: null } } } });
    await expect
      .poll(async () => (await cluster.condition('StartupGate', 'reverted', 'Degraded')).message, {
        timeout: 60_000,
      })
      .toContain('reverted;');
    expect(await replica.metric('taintkeeper_repairs_total{outcome="reverted"}')).toBe(1);
  });

  test('a `tolerate` DaemonSet gains the toleration of a second gate only once that gate blocks it', async () => {
    const helper = agentFor('helped', 'helper');
    await cluster.applyPolicies(gate('helped', { tolerate: [app('helper')] }));
    await cluster.apply(helper);
    await cluster.applyPolicies(gate('second'));
    await cluster.api.patch(paths.daemonSets(helper.metadata), 'merge', {});
    await cluster.apply(helper);
    expect(await generationOf('helper')).toBe(1);
    await cluster.addNode('helped', {
      labels: { case: 'helped' },
      taints: [gateTaint('helped'), gateTaint('second')],
    });
    await cluster.podOn('helper', 'helped');
    await cluster.apply(helper);
    expect(await generationOf('helper')).toBe(2);
  });

  test('with agentsTolerate, a NoExecute rule has the agent repaired before it taints', async () => {
    await cluster.applyPolicies(gate('kept', { agentsTolerate: ['NodeTaintRule'] }));
    await cluster.apply(agentFor('kept'));
    await cluster.addNode('kept', { labels: { case: 'kept' } });
    await cluster.setReady(await cluster.podOn('kept', 'kept'));
    await cluster.applyPolicies(rule('evicts', ['example.com/evicts:NoExecute']));
    expect(await generationOf('kept')).toBe(1);
    await cluster.setLabels('kept', { evicts: '' });
    await expect
      .poll(() => cluster.taintsOf('kept'), { timeout: 40_000 })
      .toEqual(['example.com/evicts:NoExecute']);
    expect(await generationOf('kept')).toBe(2);
  });

  test('--no-repair only reports', async () => {
    await cluster.stopReplicas();
    await cluster.apply(agentFor('off'), gate('off'));
    await cluster.addNode('off', { labels: { case: 'off' }, taints: [gateTaint('off')] });
    await cluster.startReplica(['--no-repair']);
    await expect
      .poll(async () => (await cluster.condition('StartupGate', 'off', 'Degraded'))?.message)
      .toContain('Repair is turned off');
    expect(await generationOf('off')).toBe(1);
  });
});

describe('the fence', () => {
  const node = paths.nodes({ name: 'gated' });
  const agent = paths.daemonSets({ namespace: 'default', name: 'agent' });
  const inTemplate = (spec) => ({ spec: { template: { spec } } });
  const attempt = async (path, patch) =>
    clusterFromFiles([await cluster.accountKubeconfig()]).client.patch(path, 'merge', patch, {
      query: { dryRun: 'All' },
    });
  beforeAll(() => cluster.apply(remediation('absent')));

  test.each([
    ['a node label', node, { metadata: { labels: { a: 'b' } } }],
    ['a node label, by removing it', node, { metadata: { labels: null } }],
    ['another annotation', node, { metadata: { annotations: { a: 'b' } } }],
    ['a cordon', node, { spec: { unschedulable: true } }],
    ['a DaemonSet image', agent, inTemplate({ containers: [{ name: 'main', image: 'other' }] })],
    ["a DaemonSet's host access", agent, inTemplate({ hostPID: true })],
    [
      "a DaemonSet's pod annotations",
      agent,
      { spec: { template: { metadata: { annotations: { a: 'b' } } } } },
    ],
    ['`fenced`', policyPath('NodeRemediation', 'absent'), { spec: { fenced: true } }],
  ])('refuses the service account %s', async (_, path, patch) => {
    await expect(attempt(path, patch)).rejects.toThrow('taintkeeper may change only');
  });

  test('passes the type check of the API server', async () => {
    const { items } = JSON.parse(await cluster.kubectl(['get', 'validatingadmissionpolicies', '-o', 'json']));
    expect(items.map(({ status }) => status.typeChecking)).toEqual([{}, {}, {}, {}, {}, {}, {}]);
  });

  test('lets it change taints, its annotation and tolerations', async () => {
    const taints = [gateTaint('any')];
    expect(
      await attempt(node, {
        metadata: { annotations: { 'taintkeeper.dev/taints': '{}' } },
        spec: { taints },
      }),
    ).toMatchObject({ spec: { taints } });
    expect(await attempt(agent, inTemplate({ tolerations: [{ operator: 'Exists' }] }))).toHaveProperty(
      'kind',
    );
  });

  test('a kubelet may write its own annotations but not the record, also while the webhook is down', async () => {
    await cluster.stopReplicas();
    const owners = [{ policy: 'NodeTaintRule/gone' }];
    const forged = {
      'taintkeeper.dev/taints': JSON.stringify({
        version: 1,
        taints: [{ key: 'x', effect: 'NoSchedule', added: true, owners }],
      }),
    };
    const { client } = clusterFromFiles([cluster.kubeletKubeconfig]);
    const patch = (annotations, part = '') =>
      client.patch(paths.nodes({ name: 'gated' }) + part, 'merge', { metadata: { annotations } });
    await cluster.kubectl(['annotate', 'node', 'gated', '--overwrite', 'taintkeeper.dev/taints={}']);
    expect(await patch({ mine: 'yes' }, '/status')).toHaveProperty('kind');
    await expect(patch(forged)).rejects.toThrow('a kubelet may not');
    await expect(patch(forged, '/status')).rejects.toThrow('a kubelet may not');
    await expect(patch({ 'taintkeeper.dev/taints': null })).rejects.toThrow('a kubelet may not');
    const manifest: any = nodeManifest('forger');
    manifest.metadata.annotations = forged;
    await expect(cluster.kubectl([...asKubelet('forger'), 'create', '-f', '-'], manifest)).rejects.toThrow(
      'a kubelet may not',
    );
  });
});

describe('except and extraTolerations', () => {
  beforeAll(() => cluster.startReplica());

  const reserved = { key: 'reserved', value: 'gpu', effect: 'NoSchedule' };
  const member = (team, name, metadata = {}) =>
    daemonSet(name, { labels: { team }, metadata, spec: { nodeSelector: { case: team } } });
  const teamGate = (team, spec) =>
    gate(team, { agents: [{ podSelector: { matchLabels: { team } } }], ...spec });
  const addNode = (team, ...taints) =>
    cluster.addNode(team, { labels: { case: team }, taints: [gateTaint(team), ...taints] });

  test('a DaemonSet in except is not repaired or awaited, and neither it nor its pods are patched', async () => {
    await cluster.apply(member('broad', 'awaited'), member('broad', 'profiler'));
    await cluster.applyPolicies(teamGate('broad', { except: ['default/profiler'] }));
    await addNode('broad');
    await cluster.setReady(await cluster.podOn('awaited', 'broad'));
    await expect.poll(() => cluster.taintsOf('broad')).toEqual([]);
    await cluster.apply(member('broad', 'profiler'));
    const { spec } = await cluster.podOn('profiler', 'broad');
    expect(spec.tolerations.map(({ key }) => key)).not.toContain(gateTaint('broad').key);
    expect(await generationOf('profiler')).toBe(1);
  });

  test.each([
    ['keyed', { key: 'reserved', value: 'gpu' }],
    ['keyless', { operator: 'Exists' }],
  ])(
    "a %s toleration gets an agent past a pool's taint, and the gate waits for it there",
    async (team, toleration) => {
      // Each already passes the gates, so only the pool's taint calls for a repair.
      await cluster.applyPolicies(teamGate(team, {}));
      const everywhere = member(team, `${team}-first`);
      everywhere.spec.template.spec.tolerations = [{ operator: 'Exists' }];
      await cluster.apply(everywhere, member(team, team));
      await cluster.applyPolicies(teamGate(team, { extraTolerations: [toleration] }));
      await addNode(team, reserved);
      await cluster.setReady(await cluster.podOn(`${team}-first`, team));
      const repaired = await cluster.podOn(team, team);
      expect(await valuesDuring(500, async () => (await cluster.taintsOf(team)).length)).toEqual([2]);
      await cluster.setReady(repaired);
      await expect.poll(() => cluster.taintsOf(team)).toEqual(['reserved=gpu:NoSchedule']);
      await cluster.kubectl(['delete', 'startupgate', team]);
    },
  );

  test('an agent that refuses repair keeps its template, holds the reserved node, and is reported', async () => {
    await cluster.applyPolicies(teamGate('firm', {}));
    const everywhere = member('firm', 'firm-first');
    everywhere.spec.template.spec.tolerations = [{ operator: 'Exists' }];
    await cluster.apply(
      everywhere,
      member('firm', 'firm', { annotations: { 'taintkeeper.dev/repair': 'false' } }),
    );
    await cluster.applyPolicies(
      teamGate('firm', { extraTolerations: [{ key: 'reserved', operator: 'Exists' }] }),
    );
    await addNode('firm', reserved);
    await cluster.setReady(await cluster.podOn('firm-first', 'firm'));
    await expect
      .poll(async () => (await cluster.condition('StartupGate', 'firm', 'Degraded')).message)
      .toMatch(/default\/firm .*reserved/);
    expect(await valuesDuring(500, async () => (await cluster.taintsOf('firm')).length)).toEqual([2]);
    expect(await generationOf('firm')).toBe(1);
  });
});
