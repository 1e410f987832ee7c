// A real control plane and real nodes, which run the built image from the chart.
import { join } from 'node:path';
import { formatTaint } from '../../../src/scheduling/taints.ts';
import { NAMESPACE } from '../cluster.ts';
import { startControlPlane } from '../control-plane.ts';
import { until } from '../processes.ts';
import { imageStores, SOURCES } from './images.ts';
import { machine, startNetwork } from './machines.ts';

const NAMES = Array.from({ length: 50 }, (_, index) => `node-${index + 1}`);
export const chartOf = (version) => join(SOURCES[version], 'deploy/chart');

/** Starts with three system nodes, the only ones that run taintkeeper, and with nothing installed. */
export async function startRealCluster() {
  await startNetwork();
  const [stores, plane] = await Promise.all([
    imageStores(),
    startControlPlane({
      realNodes: NAMES,
      proxy: false,
      // Webhook calls go straight to a Service's endpoints, so there is no kube-proxy.
      apiServerFlags: ['--enable-aggregator-routing', '--kubelet-preferred-address-types=InternalIP'],
    }),
  ]);
  const { api, kubectl, helm } = plane;
  const getNode = ({ name }) => api.get(`/api/v1/nodes/${name}`);
  const pods = (namespace, query) => api.list(`/api/v1/namespaces/${namespace}/pods`, { query });
  const replicas = () => pods(NAMESPACE, { labelSelector: 'app.kubernetes.io/name=taintkeeper' });
  const isReady = ({ status }) =>
    status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
  const workers: ReturnType<typeof machine>[] = [];
  let made = 0;
  let installed = false;

  function newMachine(kubeletFlags, imageStore) {
    const name = NAMES[made++];
    return machine(name, made, { kubeconfig: plane.kubeconfigOfNode(name), imageStore, kubeletFlags });
  }

  /** Boots a machine, or reboots it, and waits until its Node is Ready in that boot. */
  async function bringUp(node, options = {}) {
    const bootId = await node.reboot(options);
    await until(
      `${node.name} to be Ready`,
      async () => {
        const seen = await getNode(node);
        return seen.status.nodeInfo.bootID === bootId && isReady(seen);
      },
      120_000,
    ).catch((error) => {
      throw new Error(`${error.message}:\n${node.console()}`);
    });
    node.seenReadyAt = Date.now();
  }

  /** Waits until only the Deployment's newest pods are left, and one of them leads. */
  async function rolledOut() {
    await kubectl(['rollout', 'status', 'deployment/taintkeeper', '-n', NAMESPACE, '--timeout=120s']);
    await until('the old replicas to go, and a new one to lead', async () => {
      const all = await replicas();
      const { spec } = await api.get(
        `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/taintkeeper`,
      );
      return (
        all.every((pod) => isReady(pod) && !pod.metadata.deletionTimestamp) &&
        all.some(({ metadata }) => spec.holderIdentity?.startsWith(metadata.name))
      );
    });
  }

  async function applyCrds(version) {
    const crds = join(chartOf(version), 'crds');
    await kubectl(['apply', '--server-side', '--force-conflicts', '-f', crds]);
    await kubectl(['wait', '--for=condition=Established', '-f', crds]);
  }

  const system = [1, 2, 3].map(() => newMachine(['--node-labels=pool=system'], stores.system));
  await Promise.all(system.map((node) => bringUp(node)));

  return {
    ...plane,
    system,
    getNode,
    replicas,
    isReady,
    bringUp,
    rolledOut,
    applyCrds,
    apply: (...items) => kubectl(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items }),
    taintsOf: async (node) => ((await getNode(node)).spec.taints ?? []).map(formatTaint),
    podOn: async ({ name }, app) =>
      (await pods('default', { labelSelector: `app=${app}`, fieldSelector: `spec.nodeName=${name}` }))[0],
    /** Installs `current` or `released`, or changes to it. */
    async install(version, values = {}) {
      const image = { repository: 'localhost/taintkeeper', tag: version };
      const file = plane.write('values.json', { image, nodeSelector: { pool: 'system' }, ...values });
      // Helm installs the CRDs, but never upgrades them.
      if (installed) await applyCrds(version);
      installed = true;
      await helm([
        'upgrade',
        '--install',
        'taintkeeper',
        chartOf(version),
        '-n',
        NAMESPACE,
        '--create-namespace',
        '-f',
        file,
      ]);
      await rolledOut();
    },
    /** A machine for `bringUp`, which registers with these taints. */
    newWorker(taints = [], kubeletFlags = []) {
      const registration = taints.map((taint) => `--register-with-taints=${formatTaint(taint)}`);
      workers.push(newMachine([...registration, ...kubeletFlags], stores.worker));
      return workers.at(-1);
    },
    async removeWorkers() {
      for (const node of workers.splice(0)) {
        await node.destroy();
        await kubectl(['delete', 'node', node.name, '--ignore-not-found']);
        await kubectl(['delete', 'pods', '-A', '--force', `--field-selector=spec.nodeName=${node.name}`]);
      }
    },
    async stop() {
      await Promise.all([...system, ...workers].map((node) => node.destroy()));
      await plane.stop();
    },
  };
}
