import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, gate, gateTaint } from '../builders.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

const POOL = 'karpenter.sh/nodepool';
const SLOW = { timeout: 60_000 };
let cluster;
let stopKarpenter;
/** The Nodes of the pool `broken` that have been deleted, in order. */
const deleted: string[] = [];
const launches: Promise<unknown>[] = [];

const cli = async (...args) => (await taintkeeper([...args, '--kubeconfig', cluster.kubeconfig])).stdout;
const gateFor = (name, spec = {}) =>
  gate(name, { onTimeout: 'Replace', schedulingTimeout: '1s', readinessTimeout: '1s', ...spec });
const TAINTS = [gateTaint('agent'), gateTaint('second')];

function launch(name, pool, { labels = {}, ...metadata }: any = {}) {
  return cluster.api.create(paths.nodes(), {
    metadata: {
      name,
      labels: { [POOL]: pool, ...labels },
      finalizers: ['karpenter.sh/termination'],
      ownerReferences: [{ apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', name, uid: randomUUID() }],
      ...metadata,
    },
    spec: { taints: TAINTS },
    status: nodeManifest(name).status,
  });
}

/** Stands in for Karpenter: it lets a deleted Node go, and launches the next of the numbered ones. */
function karpenter({ metadata: { name, deletionTimestamp } }) {
  if (!deletionTimestamp || deleted.includes(name)) return;
  const next = `broken-${deleted.push(name)}`;
  const release = cluster.api.patch(paths.nodes({ name }), 'merge', { metadata: { finalizers: null } });
  launches.push(name.startsWith('broken-') ? release.then(() => launch(next, 'broken')) : release);
}

/** The leader picks a node at one renewal of its Lease and deletes it at the next, so four leave time for both. */
async function afterRenewals() {
  const seen = new Set();
  await until('four renewals', async () => {
    const lease = await cluster.api.get(paths.leases({ namespace: NAMESPACE, name: 'taintkeeper' }));
    return seen.add(lease.spec.renewTime).size > 4;
  });
}

const degraded = () => cluster.condition('StartupGate', 'agent', 'Degraded');
const isDeleting = async (name) => !!(await cluster.getNode(name)).metadata.deletionTimestamp;
const KEPT = {
  initialised: { labels: { 'karpenter.sh/initialized': 'true' } },
  protected: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  unowned: { ownerReferences: [] },
  unguarded: { finalizers: [] },
  foreign: { labels: { [POOL]: undefined } },
};

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.startReplica();
  await cluster.applyPolicies(gateFor('agent'), gateFor('second'));
  await cluster.apply(daemonSet('agent'), daemonSet('second'));
  stopKarpenter = cluster.follow(paths.nodes(), karpenter, { labelSelector: `${POOL}=broken` });
  await launch('broken-0', 'broken');
  for (const [name, metadata] of Object.entries(KEPT)) await launch(name, name, metadata);
});
afterAll(async () => {
  await stopKarpenter?.();
  await Promise.allSettled(launches);
  await cluster?.stop();
});

test('without replaceNodes the gate keeps the node, sets the condition and says why', async () => {
  await expect
    .poll(async () => (await cluster.getNode('broken-0')).status.conditions)
    .toContainEqual(expect.objectContaining({ type: 'StartupGateTimedOut', status: 'True' }));
  expect(await cli('explain', 'broken-0')).toMatch(/value\s+replaceNodes/);
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  await expect(client.delete(paths.nodes({ name: 'broken-0' }))).rejects.toThrow('cannot delete resource');
});

test('the chart refuses replaceNodes where the fences on Nodes are off', async () => {
  for (const values of [{ fence: { enabled: false } }, { webhook: { nodes: false } }])
    await expect(cluster.install({ replaceNodes: true, ...values })).rejects.toThrow('replaceNodes gives');
});

test('the fence refuses healthy and foreign nodes, and a Node that has changed is not deleted', async () => {
  await cluster.stopReplicas();
  await cluster.install({ replaceNodes: true });
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  const tryDelete = (name) =>
    client.delete(paths.nodes({ name }), { query: { dryRun: 'All' } }).catch(String);
  for (const name of Object.keys(KEPT)) await expect.poll(() => tryDelete(name)).toContain('may delete only');
  const preconditions = { uid: (await cluster.getNode('broken-0')).metadata.uid, resourceVersion: '1' };
  await expect(client.delete(paths.nodes({ name: 'broken-0' }), { preconditions })).rejects.toMatchObject({
    status: 409,
  });
});

test('an agent that is broken everywhere costs three nodes of a pool and no more, across changes of leader', async () => {
  await expect
    .poll(async () => (await cluster.ownPod()).spec.containers[0].args)
    .toContain('--replace-nodes');
  const start = () => cluster.startReplica(['--lease-duration=4s']);
  await start();
  await expect
    .poll(() => cluster.eventsOf('broken-0'), SLOW)
    .toContainEqual(expect.stringMatching(/^DeletedFor/));
  await cluster.stopReplicas('SIGKILL');
  await start();
  await expect.poll(degraded, SLOW).toMatchObject({ reason: 'ReplacementsPaused' });
  await cluster.stopReplicas();
  const replica = await start();
  await expect.poll(() => replica.metric('taintkeeper_problems{reason="ReplacementsPaused"}'), SLOW).toBe(1);
  await afterRenewals();
  expect(deleted).toEqual(['broken-0', 'broken-1', 'broken-2']);
  expect(await cli('status')).toContain('ReplacementsPaused');
  expect(await cli('explain', 'foreign')).toContain('MachineHealthCheck');
  for (const name of Object.keys(KEPT)) expect(await isDeleting(name)).toBe(false);
}, 180_000);

test('a node that a person opens does not resume replacements, and one that its agents open does', async () => {
  await cluster.kubectl(['taint', 'node', 'broken-3', 'example.com/agent-', 'example.com/second-']);
  await launch('stuck', 'broken');
  await expect.poll(() => cli('explain', 'stuck'), SLOW).toContain('stopped replacing');
  await launch('late', 'broken');
  await cluster.setReady(await cluster.podOn('agent', 'late'));
  await expect.poll(() => cluster.taintsOf('late')).not.toContainEqual(expect.stringContaining('/agent'));
  await afterRenewals();
  expect(deleted).toHaveLength(3);
  await cluster.setReady(await cluster.podOn('second', 'late'));
  await expect.poll(() => deleted, SLOW).toContain('stuck');
  const leader = await until('a leader', cluster.leader);
  const counted = (name) => leader.metric(`taintkeeper_node_replacements_total{gate="${name}"}`);
  await expect.poll(() => Promise.all(['agent', 'second'].map(counted))).toContain(1);
}, 120_000);
