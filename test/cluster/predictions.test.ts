// What the commands predict, against what a real cluster does.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { ADMITTED_KINDS } from '../../src/admission/mutate.ts';
import { paths } from '../../src/kube/paths.ts';
import { affinity, daemonSet, pod, requirement, taint } from '../builders.ts';
import { EXAMPLES, startCluster } from '../harness/cluster.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { taintkeeper } from '../harness/program.ts';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const LASTING = [
  'pool=a:NoSchedule',
  'gpu:NoExecute',
  'soft=x:PreferNoSchedule',
  'node.kubernetes.io/out-of-service=x:NoSchedule',
].map(taint);
const PASSING = [
  'node.kubernetes.io/network-unavailable:NoSchedule',
  'start=1:NoSchedule',
  'status-taint.cluster-autoscaler.kubernetes.io/x:NoExecute',
  'ToBeDeletedByClusterAutoscaler=1:NoSchedule',
].map(taint);
const [key, value] = [fc.constantFrom('os', 'size'), fc.constantFrom('1', '2', '3')];
const someRequirement = fc.oneof(
  fc.tuple(key, fc.constantFrom('In', 'NotIn', 'Gt', 'Lt'), value),
  fc.tuple(key, fc.constantFrom('Exists', 'DoesNotExist')),
);
const someNode = fc.record({
  labels: fc.dictionary(key, value),
  lasting: fc.subarray(LASTING, { maxLength: 2 }),
  passing: fc.subarray(PASSING),
});
const someSpec = fc.record(
  {
    nodeSelector: fc.dictionary(key, value, { maxKeys: 1 }),
    affinity: fc
      .array(fc.array(someRequirement, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 2 })
      .map((terms) =>
        affinity(...terms.map((term) => term.map((each) => requirement(...(each as [string, string]))))),
      ),
    tolerations: fc.subarray<any>([
      ...LASTING,
      { key: 'pool', value: 'b' },
      { key: 'gpu', operator: 'Exists', effect: 'NoSchedule' },
      { operator: 'Exists', effect: 'NoSchedule' },
    ]),
  },
  { requiredKeys: ['tolerations'] },
);

test('`simulate --force-ds` fits exactly the DaemonSets that the real controller places on the sanitised node', async () => {
  const nodes = fc.sample(someNode, { seed: 6, numRuns: 12 });
  const daemonSets = fc
    .sample(someSpec, { seed: 6, numRuns: 25 })
    .map((spec, index) => daemonSet(`d${index}`, { spec }));
  const running = nodes.map(({ labels, lasting, passing }, index) =>
    nodeManifest(`n${index}`, { labels, taints: [...passing, ...lasting] }),
  );
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...running, ...daemonSets] });
  const { groups } = JSON.parse(
    (await taintkeeper(['simulate', '-', '--force-ds', '--startup-taint=start', '-o', 'json'], { input }))
      .stdout,
  );
  const predicted = groups
    .flatMap((group) => group.daemonSets.map((name) => `${group.name} ${name}`))
    .toSorted();
  expect(predicted.length).toBeGreaterThan(40);
  expect(predicted.length).toBeLessThan(260);

  for (const [index, { labels, lasting }] of nodes.entries())
    await cluster.addNode(`n${index}`, { labels, taints: lasting });
  await cluster.apply(...daemonSets);
  const desired = async () =>
    (await cluster.api.list(paths.daemonSets())).reduce(
      (sum, { status }) => sum + (status.observedGeneration ? status.desiredNumberScheduled : NaN),
      0,
    );
  await expect.poll(desired).toBe(predicted.length);
  const placed = async () =>
    (await cluster.api.list(paths.pods()))
      .map(({ metadata, spec }) => `${spec.nodeName} default/${metadata.labels.app}`)
      .toSorted();
  await expect.poll(placed).toEqual(predicted);

  const live = JSON.parse(
    (await taintkeeper(['simulate', '--kubeconfig', cluster.kubeconfig, '-o', 'json'])).stdout,
  );
  expect(live.groups.map((group) => group.daemonSets)).toEqual(groups.map((group) => group.daemonSets));
  await cluster.kubectl(['delete', 'daemonsets,nodes', '--all']);
});

