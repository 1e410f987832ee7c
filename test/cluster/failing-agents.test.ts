// What the leader and the commands make of agents that fail, and of nodes where no agent could start.
import { beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { daemonSet, gate, gateTaint, taint } from '../builders.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { agentFor, setUpCase, shut } from './gate-cases.ts';
import { diagnosing, like, refuse } from './on-call.ts';

const site = diagnosing();
let cluster, commands;
beforeAll(() => void ({ cluster, commands } = site));

const FENCING = taint('remediation.medik8s.io/fence-agents-remediation:NoSchedule');
const QUICK = { schedulingTimeout: '2s', readinessTimeout: '2s', setNodeCondition: true };
const container = (status) => ({
  containerStatuses: [{ name: 'main', image: 'main', imageID: '', ready: false, restartCount: 3, ...status }],
});
const conditionOf = async (node) =>
  (await cluster.getNode(node)).status.conditions.find(({ type }) => type === 'StartupGateTimedOut')?.status;
const reasonsOf = async (node) => (await cluster.eventsOf(node)).map((event) => event.split(':')[0]);

async function running(name, spec = {}, nodes = [name]) {
  const { join, ready } = await setUpCase(cluster, name, spec);
  for (const node of nodes) await join(node).then(() => ready(name, node));
  await expect.poll(async () => (await Promise.all(nodes.map(cluster.taintsOf))).flat()).toEqual([]);
}

async function changeLeader(meanwhile = async () => {}) {
  await cluster.stopReplicas();
  await meanwhile();
  site.replica = await cluster.startReplica();
}

test('a crash loop makes a node uncovered, and a moment of Ready does not end that', async () => {
  await running('loop');
  const pod = await cluster.podOn('loop', 'loop');
  await cluster.setReady(pod, false, container({ state: { waiting: { reason: 'CrashLoopBackOff' } } }));
  await expect.poll(() => reasonsOf('loop')).toContain('Uncovered');
  await cluster.setReady(pod, true, container({ ready: true }));
  await expect.poll(() => commands.problemsOn('loop')).toEqual([like('Uncovered', /crash loop.*Ready now/)]);
  expect((await commands.run('status')).code).toBe(1);
});

test('an agent that is deleted while the leader changes is not forgotten', async () => {
  await running('gone');
  await changeLeader(() => cluster.kubectl(['delete', 'daemonset', 'gone']));
  await cluster.apply(gate('gone', { readinessTimeout: '2s' }));
  await expect.poll(() => commands.problemsOn('gone')).toEqual([like('Uncovered', /no DaemonSet creates/)]);
});

test('a healthy rollout of an agent writes to no Node', async () => {
  await running('roll', { closeAgain: { when: ['AgentUnready'], unreadyFor: '1s' } });
  // The controller manager writes to a new Node too, in its own time.
  const ours = async () => {
    const { metadata, spec } = await cluster.getNode('roll');
    return JSON.stringify([metadata.annotations['taintkeeper.dev/taints'], spec.taints]);
  };
  const [before, old] = [await ours(), await cluster.podOn('roll', 'roll')];
  await cluster.kubectl(['rollout', 'restart', 'daemonset', 'roll']);
  await until('the old pod to stop', async () => (await cluster.pods('roll'))[0].metadata.deletionTimestamp);
  await cluster.setReady(old, false);
  expect(await valuesDuring(1500, ours)).toEqual([before]);
  await cluster.killPod(old);
  const next = await cluster.podOn('roll', 'roll');
  expect(await valuesDuring(1500, ours)).toEqual([before]);
  await cluster.setReady(next);
  expect(await valuesDuring(500, ours)).toEqual([before]);
});

test('a condition that fails beyond maxNodes is BudgetExhausted to all, and one node is marked', async () => {
  const nodes = ['net-1', 'net-2'];
  const report = (node, status) =>
    cluster.setNodeStatus(node, {
      conditions: [{ type: 'Net', status, lastTransitionTime: new Date().toISOString() }],
    });
  await running('net', {}, nodes);
  for (const node of nodes) await report(node, 'True');
  const closeAgain = { when: ['AgentUnready'], unreadyFor: '1s', maxNodes: 1 };
  await cluster.applyPolicies(
    gate('net', { ...QUICK, closeAgain, waitFor: [{ nodeCondition: { type: 'Net' } }] }),
  );
  await report('net-1', 'False');
  await expect.poll(() => conditionOf('net-1')).toBe('True');
  await report('net-2', 'False');
  await expect
    .poll(() => commands.problemsOn('net-2'))
    .toContainEqual(like('BudgetExhausted', /maxNodes \(1\) is reached/));
  expect([await cluster.taintsOf('net-2'), await conditionOf('net-2')]).toEqual([[], undefined]);
});

test('a timed-out node that a remediator reboots loses its condition, waits for the remediator, and opens', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'far', { ...QUICK, onTimeout: 'Keep' });
  await cluster.apply(daemonSet('tolerant', { spec: { tolerations: [{ operator: 'Exists' }] } }));
  await join();
  await expect.poll(() => conditionOf('far')).toBe('True');
  const agents = ['far', 'tolerant'].map((app) => ({ podSelector: { matchLabels: { app } } }));
  await cluster.applyPolicies(gate('far', { ...QUICK, onTimeout: 'Keep', agents }));
  const pod = await cluster.podOn('far', 'far');
  await cluster.addTaint('far', FENCING);
  await cluster.killPod(pod);
  await cluster.setNodeStatus('far', { nodeInfo: { bootID: 'boot-2' } });
  await expect.poll(() => conditionOf('far')).toBe('False');
  await expect.poll(() => commands.problemsOn('far')).toEqual([like('Blocked', /fence-agents-remediation/)]);
  await ready('tolerant');
  expect(await valuesDuring(1000, async () => (await taints()).length)).toEqual([2]);
  await cluster.removeTaint('far', FENCING.key);
  await ready();
  await expect.poll(async () => [await taints(), await conditionOf('far')]).toEqual([[], 'False']);
});

