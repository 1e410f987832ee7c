// One cluster serves every test. Each installs what it needs, and leaves the system nodes running.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { isMuted } from '../../src/registration/registration.ts';
import {
  app,
  DATADOG_AGENT,
  DATADOG_TAINT,
  daemonSet,
  gate,
  gateTaint,
  pod,
  remediation,
  workload,
} from '../builders.ts';
import { NAMESPACE } from '../harness/cluster.ts';
import { auditOf, momentOf, nextSecond, secondsBetween, startOf } from '../harness/nodes/audit.ts';
import { chartOf, startRealCluster } from '../harness/nodes/cluster.ts';
import { readyOnSignal, shell } from '../harness/nodes/machines.ts';
import { until, valuesDuring } from '../harness/processes.ts';

const GATE = 'agent.datadoghq.com/not-ready=presence:NoSchedule';
const AGENT = daemonSet('agent', { labels: DATADOG_AGENT, spec: readyOnSignal('agent') });
/** Values that change the pods and nothing else. */
const ROLLED = { podAnnotations: { rolled: 'again' } };

let cluster: Awaited<ReturnType<typeof startRealCluster>>;
beforeAll(async () => {
  cluster = await startRealCluster();
  for (const node of cluster.system) node.setReady('agent');
});
afterEach(() => cluster.removeWorkers());
afterAll(() => cluster?.stop());

async function install(version, values = {}) {
  await cluster.install(version, values);
  await cluster.apply(AGENT);
}

/** A new node whose agent runs, but is not Ready. */
async function waitingNode() {
  const node = cluster.newWorker([DATADOG_TAINT]);
  await cluster.bringUp(node);
  await until(
    'its agent to run',
    async () => (await cluster.podOn(node, 'agent')).status.phase === 'Running',
  );
  return node;
}

const opens = (node, timeoutMs?) =>
  until(`${node.name} to open`, async () => (await cluster.taintsOf(node)).length === 0, timeoutMs);

async function joinNode() {
  const node = await waitingNode();
  expect(await cluster.taintsOf(node)).toContain(GATE);
  node.setReady('agent');
  await opens(node);
}

const specOn = (node, signal) => ({
  ...readyOnSignal(signal),
  nodeSelector: { 'kubernetes.io/hostname': node.name },
});

const createWorkload = (name, node, spec = {}) =>
  cluster.apply(pod(name, { spec: { ...specOn(node, name), ...spec } }));

async function startWorkload(name, node, spec = {}) {
  await createWorkload(name, node, spec);
  return momentOf(cluster, node, name, 'started');
}

const TOLERATES_ALL = { tolerations: [{ operator: 'Exists' }] };

/** Installs a release of the DaemonSet `sensor` on one node, and waits until its container has started. */
async function releaseSensor(node, release, container = {}) {
  const spec = { ...specOn(node, release), ...TOLERATES_ALL };
  Object.assign(spec.containers[0], container);
  await cluster.apply(daemonSet('sensor', { spec }));
  await until(`${release} to start`, () => node.timeOf(`${release}.started`));
}

function makeReady(node, app, signal = app) {
  node.setReady(signal);
  return momentOf(cluster, node, app, 'ready', signal);
}

/** Sets the default gate's `closeAgain` for one test. */
async function closeAgain(value) {
  const set = (spec) =>
    cluster.api.patch('/apis/taintkeeper.dev/v1alpha1/startupgates/datadog', 'merge', { spec });
  await set({ closeAgain: value });
  onTestFinished(async () => {
    await set({ closeAgain: null });
  });
}

