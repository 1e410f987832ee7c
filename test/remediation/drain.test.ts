import { expect, test } from 'vitest';
import { drained, succeeded } from '../../src/diagnosis/drained.ts';
import { explainNode } from '../../src/diagnosis/node-explanation.ts';
import { remediationReport } from '../../src/diagnosis/reports.ts';
import { StateIndex } from '../../src/diagnosis/state-index.ts';
import { eventOf } from '../../src/diagnosis/wording/events.ts';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { podsToEvict } from '../../src/remediation/evictions.ts';
import { trimBudget, trimDrainPod } from '../../src/state/trim-contents.ts';
import { pod, remediation } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const KEY = 'taintkeeper.dev/remediation';
const [CLOSED, EMPTIED] = [[`${KEY}:NoSchedule`], [`${KEY}:NoExecute`]];

/** The Ready node `n` with the Ready pod `web`, and a remediation that has not acted yet. */
function sickNode(spec = {}) {
  const base = newScene();
  const iso = () => new Date(base.now).toISOString();
  const scene = Object.assign(base, {
    onNode: new Array<any>(),
    volumes: [] as any,
    budgets: new Array<any>(),
    replicas: new Array<any>(),
    contentsOf: (node) => ({
      pods: scene.onNode.flatMap((each) => trimDrainPod(each) ?? []).filter((each) => each.node === node),
      volumes: scene.volumes,
      budgetsIn: () => scene.budgets,
    }),
    addPod(name, podSpec = {}, metadata = {}) {
      const made = pod(name, {
        spec: { nodeName: 'n', ...podSpec },
        metadata: { uid: name, creationTimestamp: iso(), ...metadata },
      });
      scene.onNode.push({
        ...made,
        status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
      });
    },
    addBudget: (name, status = {}, selector: any = {}) =>
      scene.budgets.push(
        ...[trimBudget({ metadata: { name, namespace: 'default' }, spec: { selector }, status })].filter(
          Boolean,
        ),
      ),
    terminate: () => (scene.onNode[0].metadata.deletionTimestamp = iso()),
    next: () => podsToEvict(scene.node('n'), scene.view(), scene.now)?.map(({ name }) => name),
    notes: () => explainNode(scene.node('n'), scene.listed(), [], scene.now).notes.join('\n'),
  });
  scene.addNode('n');
  scene.addPod('web');
  scene.policies.push(scene.pinned(remediation('n', spec)));
  return scene;
}

test('a Ready node is never forced, and NoSchedule becomes NoExecute in one write once its pods are gone', () => {
  const scene = sickNode().run(86_400);
  expect([scene.taints(), scene.next(), scene.writes]).toEqual([CLOSED, ['web'], 1]);
  scene.onNode = [];
  expect([scene.settle().taints(), scene.writes]).toEqual([EMPTIED, 2]);
});