test('a node that goes down while it waits is reported, and does not time out', async () => {
  const { join } = await setUpCase(cluster, 'silent');
  await join();
  await expect.poll(() => reasonsOf('silent')).toEqual(['GateClosed']);
  const lastTransitionTime = new Date().toISOString();
  await cluster.setNodeStatus('silent', {
    conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime }],
  });
  await cluster.apply(gate('silent', QUICK));
  await expect.poll(() => commands.problemsOn('silent')).toEqual([like('Blocked', /has been down/)]);
  expect(await reasonsOf('silent')).toEqual(['GateClosed']);
});

test("Cluster API's node is neither skipped nor missed before its labels are copied", async () => {
  const uninitialized = taint('node.cluster.x-k8s.io/uninitialized:NoSchedule');
  const nodeSelector = { matchLabels: { case: 'capi' } };
  await cluster.applyPolicies(
    gate('skip', { whenNoAgent: 'Skip' }),
    gate('late', { taintNewNodes: true, nodeSelector }),
  );
  await cluster.apply(agentFor('capi', 'skip'), agentFor('capi', 'late'));
  await cluster.addNode('capi', { taints: [uninitialized, gateTaint('skip')] });
  await expect.poll(() => reasonsOf('capi')).toEqual(['GateClosed']);
  await cluster.setLabels('capi', { case: 'capi' });
  await cluster.removeTaint('capi', uninitialized.key);
  await expect.poll(() => cluster.taintsOf('capi')).toEqual([...shut('late'), ...shut('skip')]);
});

test('a name that is reused again and again opens at once, and is not contested', async () => {
  const { join, taints } = await setUpCase(cluster, 'reused', { holdOpen: true });
  for (let turn = 0; turn < 7; turn++) {
    await join();
    await expect.poll(taints).toEqual([]);
    await cluster.api.delete(paths.nodes({ name: 'reused' }));
  }
  await expect.poll(() => reasonsOf('reused')).toEqual(Array(7).fill('GateOpened'));
});

test('a timeout whose removal is refused is counted and sets the condition, until the node is being deleted', async () => {
  const { join } = await setUpCase(cluster, 'kept', { setNodeCondition: true });
  await join();
  const allow = await refuse(
    cluster,
    'kept',
    { resources: ['nodes'], operations: ['UPDATE'] },
    'has(object.spec.taints)',
    'no',
  );
  const patch = (body, options?) => cluster.api.patch(paths.nodes({ name: 'kept' }), 'merge', body, options);
  await expect
    .poll(() => patch({ spec: { taints: [] } }, { query: { dryRun: 'All' } }).catch(String))
    .toContain('denied');
  await cluster.apply(gate('kept', QUICK));
  await expect.poll(() => conditionOf('kept')).toBe('True');
  await expect.poll(() => cluster.statusOf('StartupGate', 'kept')).toMatchObject({ nodesTimedOut: 1 });

  await cluster.applyPolicies(gate('kept', { ...QUICK, onTimeout: 'Keep' }));
  await allow();
  await patch({ metadata: { finalizers: ['example.com/termination'] } });
  await cluster.api.delete(paths.nodes({ name: 'kept' }));
  await expect.poll(async () => (await commands.run('status')).stdout).toMatch(/NodeBeingDeleted/);
  await expect.poll(() => commands.problemsOn('kept')).toEqual([]);
  await patch({ metadata: { finalizers: null } });
});
