// What is on the Lease never costs the lead, and what an earlier release left there is not lost.
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { gate, gateTaint, requirement, taint } from '../builders.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { until } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { setUpCase } from './gate-cases.ts';

const LEASE = paths.leases({ namespace: NAMESPACE, name: 'taintkeeper' });
const RECORD = 'taintkeeper.dev/taints';
const RECORDS = 'taintkeeper.dev/records';
const FULL = { filler: 'x'.repeat(256 * 1024 - 20) };
const OURS = 'ours=1:NoSchedule';
const THEIRS = 'theirs:NoSchedule';
let cluster;

const cli = (...args) => taintkeeper([...args, '--kubeconfig', cluster.kubeconfig]);
const annotations = async () => (await cluster.api.get(LEASE)).metadata.annotations ?? {};
const annotate = (changed) => cluster.api.patch(LEASE, 'merge', { metadata: { annotations: changed } });
const recordOf = (policy) =>
  JSON.stringify({ version: 1, taints: [{ ...taint(OURS), added: true, owners: [{ policy }] }] });
const addNode = (name, options = {}) =>
  cluster.addNode(name, { taints: [taint(OURS), taint(THEIRS)], ...options });

/** As 0.1.0 left them, for a rule that has since been deleted. */
function leaveRecords(...nodes) {
  const displaced = { text: recordOf('NodeTaintRule/deleted'), cause: 'metadata.annotations: Too long' };
  return annotate({ [RECORDS]: JSON.stringify(nodes.map(({ metadata }) => [metadata.uid, displaced])) });
}

/** Every renewal changes the time, and only one that the API server accepts. */
async function expectRenewals() {
  for (let count = 0; count < 2; count++) {
    const { spec } = await cluster.api.get(LEASE);
    await expect.poll(async () => (await cluster.api.get(LEASE)).spec.renewTime).not.toBe(spec.renewTime);
  }
}

async function expectGateOpens(name) {
  const { join, ready, taints } = await setUpCase(cluster, name);
  await join();
  await ready();
  await expect.poll(taints).toEqual([]);
}

/** Applies admission's objects for one test, and waits until they make this patch fail. */
async function obstruct(objects, path) {
  const items = objects.map((each) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    metadata: { name: 'obstacle' },
    ...each,
  }));
  const attempt = () =>
    cluster.api.patch(path, 'merge', { metadata: { annotations: { a: 'b' } } }, { query: { dryRun: 'All' } });
  await cluster.apply(...items);
  await until('the patch to fail', () =>
    attempt().then(
      () => false,
      () => true,
    ),
  );
  onTestFinished(async () => {
    await cluster.kubectl(['delete', items.map(({ kind }) => kind).join(','), 'obstacle']);
    await until('the patch to pass', () => attempt().catch((error) => error.status === 404));
  });
}

const updatesOf = (group, resource) => [
  { apiGroups: [group], apiVersions: ['v1'], operations: ['UPDATE'], resources: [resource] },
];

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
  await until('the Lease', () => cluster.api.get(LEASE));
  await cluster.stopReplicas();
});
afterEach(async () => {
  await cluster.stopReplicas();
  await cluster.kubectl(['delete', 'nodes', '--all']);
  await annotate(null);
});
afterAll(() => cluster?.stop());

test('a gate whose agents are larger than the annotations may be stops no renewal, and its taint is remembered', async () => {
  const values = Array.from({ length: 256 }, (_, index) => `${'v'.repeat(59)}${index}`);
  const agents = Array.from({ length: 20 }, (_, index) => ({
    namespace: 'default',
    podSelector: { matchExpressions: [requirement(`key${index}`, 'In', ...values)] },
  }));
  await cluster.api.create(
    '/apis/taintkeeper.dev/v1alpha1/startupgates',
    gate('large', { removal: 'External', agents }),
  );
  onTestFinished(async () => {
    await cluster.kubectl(['delete', 'startupgate', 'large']);
  });
  await cluster.startReplica();
  await expect
    .poll(async () => (await annotations())['taintkeeper.dev/gates'])
    .toContain(gateTaint('large').key);
  await expectRenewals();
  await expectGateOpens('beside-large');
});

