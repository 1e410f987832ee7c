// The controller at 500 and at 5,000 nodes, beside a bare client.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterFromFiles } from '../src/kube/kubeconfig.ts';
import { paths } from '../src/kube/paths.ts';
import { until } from '../test/harness/processes.ts';
import { interleave, quantile, ratios, report, ROUNDS } from './figures.ts';
import { overSixteenConnections, startFleet } from './fleet.ts';
import { withNodeFeatures } from './node-features.ts';
import { launch } from './process.ts';
import { unrelatedChanges } from './unrelated-changes.ts';

const TRICKLE = 300;
const BURST = 1000;
const JOINS = 100;
const IDLE_SECONDS = 15;
const NODE_ROUNDS = Math.min(ROUNDS, 3);

const range = (from, count) => Array.from({ length: count }, (_, index) => `node-${from + index}`);
const JOINING = Array.from({ length: JOINS }, (_, index) => `joining-${index}`);
/** It keeps the remediation's taint, so it is in none of the sets that open. */
const REMEDIATED = `node-${TRICKLE}`;
const NODES = {
  trickle: range(0, TRICKLE),
  burst: range(500, BURST),
  plain: range(500 + BURST, TRICKLE),
};

/** Twenty nodes a second turn Ready. The clock starts when the API server has acknowledged the last agent's status. */
export async function trickle(fleet, controller, nodes = NODES.trickle) {
  const readyAt = new Map();
  const cpuBefore = controller.cpuMs();
  const turnReady = async (node, index) => {
    await sleep(50 * index);
    await fleet.setReady(node, true);
    readyAt.set(node, performance.now());
  };
  const openedAt = await fleet.timeOpening(nodes, () => Promise.all(nodes.map(turnReady)));
  const latencies = nodes.map((node) => openedAt.get(node) - readyAt.get(node));
  return {
    p50: quantile(latencies, 0.5),
    p99: quantile(latencies, 0.99),
    cpu: (controller.cpuMs() - cpuBefore) / nodes.length,
  };
}

/** `prepare` is not timed. */
async function burst(fleet, cpuMs, prepare, release) {
  const nodes = NODES.burst;
  const pagesRead = () => fleet.requests('pods|csinodes', 'LIST');
  const [cutOffBefore, pagesBefore] = [await fleet.watchesCutOff(), await pagesRead()];
  await prepare(nodes);
  const [serverBefore, clientBefore] = [await fleet.apiServerCpuMs(), cpuMs()];
  let started;
  const openedAt = await fleet.timeOpening(nodes, () => {
    started = performance.now();
    return release(nodes);
  });
  return {
    seconds: (Math.max(...openedAt.values()) - started) / 1000,
    clientCpu: (cpuMs() - clientBefore) / 1000,
    serverCpu: ((await fleet.apiServerCpuMs()) - serverBefore) / 1000,
    cutOff: (await fleet.watchesCutOff()) - cutOffBefore,
    pages: (await pagesRead()) - pagesBefore,
  };
}

export async function launchBareClient(fleet) {
  const script = join(import.meta.dirname, 'peers/bare-controller.ts');
  const controller = launch(process.execPath, ['--import', 'tsx', script, fleet.kubeconfig]);
  await until('the bare client', () => controller.log().includes('watching'), 120_000);
  await sleep(2000);
  return controller;
}

const CONTENDERS = {
  async taintkeeper(fleet) {
    const replica = await fleet.settledReplica();
    const figures = await trickle(fleet, replica);
    const plain = await trickle(fleet, replica, NODES.plain);
    // It is paused while the pods are written, so that it hears of them all at once.
    const whilePaused = (nodes) => {
      replica.child.kill('SIGSTOP');
      return overSixteenConnections(nodes, (node) => fleet.setReady(node, true));
    };
    const atOnce = await burst(fleet, replica.cpuMs, whilePaused, () => replica.child.kill('SIGCONT'));
    const peak = replica.peakRss();
    await replica.stop();
    await fleet.shutAgain(NODES.plain);
    return { ...figures, ...atOnce, plain, peak };
  },
  async bare(fleet) {
    const controller = await launchBareClient(fleet);
    const figures = await trickle(fleet, controller);
    await controller.stop();
    // This process is the bare client now, and also watches the nodes open.
    const ownCpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
    const burstBy = (api) => {
      const patch = (name) => api.patch(paths.nodes({ name }), 'merge', { spec: { taints: [] } });
      return burst(
        fleet,
        ownCpuMs,
        () => {},
        (nodes) => overSixteenConnections(nodes, patch),
      );
    };
    const fenced = await burstBy(clusterFromFiles([await fleet.accountKubeconfig()]).client);
    await fleet.shutAgain(NODES.burst);
    return { ...figures, ...(await burstBy(fleet.api)), fenced };
  },
};

