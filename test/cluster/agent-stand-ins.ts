// Plays the kubelets and the agents of test/fixtures/agents. An agent acts only through a pod that is bound and Ready.
import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../src/kube/paths.ts';

export const HAS_GPU = 'example.com/has-gpu';

const OS = 'kubernetes.io/os';
const NFD = 'gpu-operator-node-feature-discovery';
const PLUGIN = 'nvidia-device-plugin-daemonset';
const DRA_PLUGIN = 'nvidia-dra-driver-kubelet-plugin';
const DEPLOY_LABELS = Object.fromEntries(
  ['driver', 'container-toolkit', 'operator-validator', 'device-plugin', 'dra-driver'].map((name) => [
    `nvidia.com/gpu.deploy.${name}`,
    'true',
  ]),
);
const STARTS_AFTER = {
  'nvidia-container-toolkit-daemonset': 'nvidia-driver-daemonset',
  'nvidia-operator-validator': 'nvidia-container-toolkit-daemonset',
  [DRA_PLUGIN]: 'nvidia-driver-daemonset',
  [PLUGIN]: 'nvidia-operator-validator',
};

/** The name of the pod's DaemonSet or Deployment. */
export function workloadOf({ metadata }) {
  const { name } = metadata.ownerReferences[0];
  return metadata.labels['pod-template-hash'] ? name.slice(0, name.lastIndexOf('-')) : name;
}

const isReady = ({ status }) =>
  status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

export function startStandIns(cluster) {
  /** By node, a workload whose pod does not become Ready there. */
  const held = new Map<string, string>();
  const stop = new AbortController();

  function actOn({ metadata: { name, labels }, spec, status }, pods) {
    const local = pods.filter((pod) => pod.spec.nodeName === name);
    const among = (list) => (workload) => list.some((pod) => isReady(pod) && workloadOf(pod) === workload);
    const [here, anywhere] = [among(local), among(pods)];
    const canStart = (pod) => {
      const workload = workloadOf(pod);
      if (held.get(name) === workload) return false;
      if (labels[OS] === 'windows') return pod.spec.nodeSelector?.[OS] === 'windows';
      // The operator gives the agent its node's addresses, and the agent gives other pods a network.
      if (workload === 'cilium') return anywhere('cilium-operator');
      if (!pod.spec.hostNetwork && !here('cilium')) return false;
      return !STARTS_AFTER[workload] || here(STARTS_AFTER[workload]);
    };
    const lifts = {
      'node.cilium.io/agent-not-ready': here('cilium') && anywhere('cilium-operator'),
      'ebs.csi.aws.com/agent-not-ready': here('ebs-csi-node') || here('ebs-csi-node-windows'),
      'efs.csi.aws.com/agent-not-ready': here('efs-csi-node'),
    };
    const isFound =
      labels[HAS_GPU] && here(`${NFD}-worker`) && anywhere(`${NFD}-master`) && anywhere('gpu-operator');
    const gpus = { allocatable: { 'nvidia.com/gpu': '1' } };
    return [
      ...local.filter((pod) => !isReady(pod) && canStart(pod)).map((pod) => cluster.setReady(pod)),
      ...(spec.taints ?? []).filter(({ key }) => lifts[key]).map(({ key }) => cluster.removeTaint(name, key)),
      isFound && !labels['nvidia.com/gpu.deploy.driver'] && cluster.setLabels(name, DEPLOY_LABELS),
      here(PLUGIN) && !status.allocatable['nvidia.com/gpu'] && cluster.setNodeStatus(name, gpus),
      here(DRA_PLUGIN) && cluster.publishSlice(name, { driver: 'gpu.nvidia.com' }),
    ];
  }

  async function play() {
    while (!stop.signal.aborted) {
      const [nodes, pods] = await Promise.all(
        [paths.nodes(), paths.pods()].map((path) => cluster.api.list(path)),
      );
      const live = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
      // A write to an object that has just gone fails. The next round starts from what is there.
      await Promise.allSettled([
        ...pods.filter((pod) => !live.includes(pod)).map(cluster.killPod),
        ...nodes.flatMap((node) => actOn(node, live)),
      ]);
      await sleep(200);
    }
  }

  const playing = play();
  return {
    held,
    stop() {
      stop.abort();
      return playing;
    },
  };
}