/** Follows every version of a Node until the test ends. */
function watchNode({ name }) {
  const versions: { at: number; bootId: string; isClosed: boolean }[] = [];
  const ended = new AbortController();
  const query = { fieldSelector: `metadata.name=${name}`, resourceVersion: '0' };
  const watching = cluster.api
    .watch('/api/v1/nodes', { query, timeoutMs: 300_000, signal: ended.signal }, (line) => {
      const { spec, status } = JSON.parse(line).object;
      const isClosed = !!spec.taints?.some(({ key }) => key === DATADOG_TAINT.key);
      versions.push({ at: performance.now(), bootId: status.nodeInfo.bootID, isClosed });
    })
    .catch((error) => (ended.signal.aborted ? undefined : error));
  onTestFinished(async () => {
    ended.abort();
    expect(await watching).toBeUndefined();
  });
  return {
    wasClosed: () => versions.some(({ isClosed }) => isClosed),
    closingDelay() {
      const ofBoot = versions.filter(({ bootId }) => bootId === versions.at(-1).bootId);
      return ofBoot.find(({ isClosed }) => isClosed).at - ofBoot[0].at;
    },
  };
}

/** The pods of the default namespace, now and after each change until the test ends. */
async function watchPods() {
  const path = paths.pods({ namespace: 'default' });
  const { items, metadata } = await cluster.api.get(path);
  const history = [items];
  const ended = new AbortController();
  const query = { resourceVersion: metadata.resourceVersion };
  const watching = cluster.api
    .watch(path, { query, timeoutMs: 300_000, signal: ended.signal }, (line) => {
      const { type, object } = JSON.parse(line);
      const others = history.at(-1).filter((each) => each.metadata.uid !== object.metadata.uid);
      history.push(type === 'DELETED' ? others : [...others, object]);
    })
    .catch((error) => (ended.signal.aborted ? undefined : error));
  onTestFinished(async () => {
    ended.abort();
    expect(await watching).toBeUndefined();
  });
  return history;
}

const isOf =
  (name, node?) =>
  ({ metadata, spec }) =>
    metadata.labels?.app === name && (!node || spec.nodeName === node.name);

/** Has targeted pods admitted without a break. The result stops that, and lists what went wrong. */
function startLoad() {
  const load = { running: true, admitted: 0, faults: [] as string[] };
  const body = pod('load', { labels: DATADOG_AGENT });
  const clients = [1, 2].map(async () => {
    for (; load.running; await sleep(50)) {
      try {
        const { spec } = await cluster.api.create('/api/v1/namespaces/default/pods', body, {
          query: { dryRun: 'All' },
        });
        load.admitted++;
        if (!spec.tolerations.some(({ key }) => key === DATADOG_TAINT.key))
          load.faults.push(`unpatched at ${new Date().toISOString()}`);
      } catch (error) {
        load.faults.push(error.message);
      }
    }
  });
  const stop = async () => {
    load.running = false;
    await Promise.all(clients);
    return load;
  };
  onTestFinished(async () => {
    await stop();
  });
  return stop;
}

const ofReplicas = async (read) => (await cluster.replicas()).map(read);

test('before taintkeeper is installed, audit finds the pod that started before an agent, and after a rollout does not guess', async () => {
  const node = cluster.newWorker();
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'daemonset/sensor']);
  });
  await Promise.all([cluster.bringUp(node), releaseSensor(node, 'v1')]);
  const early = await startWorkload('early', node);
  const ready = await makeReady(node, 'sensor', 'v1');
  await startWorkload('late', node);
  const start = await startOf(cluster, node);
  const audit = () => auditOf(cluster, node, 'sensor', '--agent', 'default/sensor');
  const before = await audit();
  expect(before.exposed).toEqual({ early: { cause: 'NoGate', seconds: secondsBetween(early, ready) } });
  expect(before).toMatchObject({
    code: 1,
    agent: { nodes: 1, unknown: 0, readySeconds: { max: secondsBetween(start.created, ready) } },
    wait: secondsBetween(start.ready, ready),
  });

  // A pod that is made in a node's first ten seconds passes for its first.
  await until('the node to be past its start', () => Date.now() > start.ready.at + 11_000);
  await releaseSensor(node, 'v2');
  await makeReady(node, 'sensor', 'v2');
  const after = await audit();
  expect([after.agent.unknown, after.agent.readySeconds, after.exposed]).toEqual([1, null, {}]);
});

