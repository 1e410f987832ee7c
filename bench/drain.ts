// A remediation's drain beside `kubectl drain`, and what drains that a budget blocks cost everyone else.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { paths, policyPath } from '../src/kube/paths.ts';
import { pod, remediation } from '../test/builders.ts';
import { scratchFolder, until } from '../test/harness/processes.ts';
import { interleave, ratios, report, ROUNDS } from './figures.ts';
import { overSixteenConnections, startFleet } from './fleet.ts';
import { trickle } from './nodes.ts';

/** kubectl takes twenty seconds a turn, whatever else the machine does. */
const DRAIN_ROUNDS = 1;
const GATE_ROUNDS = Math.min(ROUNDS, 3);
const PODS = 100;
const PODS_PER_BLOCKED_NODE = 5;
const WATCHED_SECONDS = 6;

const range = (from, count) => Array.from({ length: count }, (_, index) => `node-${from + index}`);
const DRAINED = 'node-0';
const BLOCKED = range(1, 50);
/** They take six seconds to open, so the first retry of every eviction falls among them. */
const OPENING = range(51, 120);
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';

/** Has the API server log each of taintkeeper's requests, but for its Lease. */
function auditLog() {
  const folder = scratchFolder();
  const [policy, log] = ['policy.json', 'audit.log'].map((name) => join(folder.path, name));
  const rules = [
    { level: 'None', resources: [{ group: 'coordination.k8s.io' }] },
    { level: 'Metadata', users: ['system:serviceaccount:taintkeeper:taintkeeper'] },
  ];
  const omitStages = ['RequestReceived', 'ResponseStarted'];
  writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages, rules }));
  return {
    flags: [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`],
    remove: folder.remove,
    since: (time) =>
      readFileSync(log, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .map(({ objectRef, requestReceivedTimestamp }) => ({
          ...objectRef,
          at: Date.parse(requestReceivedTimestamp),
        }))
        .filter(({ at }) => at >= time),
  };
}

/** Ready pods of a ReplicaSet, since a budget protects no others. */
function addPods(fleet, app, nodes, each) {
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: app, uid: app, controller: true },
  ];
  const pods = nodes.flatMap((nodeName) =>
    Array.from({ length: each }, (_, index) =>
      pod(`${app}-${index}-${nodeName}`, {
        labels: { app },
        metadata: { ownerReferences },
        spec: { nodeName },
      }),
    ),
  );
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  return overSixteenConnections(pods, async (manifest) => {
    await fleet.api.create(paths.pods({ namespace: 'default' }), manifest);
    await fleet.api.patch(`${paths.pods(manifest.metadata)}/status`, 'strategic', { status });
  });
}

async function endRemediations(fleet) {
  await fleet.api.delete(policyPath('NodeRemediation'));
  await until('the remediations to end', async () => {
    return (await fleet.api.list(policyPath('NodeRemediation'))).length === 0;
  });
}

const DRAINERS = {
  async taintkeeper({ kubectl }) {
    await kubectl(['create', '-f', '-'], remediation(DRAINED));
    await kubectl(['wait', `noderemediation/${DRAINED}`, '--for=condition=Drained', '--timeout=60s']);
  },
  kubectl: ({ kubectl }) => kubectl(['drain', DRAINED, '--ignore-daemonsets', '--timeout=60s']),
};

/** The stand-in kubelet stops a pod as soon as it is told to. */
async function timeDrain(fleet, name) {
  await addPods(fleet, 'web', [DRAINED], PODS);
  const stopping = new Map();
  const goneAt: number[] = [];
  const playKubelet = (each, type) => {
    const { uid, deletionTimestamp } = each.metadata;
    if (type === 'DELETED') goneAt.push(performance.now());
    else if (deletionTimestamp && !stopping.has(uid)) stopping.set(uid, fleet.killPod(each));
  };
  const stop = fleet.follow(paths.pods(), playKubelet, { labelSelector: 'app=web' });
  await sleep(500);
  const started = performance.now();
  await DRAINERS[name](fleet);
  const reported = (performance.now() - started) / 1000;
  if ((await fleet.pods('web')).length > 0) throw new Error(`${name} left pods on the node`);
  await until('the watch to show every pod gone', () => goneAt.length === PODS);
  await Promise.all([stop(), ...stopping.values()]);
  await endRemediations(fleet);
  await fleet.kubectl(['uncordon', DRAINED]);
  return { reported, empty: (Math.max(...goneAt) - started) / 1000 };
}

async function addBlockingBudget(fleet) {
  await addPods(fleet, 'held', BLOCKED, PODS_PER_BLOCKED_NODE);
  const spec = { maxUnavailable: 0, selector: { matchLabels: { app: 'held' } } };
  await fleet.api.create(BUDGETS, { metadata: { name: 'held' }, spec });
  // The controller manager would write this.
  const count = BLOCKED.length * PODS_PER_BLOCKED_NODE;
  const healthy = { expectedPods: count, currentHealthy: count, desiredHealthy: count };
  const status = { observedGeneration: 1, disruptionsAllowed: 0, ...healthy };
  await fleet.api.patch(`${BUDGETS}/held/status`, 'merge', { status });
}

async function blockDrains(fleet) {
  await overSixteenConnections(BLOCKED, (node) =>
    fleet.api.create(policyPath('NodeRemediation'), remediation(node)),
  );
  await until('every drain to be blocked', async () =>
    (await fleet.api.list(policyPath('NodeRemediation'))).every(({ status }) =>
      status?.conditions?.some(({ reason }) => reason === 'BlockedByBudget'),
    ),
  );
}

async function timeGates(fleet, replica, isBlocked) {
  if (isBlocked) await blockDrains(fleet);
  const figures = await trickle(fleet, replica, OPENING);
  await endRemediations(fleet);
  // The leader must hear that the agents are down before it sees the taint, or it would lift it.
  await overSixteenConnections(OPENING, (node) => fleet.setReady(node, false));
  await fleet.shutAgain(OPENING);
  await sleep(1000);
  return figures;
}

async function countRequests(fleet, audit) {
  const started = Date.now();
  await blockDrains(fleet);
  const blockedAt = Date.now();
  await sleep(WATCHED_SECONDS * 1000);
  const evictions = audit.since(started).filter(({ subresource }) => subresource === 'eviction');
  const byPod = [...new Set(evictions.map(({ name }) => name))].map((name) =>
    evictions.filter((each) => each.name === name),
  );
  const gaps = byPod.flatMap((tries) => tries.slice(1).map(({ at }, index) => (at - tries[index].at) / 1000));
  const pods = (await fleet.pods('held')).filter(({ metadata }) => !metadata.deletionTimestamp).length;
  if (pods !== BLOCKED.length * PODS_PER_BLOCKED_NODE)
    throw new Error('A pod was evicted against its budget');
  if (gaps.length === 0) throw new Error('No eviction was tried again');
  report('Blocked: shortest time between two evictions of a pod, s', [Math.min(...gaps)], 2);
  const rate = audit.since(blockedAt).filter(({ at }) => at < blockedAt + 5000).length / pods;
  report('Blocked: requests of any kind for each pod in 5 s', [rate], 2);
}

function compare(label, results, figure) {
  const [ours, theirs] = Object.entries<any[]>(results).map(([name, rounds]) => {
    const values = rounds.map((each) => each[figure]);
    report(`${label}: ${name}`, values, 2);
    return values;
  });
  report(`${label}: ${Object.keys(results).join(' / ')}`, ratios(ours, theirs), 2);
}

export async function drain() {
  const audit = auditLog();
  const fleet = await startFleet(() => true, { maxRemediations: '100%' }, audit.flags);
  await fleet.growTo(1 + BLOCKED.length + OPENING.length);
  const replica = await fleet.settledReplica();

  const drains = await interleave(Object.keys(DRAINERS), (name) => timeDrain(fleet, name), DRAIN_ROUNDS);
  compare(`${PODS} pods, s until the command ends`, drains, 'reported');
  compare(`${PODS} pods, s until the last is gone`, drains, 'empty');

  await addBlockingBudget(fleet);
  const measure = (name) => timeGates(fleet, replica, name === 'blocked');
  const gates = await interleave(['blocked', 'idle'], measure, GATE_ROUNDS);
  for (const share of ['p50', 'p99']) compare(`Ready to open, ${share} ms`, gates, share);
  await countRequests(fleet, audit);

  await replica.stop();
  await fleet.stop();
  audit.remove();
}
