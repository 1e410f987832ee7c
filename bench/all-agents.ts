// One gate on the shared taint over 12 DaemonSets, as `init --all` proposes it, beside a bare client.
import { randomUUID } from 'node:crypto';
import { paths } from '../src/kube/paths.ts';
import { policy } from '../test/builders.ts';
import { ratios, report, ROUNDS } from './figures.ts';
import { overSixteenConnections, startFleet } from './fleet.ts';
import { launchBareClient, trickle } from './nodes.ts';
import { benchNode } from './objects.ts';

const NODES = Number(process.env.BENCH_NODES ?? 5000);
const TURNS = Math.min(ROUNDS, 3);
const NODES_PER_TURN = Math.min(200, Math.floor(NODES / TURNS / 2));

/** All are Ready but `sensor`. */
const AGENTS = ['sensor', ...Array.from({ length: 11 }, (_, index) => `agent-${index}`)];
const TAINT = { key: 'startup-taint.cluster-autoscaler.kubernetes.io/taintkeeper', effect: 'NoSchedule' };
const GATE = policy('StartupGate', 'agents', {
  agents: [{ namespace: 'default' }],
  taintNewNodes: true,
  schedulingTimeout: '24h',
  readinessTimeout: '24h',
});

const base64 = (text) => Buffer.from(text).toString('base64');

/** Through the API server, 60,000 pods and their statuses would take longer than the rest of the suite. */
export async function storeInEtcd(fleet, pods) {
  const success = pods.map((pod) => ({
    requestPut: {
      key: base64(`/registry/pods/default/${pod.metadata.name}`),
      value: base64(JSON.stringify(pod)),
    },
  }));
  const response = await fetch(`${fleet.etcd}/v3/kv/txn`, {
    method: 'POST',
    body: JSON.stringify({ success }),
  });
  const answer = await response.text();
  if (!response.ok) throw new Error(`etcd refused the pods: ${answer}`);
}

/** The first node's pods come from the API server, with its defaults and managed fields. The rest are copies. */
async function fill(fleet) {
  const nodes = Array.from({ length: NODES }, (_, index) => `node-${index}`);
  const originals = await Promise.all(
    AGENTS.map(async (agent) => {
      await fleet.api.create(paths.pods({ namespace: 'default' }), fleet.agentPod(agent, nodes[0]));
      return fleet.setReady(nodes[0], agent !== 'sensor', agent);
    }),
  );
  const copyTo = (nodeName, { metadata, spec, ...rest }) => ({
    ...rest,
    metadata: {
      ...metadata,
      name: `${metadata.labels.app}-${nodeName}`,
      uid: randomUUID(),
      // A pod that is older than its node is taken for an earlier node's.
      creationTimestamp: new Date().toISOString(),
      resourceVersion: undefined,
    },
    spec: { ...spec, nodeName },
  });
  await overSixteenConnections(nodes, async (node) => {
    await fleet.api.create(paths.nodes(), benchNode(node, [TAINT]));
    await storeInEtcd(
      fleet,
      originals.map((pod) => copyTo(node, pod)),
    );
  });
  fleet.names.push(...nodes);
}

export async function allAgents() {
  const fleet = await startFleet(undefined, { policies: [GATE] }, [], AGENTS);
  await fill(fleet);
  const waiting = [...fleet.names];
  // The contenders do not take turns: a new one lists 60,000 pods, and so does a leader that was paused.
  const measure = async (contender) => {
    const rounds: any[] = [];
    while (rounds.length < TURNS)
      rounds.push(await trickle(fleet, contender, waiting.splice(0, NODES_PER_TURN)));
    const peak = contender.peakRss();
    await contender.stop();
    return { rounds, peak };
  };
  const results = {
    taintkeeper: await measure(await fleet.settledReplica()),
    bare: await measure(await launchBareClient(fleet)),
  };

  report('nodes', [NODES]);
  report('agent pods', [NODES * AGENTS.length]);
  report("the leader's peak MiB", [results.taintkeeper.peak]);
  for (const share of ['p50', 'p99']) {
    const of = (name) => results[name].rounds.map((each) => each[share]);
    report(`Ready to open, ${share} ms: taintkeeper`, of('taintkeeper'), 2);
    report(`Ready to open, ${share} ms: bare`, of('bare'), 2);
    report(`Ready to open, ${share} ms: taintkeeper / bare`, ratios(of('taintkeeper'), of('bare')), 2);
  }
  await fleet.stop();
}
