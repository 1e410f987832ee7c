// Wrong clocks, and a cluster that goes back in time.
import { X509Certificate } from 'node:crypto';
import pino from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { Reflector } from '../../src/kube/reflector.ts';
import { gate, gateTaint, rule, taint } from '../builders.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { until, valuesDuring } from '../harness/processes.ts';
import { startServe, taintkeeper } from '../harness/program.ts';
import { wrongClock } from '../harness/wrong-clock.ts';
import { shut } from './gate-cases.ts';

const HOUR = 3_600_000;
const SECRET = paths.secrets({ namespace: NAMESPACE, name: 'taintkeeper-tls' });
const hoursFromNow = (time) => Math.round((Date.parse(time) - Date.now()) / HOUR) || 0;
let cluster;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  await cluster.addNode('left-for-replicas');
});
afterAll(() => cluster?.stop());

test.each([2, -2])("a leader whose clock is out by %d hours keeps the API server's time", async (hours) => {
  const name = `clock${hours}`;
  await cluster.stopReplicas();
  await cluster.api.delete(SECRET).catch(() => {});
  await cluster.apply(gate(name, { schedulingTimeout: '1h' }));
  await cluster.addNode(name, { taints: [gateTaint(name)] });
  const replica = await cluster.startReplica(['--enable-taints'], { env: wrongClock(hours * HOUR) });
  expect(hoursFromNow(replica.logs()[0].time)).toBe(hours);
  await expect.poll(() => cluster.statusOf('StartupGate', name)).toMatchObject({ nodesWaiting: 1 });

  replica.child.kill('SIGUSR2');
  await cluster.applyPolicies(rule(name, [`${name}:NoSchedule`]));
  await cluster.setLabels(name, { [name]: '' });
  await expect.poll(() => cluster.taintsOf(name)).toEqual([`${name}:NoSchedule`, ...shut(name)]);
  const query = { fieldSelector: `involvedObject.name=${name},reason=TaintAdded` };
  const event = await until('the Event', async () => (await cluster.api.list(paths.events(), { query }))[0]);
  const lease = await cluster.api.get(paths.leases({ namespace: NAMESPACE, name: 'taintkeeper' }));
  const { validFrom } = new X509Certificate(atob((await cluster.api.get(SECRET)).data['tls.crt']));
  expect([event.lastTimestamp, lease.spec.renewTime, validFrom].map(hoursFromNow)).toEqual([0, 0, -1]);
});

test('the commands are not misled by a wrong clock', async () => {
  const run = (shift, ...args) =>
    taintkeeper([...args, `--kubeconfig=${cluster.kubeconfig}`], { env: wrongClock(shift) });
  const [status, doctor, prune] = await Promise.all([
    run(2 * HOUR, 'status', '-o', 'json'),
    run(-2 * HOUR, 'doctor'),
    run(2 * HOUR, 'prune', '--dry-run'),
  ]);
  const { gates, findings } = JSON.parse(status.stdout);
  expect(gates.find(({ name }) => name === 'clock2')).toMatchObject({ waiting: 1, timedOut: 0 });
  expect(findings.map(({ reason }) => reason)).not.toContain('NoLeader');
  expect(doctor.stdout).not.toMatch(/not (yet )?valid|does not verify/);
  expect(prune.stderr).toContain('holds the lease');
});

test('after etcd is restored and its revision has overtaken ours, rules act as they now stand', async () => {
  const { api } = cluster;
  const replica = await until('a leader', cluster.leader);
  await cluster.addNode('n', { labels: { lost: '', edited: '', fresh: '' } });
  const edit = (text) =>
    api.patch(policyPath('NodeTaintRule', 'edited'), 'merge', {
      spec: { rules: [{ ...rule('edited', []).spec.rules[0], taints: [taint(text)] }] },
    });
  await cluster.applyPolicies(rule('edited', ['edited=1:NoSchedule']));
  const restore = cluster.backUp();
  await edit('edited=2:NoSchedule');
  await cluster.applyPolicies(rule('lost', ['lost:NoSchedule']));
  await expect.poll(() => cluster.taintsOf('n')).toEqual(['edited=2:NoSchedule', 'lost:NoSchedule']);
  const touch = async (count) =>
    Number((await cluster.setLabels('clock2', { count: `${count}` })).metadata.resourceVersion);
  const reached = await touch(0);

  replica.child.kill('SIGSTOP');
  try {
    await restore();
    await edit('edited=3:NoSchedule');
    await cluster.apply(rule('fresh', ['fresh:NoSchedule']));
    for (let count = 1; (await touch(count)) < reached + 20;) count++;
  } finally {
    replica.child.kill('SIGCONT');
  }
  await expect
    .poll(() => cluster.taintsOf('n'), { timeout: 60_000 })
    .toEqual(['edited=3:NoSchedule', 'fresh:NoSchedule']);
});

test('replicas that disagree back off from rewriting the Secret', async () => {
  const { args, env } = await cluster.replicaCommand();
  const other = await startServe([...args, '--service-name=other', '--watch-timeout=1s'], { env });
  try {
    const ours = await until('a leader', cluster.leader);
    await until('a wait', () => [...other.logs(), ...ours.logs()].some(({ waitMs }) => waitMs));
    const versions = await valuesDuring(
      2000,
      async () => (await cluster.api.get(SECRET)).metadata.resourceVersion,
    );
    expect(versions.length).toBeLessThan(6);
  } finally {
    await other.stop();
  }
});

test('what is idle is listed once', async () => {
  const [watch, scan] = ['watch', 'scan'].map((method) => vi.spyOn(cluster.api, method));
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const context = {
    client: cluster.api,
    log: pino({ level: 'silent' }),
    watchTimeoutMs: 2000,
    onWatchError() {},
  };
  for (const path of [paths.namespaces(), paths.events()])
    void new Reflector(context, { path, trim: () => true }).run(stop.signal);
  await until('two renewals of each watch', () => watch.mock.calls.length >= 6);
  expect(scan).toHaveBeenCalledTimes(2);
});

test('a watch that is cut off goes on with no list, and misses nothing', async () => {
  const stop = new AbortController();
  let lists = 0;
  const scan = (...args) => ++lists && cluster.api.scan(...args);
  onTestFinished(() => stop.abort());
  let cut = new AbortController();
  const watch = (path, options, onLine) =>
    cluster.api.watch(path, { ...options, signal: AbortSignal.any([options.signal, cut.signal]) }, onLine);
  const context: any = {
    client: { scan, watch, firstEvent: cluster.api.firstEvent.bind(cluster.api) },
    log: pino({ level: 'silent' }),
    watchTimeoutMs: 600_000,
    onWatchError: () => (cut = new AbortController()),
  };
  const query = { labelSelector: 'cut' };
  const reflector = new Reflector(context, { path: paths.namespaces(), query, trim: () => true });
  const create = (name) =>
    cluster.api.create(paths.namespaces(), { metadata: { name, labels: { cut: '' } } });
  void reflector.run(stop.signal);
  await until('the list', () => reflector.synced);
  await create('before-the-cut');
  await until('the watch', () => reflector.size === 1);
  cut.abort();
  await create('after-the-cut');
  await until('the watch to go on', () => reflector.size === 2);
  expect(lists).toBe(1);
});
