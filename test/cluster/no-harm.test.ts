import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isAllowed } from '../../src/admission/whitelist.ts';
import { paths } from '../../src/kube/paths.ts';
import { WHITELIST_ANNOTATION } from '../../src/policy/names.ts';
import { daemonSetTolerations } from '../../src/scheduling/tolerations.ts';
import { daemonSet, gate, gateTaint, placement, pod } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster;
const AUTOMATIC = daemonSetTolerations(false);
const OWN = { key: 'own', operator: 'Exists' };
const stored = (name, namespace = 'default') => cluster.api.get(paths.daemonSets({ namespace, name }));
const keysOf = ({ spec }) => spec.template.spec.tolerations.map(({ key }) => key.replace('example.com/', ''));
const gateFor = (name, app) => gate(name, { agents: [{ podSelector: { matchLabels: { app } } }] });
const degraded = (kind, name) => cluster.condition(kind, name, 'Degraded');
const cli = async (...args) => (await taintkeeper([...args, `--kubeconfig=${cluster.kubeconfig}`])).stdout;
const restricted = (name, list) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, annotations: { [WHITELIST_ANNOTATION]: JSON.stringify(list) } },
});

beforeAll(async () => {
  cluster = await startCluster({ apiServerFlags: ['--enable-admission-plugins=PodTolerationRestriction'] });
  await cluster.install();
  await cluster.startReplica();
});
afterAll(() => cluster?.stop());

describe("a namespace's tolerationsWhitelist", () => {
  test('is read as the API server reads it', async () => {
    const forms = [
      { key: 'k', operator: 'Exists' },
      { key: 'k', value: 'v', effect: 'NoSchedule' },
      { key: 'k', operator: 'Equal', value: 'v', effect: 'NoSchedule' },
      { key: 'k', operator: 'Equal', value: 'w' },
      { key: 'k', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 5 },
      { key: 'k', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 9 },
      { operator: 'Exists', effect: 'NoSchedule' },
    ];
    await cluster.apply(...forms.map((entry, index) => restricted(`list-${index}`, [...AUTOMATIC, entry])));
    for (const [index, entry] of forms.entries()) {
      const namespace = `list-${index}`;
      await expect.poll(() => cluster.admit(pod('p', { namespace }))).toBeDefined();
      for (const form of forms) {
        const verdict = await cluster.admit(pod('p', { namespace, spec: { tolerations: [form] } })).then(
          () => true,
          (error) => (/whitelist/.test(error.message) ? false : error),
        );
        expect([entry, form, isAllowed(form, [entry])]).toEqual([entry, form, verdict]);
      }
    }
  });

  test('keeps a healthy agent from being repaired, until it allows the toleration and the pod', async () => {
    await cluster.addNamespace('strict');
    await cluster.apply(restricted('strict', AUTOMATIC), daemonSet('strict', { namespace: 'strict' }));
    await cluster.addNode('open');
    await cluster.applyPolicies(gateFor('strict', 'strict'));
    await cluster.addNode('shut', { taints: [gateTaint('strict')] });
    const message = async () => (await degraded('StartupGate', 'strict')).message;
    await expect
      .poll(message)
      .toContain('tolerationsWhitelist of namespace strict forbids example.com/strict');
    expect(await cli('doctor')).toContain('DaemonSet strict/strict does not get');
    await cluster.admit(pod('strict', { namespace: 'strict', labels: { app: 'strict' } }));

    const granted = { key: 'example.com/strict', operator: 'Exists' };
    await cluster.apply(restricted('strict', [granted]));
    await expect.poll(message).toContain('node.kubernetes.io/unreachable');
    expect((await stored('strict', 'strict')).metadata.generation).toBe(1);
    await cluster.apply(restricted('strict', [...AUTOMATIC, granted]));
    await cluster.podOn('strict', 'shut');
    await cluster.kubectl(['delete', 'daemonset', 'strict', '-n', 'strict']);
  });

  test('is respected by `mutate`', async () => {
    const input = [restricted('strict', AUTOMATIC), daemonSet('d', { namespace: 'strict' })];
    const manifests = cluster.write('input.json', { apiVersion: 'v1', kind: 'List', items: input });
    const { stdout, stderr } = await taintkeeper([
      'mutate',
      manifests,
      '--policy',
      cluster.write('gate.json', gateFor('g', 'd')),
    ]);
    expect(stderr).toContain('tolerationsWhitelist forbids it');
    expect(stdout).not.toContain('example.com/g');
  });
});

