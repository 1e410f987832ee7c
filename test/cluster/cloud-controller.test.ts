import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, gate, gateTaint, taint } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { taintkeeper } from '../harness/program.ts';
import { agentFor } from './gate-cases.ts';

const UNINITIALIZED = taint('node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule');

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.startReplica();
});
afterAll(() => cluster?.stop());

const controllerFor = (name, metadata = {}) =>
  daemonSet(`${name}-ccm`, {
    namespace: 'kube-system',
    metadata,
    spec: { hostNetwork: true, nodeSelector: { case: name }, tolerations: [UNINITIALIZED] },
  });
const run = (...args) => taintkeeper([...args, '--kubeconfig', cluster.kubeconfig]);
const stored = ({ metadata }) => cluster.api.get(paths.daemonSets(metadata));

async function setUp(name, gateSpec = {}) {
  await cluster.applyPolicies(gate(name, { onTimeout: 'Keep', ...gateSpec }));
  await cluster.apply(agentFor(name, name, { tolerations: [{ operator: 'Exists' }] }));
}

async function join(name, taints) {
  await cluster.addNode(name, { labels: { case: name }, taints });
  await cluster.setReady(await cluster.podOn(name, name));
}

/** Plays the controller, once its pod is bound. */
async function initialise(name) {
  await cluster.podOn(`${name}-ccm`, name);
  await cluster.removeTaint(name, UNINITIALIZED.key);
}

test('a cloud controller gets onto the gated node that waits for it, and is rolled only once', async () => {
  const [controller, bystander] = [controllerFor('first'), controllerFor('initialised')];
  await Promise.all([setUp('first'), setUp('initialised')]);
  await cluster.apply(controller, bystander);
  await cluster.addNode('initialised', {
    labels: { case: 'initialised' },
    taints: [gateTaint('initialised')],
  });
  await join('first', [UNINITIALIZED, gateTaint('first')]);
  await initialise('first');
  await expect.poll(() => cluster.taintsOf('first')).toEqual([]);

  expect((await run('doctor')).stdout).not.toContain('-ccm');

  await cluster.applyPolicies(gate('later'));
  await cluster.apply(controller);
  expect((await stored(controller)).metadata.generation).toBe(2);
  const { metadata, spec } = await stored(bystander);
  expect([metadata.generation, spec.template.spec.tolerations]).toEqual([1, [UNINITIALIZED]]);
});

test('one that is installed after the node has joined gets past a NoExecute gate too', async () => {
  const evicting = { ...gateTaint('late'), effect: 'NoExecute' };
  await setUp('late', { taint: evicting });
  await join('late', [UNINITIALIZED, evicting]);
  await cluster.apply(controllerFor('late'));
  await initialise('late');
  await expect.poll(() => cluster.taintsOf('late')).toEqual([]);
});

test('one that may not be repaired is named by status, explain and doctor, with the toleration to add', async () => {
  const controller = controllerFor('refusing', { annotations: { 'taintkeeper.dev/repair': 'false' } });
  await setUp('refusing');
  await cluster.apply(controller);
  await join('refusing', [UNINITIALIZED, gateTaint('refusing')]);
  await expect
    .poll(async () => (await cluster.condition('StartupGate', 'refusing', 'Degraded')).message)
    .toContain('kube-system/refusing-ccm');
  for (const command of [['status'], ['explain', 'refusing'], ['doctor']]) {
    // The commands learn of a refused repair with the Lease's next renewal.
    const output = async () => (await run(...command)).stdout;
    await expect.poll(output).toContain('{key: example.com/refusing, operator: Equal');
    expect(await output()).toMatch(/kube-system\/refusing-ccm does not tolerate.*cloud controller/);
  }
  expect((await stored(controller)).metadata.generation).toBe(1);
});

test('an agent is repaired before a cloud controller', async () => {
  const controller = controllerFor('queue');
  const agent = daemonSet('queue', {
    namespace: 'kube-system',
    spec: { nodeSelector: { case: 'queue' } },
  });
  // By age and by name, the controller comes first.
  controller.metadata.name = 'a-controller';
  await cluster.apply(controller, agent);
  await cluster.applyPolicies(gate('queue'));
  // Neither needs a repair until this node joins, and then both do.
  await cluster.addNode('queue', { labels: { case: 'queue' }, taints: [UNINITIALIZED, gateTaint('queue')] });
  await expect.poll(async () => (await stored(controller)).metadata.generation, { timeout: 60_000 }).toBe(2);
  expect((await stored(agent)).metadata.generation).toBe(2);
});
