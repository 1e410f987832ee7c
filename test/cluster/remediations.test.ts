import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { paths, policyPath } from '../../src/kube/paths.ts';
import { pod, remediation } from '../builders.ts';
import { startCluster } from '../harness/cluster.ts';
import { valuesDuring } from '../harness/processes.ts';

let cluster;
let replica;
const TAINT = 'taintkeeper.dev/remediation:NoExecute';
const FENCED = ['node.kubernetes.io/out-of-service=nodeshutdown:NoExecute', TAINT];
const reason = async (name, type?) => (await cluster.condition('NodeRemediation', name, type))?.reason;
const finalizers = async (name) => (await cluster.policy('NodeRemediation', name)).metadata.finalizers;
const remove = (name) => cluster.kubectl(['delete', 'noderemediation', name, '--timeout=30s']);
const setReady = (node, status) => cluster.setNodeStatus(node, { conditions: [{ type: 'Ready', status }] });

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ nodeSelector: { pool: 'none' }, maxRemediations: 2 });
  replica = await cluster.startReplica();
});
afterEach(() => remove('--all'));
afterAll(() => cluster?.stop());

test('the finalizer comes first and goes last, and in between the pods are evicted', async () => {
  // The watches start from this version, however late they connect.
  const { resourceVersion } = (await cluster.addNode('sick')).metadata;
  await cluster.apply(pod('victim', { spec: { nodeName: 'sick' } }));
  const at: any = {};
  const mark = (step, { metadata }) => (at[step] ??= Number(metadata.resourceVersion));
  const stops = [
    cluster.follow(
      paths.nodes(),
      (node) => (node.spec.taints ? mark('tainted', node) : at.tainted && mark('untainted', node)),
      { resourceVersion },
    ),
    cluster.follow(
      policyPath('NodeRemediation'),
      (object, type) => {
        if (type === 'DELETED') mark('gone', object);
        else if (object.metadata.finalizers) mark('finalizer', object);
      },
      { resourceVersion },
    ),
  ];
  await cluster.apply({ ...remediation('sick'), spec: undefined });
  await expect.poll(async () => (await cluster.pods('victim'))[0].metadata.deletionTimestamp).toBeTruthy();
  await expect.poll(() => reason('sick')).toBe('Draining');
  expect(await cluster.statusOf('NodeRemediation', 'sick')).toMatchObject({
    nodeUID: (await cluster.getNode('sick')).metadata.uid,
    bootID: 'boot-1',
  });
  expect(await replica.metric('taintkeeper_remediation_oldest_age_seconds')).toBeGreaterThan(0);
  await expect(cluster.apply(remediation('sick', { nodeName: 'other' }))).rejects.toThrow('immutable');
  await remove('sick');
  await expect
    .poll(() => Object.keys(at).toSorted((a, b) => at[a] - at[b]))
    .toEqual(['finalizer', 'tainted', 'untainted', 'gone']);
  await Promise.all(stops.map((stop) => stop()));
});

test('two for one node share the taint', async () => {
  await cluster.apply(
    ...['one', 'two'].map((name) => remediation(name, { nodeName: 'sick', forceAfter: '0s' })),
  );
  await expect.poll(async () => [await reason('one'), await reason('two')]).toEqual(['Tainted', 'Tainted']);
  await remove('one');
  expect(await cluster.taintsOf('sick')).toEqual([TAINT]);
  await remove('two');
  expect(await cluster.taintsOf('sick')).toEqual([]);
});

test('a missing node, and a dry run, get neither finalizer nor taint', async () => {
  await cluster.applyPolicies(remediation('nowhere'), remediation('sick', { dryRun: true }));
  expect([await reason('nowhere'), await reason('sick')]).toEqual(['NodeNotFound', 'DryRun']);
  expect([await finalizers('nowhere'), await finalizers('sick'), await cluster.taintsOf('sick')]).toEqual([
    undefined,
    undefined,
    [],
  ]);
});

test('a node deleted midway strands no finalizer, and a new one of that name is untouched', async () => {
  await cluster.addNode('doomed');
  await cluster.apply(remediation('doomed', { forceAfter: '0s' }));
  await expect.poll(() => reason('doomed')).toBe('Tainted');
  await cluster.kubectl(['delete', 'node', 'doomed']);
  await expect.poll(() => finalizers('doomed')).toBeUndefined();
  await cluster.addNode('doomed');
  await expect.poll(() => reason('doomed')).toBe('Finished');
  expect(await valuesDuring(1000, () => cluster.taintsOf('doomed'))).toEqual([[]]);
});

test('--max-remediations holds the rest back until a slot is free', async () => {
  const names = ['a', 'b', 'c'];
  for (const name of names) await cluster.addNode(name);
  await cluster.apply(...names.map((name) => remediation(name, { forceAfter: '0s' })));
  await expect
    .poll(() => Promise.all(names.map((name) => reason(name))))
    .toEqual(['Tainted', 'Tainted', 'Waiting']);
  await remove('a');
  await expect.poll(() => cluster.taintsOf('c')).toEqual([TAINT]);
});

test('out-of-service needs `fenced` and a node that is not Ready, and goes when the node returns', async () => {
  // Kubernetes adds a taint of its own for the condition.
  const taints = async () =>
    (await cluster.taintsOf('worker-3')).filter((text) => !text.includes('unreachable'));
  await cluster.addNode('worker-3');
  await cluster.applyExample('fence-dead-node');
  await expect.poll(() => reason('worker-3', 'Degraded')).toBe('NodeIsReady');
  await expect.poll(taints).toEqual([TAINT]);
  await setReady('worker-3', 'Unknown');
  await expect.poll(taints).toEqual(FENCED);
  await setReady('worker-3', 'True');
  await expect.poll(taints).toEqual([TAINT]);

  await setReady('worker-3', 'Unknown');
  await cluster.applyPolicies(remediation('worker-3', { forceAfter: '0s', fenced: false }));
  expect(await valuesDuring(1000, taints)).toEqual([[TAINT]]);
  await cluster.apply(remediation('worker-3', { forceAfter: '0s', fenced: true }));
  await expect.poll(taints).toEqual(FENCED);
  await cluster.setNodeStatus('worker-3', { nodeInfo: { bootID: 'boot-2' } });
  await expect.poll(taints).toEqual([TAINT]);
  await expect.poll(() => reason('worker-3', 'Degraded')).toBe('NodeReturned');
});
