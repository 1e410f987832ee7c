// Nodes behind a gate with three agents each, of which one is not Ready yet. Every feature is in use.
import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../src/kube/paths.ts';
import { app, daemonSet, gate, gateTaint, placement, pod, remediation, rule } from '../test/builders.ts';
import { until } from '../test/harness/processes.ts';
import { benchCluster } from './cluster.ts';
import { benchNode, container } from './objects.ts';
import { sumOf } from './process.ts';

const AGENTS = ['logs', 'csi', 'sensor'];
const TAINT = gateTaint('agents');
const DRIVER = 'disk.csi.example.com';
const POOL = 'example.com/pool';

const inPool = (operator) => ({ matchExpressions: [{ key: POOL, operator, values: ['plain'] }] });
const PLAIN = { taint: TAINT, agents: AGENTS.map(app), schedulingTimeout: '24h', readinessTimeout: '24h' };
const POLICIES = [
  gate('plain', { ...PLAIN, nodeSelector: inPool('In') }),
  gate('agents', {
    ...PLAIN,
    nodeSelector: inPool('NotIn'),
    waitFor: [
      { nodeCondition: { type: 'Ready' } },
      { csiDriver: DRIVER },
      { resource: 'cpu' },
      { pod: { namespace: 'default', podSelector: { matchLabels: { role: 'logs' } } } },
    ],
    closeAgain: { when: ['Reboot', 'RemediationEnd', 'AgentUnready'] },
    agentsTolerate: ['NodeTaintRule', 'NodeRemediation'],
    whenNoAgent: 'Skip',
    taintNewNodes: true,
    setNodeCondition: true,
  }),
  gate('trial', { agents: [app('logs')], dryRun: true }),
  // With `agentsTolerate`, a NoExecute rule makes the leader keep every agent pod's tolerations.
  rule('broken', ['example.com/broken:NoExecute']),
  placement('platform', {
    source: { namespaceSelector: { matchLabels: { team: 'platform' } }, ...app('operator') },
    targets: [{ namespaceSelector: { matchLabels: { team: 'platform' } } }],
  }),
];

export async function overSixteenConnections(items, work) {
  const waiting = items.values();
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      for (const item of waiting) await work(item);
    }),
  );
}

/** The nodes that `isPlain` picks are behind a gate with nothing but agents. */
export async function startFleet(
  isPlain = (_node: string) => false,
  values = {},
  apiServerFlags: string[] = [],
  agents = AGENTS,
) {
  // With this plugin off, nobody has to take the not-ready taint off each node.
  const cluster = await benchCluster({ policies: POLICIES, enableTaints: true, ...values }, [
    '--disable-admission-plugins=TaintNodesByCondition',
    ...apiServerFlags,
  ]);
  const { api } = cluster;
  const spec = { containers: [container(0)], tolerations: [{ operator: 'Exists' }] };
  const owners = {};
  for (const name of agents) {
    const { metadata } = await api.create(
      paths.daemonSets({ namespace: 'default' }),
      daemonSet(name, { spec }),
    );
    owners[name] = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid: metadata.uid, controller: true }];
  }
  const setReady = (node, isReady, agent = 'sensor') =>
    cluster.setReady({ metadata: { namespace: 'default', name: `${agent}-${node}` } }, isReady);
  const agentPod = (agent, node) =>
    pod(`${agent}-${node}`, {
      labels: { app: agent, role: agent },
      metadata: { ownerReferences: owners[agent] },
      spec: { ...spec, nodeName: node },
    });
  const apiMetric = async (pattern) => sumOf(await cluster.kubectl(['get', '--raw', '/metrics']), pattern);
  const names: string[] = [];

  return {
    ...cluster,
    names,
    agentPod,
    setReady,
    /** As the API server counts them. */
    requests: (resources, verbs = 'PATCH|PUT|POST|APPLY|DELETE') =>
      apiMetric(new RegExp(`^apiserver_request_total.*resource="(${resources})".*verb="(${verbs})"`)),
    /** Watches that the API server ended because their client fell behind. */
    watchesCutOff: () => apiMetric(/^apiserver_terminated_watchers_total/),
    apiServerCpuMs: async () => 1000 * (await apiMetric(/^process_cpu_seconds_total/)),
    remediate: (node) => cluster.apply(remediation(node, { forceAfter: '0s' })),
    /** Starts taintkeeper, and waits until it has recorded every node and sent its Events. */
    async settledReplica() {
      // The lease must outlast the pause before a burst.
      const replica = await cluster.launchReplica('--lease-duration=60s');
      const isWhole = async () =>
        (await replica.metric(/^taintkeeper_gate_nodes.*"(agents|plain)".*"waiting"/)) === names.length;
      await until('every node to be planned', isWhole, 600_000);
      for (let [before, now] = [-1, 0]; before !== now; await sleep(1000))
        [before, now] = [now, await this.requests('nodes|events')];
      return replica;
    },
    async join(node) {
      const manifest = benchNode(node, [TAINT]);
      manifest.metadata.labels[POOL] = isPlain(node) ? 'plain' : 'general';
      await api.create(paths.nodes(), manifest);
      await api.create(paths.csiNodes(), {
        metadata: { name: node },
        spec: { drivers: [{ name: DRIVER, nodeID: node }] },
      });
      for (const agent of agents) {
        await api.create(paths.pods({ namespace: 'default' }), agentPod(agent, node));
        if (agent !== 'sensor') await setReady(node, true, agent);
      }
    },
    leave: (nodes) => overSixteenConnections(nodes, (name) => api.delete(paths.nodes({ name }))),
    async growTo(count) {
      const added = Array.from(
        { length: count - names.length },
        (_, index) => `node-${names.length + index}`,
      );
      await overSixteenConnections(added, (node) => this.join(node));
      names.push(...added);
    },
    shutAgain: (nodes) =>
      overSixteenConnections(nodes, async (node) => {
        await setReady(node, false);
        await api.patch(paths.nodes({ name: node }), 'merge', { spec: { taints: [TAINT] } });
      }),
    /** Runs `act`, and returns when each of the nodes was seen open. Fails if any other node opens. */
    async timeOpening(nodes, act) {
      const { resourceVersion } = (await api.get(paths.nodes(), { query: { limit: '1' } })).metadata;
      const openedAt = new Map();
      const see = ({ metadata, spec: { taints } }) =>
        taints || openedAt.has(metadata.name) || openedAt.set(metadata.name, performance.now());
      const stop = cluster.follow(paths.nodes(), see, { resourceVersion });
      await act();
      await until('the nodes to open', () => nodes.every((node) => openedAt.has(node)));
      await stop();
      if (openedAt.size !== nodes.length) throw new Error('A node opened whose agents were not Ready');
      return openedAt;
    },
  };
}