test('a placement is Ready before its operator comes, then rolls nothing and gives only what is allowed', async () => {
  const source = { namespace: 'default', podSelector: { matchLabels: { role: 'op' } } };
  await cluster.apply(daemonSet('worker', { namespace: 'strict' }));
  await cluster.applyPolicies(placement('op', { source, targets: [{ namespace: 'strict' }] }));
  expect(await cluster.condition('PlacementPolicy', 'op')).toMatchObject({ status: 'True' });
  expect(await degraded('PlacementPolicy', 'op')).toMatchObject({ status: 'True', reason: 'SourceNotFound' });
  expect(await cli('status')).toContain('has no source');

  const tolerations = [OWN, { ...OWN, key: 'pool' }];
  await cluster.apply(restricted('strict', [...AUTOMATIC, OWN]));
  await cluster.addNode('own', { taints: [{ key: 'own', effect: 'NoSchedule' }] });
  await cluster.apply(pod('op', { labels: { role: 'op' }, spec: { nodeName: 'own', tolerations } }));
  await expect.poll(() => degraded('PlacementPolicy', 'op')).toMatchObject({ reason: 'TolerationForbidden' });
  expect(await cli('status')).toContain('namespace strict forbids pool');
  expect((await cluster.admit(pod('p', { namespace: 'strict' }))).spec.tolerations).toContainEqual(OWN);
  expect((await stored('worker', 'strict')).metadata.generation).toBe(1);
});

test('a DaemonSet is rolled neither by a label or annotation, nor by applying it again', async () => {
  const manifest = daemonSet('steady', { spec: { tolerations: [OWN] } });
  await cluster.applyPolicies(gateFor('b', 'steady'));
  await cluster.apply(manifest);
  await cluster.applyPolicies(gateFor('a', 'steady'));
  for (const verb of ['annotate', 'label']) await cluster.kubectl([verb, 'daemonset', 'steady', 'a=b']);
  expect((await stored('steady')).metadata.generation).toBe(1);
  await cluster.kubectl(['patch', 'daemonset', 'steady', '--type=merge', '-p', '{}']);
  await cluster.apply(manifest);
  await cluster.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], manifest);
  const after = await stored('steady');
  expect([after.metadata.generation, keysOf(after).at(-1)]).toEqual([2, 'a']);
});

test('one that refuses repair is reported, and gains a toleration only with a new template', async () => {
  const manifest = daemonSet('manual', { spec: { tolerations: [OWN] } });
  manifest.metadata.annotations = { 'taintkeeper.dev/repair': 'false' };
  await cluster.applyPolicies(gateFor('early', 'manual'));
  await cluster.apply(manifest);
  await cluster.applyPolicies(gateFor('late', 'manual'));
  await cluster.addNode('late', { taints: [gateTaint('late')] });
  await expect.poll(async () => (await degraded('StartupGate', 'late')).message).toContain('repair: "false"');
  expect(await cli('doctor')).not.toContain('patch daemonset manual');
  await cluster.kubectl(['patch', 'daemonset', 'manual', '--type=merge', '-p', '{}']);
  await cluster.apply(manifest);
  expect((await stored('manual')).metadata.generation).toBe(1);
  manifest.spec.template.spec.containers[0].image = 'next';
  await cluster.apply(manifest);
  expect(keysOf(await stored('manual'))).toContain('late');
});