// This is the first to install, so that the released version starts on a cluster that has seen nothing newer.
test('an upgrade from the released version rolls no DaemonSet, restarts no clock and misses no pod', async () => {
  await install('released');
  const waiting = await waitingNode();
  const state = async () => {
    const { metadata, spec } = await cluster.api.get('/apis/apps/v1/namespaces/default/daemonsets/agent');
    const record = (await cluster.getNode(waiting)).metadata.annotations['taintkeeper.dev/taints'];
    const { since, started } = JSON.parse(record).taints[0].owners[0];
    return {
      daemonSet: [metadata.generation, spec.template],
      agent: (await cluster.podOn(waiting, 'agent')).metadata.uid,
      clocks: { since, started },
      taints: await cluster.taintsOf(waiting),
    };
  };
  await expect.poll(state).toMatchObject({ clocks: { since: expect.any(String) }, taints: [GATE] });
  const before = await state();
  const stopLoad = startLoad();
  await cluster.applyCrds('current');
  const flags = ['-n', NAMESPACE, '--reset-then-reuse-values', '--set=image.tag=current'];
  await cluster.helm(['upgrade', 'taintkeeper', chartOf('current'), ...flags]);
  await cluster.rolledOut();
  const image = 'localhost/taintkeeper:current';
  expect(await ofReplicas(({ spec }) => spec.containers[0].image)).toEqual([image, image]);
  // By the end of a join, the new leader has been over the older nodes.
  await joinNode();
  expect(await state()).toEqual(before);
  expect((await cluster.api.get(paths.webhooks({ name: 'taintkeeper' }))).webhooks.some(isMuted)).toBe(true);
  const lease = await cluster.api.get(paths.leases({ namespace: NAMESPACE, name: 'taintkeeper' }));
  expect(Object.keys(lease.metadata.annotations)).not.toContain('taintkeeper.dev/records');

  const { admitted, faults } = await stopLoad();
  expect(faults).toEqual([]);
  expect(admitted).toBeGreaterThan(0);
  waiting.setReady('agent');
  await opens(waiting);
});

test('a new node takes no workload until its agent is Ready, and audit names the one that tolerates the gate', async () => {
  await install('current');
  const node = await waitingNode();
  await createWorkload('workload', node);
  await expect.poll(() => cluster.taintsOf(node)).toEqual([GATE]);
  expect(await valuesDuring(2000, () => cluster.podOn(node, 'workload'))).toEqual([undefined]);
  const tolerant = await startWorkload('tolerant', node, TOLERATES_ALL);

  const ready = await makeReady(node, 'agent');
  await opens(node);
  expect((await momentOf(cluster, node, 'workload', 'started')).at).toBeGreaterThan(ready.at);
  const { exposed, wait } = await auditOf(cluster, node, 'agent');
  expect(exposed).toEqual({ tolerant: { cause: 'Bypassed', seconds: secondsBetween(tolerant, ready) } });
  expect(wait).toEqual(secondsBetween((await startOf(cluster, node)).ready, ready));
});

