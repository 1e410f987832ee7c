// What `plan` foretells, against what the real control plane and the real leader then do.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { compareText } from '../../src/scheduling/objects.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { app, daemonSet, DATADOG_TAINT, gate, gateTaint, workload } from '../builders.ts';
import { CHART, startCluster } from '../harness/cluster.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { taintkeeper } from '../harness/program.ts';
import { CASES } from '../rehearsal/cases.ts';
import { fixture, listOf, nodePool, outcomesOf } from '../rehearsal/inventories.ts';
import { generated, isGroup, isolated, isPolicy, isWorkload, nodeOf } from './plan-cases.ts';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
  await foreignCrd(cluster, 'karpenter.sh/v1', 'NodePool', 'Cluster');
});
afterAll(() => cluster?.stop());

const plan = async (args, input = '') => {
  const { code, stdout, stderr } = await taintkeeper(['plan', '-o', 'json', ...args], { input });
  expect(stderr).toBe('');
  return { code, ...JSON.parse(stdout) };
};
const dump = (kinds) => cluster.kubectl(['get', kinds, '-A', '-o', 'json']);
const create = (items) => cluster.kubectl(['create', '-f', '-'], listOf(items));
const isReady = ({ status }) =>
  status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
const isPicked = (pod, { namespace, podSelector }) =>
  pod.metadata.namespace === namespace && pod.metadata.labels.app === podSelector.matchLabels.app;

/** One turn of the kubelets, and of the agents that lift their own taints. It gives the Nodes and the Ready pods. */
async function takeTurn(gates) {
  const [nodes, pods] = await Promise.all(
    [paths.nodes(), paths.pods()].map((path) => cluster.api.list(path)),
  );
  const bound = pods.filter(({ spec, metadata }) => spec.nodeName && metadata.namespace !== 'taintkeeper');
  const running = bound.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
  const lifts = ({ spec }, node) =>
    spec.removal === 'External' &&
    node.spec.taints?.some(({ key }) => key === spec.taint.key) &&
    running.some((pod) => pod.spec.nodeName === node.metadata.name && isPicked(pod, spec.agents[0])) &&
    (!spec.taint.key.endsWith('/operated') ||
      running.some((pod) => isPicked(pod, { ...spec.agents[0], ...app('operator') })));
  await Promise.all([
    ...bound.filter(({ metadata }) => metadata.deletionTimestamp).map(cluster.killPod),
    ...bound
      .filter((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp)
      .map((pod) => cluster.setReady(pod)),
    ...nodes.flatMap((node) =>
      gates
        .filter((each) => lifts(each, node))
        .map(({ spec }) => cluster.removeTaint(node.metadata.name, spec.taint.key)),
    ),
  ]);
  return { nodes, pods, running };
}

test('it rehearses policies on a cluster where taintkeeper and its CRDs are not installed', async () => {
  const objects = isolated('default', [
    nodePool('new', { startupTaints: [gateTaint('a')] }),
    daemonSet('a'),
    gate('a'),
  ]);
  await create(objects.filter((each) => !isPolicy(each)));
  const flags = ['--kubeconfig', cluster.kubeconfig];
  const policies = cluster.write('gate.json', objects.find(isPolicy));
  const [before, after] = await Promise.all([plan(flags), plan([...flags, '--policy', policies])]);
  expect([before.code, outcomesOf(before)]).toEqual([1, { 'default-new': 'stuck' }]);
  expect([after.code, after.rolls]).toEqual([0, ['default/a']]);
});

test("it finds nidhogg's configuration in a cluster whose pool has nidhogg's taint", async () => {
  const config = JSON.stringify({ daemonsets: [{ namespace: 'kube-system', name: 'kiam' }] });
  const objects = [
    nodePool('nidhogg', {
      startupTaints: [{ key: 'nidhogg.uswitch.com/kube-system.kiam', effect: 'NoSchedule' }],
    }),
    daemonSet('kiam', { namespace: 'kube-system', spec: { tolerations: [{ operator: 'Exists' }] } }),
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'nidhogg', namespace: 'kube-system' },
      data: { 'config.json': config },
    },
  ];
  await create(objects);
  const result = await plan(['--kubeconfig', cluster.kubeconfig]);
  await cluster.kubectl(['delete', '-f', '-'], listOf(objects));
  expect(outcomesOf(result).nidhogg).toBe('opens');
});

