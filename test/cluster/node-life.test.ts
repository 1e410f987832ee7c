// Gates on evidence other than a DaemonSet's pod, and after the join.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { app, gate, gateTaint, pod, remediation, taint } from '../builders.ts';
import { kubernetesMinor } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { agentFor, setUpCase, shut } from './gate-cases.ts';

let cluster;
const explain = async (node) =>
  (await taintkeeper(['explain', node, '--kubeconfig', cluster.kubeconfig])).stdout;

beforeAll(async () => {
  cluster = await startCluster();
  const tolerations = ['down', 'shy'].map((name) => ({
    key: gateTaint(name).key,
    operator: 'Exists',
  }));
  await cluster.install({ nodeSelector: { pool: 'none' }, tolerations });
  await cluster.startReplica();
});
afterEach(async () => {
  await cluster.kubectl(['delete', 'nodes,daemonsets', '--all']);
  await cluster.kubectl(['delete', 'startupgates', '-l', '!app.kubernetes.io/name']);
});
afterAll(() => cluster?.stop());

async function running(name, spec) {
  const scene = await setUpCase(cluster, name, spec);
  await scene.join();
  await scene.ready();
  await expect.poll(scene.taints).toEqual([]);
  return scene;
}

test('a gate with no agents waits for a condition, a CSI driver, a resource and a bare pod', async () => {
  const waitFor = [
    { nodeCondition: { type: 'Net' } },
    { csiDriver: 'efs' },
    { resource: 'example.com/gpu' },
    { pod: { namespace: 'default', ...app('bare') } },
  ];
  const { join, taints } = await setUpCase(cluster, 'all', { agents: undefined, waitFor }, []);
  await join();
  expect(await explain('all')).toMatch(
    /Net=True is not met[^]*efs is not listed[^]*example.com\/gpu[^]*app=bare/,
  );
  await cluster.setNodeStatus('all', {
    conditions: [{ type: 'Net', status: 'True' }],
    allocatable: { 'example.com/gpu': '1' },
  });
  await cluster.apply(pod('bare', { spec: { nodeName: 'all' } }));
  await cluster.setReady(await cluster.podOn('bare', 'all'));
  expect(await valuesDuring(500, taints)).toEqual([shut('all')]);
  expect(await explain('all')).toMatch(/Waits for +the CSI driver efs.*\n +Deadline/);
  await cluster.api.create(paths.csiNodes(), {
    metadata: { name: 'all' },
    spec: { drivers: [{ name: 'efs', nodeID: 'i' }] },
  });
  await expect.poll(taints).toEqual([]);
});

const driver = 'gpu.example.com';
async function joinBehindDraGate() {
  const spec = { agents: undefined, waitFor: [{ draDriver: driver }] };
  const { join, taints } = await setUpCase(cluster, 'dra', spec, []);
  await join();
  return taints;
}

function withoutResourceSlices() {
  test('a gate on a DRA driver holds the node where ResourceSlices are not served, and doctor says why', async () => {
    const taints = await joinBehindDraGate();
    const { stdout } = await taintkeeper(['doctor', '--kubeconfig', cluster.kubeconfig]);
    expect(stdout).toContain('serves no ResourceSlices');
    expect(await valuesDuring(500, taints)).toEqual([shut('dra')]);
  });
}

function withResourceSlices() {
  test("a gate on a DRA driver opens once the newest generation of the node's pool is complete", async () => {
    const taints = await joinBehindDraGate();
    expect(await explain('dra')).toContain('has published no ResourceSlice');
    const owner = (await cluster.getNode('dra')).metadata.uid;
    await cluster.publishSlice('dra', { driver: 'other.example.com', owner });
    await cluster.publishSlice('dra', { driver, owner, generation: 2, count: 2 });
    await cluster.publishSlice('dra', { driver, owner, generation: 1 });
    expect(await explain('dra')).toContain('has published 1 of the 2 ResourceSlices');
    expect(await valuesDuring(500, taints)).toEqual([shut('dra')]);
    await cluster.publishSlice('dra', { driver, owner, generation: 2, count: 2, index: 1 });
    await expect.poll(taints).toEqual([]);
  });
}

describe(`on Kubernetes 1.${kubernetesMinor()}`, () => {
  if (kubernetesMinor() < 34) withoutResourceSlices();
  else withResourceSlices();
});

