// The most memory that large objects in one namespace provoke, in a new leader and in the commands.
import { join } from 'node:path';
import { paths, resource } from '../src/kube/paths.ts';
import { OWN_LABELS } from '../src/policy/names.ts';
import { affinity, daemonSet, gate, pod, requirement, workload } from '../test/builders.ts';
import { nodeManifest } from '../test/harness/kubelet.ts';
import { run, until } from '../test/harness/processes.ts';
import { PROGRAM } from '../test/harness/program.ts';
import { benchCluster } from './cluster.ts';
import { report } from './figures.ts';
import { IMAGE_ENV, NODE_FLAGS } from './process.ts';

const COUNT = 100;
const TENANT = { namespace: 'default' };
const COMMANDS = ['status', 'doctor', 'plan', 'init', 'simulate'];
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const text = (index, length = 1_300_000) => `${index}`.padEnd(length, 'x');
const words = (index, count) => range(count, (each) => text(`${index}-${each}`, 60));

/** Each changes a pod or a template. All but the last come to about 1.3 MB. */
const SHAPES = [
  ({ spec }, index) => (spec.containers[0].args = [text(index)]),
  ({ spec }, index) => (spec.tolerations = words(index, 16_000).map((key) => ({ key, operator: 'Exists' }))),
  ({ spec }, index) => (spec.affinity = affinity([requirement('a', 'In', ...words(index, 20_000))])),
  ({ metadata }, index) => words(index, 9000).forEach((key) => (metadata.labels[key] = 'x')),
  ({ spec }, index) => (spec.nodeSelector = Object.fromEntries(words(index, 19_000).map((key) => [key, '']))),
  // Just under the limit, so it is kept.
  ({ spec }, index) => (spec.tolerations = words(index, 280).map((key) => ({ key, operator: 'Exists' }))),
];

async function addObjects(api, index, owner) {
  const name = `big-${index}`;
  const create = (path, object) => api.create(path, object, { timeoutMs: 120_000 });
  const shape = SHAPES[index % SHAPES.length]!;
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: owner.name, uid: owner.uid }];
  const agent: any = pod(name, { labels: { app: 'agent' }, metadata: { ownerReferences } });
  const [ownDaemonSet, deployment] = [daemonSet(name), workload('Deployment', name)];
  Object.assign(agent.spec, { nodeName: `node-${index}`, automountServiceAccountToken: false });
  for (const each of [agent, ownDaemonSet.spec.template, deployment.spec.template]) shape(each, index);
  const involvedObject = { kind: 'DaemonSet', ...TENANT, name: owner.name, uid: owner.uid };
  const annotations = { big: text(index, 250_000) };
  await Promise.all([
    create(paths.nodes(), nodeManifest(`node-${index}`, {})),
    create(paths.pods(TENANT), agent),
    create(paths.daemonSets(TENANT), ownDaemonSet),
    create(resource('apps/v1', 'deployments')(TENANT), deployment),
    create(paths.events(TENANT), {
      metadata: { name },
      involvedObject,
      reason: 'FailedCreate',
      message: text(index),
    }),
    create(resource('v1', 'configmaps')(TENANT), {
      metadata: { name },
      data: { 'config.yaml': `daemonsets: []\n# ${text(index, 1_000_000)}` },
    }),
    create(paths.leases(TENANT), { metadata: { name, labels: OWN_LABELS, annotations } }),
  ]);
}

async function peakOf(command, kubeconfig) {
  const usage = ['--require', join(import.meta.dirname, 'peers/usage.cjs')];
  const { stdout, stderr } = await run(process.execPath, [...NODE_FLAGS, ...usage, PROGRAM, command], {
    env: { ...IMAGE_ENV, HOME: '/nonexistent', KUBECONFIG: kubeconfig },
    timeout: 300_000,
  });
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stderr.split('\n').at(-1)).maxRSS / 1024;
}

export async function tenant() {
  const cluster = await benchCluster({});
  const { api } = cluster;
  await api
    .create(resource('v1', 'serviceaccounts')(TENANT), { metadata: { name: 'default' } })
    .catch(() => {});
  // The gate awaits the tenant's pods, which is the worst case: they are watched and kept.
  await cluster.apply(
    gate('agent', { agents: [{ ...TENANT, podSelector: { matchLabels: { app: 'agent' } } }] }),
  );
  const { metadata } = await api.create(paths.daemonSets(TENANT), daemonSet('agent'));
  for (let index = 0; index < COUNT; index++) await addObjects(api, index, metadata);

  const replica = await cluster.launchReplica();
  await until('the leader to plan every node', () => cluster.condition('StartupGate', 'agent'), 300_000);
  report('a new leader: peak MiB', [replica.peakRss()]);
  for (const command of COMMANDS) report(`${command}: peak MiB`, [await peakOf(command, cluster.kubeconfig)]);
  await replica.stop();
  await cluster.stop();
}
