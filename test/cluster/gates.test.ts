import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { app, gate, gateTaint, pod, workload } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { valuesDuring } from '../harness/processes.ts';
import { agentFor, setUpCase, shut } from './gate-cases.ts';

let cluster;
let replica;
const reasons = async (node) => (await cluster.eventsOf(node)).map((text) => text.split(':')[0]);
const degraded = async (name) => (await cluster.condition('StartupGate', name, 'Degraded')).reason;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  replica = await cluster.startReplica();
});
afterAll(() => cluster?.stop());

describe('a node joins', () => {
  test.each([
    ['tainted', false],
    ['bare', true],
  ])('%s, its agent turns Ready, and a waiting pod is bound there', async (name, taintNewNodes) => {
    const { join, ready, taints } = await setUpCase(cluster, name, {
      taintNewNodes,
      nodeSelector: { matchLabels: { case: name } },
    });
    await cluster.apply(workload('Deployment', `web-${name}`, { spec: { nodeSelector: { case: name } } }));
    await expect.poll(() => cluster.nodesOf(`web-${name}`)).toEqual(['pending']);
    const writes = await replica.metric('taintkeeper_node_writes_total');
    await (taintNewNodes ? cluster.register(name, { labels: { case: name } }) : join());
    await cluster.podOn(name, name);
    // The status can count a node before the leader's first write to it has gone through.
    await expect.poll(() => reasons(name)).toEqual(['GateClosed']);
    await expect.poll(() => cluster.statusOf('StartupGate', name)).toMatchObject({ nodesWaiting: 1 });
    expect(await replica.metric(`taintkeeper_gate_nodes{gate="${name}",state="waiting"}`)).toBe(1);
    expect([await taints(), await cluster.nodesOf(`web-${name}`)]).toEqual([shut(name), ['pending']]);

    await ready();
    await expect.poll(() => cluster.nodesOf(`web-${name}`)).toEqual([name]);
    await expect.poll(() => reasons(name)).toEqual(['GateClosed', 'GateOpened']);
    await expect.poll(() => cluster.statusOf('StartupGate', name)).toMatchObject({ nodesWaiting: 0 });
    expect(await replica.metric('taintkeeper_node_writes_total')).toBe(writes + 2);
    expect(await replica.metric(`taintkeeper_gate_wait_seconds_count{gate="${name}"}`)).toBe(1);
    const { annotations } = (await cluster.getNode(name)).metadata;
    expect(JSON.parse(annotations['taintkeeper.dev/taints'])).toEqual({
      version: 1,
      taints: [],
      gates: expect.arrayContaining([{ policy: `StartupGate/${name}`, wasReady: true }]),
      logs: expect.arrayContaining([
        expect.objectContaining({ ready: { [`default/${name}`]: expect.any(Number) } }),
      ]),
    });
    expect(await replica.metric(`taintkeeper_agent_ready_seconds_count{agent="default/${name}"}`)).toBe(1);
    expect(await replica.metric(`taintkeeper_uncovered_seconds_total{gate="${name}"}`)).toBe(0);
  });

  test('installing a gate and rolling its agent taint no running node', async () => {
    await cluster.addNode('running', { labels: { case: 'running' } });
    const { taints } = await setUpCase(cluster, 'running', {
      taintNewNodes: true,
      nodeSelector: { matchLabels: { case: 'running' } },
    });
    await cluster.killPod(await cluster.podOn('running', 'running'));
    await cluster.podOn('running', 'running');
    expect(await valuesDuring(1000, taints)).toEqual([[]]);
  });

  test('a heartbeat wakes nothing, and a settled cluster gets no writes', async () => {
    const activity = async () => [
      await replica.metric('taintkeeper_node_plans_total'),
      await cluster.kubectl(['get', 'taintkeeper', '-o', 'jsonpath={.items[*].metadata.resourceVersion}']),
    ];
    await expect.poll(async () => (await valuesDuring(1500, activity)).length).toBe(1);
    const beating = async () => {
      await cluster.setNodeStatus('running', {
        conditions: [{ type: 'Ready', lastHeartbeatTime: new Date().toISOString() }],
      });
      return activity();
    };
    expect(await valuesDuring(2500, beating)).toEqual([await activity()]);
  });
});

describe('the gate stays shut for', () => {
  test('one Ready agent of two', async () => {
    const { join, ready, taints } = await setUpCase(cluster, 'two', { agents: [app('two'), app('second')] }, [
      'two',
      'second',
    ]);
    await join();
    await ready();
    expect(await valuesDuring(1500, taints)).toEqual([shut('two')]);
    await ready('second');
    await expect.poll(taints).toEqual([]);
  });

  test('a terminating pod, and a look-alike', async () => {
    const { join, taints } = await setUpCase(
      cluster,
      'alike',
      { agents: [{ podSelector: { matchLabels: { role: 'alike' } } }] },
      [],
    );
    const agent = agentFor('alike');
    agent.spec.template.metadata.labels.role = 'alike';
    await cluster.apply(agent);
    await join();
    const real = await cluster.podOn('alike', 'alike');
    await cluster.api.delete(paths.pods(real.metadata));
    await cluster.setReady(real);
    // With another controller as its owner, the DaemonSet cannot adopt it.
    const { metadata } = await cluster.getNode('alike');
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'Node', name: 'alike', uid: metadata.uid, controller: true },
    ];
    for (const [name, extra] of Object.entries({
      bare: { labels: { role: 'alike' } },
      twin: { labels: agent.spec.template.metadata.labels, ownerReferences },
    })) {
      const fake = pod(name, { metadata: extra, spec: { nodeName: 'alike' } });
      await cluster.apply(fake);
      await cluster.setReady(fake);
    }
    expect(await valuesDuring(1500, taints)).toEqual([shut('alike')]);
  });

  test('an agent that drops out within settleTime', async () => {
    const { join, ready, taints } = await setUpCase(cluster, 'settle', { settleTime: '4s' });
    await join();
    await cluster.setReady(await ready(), false);
    expect(await valuesDuring(5000, taints)).toEqual([shut('settle')]);
    const before = performance.now();
    await ready();
    await expect.poll(taints).toEqual([]);
    expect(performance.now() - before).toBeGreaterThan(2500);
  });
});