test("`simulate` counts a pod in the cluster that is annotated as a DaemonSet's", async () => {
  await cluster.addNode('small', { status: { allocatable: { cpu: '4', pods: '10' } } });
  const metadata = { annotations: { 'cluster-autoscaler.kubernetes.io/daemonset-pod': 'true' } };
  const containers = [{ name: 'main', image: 'main', resources: { requests: { cpu: '1' } } }];
  await cluster.apply(pod('daemon', { metadata, spec: { nodeName: 'small', containers } }));
  const { stdout } = await taintkeeper(['simulate', '--kubeconfig', cluster.kubeconfig, '-o', 'json']);
  await cluster.kubectl(['delete', 'pod/daemon', 'node/small', '--force']);
  expect(JSON.parse(stdout).groups).toMatchObject([{ name: 'small', remaining: { cpu: '3' } }]);
});

test('`mutate` and the live webhook make the same change to every example', async () => {
  const operatorPod = join(EXAMPLES, 'operator-pod.yaml');
  const { nodeSelector, tolerations } = parse(readFileSync(operatorPod, 'utf8')).spec;
  await cluster.install({ nodeSelector, tolerations, enableTaints: true });
  await cluster.startReplica();
  for (const file of readdirSync(join(EXAMPLES, 'policies')))
    await cluster.applyExample(file.replace('.yaml', ''));
  const policies = cluster.write(
    'policies.yaml',
    await cluster.kubectl(['get', 'taintkeeper', '-o', 'yaml']),
  );
  const objects = readdirSync(EXAMPLES)
    .filter((file) => file.includes('.'))
    .flatMap((file) =>
      parseAllDocuments(readFileSync(join(EXAMPLES, file), 'utf8')).map((each) => each.toJS()),
    )
    .map((object) => object.request?.object ?? object)
    .filter(({ kind }) => ADMITTED_KINDS.includes(kind));
  await cluster.addNamespace('monitoring');
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  const flags = ['--policy', policies, '--operator-pod', operatorPod, '--enable-taints', '-o', 'json'];
  const { items: mutated } = JSON.parse((await taintkeeper(['mutate', ...flags], { input })).stdout);

  // The API server fills in defaults, so both sides go through it: the offline result with the webhook told to ignore it.
  const admitted = async (object, labels = {}) => {
    const template =
      object.kind === 'DaemonSet' ? undefined : (object.spec.jobTemplate ?? object).spec.template;
    const sent = template
      ? { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', ...template.metadata }, spec: template.spec }
      : object;
    const manifest = {
      ...sent,
      metadata: { ...sent.metadata, labels: { ...sent.metadata.labels, ...labels } },
    };
    const { metadata, spec } = JSON.parse(
      await cluster.kubectl(['create', '--dry-run=server', '-o', 'json', '-f', '-'], manifest),
    );
    const { tolerations = [], taints = [], nodeSelector, affinity } = spec.template?.spec ?? spec;
    return {
      marks: new Set([...tolerations, ...taints].map((each) => JSON.stringify(each))),
      nodeSelector,
      affinity,
      // What `mutate` writes into a manifest becomes its author's, so it notes no toleration as added.
      annotations: { ...metadata.annotations, 'taintkeeper.dev/tolerations': undefined },
    };
  };
  for (const [index, object] of objects.entries())
    expect(await admitted(object)).toEqual(
      await admitted(mutated[index], { 'taintkeeper.dev/ignore': 'true' }),
    );
  expect(
    mutated.filter((each, index) => JSON.stringify(each) !== JSON.stringify(objects[index])).length,
  ).toBeGreaterThan(4);
});
