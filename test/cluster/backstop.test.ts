// `backstop.enabled`: the API server gates new nodes by itself.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { IGNORE_LABEL, RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { compilePolicies } from '../../src/policy/policy-set.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { planRegistration } from '../../src/taints/node-registration.ts';
import { gate, taint } from '../builders.ts';
import { kubernetesMinor } from '../harness/binaries.ts';
import { CHART, startCluster } from '../harness/cluster.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { until } from '../harness/processes.ts';

const minor = kubernetesMinor();
const BETA_FLAGS = [
  '--feature-gates=MutatingAdmissionPolicy=true',
  '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
];
const VALUES = { backstop: { enabled: true }, nodeSelector: { pool: 'none' } };
const NOT_SERVED = 'serves neither as v1 nor as v1beta1';

const inPool = (pool, name, text, spec = {}) =>
  gate(name, { taint: taint(text), taintNewNodes: true, nodeSelector: { matchLabels: { pool } }, ...spec });
const matching = (name, ...matchExpressions) =>
  inPool('', name, `${name}:NoSchedule`, {
    nodeSelector: { matchLabels: { pool: 'expr' }, matchExpressions },
  });
const GATES = [
  inPool('one', 'one', 'one=v:NoSchedule'),
  inPool('one', 'dry', 'dry:NoSchedule', { dryRun: true }),
  inPool('one', 'open', 'open:NoSchedule', { holdOpen: true }),
  inPool('one', 'off', 'off:NoSchedule', { taintNewNodes: false }),
  matching('in', { key: 'zone', operator: 'In', values: ['a'] }),
  matching('not-in', { key: 'zone', operator: 'NotIn', values: ['a'] }),
  matching('exists', { key: 'zone', operator: 'Exists' }),
  matching('absent', { key: 'zone', operator: 'DoesNotExist' }),
  inPool('shared', 'shared', 'shared:NoSchedule'),
  inPool('shared', 'shared-b', 'shared:NoSchedule'),
  inPool('shared', 'shared-open', 'shared:NoSchedule', { holdOpen: true }),
  inPool('shared', 'shared-external', 'shared:NoExecute', { removal: 'External' }),
  inPool('values', 'value-a', 'value=a:NoSchedule'),
  inPool('values', 'value-any', 'value:NoSchedule'),
  inPool('values', 'value-b', 'value=b:NoSchedule'),
  ...['ours-a', 'ours-b'].map((name) => inPool('ours', name, 'unused:NoSchedule', { taint: undefined })),
  inPool('after', 'first', 'z-first:NoSchedule'),
  inPool('after', 'second', 'second:NoSchedule', { after: ['first'] }),
  inPool('opens', 'opens', 'opens:NoSchedule', {
    agents: undefined,
    after: ['first'],
    waitFor: [{ nodeCondition: { type: 'Ready' } }],
  }),
];
const RULE_RECORD =
  '{"version":1,"taints":[{"key":"rule","effect":"NoSchedule","added":true,"owners":[{"policy":"NodeTaintRule/r","sources":["a"]}]}],"uncovered":[{"policy":"StartupGate/x","cause":"hand"}]}';
const one = { pool: 'one' };
const NODES: Record<string, any> = {
  plain: { labels: one },
  unselected: {},
  'zone-a': { labels: { pool: 'expr', zone: 'a' } },
  'zone-b': { labels: { pool: 'expr', zone: 'b' } },
  'no-zone': { labels: { pool: 'expr' } },
  shared: { labels: { pool: 'shared' } },
  ours: { labels: { pool: 'ours' } },
  'ours-karpenter': { labels: { pool: 'ours', 'karpenter.sh/nodepool': 'general' } },
  'ours-unregistered': { labels: { pool: 'ours' }, taints: [taint('karpenter.sh/unregistered:NoExecute')] },
  'ours-other-key': {
    labels: { pool: 'ours' },
    taints: [taint('readiness.k8s.io/taintkeeper=x:NoSchedule')],
  },
  values: { labels: { pool: 'values' } },
  after: { labels: { pool: 'after' } },
  'has-it': { labels: one, taints: [taint('one=v:NoSchedule')] },
  'other-value': { labels: one, taints: [taint('one=w:NoSchedule')] },
  'other-effect': { labels: one, taints: [taint('one=v:NoExecute')] },
  fargate: { labels: { ...one, 'eks.amazonaws.com/compute-type': 'fargate' } },
  'fargate-taint': { labels: one, taints: [taint('eks.amazonaws.com/compute-type=fargate:NoSchedule')] },
  virtual: { labels: { ...one, type: 'virtual-kubelet' } },
  'virtual-taint': { labels: one, taints: [taint('virtual-kubelet.io/provider=x:NoSchedule')] },
  annotated: { labels: one, annotations: { other: 'x' } },
  garbled: { labels: one, record: '{"key":' },
  'not-believed': { labels: one, taints: [taint('rule:NoSchedule')], record: RULE_RECORD },
  restored: { labels: one, taints: [taint('rule:NoSchedule')], record: RULE_RECORD, isFromKubelet: false },
};

