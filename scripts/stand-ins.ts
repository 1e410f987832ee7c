// What the sandbox has in place of kubelets, Karpenter and the agents' own controllers. Each call is one round.
import { trimNodePool } from '../src/autoscaler/node-pools.ts';
import { paths } from '../src/kube/paths.ts';
import { NAMESPACE } from '../test/harness/cluster.ts';
import { nodeManifest } from '../test/harness/kubelet.ts';
import { until } from '../test/harness/processes.ts';
import { startServe } from '../test/harness/program.ts';

export const BROKEN = 'broken';

const GPU_PARTS = ['driver', 'container-toolkit', 'operator-validator', 'device-plugin'];

/** The sensor starts later than other pods, so that `audit` has something to find. */
const SENSOR_START_MS = 5000;
/** As on a real node, the replacement of an evicted pod is scheduled while the pod is still stopping. */
const STOP_MS = 1000;
const endTimes = new Map<string, number>();

/** True from the first call with this key until `ms` later. */
function isUnderWay(key: string, ms: number): boolean {
  if (!endTimes.has(key)) endTimes.set(key, Date.now() + ms);
  return Date.now() < endTimes.get(key)!;
}

/** Pods become Ready, except that they crash on a node with the label `broken`, or with an image of that name. */
async function playKubelet(cluster, pod, node) {
  const { uid, labels, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp && isUnderWay(`stop ${uid}`, STOP_MS)) return undefined;
  if (!node || deletionTimestamp) return cluster.killPod(pod);
  if (labels?.app === 'falcon-sensor' && isUnderWay(`start ${uid}`, SENSOR_START_MS)) return undefined;
  const works = !(BROKEN in node.metadata.labels) && pod.spec.containers[0].image !== BROKEN;
  if (pod.status.containerStatuses?.[0].ready === works) return undefined;
  const state = works
    ? { waiting: null, running: { startedAt: new Date().toISOString() } }
    : { running: null, waiting: { reason: 'CrashLoopBackOff' } };
  const containerStatuses = pod.spec.containers.map(({ name, image }) => ({
    name,
    image,
    imageID: '',
    ready: works,
    restartCount: 0,
    state,
  }));
  return cluster.setReady(pod, works, { containerStatuses });
}

/** Kubernetes, Cilium's operator and the EBS driver lift their own taints, and the GPU Operator brings up the GPU. */
async function playControllers(cluster, { metadata: { name, labels, resourceVersion }, spec, status }, pods) {
  const ready = pods.filter((pod) => pod.status.containerStatuses?.[0].ready);
  const runs = (key, value) =>
    ready.some((pod) => pod.spec.nodeName === name && pod.metadata.labels?.[key] === value);
  const lifted = {
    'node.kubernetes.io/not-ready': true,
    'node.cilium.io/agent-not-ready':
      runs('k8s-app', 'cilium') && ready.some((pod) => pod.metadata.labels?.['io.cilium/app'] === 'operator'),
    'ebs.csi.aws.com/agent-not-ready': runs('app', 'ebs-csi-node'),
  };
  if (spec.taints?.some(({ key }) => lifted[key] === true)) {
    const taints = spec.taints.filter(({ key }) => lifted[key] !== true);
    await cluster.api.patch(paths.nodes({ name }), 'merge', {
      metadata: { resourceVersion },
      spec: { taints },
    });
  }
  const hasGpu = labels['karpenter.k8s.aws/instance-gpu-manufacturer'] === 'nvidia';
  if (hasGpu && runs('role', 'worker') && !labels['nvidia.com/gpu.deploy.driver'])
    await cluster.setLabels(
      name,
      Object.fromEntries(GPU_PARTS.map((part) => [`nvidia.com/gpu.deploy.${part}`, 'true'])),
    );
  if (runs('app', 'nvidia-device-plugin-daemonset') && !status.allocatable['nvidia.com/gpu'])
    await cluster.setNodeStatus(name, { allocatable: { 'nvidia.com/gpu': '1' } });
}

/** Each NodePool has one node, and launches the next when that is deleted. */
async function playKarpenter(cluster, pool, nodes, launches: Map<string, number>) {
  if (nodes.some(({ metadata }) => metadata.labels['karpenter.sh/nodepool'] === pool.name)) return;
  const count = (launches.get(pool.name) ?? 0) + 1;
  launches.set(pool.name, count);
  const chosen = pool.requirements
    .filter(({ operator }) => operator === 'In')
    .map(({ key, values }) => [key, values[0]]);
  const labels = { ...Object.fromEntries(chosen), ...pool.labels };
  const taints = [...pool.taints, ...pool.startupTaints];
  await cluster.api.create(paths.nodes(), nodeManifest(`${pool.name}-${count}`, { labels, taints }));
}

export function standIns(cluster) {
  const launches = new Map<string, number>();
  return async () => {
    // Pods first, so that a pod's node is missing only if it is gone.
    const pods = await cluster.api.list(paths.pods(), { query: { fieldSelector: 'spec.nodeName!=' } });
    const nodes = await cluster.api.list(paths.nodes());
    const pools = await cluster.api.list(paths.nodePools());
    // An object may change or go between the list and the write. The next round starts afresh.
    await Promise.allSettled([
      ...pods.map((pod) =>
        playKubelet(
          cluster,
          pod,
          nodes.find(({ metadata }) => metadata.name === pod.spec.nodeName),
        ),
      ),
      ...nodes.map((node) => playControllers(cluster, node, pods)),
      ...pools.map((pool) => playKarpenter(cluster, trimNodePool(pool), nodes, launches)),
    ]);
  };
}

/** Runs the program as the chart's pod. Each call of the result follows a rollout, or a scaling to zero and back. */
export async function standInReplica(cluster) {
  const revision = async () => (await cluster.ownPod()).metadata.labels['pod-template-hash'];
  let running: { revision: string; replica: any } | undefined = {
    revision: await revision(),
    replica: await cluster.startReplica(),
  };
  return async () => {
    const { spec } = await cluster.api.get(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/taintkeeper`);
    const wanted = spec.replicas === 0 ? undefined : await revision();
    if (wanted === running?.revision) return;
    const previous = running;
    running = wanted && { revision: wanted, replica: await startReplacement(cluster) };
    await previous?.replica.stop('SIGTERM');
  };
}

async function startReplacement(cluster) {
  const { args, env } = await cluster.replicaCommand();
  const replica = await startServe([...args, '--shutdown-delay=1s'], { env });
  await until('the new replica to be ready', replica.isReady);
  await cluster.services.add(replica);
  return replica;
}