test('critical pods go last, and DaemonSet, mirror, tolerant and later pods are not evicted', () => {
  const scene = sickNode();
  scene.addPod('dns', { priority: 2_000_000_000 });
  scene.addPod(
    'plugin',
    {},
    { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', controller: true }] },
  );
  scene.addPod('static', {}, { annotations: { 'kubernetes.io/config.mirror': 'a' } });
  scene.addPod('tolerant', { tolerations: [{ operator: 'Exists' }] });
  scene.run(5).addPod('later');
  expect(scene.next()).toEqual(['web']);
  scene.terminate();
  expect(scene.next()).toEqual([]);
  scene.onNode.shift();
  expect(scene.next()).toEqual(['dns']);
  scene.onNode.shift();
  expect(scene.settle().taints()).toEqual(EMPTIED);
});

test('a pod that could come back is not evicted until its replacement can be told from it', () => {
  const scene = sickNode();
  scene.addPod('returns', { tolerations: [{ key: KEY, operator: 'Exists', effect: 'NoSchedule' }] });
  expect([scene.settle().next(), scene.run(1).next()]).toEqual([['web'], ['web', 'returns']]);
});

test('forceAfter counts from the first stage under any leader, and the Event gives it as the cause', () => {
  const scene = sickNode({ forceAfter: '10m' }).run(300).changeLeader();
  expect([scene.run(299).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
  expect(scene.events.at(-2).message + scene.events.at(-1).message).toContain('forceAfter has passed');
});

test.each([
  ['forceAfter is 0s', () => sickNode({ forceAfter: '0s' })],
  ['the node is not Ready', () => sickNode().report('Unknown')],
])('NoExecute is the first write if %s', (_, make) => {
  const scene = make().settle();
  expect([scene.taints(), scene.writes, scene.next()]).toEqual([EMPTIED, 1, undefined]);
});

test("a kubelet's restart overrides no budget, even for a second remediation, but a minute's outage does", () => {
  const scene = sickNode().run(10).report('False');
  scene.policies.push(scene.pinned(remediation('second', { nodeName: 'n' })));
  expect(scene.run(59).report('True').run(600).taints()).toEqual(CLOSED);
  expect(scene.report('Unknown').run(60).taints()).toEqual(EMPTIED);
});

test('a node that says it is not Ready, and then goes silent, is forced a minute after the first', () => {
  const scene = sickNode().run(10).report('False').run(40).report('Unknown');
  expect([scene.run(19).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
});

test('a kubelet that keeps failing cannot hold the drain up, unless it is Ready in between', () => {
  const [failing, recovering] = ['False', 'True'].map((status) =>
    sickNode().run(10).report('Unknown').run(25).report(status).run(25).report('Unknown').run(25),
  );
  expect([failing!.taints(), recovering!.taints()]).toEqual([EMPTIED, CLOSED]);
});

test('two short outages override no budget, even if a broken watch hid the Ready time between them', () => {
  const scene = sickNode().run(10).report('False').run(20).report('True');
  scene.now += 35_000;
  scene.report('False');
  expect([scene.run(59).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
});

test.each([
  'remediation.medik8s.io/fence-agents-remediation:NoSchedule',
  'remediation.medik8s.io/self-node-remediation:NoExecute',
])('forceAfter holds beside %s', (theirs) => {
  const scene = sickNode({ forceAfter: '1m' }).setTaints([theirs]);
  expect(scene.run(59).taints()).toEqual([theirs, ...CLOSED]);
  expect(scene.run(1).taints()).toEqual([theirs, ...EMPTIED]);
});

test('fencing a node that goes down during the drain does not wait', () => {
  const scene = sickNode({ fenced: true }).run(10);
  expect(scene.taints()).toEqual(CLOSED);
  expect(scene.report('Unknown').settle().taints()).toEqual([
    expect.stringContaining('out-of-service'),
    ...EMPTIED,
  ]);
});

test('a pod that stays Terminating is awaited for a minute, and then named', () => {
  const scene = sickNode().settle();
  scene.terminate();
  expect([scene.run(59).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
  expect(scene.notes()).toMatch(/Still Terminating.*default\/web/);
});

test.each([
  ['stay attached', [{ node: 'n', volume: 'data' }]],
  ['cannot be read', undefined],
])('volumes that %s are awaited for six minutes after the pods', (_, volumes) => {
  const scene = Object.assign(sickNode().run(100), { volumes, onNode: [] });
  expect([scene.run(200).changeLeader().run(159).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
});

test('waiting for volumes to detach is no Warning, unlike a pod that stays Terminating', () => {
  const about = { node: 'n', policy: 'NodeRemediation/n' };
  expect(eventOf({ ...about, type: 'volumes-attached', volumes: ['data'] })).toMatchObject({
    type: 'Normal',
    reason: 'VolumesAttached',
    message: expect.stringContaining('data'),
  });
  expect(eventOf({ ...about, type: 'stuck-terminating', pods: ['default/web'] }).type).toBe('Warning');
});

test('a node whose pods cannot be read is not taken for empty', () => {
  const scene = sickNode();
  scene.contentsOf = (): any => ({ pods: undefined, volumes: [], budgetsIn: () => [] });
  expect(scene.run(3600).taints()).toEqual(CLOSED);
});

test('a remediation that has NoExecute at the upgrade keeps it', () => {
  const scene = sickNode().setTaints(EMPTIED);
  const owners = [{ policy: 'NodeRemediation/n', since: '2029-01-01T00:00:00.000Z' }];
  const taints = [{ key: KEY, effect: 'NoExecute', added: true, owners }];
  scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = JSON.stringify({ version: 1, taints });
  expect([scene.run(60).taints(), scene.writes]).toEqual([EMPTIED, 0]);
});

test("losing the drain's times starts them again, and forces nothing", () => {
  const scene = sickNode({ forceAfter: '10m' }).run(500);
  scene.nodes.n.metadata.annotations[RECORD_ANNOTATION] = scene.record().replace(/,"drain":\{.*?\}/, '');
  expect([scene.run(599).taints(), scene.next(), scene.run(1).taints()]).toEqual([CLOSED, ['web'], EMPTIED]);
});

test('a second remediation can force the drain, and the first then keeps the node empty', () => {
  const scene = sickNode().run(600);
  scene.policies.push(scene.pinned(remediation('urgent', { nodeName: 'n', forceAfter: '1m' })));
  expect([scene.run(59).taints(), scene.run(1).taints()]).toEqual([CLOSED, EMPTIED]);
  scene.policies.pop();
  expect(scene.settle().taints()).toEqual(EMPTIED);
});

test('deleting the remediation stops the evictions before its taint is off', () => {
  const scene = sickNode().settle();
  scene.policies[0].metadata.deletionTimestamp = '2030-01-01T00:00:00Z';
  expect([scene.next(), scene.settle().taints()]).toEqual([undefined, []]);
});

test('effect NoSchedule evicts nothing', () => {
  const scene = sickNode({ effect: 'NoSchedule', forceAfter: '1s' }).run(60);
  expect([scene.taints(), scene.next()]).toEqual([CLOSED, undefined]);
});

const replicaOn = (node) => ({ namespace: 'default', name: `own-${node}`, node, isReady: true, spec: {} });

test('a replica of taintkeeper that becomes the last during the drain is neither evicted nor forced off', () => {
  const scene = sickNode({ forceAfter: '1m' });
  scene.addNode('other');
  scene.addPod('own-n');
  scene.replicas = [replicaOn('n'), replicaOn('other')];
  expect(scene.settle().next()).toEqual(['web', 'own-n']);
  scene.replicas.pop();
  expect([scene.run(120).taints(), scene.next()]).toEqual([CLOSED, ['web']]);
  expect(scene.states()).toContain('last-replica');
});

test('two nodes that hold the only replicas are not drained at once', () => {
  const scene = sickNode();
  scene.addNode('other');
  scene.policies.push(scene.pinned(remediation('other')));
  scene.replicas = [replicaOn('n'), replicaOn('other')];
  expect([scene.settle().taints(), scene.taints('other')]).toEqual([CLOSED, []]);
});

test('a dry run names only the budgets that would block', () => {
  const scene = sickNode({ dryRun: true });
  scene.addBudget('unrelated', {}, { matchLabels: { app: 'other' } });
  scene.addBudget('no-selector', {}, null);
  scene.addBudget('web', { disruptionsAllowed: 1 });
  expect(scene.settle().notes()).toBe('');
  scene.addPod('web-2');
  expect(scene.notes()).toBe(
    'In a dry run: NodeRemediation/n waits for the PodDisruptionBudget default/web to let default/web, default/web-2 leave n.',
  );
  expect([scene.settle().taints(), scene.next()]).toEqual([[], undefined]);
  expect(scene.report('Unknown').notes()).toBe('');
});

test.each([
  ['a dry run', { dryRun: true }, false],
  ['effect NoSchedule', { effect: 'NoSchedule' }, false],
  ['a node that does not exist', { nodeName: 'absent' }, false],
  ['a drain that is under way', {}, undefined],
])('Node Health Check is told to escalate only where waiting is of no use: %s', (_, spec, status) => {
  const scene = sickNode(spec).settle();
  scene.policies[0].status.nodeUID = 'nodeName' in spec ? undefined : 'uid-n';
  const cluster = scene.listed();
  const [request] = cluster.remediations;
  const node = cluster.node(request.nodeName);
  const progress = drained(request, node, { pods: scene.contentsOf('n').pods, states: [] }, undefined);
  const ready = { status: true, reason: 'Any', message: '' };
  expect(succeeded(request, node, { ready, drained: progress }).status).toBe(status);
});

const severities = (scene) =>
  explainNode(scene.node('n'), scene.listed(), [], scene.now).findings.map(
    ({ reason, severity }) => `${reason} ${severity}`,
  );
const [PACED, BLOCKED] = [['BlockedByBudget note'], ['BlockedByBudget problem']];

/** The status of a budget that has allowed nothing since `time`, and lacks one of its four pods. */
const exhausted = (time, desiredHealthy = 3) => ({
  expectedPods: 4,
  currentHealthy: 3,
  desiredHealthy,
  conditions: [
    { type: 'DisruptionAllowed', status: 'False', lastTransitionTime: new Date(time).toISOString() },
  ],
});

test('a budget that lets pods go one at a time is no failure', () => {
  const scene = sickNode();
  scene.addPod('web-2');
  scene.addBudget('web', { disruptionsAllowed: 1 });
  expect(severities(scene.settle())).toEqual(PACED);
});

test('a budget that waits for a replacement is a failure only after five minutes', () => {
  const scene = sickNode().run(10);
  scene.addBudget('web', exhausted(scene.now));
  expect(scene.diagnose().recheckAt).toBe(scene.now + 300_000);
  expect(severities(scene.run(299))).toEqual(PACED);
  expect(severities(scene.run(1))).toEqual(BLOCKED);
});

test('a budget that waits for an evicted pod to stop is no failure during its grace period', () => {
  const scene = sickNode();
  scene.addPod('slow', {}, { deletionTimestamp: new Date(scene.now + 900_000).toISOString() });
  scene.addBudget('web', exhausted(scene.now));
  expect(severities(scene.run(800))).toEqual(PACED);
});

test.each([
  ['could never allow an eviction', (now) => exhausted(now, 4)],
  ['has allowed none since before the drain', (now) => exhausted(now - 60_000)],
])('a budget that %s is a failure at once', (_, status) => {
  const scene = sickNode();
  scene.addBudget('web', status(scene.now));
  expect(severities(scene.settle())).toEqual(BLOCKED);
});

test.each([
  [{}, 'True', /NoSchedule to n, evict .*PodDisruptionBudgets.*NoExecute\.$/],
  [{ forceAfter: '10m' }, 'True', /NoSchedule to n, evict .*NoExecute.* 10m/],
  [{ forceAfter: '0s' }, 'True', /^Would add \S+NoExecute to n at once.*forceAfter/],
  [{}, 'Unknown', /^Would add \S+NoExecute to n at once.*not Ready/],
  [{ fenced: true }, 'Unknown', /NoExecute to n at once.*out of service/],
  [{ effect: 'NoSchedule' }, 'True', /^Would add \S+NoSchedule to n, and evict nothing\.$/],
])('a dry run with %j on a node whose Ready is %s tells its stages', (spec, ready, text) => {
  const scene = sickNode({ dryRun: true, ...spec }).report(ready);
  const report = remediationReport(scene.listed().remediations[0], scene.node('n'), new StateIndex());
  expect(report.ready.message).toMatch(text);
});