let cluster;
let kubeletApi;
beforeAll(async () => {
  cluster = await startCluster({ apiServerFlags: minor === 34 || minor === 35 ? BETA_FLAGS : [] });
  kubeletApi = clusterFromFiles([cluster.kubeletKubeconfig]).client;
});
afterAll(() => cluster?.stop());

const ownTaints = (taints) =>
  taints
    .map(formatTaint)
    .filter((text) => !text.startsWith('node.kubernetes.io/'))
    .toSorted();

async function admitted({ annotations, record, isFromKubelet = true, ...options }: any) {
  const node: any = nodeManifest('gated', options);
  node.metadata.annotations = record ? { [RECORD_ANNOTATION]: record } : annotations;
  const api = isFromKubelet ? kubeletApi : cluster.api;
  const { metadata, spec } = await api.create(paths.nodes(), node, { query: { dryRun: 'All' } });
  return { taints: ownTaints(spec.taints), record: metadata.annotations?.[RECORD_ANNOTATION] };
}

async function expectTheWebhooksPlan() {
  const policies = compilePolicies(
    GATES.map(({ metadata, spec }) => parsePolicy('StartupGate', metadata.name, spec)),
  );
  for (const [name, options] of Object.entries(NODES)) {
    const { labels = {}, taints = [], record, isFromKubelet = true } = options;
    const plan = planRegistration({ labels, taints, recordText: record, isFromKubelet }, policies);
    expect.soft(await admitted(options), name).toEqual({
      taints: ownTaints([...taints, ...plan.additions.map((each) => each.taint)]),
      record: plan.recordText,
    });
  }
}

test('the chart prefers v1, and refuses a backstop that it cannot install', async () => {
  const render = (...args) => cluster.helm(['template', CHART, '--set=backstop.enabled=true', ...args]);
  const served = ['v1', 'v1beta1'].map(
    (each) => `--api-versions=admissionregistration.k8s.io/${each}/MutatingAdmissionPolicy`,
  );
  expect(await render(...served)).toContain('k8s.io/v1\nkind: MutatingAdmissionPolicy\n');
  expect(await render('--set=backstop=null')).not.toContain('MutatingAdmissionPolicy');
  await expect(render()).rejects.toThrow(NOT_SERVED);
  await expect(render(...served, '--set=webhook.nodes=false')).rejects.toThrow('needs webhook.nodes: true');
});

function withoutTheFeature() {
  test('the install fails and says why', () => expect(cluster.install(VALUES)).rejects.toThrow(NOT_SERVED));
}

function withTheFeature() {
  const isGated = async (pool) => (await admitted({ labels: { pool } })).taints.length > 0;
  const untouched = { taints: [], record: undefined };

  test('with no replica, a node gets the taints and the record that the webhook would give it', async () => {
    await cluster.install(VALUES);
    await cluster.apply(...GATES);
    await until('the last gate to be applied', () => isGated('opens'));
    await expectTheWebhooksPlan();
    expect(await admitted({ labels: { ...one, [IGNORE_LABEL]: 'true' } })).toEqual(untouched);
  });

  test('a replica that starts later opens the node, and its webhook leaves the same records', async () => {
    await cluster.register('early', { labels: { pool: 'opens' } });
    expect(await cluster.taintsOf('early')).toEqual(['opens:NoSchedule']);
    await cluster.startReplica();
    await expect.poll(() => cluster.taintsOf('early')).toEqual([]);
    await expectTheWebhooksPlan();
  });

  test('a gate that the leader found invalid taints nothing', async () => {
    await cluster.applyPolicies(inPool('cycle', 'cycle', 'cycle:NoSchedule', { after: ['cycle'] }));
    await expect.poll(() => isGated('cycle')).toBe(false);
  });

  test('taintkeeper may not write admission policies', async () => {
    const as = '--as=system:serviceaccount:taintkeeper:taintkeeper';
    expect(await cluster.kubectl(['auth', 'can-i', '--list', as])).not.toContain('admissionpolic');
  });

  test('a node joins with no gates, and with no CRD', async () => {
    await cluster.stopReplicas();
    await cluster.kubectl(['delete', 'startupgates', '--all', '--wait=false']);
    await expect.poll(() => admitted({ labels: one })).toEqual(untouched);
    await cluster.kubectl(['delete', 'crd', 'startupgates.taintkeeper.dev']);
    await cluster.stopApiServer();
    await cluster.startApiServer();
    await cluster.register('late', { labels: one });
    expect((await cluster.api.get(paths.nodes({ name: 'late' }))).spec.taints).toBeUndefined();
  });
}

describe(`on Kubernetes 1.${minor}`, () => {
  if (minor < 34) withoutTheFeature();
  else withTheFeature();
});
