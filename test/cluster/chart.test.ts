import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { defaultPolicies } from '../../src/policy/defaults.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { inheritable, sourceFrom } from '../../src/policy/placement.ts';
import { compile, DATADOG_TAINT, gate } from '../builders.ts';
import { CHART, NAMESPACE, startCluster } from '../harness/cluster.ts';
import { untilSchedulerIsCurrent } from './scheduler.ts';

let cluster;
const template = (values = {}, namespace = NAMESPACE) =>
  cluster.helm(['template', 'taintkeeper', CHART, '-n', namespace, '-f', '-'], values);
const render = async (...args) =>
  parseAllDocuments(await template(...args))
    .map((each) => each.toJS())
    .filter(Boolean);
const ofKind = (objects, kind) => objects.find((object) => object.kind === kind);

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.addNamespace(NAMESPACE, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await cluster.install({ policies: [gate('mine')] });
});
afterAll(() => cluster?.stop());

test('the pod is admitted under `restricted`, and tolerates every gate among the values', async () => {
  const { spec } = await cluster.ownPod();
  expect(spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  expect(spec.tolerations.map(({ key }) => key)).toEqual(
    expect.arrayContaining(['agent.datadoghq.com/not-ready', 'example.com/mine']),
  );
});

test('the pod keeps to Linux and leaves a lost node in 10 s, and hands on only what the values say', async () => {
  const podOf = async (values) => ofKind(await render(values), 'Deployment').spec.template;
  const seconds = ({ spec }) => spec.tolerations.flatMap((each) => each.tolerationSeconds ?? []);
  const linux = { 'kubernetes.io/os': 'linux' };
  const pod = await cluster.ownPod();
  expect([pod.spec.nodeSelector, seconds(pod)]).toEqual([linux, [10, 10]]);
  const spec: any = { inherit: ['nodeSelector', 'tolerations'] };
  const gates = compile(gate('mine'), gate('datadog', { taint: DATADOG_TAINT })).guardedKeys;
  expect(inheritable(sourceFrom(pod).placement, spec, gates)).toEqual({});

  const patient = { key: 'node.kubernetes.io/unreachable', operator: 'Exists', tolerationSeconds: 60 };
  const chosen = await podOf({ nodeSelector: linux, tolerations: [{ ...patient, effect: 'NoExecute' }] });
  expect(seconds(chosen)).toEqual([60, 10]);
  expect(inheritable(sourceFrom(chosen).placement, spec, gates)).toEqual({ nodeSelector: linux });
});

const ZONE = 'topology.kubernetes.io/zone';

test.each([
  ['nodes that have no zone', { large: {}, small: {} }],
  ['zones', { large: { [ZONE]: 'a' }, 'large-too': { [ZONE]: 'a' }, small: { [ZONE]: 'b' } }],
])('the replicas spread over %s, though the large nodes have room for both', async (id, nodes) => {
  const pool = id.replaceAll(' ', '-');
  const nameOf = (name) => `${name}-${pool}`;
  for (const [name, zone] of Object.entries(nodes)) {
    const status = name === 'small' ? { allocatable: { cpu: '1', memory: '1Gi', pods: '9' } } : {};
    await cluster.addNode(nameOf(name), { labels: { pool, ...zone }, status });
  }
  await untilSchedulerIsCurrent(cluster, nameOf('small'));
  const { spec } = ofKind(await render({ nodeSelector: { pool } }), 'Deployment');
  spec.template.spec.serviceAccountName = 'default';
  spec.template.metadata.labels.app = pool;
  await cluster.addNamespace(pool);
  await cluster.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: pool, namespace: pool },
    spec,
  });
  await expect.poll(() => cluster.nodesOf(pool)).toEqual([expect.stringMatching(/^large/), nameOf('small')]);
});

test("the values' own anti-affinity is kept beside the spread over zones", async () => {
  const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
  const racks = { weight: 1, podAffinityTerm: { topologyKey: 'rack' } };
  const keysWith = async (values) => {
    const objects = await render({ affinity: { podAntiAffinity: { [PREFERRED]: [racks] } }, ...values });
    const { podAntiAffinity } = ofKind(objects, 'Deployment').spec.template.spec.affinity;
    return podAntiAffinity[PREFERRED].map(({ podAffinityTerm }) => podAffinityTerm.topologyKey);
  };
  expect(await keysWith({})).toEqual(['rack', ZONE]);
  expect(await keysWith({ topologySpreadConstraints: [{ topologyKey: 'row' }] })).toEqual(['rack']);
});

test('the service account cannot read other Secrets or edit other registrations', async () => {
  const { client } = clusterFromFiles([await cluster.accountKubeconfig()]);
  const attempts = await Promise.allSettled([
    client.get(paths.secrets({ namespace: NAMESPACE, name: 'sh.helm.release.v1.taintkeeper.v1' })),
    client.list(paths.secrets({ namespace: NAMESPACE })),
    client.get(paths.secrets({ namespace: 'default', name: 'taintkeeper-tls' })),
    client.patch(paths.webhooks({ name: 'other' }), 'merge', {}),
    client.create(paths.webhooks(), { metadata: { name: 'other' } }),
  ]);
  expect(attempts.map((each: any) => each.reason?.status)).toEqual([403, 403, 403, 403, 403]);
});

test('two renders are identical, and a mistyped value is refused', async () => {
  expect(await template()).toBe(await template());
  await expect(template({ replica: 3 })).rejects.toThrow('replica');
});

test.each([NAMESPACE, 'kube-system'])(
  "in %s, the chart's default policies are the program's",
  async (namespace) => {
    const rendered = (await render({}, namespace)).filter(({ apiVersion }) =>
      apiVersion.startsWith('taintkeeper.dev'),
    );
    const parsed = rendered.map(({ kind, metadata, spec }) => parsePolicy(kind, metadata.name, spec));
    expect(parsed.toReversed()).toEqual(defaultPolicies(namespace));
  },
);

test('with cert-manager, the certificate is mounted and the rights to Secrets go', async () => {
  const objects = await render({
    tls: { certManager: { enabled: true } },
    serviceMonitor: { enabled: true },
  });
  const { volumes, containers } = ofKind(objects, 'Deployment').spec.template.spec;
  expect(containers[0].args).toContain('--tls-cert=/tls/tls.crt');
  expect(objects.findLast(({ kind }) => kind === 'Certificate').spec.secretName).toBe(
    volumes[0].secret.secretName,
  );
  expect(JSON.stringify(ofKind(objects, 'Role'))).not.toContain('secrets');
  expect(ofKind(objects, 'ServiceMonitor').spec.endpoints[0].port).toBe('metrics');
});

test('the API server accepts the other options, and the plain manifest', async () => {
  const dryRun = ['apply', '--dry-run=server', '--validate=strict', '-f'];
  const values = {
    hostNetwork: true,
    dashboard: { enabled: true },
    networkPolicy: { enabled: true },
    webhook: { namespaceSelector: { matchLabels: { a: 'b' } }, objectSelector: { matchLabels: { c: 'd' } } },
    tls: { existingSecret: 'mine', clientCaConfigMap: 'clients' },
  };
  expect(await cluster.kubectl([...dryRun, '-'], await template(values, 'default'))).toContain(
    'networkpolicy',
  );
  expect(ofKind(await render(values), 'Deployment').spec.template.spec.containers[0].args).toContain(
    '--port=9443',
  );
  expect(await cluster.kubectl([...dryRun, 'deploy/taintkeeper.yaml'])).toContain(
    'deployment.apps/taintkeeper',
  );
});