test('audit still names the pods that ran after a timeout and during a bad release, once that is rolled back', async () => {
  await install('current');
  await cluster.apply(gate('sensor', { readinessTimeout: '5s', onTimeout: 'Remove' }));
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'startupgate/sensor', 'daemonset/sensor']);
  });
  const node = cluster.newWorker([gateTaint('sensor')]);
  await Promise.all([cluster.bringUp(node, { ready: ['agent'] }), releaseSensor(node, 'v1')]);
  const afterTimeout = await startWorkload('after-timeout', node);
  const ready = await makeReady(node, 'sensor', 'v1');
  await startWorkload('covered', node);

  node.setReady('v2');
  await releaseSensor(node, 'v2');
  await makeReady(node, 'sensor', 'v2');
  await startWorkload('after-rollout', node);

  await releaseSensor(node, 'bad', { command: shell(': >>/signals/bad.started; exit 1') });
  await nextSecond();
  const names = ['web-1', 'web-2', 'web-3', 'web-4'];
  const starts = await Promise.all(names.map((name) => startWorkload(name, node)));
  await expect
    .poll(async () => (await cluster.api.get(policyPath('StartupGate', 'sensor'))).status.nodesUncovered)
    .toBe(1);
  await releaseSensor(node, 'rolled-back');
  const rolledBack = await makeReady(node, 'sensor', 'rolled-back');
  await startWorkload('after-rollback', node);

  const { code, agent, exposed } = await auditOf(cluster, node, 'sensor');
  const whileDown = (started) => ({ cause: 'AgentDown', seconds: secondsBetween(started, rolledBack) });
  expect(exposed).toEqual({
    'after-timeout': { cause: 'TimedOut', seconds: secondsBetween(afterTimeout, ready) },
    ...Object.fromEntries(names.map((name, index) => [name, whileDown(starts[index])])),
  });
  const { created } = await startOf(cluster, node);
  expect([code, agent.unknown, agent.readySeconds.max]).toEqual([1, 0, secondsBetween(created, ready)]);
});

test('a workload that is created during a reboot is bound only after the agent is Ready in the new boot, and audit agrees', async () => {
  await install('current');
  await closeAgain({ when: ['Reboot'] });
  const node = cluster.newWorker([DATADOG_TAINT]);
  await cluster.bringUp(node, { ready: ['agent'] });
  await opens(node);
  await startWorkload('before', node);
  const { wait } = await auditOf(cluster, node, 'agent');
  const history = watchNode(node);
  const isBound = async (name) => !!(await cluster.podOn(node, name));
  async function expectHeldUntilReady(...workloads) {
    await expect.poll(() => cluster.taintsOf(node)).toEqual([GATE]);
    await expect.poll(async () => cluster.isReady(await cluster.podOn(node, 'agent'))).toBe(false);
    const bound = () => Promise.all(workloads.map(isBound));
    expect(await valuesDuring(1000, bound)).toEqual([workloads.map(() => false)]);
    node.setReady('agent');
    await expect.poll(bound).toEqual(workloads.map(() => true));
    expect(cluster.isReady(await cluster.podOn(node, 'agent'))).toBe(true);
  }

  // A reboot that Kubernetes does not notice: only the gate keeps the workload off.
  await cluster.bringUp(node);
  await expect.poll(() => cluster.taintsOf(node)).toContain(GATE);
  await createWorkload('unnoticed', node);
  await nextSecond();
  const passing = await startWorkload('passing', node, TOLERATES_ALL);
  await expectHeldUntilReady('unnoticed');
  const ready = await momentOf(cluster, node, 'agent', 'ready');
  await momentOf(cluster, node, 'unnoticed', 'started');
  // The pod from the last boot has started again before the agent, but a pod that has restarted does not count.
  const after = await auditOf(cluster, node, 'agent');
  expect(after.exposed).toEqual({ passing: { cause: 'Bypassed', seconds: secondsBetween(passing, ready) } });
  expect([after.wait, wait]).toEqual([wait, expect.any(Number)]);
  console.log(`The gate closed ${Math.round(history.closingDelay())} ms after the new boot ID.`);

  // The last report of a kubelet that shuts down gracefully. It spares the test Kubernetes' 50 s of grace.
  await node.cutPower();
  await cluster.api.patch(`/api/v1/nodes/${node.name}/status`, 'strategic', {
    status: { conditions: [{ type: 'Ready', status: 'False', message: 'node is shutting down' }] },
  });
  await expect.poll(() => cluster.taintsOf(node)).toContain('node.kubernetes.io/not-ready:NoExecute');
  await createWorkload('while-down', node);
  // The kubelet can be Ready in its first report, so the gate must be shut before it.
  await expect.poll(() => cluster.taintsOf(node)).toContain(GATE);
  await node.boot();
  await createWorkload('on-return', node);
  await expectHeldUntilReady('while-down', 'on-return');
  expect(history.closingDelay()).toBe(0);
});