test.each([
  [{ except: ['profiler'] }, 'spec.except[0]'],
  [{ extraTolerations: [{ value: 'a' }] }, 'needs the operator Exists'],
  [{ extraTolerations: [{ key: 'a', operator: 'Exists', value: 'b' }] }, 'takes no value'],
  [{ extraTolerations: [{ key: 'a', tolerationSeconds: 5 }] }, 'needs the effect NoExecute'],
  [{ extraTolerations: [{ key: 'a b' }] }, 'spec.extraTolerations[0].key'],
])('the API server refuses %j', async (spec, cause) => {
  await expect(cluster.apply(gate('no', spec))).rejects.toThrow(cause);
});

test('the API server refuses a gate that waits for nothing, or that would evict as it closes again', async () => {
  await expect(cluster.apply(gate('no', { agents: undefined }))).rejects.toThrow('needs agents or waitFor');
  await expect(cluster.apply(gate('no', { waitFor: [{ csiDriver: 'a', resource: 'b' }] }))).rejects.toThrow(
    'exactly one',
  );
  await expect(
    cluster.apply(gate('no', { taint: taint('k:NoExecute'), closeAgain: { when: ['Reboot'] } })),
  ).rejects.toThrow('never evicts');
});

test.each(['seen', 'unseen'])(
  'a reboot, %s by a leader, closes the node until its agent is Ready again',
  async (name) => {
    const { ready, taints } = await running(name, { closeAgain: { when: ['Reboot'] } });
    // Timestamps are cut to the second, and a reboot takes longer than that.
    await sleep(1100);
    if (name === 'unseen') await cluster.stopReplicas();
    await cluster.setNodeStatus(name, { nodeInfo: { bootID: 'boot-2' } });
    if (name === 'unseen') await cluster.startReplica();
    await expect.poll(taints).toEqual(shut(name));
    expect(await valuesDuring(1500, taints)).toEqual([shut(name)]);
    expect(await explain(name)).toMatch(/the node has rebooted[^]*has not been Ready since the reboot/);
    await ready();
    await expect.poll(taints).toEqual([]);
  },
);

test('a node that is down is closed before it returns, even if no leader sees it return', async () => {
  const { ready, taints } = await running('down', { closeAgain: { when: ['Reboot'] } });
  const report = (status, message, more = {}) =>
    cluster.setNodeStatus('down', { conditions: [{ type: 'Ready', status, message }], ...more });
  const shutDown = async () => {
    await report('False', 'node is shutting down');
    await expect.poll(taints).toContain(shut('down')[0]);
  };
  await shutDown();
  expect(await explain('down')).toMatch(/Because +the node is down[^]*Waits for +the node to return/);
  await report('True', 'the shutdown was called off');
  await expect.poll(taints).toEqual([]);

  await shutDown();
  await cluster.setReady(await cluster.podOn('down', 'down'), false);
  // A scheduler that lags would bind the pod to the node as it was before. One that sees this label sees the taint.
  await cluster.setLabels('down', { seen: 'closed' });
  await cluster.apply(pod('pending', { spec: { nodeSelector: { seen: 'closed' } } }));
  await cluster.stopReplicas();
  await report('True', 'back', { nodeInfo: { bootID: 'boot-2' } });
  await expect.poll(taints).toEqual(shut('down'));
  await cluster.startReplica();
  await expect.poll(() => explain('down')).toMatch(/Because +the node has rebooted/);
  expect(await valuesDuring(1500, () => cluster.nodesOf('pending'))).toEqual([['pending']]);
  await ready();
  await expect.poll(() => cluster.nodesOf('pending')).toEqual(['down']);
});

test('a node that is down closes once the last replica that does not tolerate the taint has gone', async () => {
  // The replica comes first, or the leader could see the node go down before it sees the pod.
  const { namespace, labels } = (await cluster.ownPod()).metadata;
  const replica = await cluster.api.create(
    paths.pods({ namespace }),
    pod('old', {
      namespace,
      labels: { ...labels, 'pod-template-hash': 'old' },
      spec: { nodeName: 'shy' },
    }),
  );
  const { taints } = await running('shy', { closeAgain: { when: ['Reboot'] } });
  await cluster.setNodeStatus('shy', {
    conditions: [{ type: 'Ready', status: 'False', message: 'node is shutting down' }],
  });
  const isShut = async () => (await taints()).includes(shut('shy')[0]);
  // Kubernetes' own not-ready taints, which would wake the node too, come within 5 s.
  await expect.poll(taints).toContain('node.kubernetes.io/not-ready:NoSchedule');
  expect(await valuesDuring(1000, isShut)).toEqual([false]);
  await cluster.killPod(replica);
  await expect.poll(isShut, { timeout: 10_000 }).toBe(true);
});