async function countWrites(fleet, replica) {
  const before = await fleet.requests('nodes', 'PATCH|PUT');
  await fleet.timeOpening(JOINING, async () => {
    for (const node of JOINING) await fleet.join(node).then(() => fleet.setReady(node, true));
  });
  await sleep(3000);
  report('Node writes for each join', [((await fleet.requests('nodes', 'PATCH|PUT')) - before) / JOINS], 2);

  const written = () => fleet.requests('nodes|events|daemonsets|startupgates|placementpolicies');
  const [idleBefore, cpuBefore] = [await written(), replica.cpuMs()];
  // A kubelet posts its status every five minutes.
  const beating = fleet.names.slice(0, (fleet.names.length * IDLE_SECONDS) / 300);
  await Promise.all(
    beating.map(async (node, index) => {
      await sleep((index * IDLE_SECONDS * 1000) / beating.length);
      await fleet.setNodeStatus(node, {
        conditions: [{ type: 'Ready', lastHeartbeatTime: new Date().toISOString() }],
      });
    }),
  );
  report(`writes in ${IDLE_SECONDS} s of nothing but heartbeats, the lease aside`, [
    (await written()) - idleBefore - beating.length,
  ]);
  report('millicores meanwhile', [(replica.cpuMs() - cpuBefore) / IDLE_SECONDS]);
}

async function atFiveHundred(fleet) {
  await fleet.growTo(500);
  await fleet.remediate(REMEDIATED);
  const replica = await fleet.settledReplica();
  await unrelatedChanges(fleet, replica);
  report('CPU ms for each node opened, at 500 nodes', [(await trickle(fleet, replica)).cpu], 2);
  await replica.stop();
  await fleet.shutAgain(NODES.trickle);
}

async function againstBare(fleet) {
  const measure = async (name) => {
    const figures = await CONTENDERS[name](fleet);
    await fleet.shutAgain([...NODES.trickle, ...NODES.burst]);
    return figures;
  };
  const results = await interleave(Object.keys(CONTENDERS), measure, NODE_ROUNDS);
  const of = (name, figure) => results[name].map((each) => each[figure]);
  const compare = (label, ours, bare) => {
    report(`${label}: taintkeeper`, ours, 2);
    report(`${label}: bare`, bare, 2);
    report(`${label}: taintkeeper / bare`, ratios(ours, bare), 2);
  };
  for (const share of ['p50', 'p99']) {
    const plain = of('taintkeeper', 'plain').map((each) => each[share]);
    compare(`Ready to open, agents only, ${share} ms`, plain, of('bare', share));
    compare(`With waitFor and closeAgain, ${share} ms`, of('taintkeeper', share), of('bare', share));
  }
  for (const [figure, label] of Object.entries({
    seconds: `${BURST} at once, s`,
    serverCpu: "The API server's CPU meanwhile, s",
    clientCpu: "The client's CPU meanwhile, s",
  })) {
    const fenced = of('bare', 'fenced').map((each) => each[figure]);
    compare(label, of('taintkeeper', figure), of('bare', figure));
    compare(`${label}, both inside the fence`, of('taintkeeper', figure), fenced);
  }
  report('watches that the API server cut off in the burst', of('taintkeeper', 'cutOff'));
  report('pages of pods and CSINodes listed in the burst', of('taintkeeper', 'pages'));
  report('peak MiB with every feature in use', of('taintkeeper', 'peak'));
  report('CPU ms for each node opened, at 5,000 nodes', of('taintkeeper', 'cpu'), 2);
}

export async function nodes() {
  const fleet = await startFleet((node) => NODES.plain.includes(node));
  await atFiveHundred(fleet);
  await fleet.growTo(1000);
  await withNodeFeatures(fleet);

  await fleet.growTo(5000);
  report('bytes in a Node', [JSON.stringify(await fleet.getNode('node-0')).length]);
  await againstBare(fleet);
  const replica = await fleet.settledReplica();
  await unrelatedChanges(fleet, replica);
  await countWrites(fleet, replica);
  await replica.stop();
  await fleet.leave(JOINING);
  await withNodeFeatures(fleet);
  await fleet.stop();
}
