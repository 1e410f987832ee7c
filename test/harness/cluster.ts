// A real control plane with the shipped chart, and the built program standing in for the chart's pods.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { startControlPlane } from './control-plane.ts';
import { kubelets } from './kubelet.ts';
import { until } from './processes.ts';
import { startServe } from './program.ts';

export const CHART = resolve(import.meta.dirname, '../../deploy/chart');
export const EXAMPLES = resolve(import.meta.dirname, '../../examples');
export const NAMESPACE = 'taintkeeper';

export async function startCluster(options: Parameters<typeof startControlPlane>[0] = {}) {
  const plane = await startControlPlane(options);
  const { api, kubectl, helm } = plane;
  const kubelet = kubelets(plane);
  const replicas: any[] = [];
  const apply = (...items) => kubectl(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items });
  const policy = (kind, name) => api.get(policyPath(kind, name));
  const condition = async (kind, name, type = 'Ready') => {
    const { metadata, status } = await policy(kind, name);
    return status?.conditions.find(
      (each) => each.type === type && each.observedGeneration === metadata.generation,
    );
  };
  const accountKubeconfig = async (port?) =>
    plane.kubeconfigFor(
      (await kubectl(['create', 'token', 'taintkeeper', '-n', NAMESPACE, '--duration=24h'])).trim(),
      port,
    );
  const ownPod = () =>
    until("the chart's pod", async () => {
      const pods = await api.list(paths.pods({ namespace: NAMESPACE }), {
        query: { labelSelector: 'app.kubernetes.io/name=taintkeeper' },
      });
      return pods.toSorted((a, b) =>
        b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp),
      )[0];
    });

  /** What runs the program as the chart's newest pod would: with its arguments, under its service account. */
  async function replicaCommand(apiPort?) {
    const [pod, kubeconfig] = await Promise.all([ownPod(), accountKubeconfig(apiPort)]);
    const [{ args, env: variables }] = pod.spec.containers;
    const env = Object.fromEntries(
      variables.map(({ name, value, valueFrom }) => [
        name,
        value ?? pod.metadata[valueFrom.fieldRef.fieldPath.split('.')[1]],
      ]),
    );
    return { args: [...args.slice(1), `--kubeconfig=${kubeconfig}`], env };
  }

  async function startReplica(flags: string[] = [], { apiPort, ...serveOptions }: any = {}) {
    const { args, env } = await replicaCommand(apiPort);
    const quick = ['--shutdown-delay=0s', '--lease-duration=6s'];
    const replica = await startServe([...args, ...quick, ...flags], {
      ...serveOptions,
      env: { ...env, ...serveOptions.env },
    });
    replicas.push(replica);
    await until('the replica to be ready', replica.isReady);
    await plane.services.add(replica);
    const probe = {
      metadata: { name: 'probe', labels: { 'agent.datadoghq.com/component': 'agent' } },
      spec: { serviceAccountName: 'default', containers: [{ name: 'main', image: 'main' }] },
    };
    await until('the API server to call the webhook', async () => {
      const { spec } = await api.create(paths.pods({ namespace: 'default' }), probe, {
        query: { dryRun: 'All' },
      });
      return spec.tolerations.some(({ key }) => key === 'agent.datadoghq.com/not-ready');
    });
    return replica;
  }

  return {
    ...plane,
    ...kubelet,
    apply,
    policy,
    condition,
    accountKubeconfig,
    ownPod,
    replicaCommand,
    startReplica,
    install: (values = {}) =>
      helm([
        'upgrade',
        '--install',
        'taintkeeper',
        CHART,
        '-n',
        NAMESPACE,
        '--create-namespace',
        '-f',
        plane.write('values.json', values),
      ]),
    /** Applies policies, and waits until the leader has reported on them. */
    async applyPolicies(...policies) {
      await apply(...policies);
      for (const { kind, metadata } of policies)
        await until(`the status of ${metadata.name}`, () => condition(kind, metadata.name));
    },
    async addNamespace(name, labels = {}) {
      await api.create(paths.namespaces(), { metadata: { name, labels } });
      await until('its service account', () => api.get(`/api/v1/namespaces/${name}/serviceaccounts/default`));
    },
    /** What admission makes of a pod. */
    admit: (pod) =>
      api.create(paths.pods({ namespace: pod.metadata.namespace }), pod, { query: { dryRun: 'All' } }),
    taintsOf: async (name) => ((await kubelet.getNode(name)).spec.taints ?? []).map(formatTaint).toSorted(),
    nodesOf: async (app) =>
      (await kubelet.pods(app)).map(({ spec }) => spec.nodeName ?? 'pending').toSorted(),
    async applyExample(name) {
      const documents = parseAllDocuments(readFileSync(join(EXAMPLES, 'policies', `${name}.yaml`), 'utf8'));
      await this.applyPolicies(...documents.map((each) => each.toJS()));
    },
    statusOf: async (kind, name) => (await policy(kind, name)).status,
    /** Oldest first, as `reason: message`. */
    async eventsOf(name) {
      const fieldSelector = `involvedObject.name=${name},source=taintkeeper`;
      return (await api.list(paths.events(), { query: { fieldSelector } }))
        .toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
        .map(({ reason, message }) => `${reason}: ${message}`);
    },
    /** Calls back with every version of every object at this path, in order, until the result is called. */
    follow(path, onObject, query = {}) {
      const stop = new AbortController();
      // With no version, the API server sends nothing until the next write, and gives up after 3 s.
      const options = {
        query: { resourceVersion: '0', ...query },
        timeoutMs: 3_600_000,
        signal: stop.signal,
      };
      const onLine = (line) => {
        const { object, type } = JSON.parse(line);
        if (type === 'ERROR') throw new Error(`The watch of ${path} failed: ${object.message}`);
        onObject(object, type);
      };
      const ended = api
        .watch(path, options, onLine)
        .catch((error) => (stop.signal.aborted ? undefined : error));
      return async () => {
        stop.abort();
        if (await ended) throw await ended;
      };
    },
    async leader() {
      for (const replica of replicas)
        if (await replica.metric('taintkeeper_leader').catch(() => 0)) return replica;
      return undefined;
    },
    stopReplicas: (signal = 'SIGTERM') =>
      Promise.all(replicas.splice(0).map((replica) => replica.stop(signal))),
    async stop() {
      await Promise.all(replicas.map((replica) => replica.stop()));
      await plane.stop();
    },
  };
}
