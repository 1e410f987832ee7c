// Plays the kubelets' part: registers Nodes and reports on pods.
import { paths } from '../../src/kube/paths.ts';
import { until } from './processes.ts';

export function nodeManifest(name, { labels = {}, annotations, taints = [], status = {} }: any = {}) {
  const resources = { cpu: '8', memory: '32Gi', pods: '110' };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      ...(annotations && { annotations }),
      labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels },
    },
    spec: { taints },
    status: {
      capacity: resources,
      allocatable: resources,
      conditions: [{ type: 'Ready', status: 'True' }],
      nodeInfo: { bootID: 'boot-1' },
      ...status,
    },
  };
}

export const asKubelet = (name) => [`--as=system:node:${name}`, '--as-group=system:nodes'];

export function kubelets({ api, kubectl }) {
  const getNode = (name) => api.get(paths.nodes({ name }));
  /** A guarded write, as a well-behaved second writer makes it. */
  const editTaints = (name, edit) =>
    until(`the taints of ${name} to be written`, async () => {
      const { metadata, spec } = await getNode(name);
      const patch = {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { taints: edit(spec.taints ?? []) },
      };
      return api.patch(paths.nodes({ name }), 'merge', patch);
    });
  const removeTaint = (name, key) =>
    editTaints(name, (taints) => taints.filter((taint) => taint.key !== key));
  const pods = (app, fieldSelector = '') =>
    api.list(paths.pods(), { query: { labelSelector: `app=${app}`, fieldSelector } });

  return {
    getNode,
    editTaints,
    removeTaint,
    pods,
    addTaint: (name, taint) => editTaints(name, (taints) => [...taints, taint]),
    async addNode(name, options = {}) {
      await api.create(paths.nodes(), nodeManifest(name, options));
      return removeTaint(name, 'node.kubernetes.io/not-ready');
    },
    /** Registers a Node under its own kubelet's identity. */
    async register(name, options = {}) {
      await kubectl([...asKubelet(name), 'create', '-f', '-'], nodeManifest(name, options));
      return removeTaint(name, 'node.kubernetes.io/not-ready');
    },
    setLabels: (name, labels) => api.patch(paths.nodes({ name }), 'merge', { metadata: { labels } }),
    setNodeStatus: (name, status) => api.patch(`${paths.nodes({ name })}/status`, 'strategic', { status }),
    /** Waits until a pod of this app is bound to the node. */
    podOn: (app, node) =>
      until(`a pod of ${app} on ${node}`, async () =>
        (await pods(app, `spec.nodeName=${node}`)).find(({ metadata }) => !metadata.deletionTimestamp),
      ),
    setReady(pod, isReady = true, status = {}) {
      const conditions = [
        { type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: new Date().toISOString() },
      ];
      return api.patch(`${paths.pods(pod.metadata)}/status`, 'strategic', {
        status: { phase: 'Running', conditions, ...status },
      });
    },
    /** As a DRA driver does. `owner` is the UID of the Node that owns the slice. */
    publishSlice: (node, { driver, index = 0, generation = 1, count = 1, owner }: any) =>
      api.create('/apis/resource.k8s.io/v1/resourceslices', {
        metadata: {
          name: `${node}-${driver}-${generation}-${index}`,
          ownerReferences: owner && [{ apiVersion: 'v1', kind: 'Node', name: node, uid: owner }],
        },
        spec: { driver, nodeName: node, pool: { name: node, generation, resourceSliceCount: count } },
      }),
    /** Deletes a pod and confirms that it has stopped. */
    killPod: (pod) => api.delete(paths.pods(pod.metadata), { query: { gracePeriodSeconds: '0' } }),
  };
}
