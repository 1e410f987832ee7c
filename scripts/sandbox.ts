// A real control plane on loopback with taintkeeper and three stand-in nodes, until Ctrl-C.
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { shellCommand } from '../src/diagnosis/text.ts';
import { paths } from '../src/kube/paths.ts';
import { daemonSet, DATADOG_AGENT, DATADOG_TAINT } from '../test/builders.ts';
import { kubernetesTool } from '../test/harness/binaries.ts';
import { startCluster } from '../test/harness/cluster.ts';
import { until } from '../test/harness/processes.ts';
import { PROGRAM } from '../test/harness/program.ts';

const FOLDER = resolve(process.env.SANDBOX_DIR ?? '.cache/sandbox');
const BROKEN = 'broken';

// The harness stops its processes and removes its files when this one exits.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(0));

/** Pods become Ready, except that they crash on a node with the label `broken`. */
async function playKubelets(cluster) {
  const nodes = await cluster.api.list(paths.nodes());
  for (const { metadata, spec } of nodes) {
    if (spec.taints?.some(({ key }) => key === 'node.kubernetes.io/not-ready'))
      await cluster.removeTaint(metadata.name, 'node.kubernetes.io/not-ready');
  }
  for (const pod of await cluster.api.list(paths.pods(), { query: { fieldSelector: 'spec.nodeName!=' } })) {
    const works = !nodes.some(
      ({ metadata }) => metadata.name === pod.spec.nodeName && BROKEN in (metadata.labels ?? {}),
    );
    const state = works
      ? { waiting: null, running: {} }
      : { running: null, waiting: { reason: 'CrashLoopBackOff' } };
    const containerStatuses = pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: '',
      ready: works,
      restartCount: 0,
      state,
    }));
    if (pod.metadata.deletionTimestamp) await cluster.killPod(pod);
    else if (pod.status.containerStatuses?.[0].ready !== works)
      await cluster.setReady(pod, works, { containerStatuses });
  }
}

console.log('Starting etcd, the API server, the controller manager, the scheduler and taintkeeper...');
const cluster = await startCluster();
await cluster.install({ enableTaints: true });
await cluster.startReplica();
const containers = [
  { name: 'agent', image: 'agent', resources: { requests: { cpu: '200m', memory: '256Mi' } } },
];
await cluster.apply(daemonSet('datadog-agent', { labels: DATADOG_AGENT, spec: { containers } }));
const labels = { 'eks.amazonaws.com/nodegroup': 'workers' };
for (const name of ['worker-1', 'worker-2']) await cluster.addNode(name, { labels });
await cluster.addNode('worker-3', { labels: { ...labels, [BROKEN]: '' }, taints: [DATADOG_TAINT] });
await cluster.podOn('datadog-agent', 'worker-3');
await playKubelets(cluster);
await until(
  'the gate to close',
  async () => (await cluster.statusOf('StartupGate', 'datadog'))?.nodesWaiting,
);

const bin = join(FOLDER, 'bin');
const env = join(FOLDER, 'env');
const removeFiles = () => [bin, env].forEach((path) => rmSync(path, { recursive: true, force: true }));
removeFiles();
process.on('exit', removeFiles);
mkdirSync(bin, { recursive: true });
chmodSync(PROGRAM, 0o755);
for (const name of ['taintkeeper', 'kubectl-taintkeeper']) symlinkSync(PROGRAM, join(bin, name));
for (const name of ['kubectl', 'helm']) symlinkSync(kubernetesTool(name), join(bin, name));
writeFileSync(
  env,
  `export KUBECONFIG=${shellCommand(cluster.kubeconfig)} PATH=${shellCommand(bin)}:"$PATH"\n`,
);
console.log(`
The sandbox is ready. Its kubeconfig is ${cluster.kubeconfig}
In another terminal, this sets KUBECONFIG and puts kubectl, helm and taintkeeper on the PATH:

  . ${shellCommand(env)}

worker-3 is held behind its gate, because pods crash on a node with the label "${BROKEN}".
Ctrl-C stops everything and removes its files.`);

for (;;) {
  // An object may go between the list and the write. The next round starts afresh.
  await playKubelets(cluster).catch(() => {});
  await sleep(300);
}