test("the rendered chart, a real agent and a pool pass with no cluster, and deadlock without the chart's tolerations", async () => {
  const chart = await cluster.helm(['template', 'taintkeeper', CHART, '-n', 'taintkeeper', '--include-crds']);
  const others = [nodePool('pool', { startupTaints: [DATADOG_TAINT] }), ...fixture('agents/datadog')];
  const args = ['-', cluster.write('others.json', listOf(others))];
  expect(await plan(args, chart)).toMatchObject({
    code: 0,
    rolls: ['datadog/datadog'],
    coldStart: { placed: [{ name: 'taintkeeper/taintkeeper', group: 'pool' }] },
  });
  const { code, coldStart } = await plan(args, chart.replace(/^ {6}tolerations:$/m, '      unread:'));
  expect([code, coldStart.lockedOut]).toEqual([1, ['taintkeeper/taintkeeper']]);
});

test("plan knows from the rendered chart whether the backstop taints a cold start's nodes", async () => {
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'n' } };
  const others = cluster.write(
    'tainting.json',
    listOf([node, daemonSet('a'), gate('a', { taintNewNodes: true })]),
  );
  const served = '--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy';
  const outcomes = [false, true].map(async (isOn) => {
    const chart = await cluster.helm(['template', CHART, served, `--set=backstop.enabled=${isOn}`]);
    return (await plan(['-', others], chart)).coldStart.outcome;
  });
  expect(await Promise.all(outcomes)).toEqual(['starts', 'deadlocks']);
});

/** Sets the cases up. A gate's clocks do not run out until the test says so, however slow the machine is. */
async function setUp(cases: Record<string, any[]>, isStoredFirst = (_id: string) => true) {
  const objects = Object.entries(cases).flatMap(([id, each]) => isolated(id, each));
  const gates = objects.filter(({ kind }) => kind === 'StartupGate');
  const workloads = objects.filter(isWorkload);
  const isFirst = ({ kind, metadata }) => kind === 'DaemonSet' && isStoredFirst(metadata.namespace);
  await Promise.all(Object.keys(cases).map((id) => cluster.addNamespace(id)));
  await create(workloads.filter(isFirst));
  await cluster.applyPolicies(...objects.filter(isPolicy));
  await create(workloads.filter((each) => !isFirst(each)));
  const groups = objects.filter(isGroup);
  const join = () => Promise.all(groups.map((each) => cluster.addNode(each.metadata.name, nodeOf(each))));
  return { objects, gates, groups, join };
}

test('each fixture and each generated cluster goes as foretold', async () => {
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
  const cases = Object.fromEntries([
    ...Object.keys(CASES).map((name, index) => [`fixture${index}`, fixture(`plan/${name}`)]),
    ...generated(13, 16).map((objects, index) => [`case${index}`, objects]),
  ]);
  // Repairs take turns, so most agents come after their gates and need none.
  const { gates, groups, join } = await setUp(cases, (id) => /^fixture|^case[0-3]$/.test(id));
  const stored = cluster.write('stored.json', await dump('daemonsets,deployments,namespaces,taintkeeper'));
  const foretold = await plan([stored, '-'], listOf(groups));
  const gateResults = foretold.groups.flatMap((group) => group.gates);
  expect(new Set(gateResults.map(({ outcome }) => outcome))).toEqual(
    new Set(['opens', 'skipped', 'times-out', 'stuck']),
  );

  const timedOut = new Set<string>();
  const stopFollowing = cluster.follow(paths.events(), ({ reason, message, involvedObject }) => {
    if (reason === 'GateTimedOut')
      timedOut.add(`${involvedObject.name} ${/StartupGate\/([\w-]+)/.exec(message)?.[1]}`);
  });
  await join();

  const foretoldUntil = (ms) =>
    foretold.groups.map(({ name, timeline }) => {
      const all = (type) =>
        timeline.flatMap((step) => (step.type === type && step.afterMs <= ms ? step.names : []));
      const opened = gates.filter(({ metadata }) => all('opens').includes(metadata.name));
      const isGone = (text) =>
        all('lifted').includes(text) || opened.some(({ spec }) => text.startsWith(spec.taint.key));
      return {
        name,
        taints: [...all('registers'), ...all('tainted')]
          .filter((text) => !isGone(text))
          .toSorted(compareText),
        started: all('starts').toSorted(),
        timedOut: all('times-out').toSorted(),
      };
    });
  async function seen() {
    const { nodes, running } = await takeTurn(gates);
    return foretold.groups.map(({ name }) => ({
      name,
      taints: (nodes.find(({ metadata }) => metadata.name === name).spec.taints ?? [])
        .map(formatTaint)
        .toSorted(),
      started: running
        .filter(
          ({ spec, metadata }) => spec.nodeName === name && metadata.ownerReferences[0].kind === 'DaemonSet',
        )
        .map(({ metadata }) => `${metadata.namespace}/${metadata.labels.app}`)
        .toSorted(),
      timedOut: [...timedOut]
        .filter((each) => each.startsWith(`${name} `))
        .map((each) => each.split(' ')[1])
        .toSorted(),
    }));
  }
  const rolled = async () =>
    (await cluster.api.list(paths.daemonSets()))
      .filter(({ metadata }) => metadata.generation > 1)
      .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
      .toSorted();
  const patience = { interval: 250, timeout: 40_000 };
  // Real agents take longer to start than a repair does, which those of this test would not.
  await expect.poll(rolled, patience).toEqual(foretold.rolls);
  await expect.poll(seen, patience).toEqual(foretoldUntil(0));

  // The gates that are to open keep their long timeouts, so they have to open for their agents.
  const late = new Set(foretoldUntil(Infinity).flatMap((group) => group.timedOut));
  const patch = { spec: { schedulingTimeout: '2s', readinessTimeout: '2s' } };
  await Promise.all(
    [...late].map((name: any) => cluster.api.patch(policyPath('StartupGate', name), 'merge', patch)),
  );
  await expect.poll(seen, patience).toEqual(foretoldUntil(Infinity));
  await stopFollowing();

  const startsWithGateKey = (text) => gates.some(({ spec }) => text.startsWith(spec.taint.key));
  const outcomes = (await seen()).map((group) =>
    group.taints.some(startsWithGateKey) ? 'stuck' : group.timedOut.length > 0 ? 'times-out' : 'opens',
  );
  expect(foretold.groups.map(({ outcome }) => outcome)).toEqual(outcomes);
  expect(await rolled()).toEqual(foretold.rolls);
});

