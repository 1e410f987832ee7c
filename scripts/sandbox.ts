// A real control plane on loopback with taintkeeper, well-known agents and stand-in nodes, until Ctrl-C.
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { shellCommand } from '../src/diagnosis/text.ts';
import { paths } from '../src/kube/paths.ts';
import { DATADOG_TAINT } from '../test/builders.ts';
import { kubernetesTool } from '../test/harness/binaries.ts';
import { startCluster } from '../test/harness/cluster.ts';
import { foreignCrd } from '../test/harness/foreign-crd.ts';
import { until } from '../test/harness/processes.ts';
import { PROGRAM } from '../test/harness/program.ts';
import { BROKEN, standInReplica, standIns } from './stand-ins.ts';

const FOLDER = resolve(process.env.SANDBOX_DIR ?? '.cache/sandbox');
const AGENTS = ['cilium', 'aws-ebs-csi', 'datadog', 'nvidia-gpu-operator'];

// The harness stops its processes and removes its files when this one exits.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(0));

console.log('Starting etcd, the API server, the controller manager, the scheduler and taintkeeper...');
const cluster = await startCluster();
const labels = { 'eks.amazonaws.com/nodegroup': 'workers' };
for (const name of ['worker-1', 'worker-2']) await cluster.addNode(name, { labels });
const apply = (...files: string[]) =>
  cluster.kubectl(['apply', ...files.flatMap((file) => ['-f', resolve(import.meta.dirname, '..', file)])]);
// At once, or on a slow machine `audit` would take the sensor for one that was installed after these nodes started.
await apply('test/fixtures/agents/crowdstrike-falcon.yaml');
await cluster.kubectl(['create', 'deployment', 'checkout', '--image=checkout', '--replicas=4']);
await Promise.all([
  cluster.install({ enableTaints: true }),
  foreignCrd(cluster, 'karpenter.sh/v1', 'NodePool', 'Cluster'),
]);
const followRollouts = await standInReplica(cluster);
await apply(...AGENTS.map((name) => `test/fixtures/agents/${name}.yaml`), 'examples/node-pools.yaml');
await cluster.addNode('worker-3', { labels: { ...labels, [BROKEN]: '' }, taints: [DATADOG_TAINT] });
const playRound = standIns(cluster);
await until('the nodes to settle', async () => {
  await playRound();
  const pods = await cluster.api.list(paths.pods());
  return (
    pods.every(({ status }) => status.containerStatuses) &&
    (await cluster.pods('datadog', 'spec.nodeName=worker-3')).length > 0 &&
    (await cluster.getNode('gpu-1')).status.allocatable['nvidia.com/gpu'] &&
    (await cluster.statusOf('StartupGate', 'datadog'))?.nodesWaiting
  );
});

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
So do pods with the image "${BROKEN}". The security sensor takes five seconds to start.
Delete a NodePool's node, and the pool launches another.
Ctrl-C stops everything and removes its files.`);

await Promise.all(
  [playRound, followRollouts].map(async (round) => {
    for (;;) {
      // An object may go between a list and a write. The next round starts afresh.
      await round().catch(() => {});
      await sleep(300);
    }
  }),
);