test('a node is never open between its remediation and its agent', async () => {
  const { ready, taints } = await running('fixed', { closeAgain: { when: ['RemediationEnd'] } });
  const agent = await cluster.podOn('fixed', 'fixed');
  await cluster.apply(remediation('fixed', { forceAfter: '0s' }));
  await expect.poll(taints).toHaveLength(1);
  await cluster.killPod(agent);
  const seen: string[][] = [];
  const note = ({ spec }) => seen.push((spec.taints ?? []).map(formatTaint));
  const { resourceVersion } = (await cluster.getNode('fixed')).metadata;
  const stop = cluster.follow(paths.nodes(), note, { resourceVersion });
  await cluster.kubectl(['delete', 'noderemediation', 'fixed']);
  expect(await taints()).toEqual(shut('fixed'));
  await expect.poll(() => seen.at(-1)).toEqual(shut('fixed'));
  await stop();
  expect(seen.filter((each) => each.length !== 1)).toEqual([]);
  await ready();
  await expect.poll(taints).toEqual([]);
});

test('agents that stay unready close nodes within the budget, across a change of leader', async () => {
  const { join, ready } = await running('sick', {
    closeAgain: { when: ['AgentUnready'], unreadyFor: '1s', maxNodes: 1 },
  });
  await join('sick-2');
  await ready('sick', 'sick-2');
  const closed = async () => (await Promise.all(['sick', 'sick-2'].map(cluster.taintsOf))).flat().length;
  await expect.poll(closed).toBe(0);
  const containerStatuses = [{ name: 'main', image: 'main', imageID: '', ready: false, restartCount: 1 }];
  for (const each of await cluster.pods('sick')) await cluster.setReady(each, false, { containerStatuses });
  await expect
    .poll(async () => (await cluster.condition('StartupGate', 'sick', 'Degraded')).reason)
    .toBe('BudgetExhausted');
  await cluster.stopReplicas();
  await cluster.startReplica();
  expect(await valuesDuring(2000, closed)).toEqual([1]);
});

test("holdOpen lifts a pool's taint and says so, and a skip is counted", async () => {
  const { join, taints } = await setUpCase(cluster, 'held', { holdOpen: true });
  await cluster.applyPolicies(gate('skip', { whenNoAgent: 'Skip', taintNewNodes: true }));
  await cluster.apply(agentFor('skip'));
  await join();
  await expect.poll(taints).toEqual([]);
  expect((await cluster.condition('StartupGate', 'held', 'Degraded')).reason).toBe('HeldOpen');
  await expect.poll(() => cluster.statusOf('StartupGate', 'held')).toMatchObject({ nodesUncovered: 1 });
  await expect
    .poll(() => cluster.statusOf('StartupGate', 'skip'))
    .toMatchObject({ nodesSkipped: 1, nodesUncovered: 0 });
});

test('a node that registered while no replica answered is caught up, and one that was opened is not', async () => {
  const { ready } = await running('late', { taintNewNodes: true });
  await cluster.setReady(await cluster.podOn('late', 'late'), false);
  const createdAt = Date.parse((await cluster.getNode('late')).metadata.creationTimestamp);
  await until('a renewal in a later second', async () => {
    const { spec } = await cluster.api.get(
      '/apis/coordination.k8s.io/v1/namespaces/taintkeeper/leases/taintkeeper',
    );
    return Date.parse(spec.renewTime) > createdAt + 1000;
  });
  await cluster.stopReplicas();
  await cluster.addNode('missed', { labels: { case: 'late' } });
  await cluster.startReplica();
  await expect.poll(() => cluster.taintsOf('missed')).toEqual(shut('late'));
  expect(await cluster.taintsOf('late')).toEqual([]);
  await ready('late', 'missed');
  await expect.poll(() => cluster.taintsOf('missed')).toEqual([]);
});