test('a static pod opens a gate', async () => {
  await install('current');
  const waitFor = [{ pod: { namespace: 'default', ...app('static') } }];
  await cluster.apply(gate('static', { taint: DATADOG_TAINT, agents: undefined, waitFor }));
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'startupgate', 'static']);
  });
  const node = cluster.newWorker([DATADOG_TAINT]);
  node.addStaticPod(pod('static', { spec: readyOnSignal('static') }));
  await cluster.bringUp(node, { ready: ['agent'] });
  await expect.poll(async () => cluster.isReady(await cluster.podOn(node, 'agent'))).toBe(true);
  await expect.poll(async () => (await cluster.podOn(node, 'static'))?.status.phase).toBe('Running');
  await expect.poll(() => cluster.taintsOf(node)).toEqual([GATE]);
  expect(await valuesDuring(1000, () => cluster.taintsOf(node))).toEqual([[GATE]]);

  node.setReady('static');
  await opens(node);
});

test("an agent's rollout closes nothing, and an agent that then fails closes its node", async () => {
  await install('current');
  const agentsAre = (read) => () =>
    Promise.all(cluster.system.map(async (node) => read(await cluster.podOn(node, 'agent'))));
  await expect.poll(agentsAre(cluster.isReady)).toEqual([true, true, true]);
  await closeAgain({ when: ['AgentUnready'], unreadyFor: '2s', maxNodes: '100%' });
  const histories = cluster.system.map(watchNode);

  const next = daemonSet('agent', { labels: DATADOG_AGENT, spec: readyOnSignal('next') });
  next.spec.updateStrategy = { rollingUpdate: { maxUnavailable: '100%' } };
  await cluster.apply(next);
  const isStarting = (agent) => agent?.status.phase === 'Running' && !cluster.isReady(agent);
  await expect.poll(agentsAre(isStarting)).toEqual([true, true, true]);
  // Longer than unreadyFor.
  await sleep(3000);
  for (const node of cluster.system) node.setReady('next');
  await expect.poll(agentsAre(cluster.isReady)).toEqual([true, true, true]);
  expect(histories.map(({ wasClosed }) => wasClosed())).toEqual([false, false, false]);

  const [failing] = cluster.system;
  failing.setReady('next', false);
  await expect.poll(() => cluster.taintsOf(failing)).toEqual([GATE]);
  failing.setReady('next');
  await opens(failing);
});

test('an agent with no readiness probe that crash-loops leaves its node uncovered through its restarts', async () => {
  await install('current');
  const node = cluster.newWorker([]);
  const [{ readinessProbe: _, ...container }] = readyOnSignal('crasher').containers;
  const spec = {
    ...readyOnSignal('crasher'),
    nodeSelector: { 'kubernetes.io/hostname': node.name },
    containers: [{ ...container, command: ['/busybox', 'sleep', '3'] }],
  };
  await cluster.apply(gate('crasher'), daemonSet('crasher', { spec }));
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'startupgate/crasher', 'daemonset/crasher']);
  });
  await cluster.bringUp(node, { ready: ['agent'] });
  const uncovered = async () =>
    (await cluster.api.get('/apis/taintkeeper.dev/v1alpha1/startupgates/crasher')).status?.nodesUncovered;
  await until('the node to be uncovered', uncovered);
  await until('the agent to be Ready again', async () =>
    cluster.isReady(await cluster.podOn(node, 'crasher')),
  );
  expect(await valuesDuring(2000, uncovered)).toEqual([1]);
});