test('a Lease whose annotations someone else has filled is still taken and renewed', async () => {
  await annotate(FULL);
  const replica = await cluster.startReplica();
  await expectRenewals();
  await expectGateOpens('filled');
  expect(replica.output.stdout).toContain("the lease's annotations are refused");
  await annotate({ filler: null });
  await expect.poll(annotations).toHaveProperty(['taintkeeper.dev/findings']);
});

test("a policy that forbids the Lease's annotations stops no renewal", async () => {
  const spec = {
    matchConstraints: { resourceRules: updatesOf('coordination.k8s.io', 'leases') },
    validations: [
      { expression: "object.metadata.name != 'taintkeeper' || !has(object.metadata.annotations)" },
    ],
  };
  const binding = { policyName: 'obstacle', validationActions: ['Deny'] };
  await obstruct(
    [
      { kind: 'ValidatingAdmissionPolicy', spec },
      { kind: 'ValidatingAdmissionPolicyBinding', spec: binding },
    ],
    LEASE,
  );
  const replica = await cluster.startReplica();
  await expectRenewals();
  expect(replica.logs().filter(({ msg }) => msg.includes('annotations are refused'))).toHaveLength(1);
});

test("records on the Lease move to their Nodes by UID, unless the Node's own is newer", async () => {
  const newer = JSON.stringify({ version: 1, taints: [] });
  const nodes = [
    await addNode('roomy'),
    await addNode('newer', { annotations: { [RECORD]: newer } }),
    await addNode('reused'),
  ];
  await cluster.kubectl(['delete', 'node', 'reused']);
  await addNode('reused');
  await leaveRecords(...nodes);
  await cluster.startReplica();

  await expect.poll(() => cluster.taintsOf('roomy')).toEqual([THEIRS]);
  for (const name of ['newer', 'reused']) expect(await cluster.taintsOf(name)).toEqual([OURS, THEIRS]);
  expect(Object.keys(await annotations()).filter((key) => /records|abandoned/.test(key))).toEqual([]);
});

test('a Node that does not take its record is reported with our taints until they are gone, and holds up no gate', async () => {
  const nodes = [await addNode('full', { annotations: FULL }), await addNode('failing')];
  // A webhook with no Service makes each write fail with a 500, which is worth trying again.
  const webhook = {
    name: 'missing.example.com',
    clientConfig: { service: { namespace: 'default', name: 'missing' } },
    rules: updatesOf('', 'nodes'),
    objectSelector: { matchLabels: { 'kubernetes.io/hostname': 'failing' } },
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await obstruct(
    [{ kind: 'ValidatingWebhookConfiguration', webhooks: [webhook] }],
    paths.nodes({ name: 'failing' }),
  );
  await leaveRecords(...nodes);
  await cluster.startReplica();
  await expectGateOpens('beside-full');
  expect(await annotations()).not.toHaveProperty([RECORDS]);
  for (const name of ['full', 'failing'])
    await expect
      .poll(() => cluster.eventsOf(name))
      .toEqual([expect.stringMatching(`^WriteRefused: .*kubectl taint node ${name} ${OURS}-`)]);

  await cluster.kubectl(['delete', 'events', '--all']);
  await cluster.kubectl(['delete', 'node', 'failing']);
  await cluster.stopReplicas();
  for (const command of [['status'], ['doctor'], ['prune', '--dry-run']]) {
    const { code, stdout } = await cli(...command);
    expect([code, stdout.match(/kubectl taint node .*/g)]).toEqual([1, [`kubectl taint node full ${OURS}-`]]);
  }
  await cluster.removeTaint('full', 'ours');
  expect((await cli('status')).stdout).not.toContain(OURS);
});

test('prune removes the taints of records that no leader has moved from the Lease', async () => {
  await leaveRecords(await addNode('full', { annotations: FULL }));
  expect((await cli('prune', '--wait')).stdout).toMatch(new RegExp(`node/full +taint ${OURS}`));
  expect(await cluster.taintsOf('full')).toEqual([THEIRS]);
  expect((await cli('prune')).stdout).toBe('Nothing to prune.\n');
});
