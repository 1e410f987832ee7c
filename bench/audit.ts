// `audit` beside kubectl listing the same objects, at a tenth of the size and at the whole, and then on a dump.
import { equal } from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { appendFileSync, statSync } from 'node:fs';
import { paths } from '../src/kube/paths.ts';
import { daemonSet, pod } from '../test/builders.ts';
import { startCluster } from '../test/harness/cluster.ts';
import { until } from '../test/harness/processes.ts';
import { storeInEtcd } from './all-agents.ts';
import { measure, reportUsage, timed } from './commands.ts';
import { interleave, median, ratios, report, ROUNDS } from './figures.ts';
import { overSixteenConnections } from './fleet.ts';
import { benchNode, container } from './objects.ts';

const NODES = Number(process.env.BENCH_NODES ?? 5000);
/** The seconds after a node's creation at which each agent is Ready, and each workload starts. Two are exposed. */
const AGENTS = { sensor: 30, logs: 12, csi: 8 };
const WORKLOADS = { a: 15, b: 25, c: 40, d: 60, e: 90, f: 600, g: 1200 };
const POD_COUNT = Object.keys({ ...AGENTS, ...WORKLOADS }).length;
const FLAGS = ['--agent', 'default/sensor', '-o', 'json'];

function statusAt(time) {
  const types = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  const { name, image } = container(0);
  return {
    phase: 'Running',
    startTime: time,
    conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: time })),
    containerStatuses: [
      { name, image, imageID: image, ready: true, restartCount: 0, state: { running: { startedAt: time } } },
    ],
  };
}

/** One pod of each kind goes through the API server, for its defaults and managed fields. */
async function originals({ api }) {
  const spec = { containers: [container(0)] };
  const made = Object.entries({ ...AGENTS, ...WORKLOADS }).map(async ([name, seconds]) => {
    const owner = Object.hasOwn(AGENTS, name)
      ? await api.create(paths.daemonSets({ namespace: 'default' }), daemonSet(name, { spec }))
      : { kind: 'ReplicaSet', metadata: { uid: randomUUID() } };
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: owner.kind, name, uid: owner.metadata.uid, controller: true },
    ];
    const { metadata } = await api.create(
      paths.pods({ namespace: 'default' }),
      pod(name, { metadata: { ownerReferences }, spec }),
    );
    const status = statusAt(metadata.creationTimestamp);
    const original = await api.patch(`${paths.pods(metadata)}/status`, 'merge', { status });
    await api.delete(paths.pods(metadata));
    return { original, seconds, owner };
  });
  return Promise.all(made);
}

function copyTo({ metadata: node }, { original, seconds }) {
  const { creationTimestamp } = node;
  const name = `${original.metadata.name}-${node.name}`;
  return {
    ...original,
    metadata: {
      ...original.metadata,
      name,
      uid: randomUUID(),
      creationTimestamp,
      resourceVersion: undefined,
    },
    spec: { ...original.spec, nodeName: node.name },
    status: statusAt(new Date(Date.parse(creationTimestamp) + 1000 * seconds).toISOString()),
  };
}

/** As kubectl writes the items of a List. */
const asItem = ({ metadata: { managedFields, ...metadata }, ...rest }) =>
  JSON.stringify({ ...rest, metadata }, undefined, 4).replaceAll(/^/gm, '        ');

const exposesTwoOnEach = (nodes) => (output) => equal(JSON.parse(output).exposed.length, 2 * nodes);

async function compare(cluster, nodes) {
  const contenders = {
    audit: () => measure(['audit', '--kubeconfig', cluster.kubeconfig, ...FLAGS], exposesTwoOnEach(nodes)),
    kubectl: async () => {
      const { result, seconds } = await timed(() => cluster.kubectl(['get', 'nodes,pods,daemonsets', '-A']));
      equal(result.match(/ pod\//g).length, POD_COUNT * nodes);
      return { seconds };
    },
  };
  const results = await interleave(
    Object.keys(contenders),
    (name) => contenders[name](),
    Math.min(ROUNDS, 3),
  );
  const [ours, theirs] = [results.audit, results.kubectl].map((each) => each.map(({ seconds }) => seconds));
  const size = `${nodes} nodes and ${POD_COUNT * nodes} pods`;
  report(`kubectl get, ${size}: s`, theirs, 2);
  reportUsage(`audit, ${size}`, results.audit);
  report(`audit / kubectl, ${size}`, ratios(ours, theirs), 2);
  return median(ours);
}

export async function audit() {
  const apiServerFlags = ['--disable-admission-plugins=ServiceAccount'];
  const cluster = await startCluster({ controllers: false, proxy: false, apiServerFlags });
  const { api } = cluster;
  const kinds = await originals(cluster);
  const daemonSets = kinds.map(({ owner }) => owner).filter(({ kind }) => kind === 'DaemonSet');
  const dump = cluster.write(
    'dump.json',
    `{\n"apiVersion": "v1",\n"items": [\n${daemonSets.map(asItem).join(',\n')}`,
  );
  const seconds: number[] = [];
  let added = 0;
  for (const nodes of [Math.ceil(NODES / 10), NODES]) {
    const names = Array.from({ length: nodes - added }, () => `node-${added++}`);
    await overSixteenConnections(names, async (name) => {
      const node = await api.create(paths.nodes(), benchNode(name, []));
      const pods = kinds.map((each) => copyTo(node, each));
      await storeInEtcd(cluster, pods);
      appendFileSync(dump, [node, ...pods].map((each) => `,\n${asItem(each)}`).join(''));
    });
    // A list waits until the API server's cache has caught up with etcd.
    await until('the pods to be served', () => api.get(paths.pods(), { query: { limit: '1' } }), 120_000);
    seconds.push(await compare(cluster, nodes));
  }
  report('audit: time / time for a tenth', [seconds[1]! / seconds[0]!], 2);

  appendFileSync(dump, '\n],\n"kind": "List"\n}\n');
  const fromDump = await measure(['audit', dump, ...FLAGS], exposesTwoOnEach(NODES));
  reportUsage(`audit, a dump of ${Math.round(statSync(dump).size / 2 ** 20)} MiB`, [fromDump]);
  await cluster.stop();
}