test('a cold start locks out the Deployment that lifts a taint, exactly where it is foretold to', async () => {
  const coldCase = (isAdmitted) => [
    nodeManifest('node', { taints: [gateTaint('operated'), gateTaint('later')] }),
    gate('operated', { removal: 'External', tolerate: [app('operator')] }),
    gate('later', { after: ['operated'] }),
    ...['operated', 'later'].map((name) => daemonSet(name)),
    workload('Deployment', 'operator', { labels: isAdmitted ? {} : { 'taintkeeper.dev/ignore': 'true' } }),
  ];
  const { objects, gates, join } = await setUp({ locked: coldCase(false), free: coldCase(true) });
  const { code, coldStart } = await plan(['-'], listOf(objects));
  expect([code, coldStart.lockedOut, coldStart.placed]).toEqual([
    1,
    ['locked/operator'],
    [{ name: 'free/operator', group: 'free-node' }],
  ]);

  await join();
  const seen = async () => {
    const { running } = await takeTurn(gates);
    const names = running.map(({ metadata }) => `${metadata.namespace}/${metadata.labels.app}`);
    return names.filter((name) => /^(free|locked)\//.test(name)).toSorted();
  };
  await expect
    .poll(seen, { interval: 250 })
    .toEqual(['free/later', 'free/operated', 'free/operator', 'locked/operated']);
  expect(await cluster.taintsOf('locked-node')).toHaveLength(2);
});

test('the viewer role is enough, and the cluster gives what a dump of it gives', async () => {
  // The leader may still have a node to open or a DaemonSet to repair, which must not come between the two reads.
  await cluster.stopReplicas();
  await foreignCrd(cluster, 'readiness.node.x-k8s.io/v1alpha1', 'NodeReadinessRule', 'Cluster');
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'viewer',
    '--clusterrole=taintkeeper-viewer',
    '--serviceaccount=default:default',
  ]);
  const kubeconfig = cluster.kubeconfigFor((await cluster.kubectl(['create', 'token', 'default'])).trim());
  const input = await dump('nodes,nodepools,daemonsets,deployments,namespaces,taintkeeper');
  const [live, dumped] = await Promise.all([plan(['--kubeconfig', kubeconfig]), plan(['-'], input)]);
  expect(live.coldStart.hasTaintkeeper).toBe(true);
  expect([live.groups, live.rolls, live.coldStart]).toEqual([dumped.groups, dumped.rolls, dumped.coldStart]);
});