describe('other writers', () => {
  test('a taint that is put back is lifted again', async () => {
    for (let round = 0; round < 3; round++) {
      await cluster.addTaint('tainted', gateTaint('tainted'));
      await expect.poll(() => cluster.taintsOf('tainted')).toEqual([]);
    }
  });

  test('none of their changes is lost or undone', async () => {
    const { join, ready } = await setUpCase(cluster, 'busy');
    const churn = async (node) => {
      await join(node);
      await ready('busy', node);
      for (let round = 0; round < 25; round++) {
        const found: string[][] = [];
        const others = (taints) => taints.filter(({ key }) => key !== gateTaint('busy').key);
        await cluster.editTaints(node, (taints) => {
          found.push(others(taints).map(({ key }) => key));
          return [{ key: `round-${round}`, effect: 'PreferNoSchedule' }, gateTaint('busy')];
        });
        for (const keys of found) expect(keys).toEqual(round === 0 ? [] : [`round-${round - 1}`]);
      }
      await expect.poll(() => cluster.taintsOf(node)).toEqual(['round-24:PreferNoSchedule']);
    };
    await Promise.all(['busy-1', 'busy-2', 'busy-3'].map(churn));
  });
});

describe('several gates', () => {
  const joinBoth = (node, ...gates) =>
    cluster.addNode(node, { labels: { case: node }, taints: gates.map(gateTaint) });

  test('two do not block each other', async () => {
    await cluster.applyPolicies(gate('left'), gate('right'));
    await cluster.apply(agentFor('both', 'left'), agentFor('both', 'right'));
    await joinBoth('both', 'left', 'right');
    for (const agent of await Promise.all(['left', 'right'].map((name) => cluster.podOn(name, 'both'))))
      await cluster.setReady(agent);
    await expect.poll(() => cluster.taintsOf('both')).toEqual([]);
  });

  test("`after` orders them, and the later one's clocks wait", async () => {
    await cluster.applyPolicies(gate('first'), gate('later', { after: ['first'], schedulingTimeout: '5s' }));
    await cluster.apply(agentFor('ordered', 'first'), agentFor('ordered', 'later'));
    await joinBoth('ordered', 'first', 'later');
    const first = await cluster.podOn('first', 'ordered');
    expect(await valuesDuring(6000, () => cluster.nodesOf('later'))).toEqual([[]]);
    await cluster.setReady(first);
    const later = await cluster.podOn('later', 'ordered');
    expect(await cluster.taintsOf('ordered')).toEqual(shut('later'));
    await cluster.setReady(later);
    await expect.poll(() => cluster.taintsOf('ordered')).toEqual([]);
    expect(await reasons('ordered')).not.toContain('GateTimedOut');
  });
});

test('a dry run injects and writes nothing, and counts what it would hold', async () => {
  const { join } = await setUpCase(cluster, 'dry', { dryRun: true, schedulingTimeout: '0s' });
  await join();
  await expect.poll(() => cluster.statusOf('StartupGate', 'dry')).toMatchObject({ nodesWaiting: 1 });
  expect(JSON.stringify((await cluster.getNode('dry')).metadata.annotations ?? {})).not.toContain(
    'StartupGate/dry',
  );
  expect([await cluster.taintsOf('dry'), await cluster.nodesOf('dry'), await reasons('dry')]).toEqual([
    shut('dry'),
    [],
    [],
  ]);
});

test('status names what strands a node', async () => {
  await cluster.applyPolicies(gate('strand', { nodeSelector: { matchLabels: { case: 'strand' } } }));
  expect(await degraded('strand')).toBe('NoProblems');
  await cluster.apply(agentFor('strand'));
  await expect.poll(() => degraded('strand')).toBe('ControllerNotTolerating');
  await cluster.addNode('unselected', { taints: [gateTaint('strand')] });
  await expect.poll(() => degraded('strand')).toBe('NodeNotSelected');
  await cluster.addNode('mistyped', {
    labels: { case: 'strand' },
    taints: [{ ...gateTaint('strand'), value: 'wiat' }],
  });
  await expect.poll(() => degraded('strand')).toBe('TaintMismatch');
  expect(await cluster.statusOf('StartupGate', 'strand')).toMatchObject({
    nodesStranded: 2,
    nodesWaiting: 0,
  });
});
