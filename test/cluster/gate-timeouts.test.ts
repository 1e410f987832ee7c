import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { gate, gateTaint } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { agentFor, setUpCase, shut } from './gate-cases.ts';

let cluster;
const timeouts = async (node) =>
  (await cluster.eventsOf(node)).filter((text) => text.startsWith('GateTimedOut'));
const recordOf = async (node) =>
  (await cluster.getNode(node)).metadata.annotations?.['taintkeeper.dev/taints'];

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.startReplica();
});
afterAll(() => cluster?.stop());

test('with no agent pod, the scheduling timeout removes the taint, and an old node gets its full time', async () => {
  const { taints } = await setUpCase(cluster, 'none', { schedulingTimeout: '4s' }, []);
  await cluster.addNode('none');
  await sleep(5000);
  const before = performance.now();
  await cluster.addTaint('none', gateTaint('none'));
  await expect.poll(taints).toEqual([]);
  expect(performance.now() - before).toBeGreaterThan(2500);
  await expect
    .poll(() => timeouts('none'))
    .toEqual([expect.stringMatching(/scheduling timeout.*app=none.*is removed/)]);
});

test('with a crash-looping agent and Keep, the taint stays, one Event says why, and a late agent opens the gate', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'crash');
  await join();
  const waiting = { reason: 'CrashLoopBackOff' };
  await cluster.setReady(await cluster.podOn('crash', 'crash'), false, {
    containerStatuses: [
      { name: 'main', image: 'main', imageID: '', ready: false, restartCount: 3, state: { waiting } },
    ],
  });
  // Only now, or the timeout could fire before the pod says why.
  await cluster.apply(gate('crash', { readinessTimeout: '2s', onTimeout: 'Keep' }));
  await expect.poll(() => cluster.statusOf('StartupGate', 'crash')).toMatchObject({ nodesTimedOut: 1 });
  await cluster.stopReplicas();
  const replica = await cluster.startReplica();
  await expect.poll(() => replica.metric('taintkeeper_gate_nodes{gate="crash",state="timed_out"}')).toBe(1);
  expect(await taints()).toEqual(shut('crash'));
  await ready();
  await expect.poll(taints).toEqual([]);
  expect(await timeouts('crash')).toEqual([
    expect.stringMatching(/readiness timeout.*default\/crash.*CrashLoopBackOff.*stays/),
  ]);
});

test('an agent that is replaced again and again cannot put the timeout off', async () => {
  const { join, taints } = await setUpCase(cluster, 'replaced');
  await join();
  const taintsAfterReplacing = async () => {
    await cluster.killPod(await cluster.podOn('replaced', 'replaced'));
    await sleep(500);
    return taints();
  };
  for (let turn = 0; turn < 3; turn++) expect(await taintsAfterReplacing()).toEqual(shut('replaced'));
  // Only now, or the timeout could fire before the first pod is bound. The clock has run since the join.
  await cluster.apply(gate('replaced', { schedulingTimeout: '3s', readinessTimeout: '3s' }));
  await expect.poll(taintsAfterReplacing).toEqual([]);
  await expect.poll(() => timeouts('replaced')).toHaveLength(1);
});

test('clocks run on through a restart', async () => {
  const { join, taints } = await setUpCase(cluster, 'restart', { schedulingTimeout: '1h' }, []);
  await join();
  const record = await until('the record', () => recordOf('restart'));
  await cluster.stopReplicas();
  // As if taintkeeper had been away for two hours. A join that is seen a second late has `started` too.
  const earlier = record.replaceAll(
    /"(since|started)":"[^"]+"/g,
    `"$1":"${new Date(Date.now() - 7_200_000).toISOString()}"`,
  );
  await cluster.kubectl(['annotate', 'node', 'restart', '--overwrite', `taintkeeper.dev/taints=${earlier}`]);
  await cluster.startReplica();
  await expect.poll(taints).toEqual([]);
  await expect.poll(() => timeouts('restart')).toEqual([expect.stringContaining('after 2h')]);
});

test('when the leader is killed during a burst of joins, every node opens, and none early', async () => {
  const { join, ready } = await setUpCase(cluster, 'burst', {}, []);
  await cluster.apply(agentFor('burst'));
  await cluster.startReplica();
  const nodes = Array.from({ length: 40 }, (_, index) => `burst-${index}`);
  const [readyAt, openedAt] = [{}, {}];
  const note = ({ metadata, spec }) => {
    const isOpen = !spec.taints?.some(({ key }) => key === gateTaint('burst').key);
    if (isOpen && nodes.includes(metadata.name)) openedAt[metadata.name] ??= Number(metadata.resourceVersion);
  };
  const stop = cluster.follow(paths.nodes(), note);
  const leader = await until('a leader', cluster.leader);
  await Promise.all(
    nodes.map(async (node, index) => {
      await sleep(index * 50);
      await join(node);
      if (index === 20) await leader.stop('SIGKILL');
      // The last ones are still not Ready when the next leader takes over.
      if (index >= 30)
        await until('the next leader', async () => (await cluster.leader()) !== leader && recordOf(node));
      readyAt[node] = Number((await ready('burst', node)).metadata.resourceVersion);
    }),
  );
  await expect.poll(() => Object.keys(openedAt).length).toBe(nodes.length);
  await stop();
  // etcd numbers all writes in one sequence.
  expect(nodes.filter((node) => openedAt[node] < readyAt[node])).toEqual([]);
});