test('a Deployment behind a budget stays available throughout a remediation, and a DaemonSet outlasts it', async () => {
  await install('current');
  const [sick, spare] = [cluster.newWorker(), cluster.newWorker()];
  const onWorkers = { key: 'kubernetes.io/hostname', operator: 'In', values: [sick.name, spare.name] };
  const required = { nodeSelectorTerms: [{ matchExpressions: [onWorkers] }] };
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
  const web = workload('Deployment', 'web', { spec: { ...readyOnSignal('web'), affinity } });
  web.spec.replicas = 4;
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'web', namespace: 'default' },
    spec: { minAvailable: 3, selector: web.spec.selector },
  };
  onTestFinished(async () => {
    const made = ['deployment/web', 'pdb/web', 'daemonset/storage', `noderemediation/${sick.name}`];
    await cluster.kubectl(['delete', '--ignore-not-found', ...made]);
  });
  await cluster.bringUp(sick, { ready: ['agent', 'web', 'storage'] });
  await cluster.apply(web, budget, daemonSet('storage', { spec: { ...readyOnSignal('storage'), affinity } }));
  await cluster.kubectl(['rollout', 'status', 'deployment/web', '--timeout=120s']);
  await cluster.kubectl(['rollout', 'status', 'daemonset/storage', '--timeout=120s']);
  await cluster.bringUp(spare, { ready: ['agent', 'storage'] });

  const history = await watchPods();
  const drained = async () =>
    (await cluster.api.get(policyPath('NodeRemediation', sick.name))).status?.conditions.find(
      ({ type }) => type === 'Drained',
    );
  await cluster.apply(remediation(sick.name));
  // The first replacement is not Ready, so the budget lets no second pod go.
  await until('the first replacement', () => cluster.podOn(spare, 'web'));
  await expect
    .poll(drained)
    .toMatchObject({ reason: 'BlockedByBudget', message: expect.stringContaining('default/web') });
  spare.setReady('web');
  await until('the node to be drained', async () => (await drained()).status === 'True', 150_000);
  await until('the DaemonSet to leave', () => !history.at(-1).some(isOf('storage', sick)));

  const isServing = (each) => cluster.isReady(each) && !each.metadata.deletionTimestamp;
  const available = history.map((pods) => pods.filter(isOf('web')).filter(isServing).length);
  expect(Math.min(...available)).toBe(3);
  const whileWebIsThere = history.filter((pods) => pods.some(isOf('web', sick)));
  expect(whileWebIsThere.map((pods) => pods.filter(isOf('storage', sick)).some(isServing))).not.toContain(
    false,
  );
  expect(history.at(-1).filter(isOf('web', sick))).toEqual([]);
});

test('a rolling upgrade under load leaves no targeted pod unpatched', async () => {
  await install('current');
  const old = await ofReplicas(({ metadata }) => metadata.uid);
  const stopLoad = startLoad();
  await install('current', ROLLED);
  await cluster.rolledOut();
  const { admitted, faults } = await stopLoad();

  expect(await ofReplicas(({ metadata }) => old.includes(metadata.uid))).toEqual([false, false]);
  expect(faults).toEqual([]);
  expect(admitted).toBeGreaterThan(0);
  console.log(`${admitted} pods were admitted during the rollout.`);
});

test("a new node opens after both replicas' nodes lose power", async () => {
  await install('current', ROLLED);
  const hosts = await ofReplicas(({ spec }) => spec.nodeName);
  const lost = cluster.system.filter(({ name }) => hosts.includes(name));
  await Promise.all(lost.map((node) => node.cutPower()));
  const cutAt = Date.now();

  const node = cluster.newWorker([DATADOG_TAINT]);
  await cluster.bringUp(node, { ready: ['agent'] });
  expect(await cluster.taintsOf(node)).toContain(GATE);
  // Kubernetes' default tolerations alone would keep the replicas on their dead nodes for 300 s.
  await opens(node, 180_000);
  console.log(`A new node opened ${Math.round((Date.now() - cutAt) / 1000)} s after the power cut.`);

  await Promise.all(lost.map((each) => cluster.bringUp(each, { ready: ['agent'] })));
  await cluster.rolledOut();
});
