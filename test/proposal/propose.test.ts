import { expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { presetPolicy } from '../../src/policy/presets.ts';
import { KARPENTER_TAINT, SHARED_KEYS } from '../../src/policy/shared-taint.ts';
import { app, daemonSet, gate, requirement, rule, taint, workload } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { agent, karpenter, nodePool, proposed, WINDOWS } from './proposals.ts';

const POOL = 'karpenter.sh/nodepool';
const GROUP = 'eks.amazonaws.com/nodegroup';
const DATADOG = 'agent.datadoghq.com/not-ready';
const only = (...matchExpressions) => ({ matchExpressions });
const linuxDatadog = agent('datadog').filter(({ metadata }) => metadata.name !== 'datadog-windows');

test('a known agent gets its preset, pinned to its namespace and kept off Windows', () => {
  const { specs, notes } = proposed([
    ...agent('cilium'),
    nodePool('a'),
    nodePool('win', { requirements: WINDOWS }),
  ]);
  expect(specs).toEqual({
    cilium: {
      ...presetPolicy('cilium', { namespace: 'kube-system' }).spec,
      nodeSelector: only(requirement('kubernetes.io/os', 'NotIn', 'windows')),
    },
  });
  expect(notes).toContain('It leaves out win (kube-system/cilium: its nodeSelector does not match)');
});

test('an agent in two namespaces is one entry, since each entry must be on every node', () => {
  const labels = { 'agent.datadoghq.com/component': 'agent' };
  const { specs } = proposed(['a', 'b'].map((namespace) => daemonSet('dd', { namespace, labels })));
  expect(specs.datadog.agents).toEqual([
    {
      podSelector: { matchLabels: labels },
      namespaceSelector: only(requirement('kubernetes.io/metadata.name', 'In', 'a', 'b')),
    },
  ]);
});

test.each([
  [[`${DATADOG}=presence:NoSchedule`], [`${DATADOG}=presence:NoSchedule`]],
  [[`${DATADOG}=true:NoExecute`], [`${DATADOG}=true:NoExecute`]],
  [[`${DATADOG}=a:NoSchedule`, `${DATADOG}=b:NoSchedule`], [`${DATADOG}:NoSchedule`]],
  [
    [`${DATADOG}:NoSchedule`, `${DATADOG}:NoExecute`],
    [`${DATADOG}:NoSchedule`, `${DATADOG}:NoExecute`],
  ],
])('pools that set %j get gates for %j, and need no change', (set, wanted) => {
  const pools = set.map((each, index) => nodePool(`p${index}`, { startupTaints: [each] }));
  const { specs, proposal } = proposed([...linuxDatadog, ...pools]);
  expect(Object.values(specs).map((spec) => spec.taint)).toEqual(wanted.map(taint));
  expect([specs.datadog.taintNewNodes, proposal.advice.findings]).toEqual([undefined, []]);
});

test('a pool that sets the taint and has no agent stays selected, so that the taint is lifted', () => {
  const { specs } = proposed([
    ...linuxDatadog,
    nodePool('win', { requirements: WINDOWS, startupTaints: [`${DATADOG}=presence:NoSchedule`] }),
  ]);
  expect([specs.datadog.nodeSelector, specs.datadog.whenNoAgent]).toEqual([undefined, 'Skip']);
});

test('a pool whose own taint keeps the agent off is left out by name, and a group by its label', () => {
  const taints = ['team=a:NoSchedule'];
  const node = nodeManifest('n', { labels: { [GROUP]: 'db' }, taints: taints.map(taint) });
  const { specs } = proposed([...linuxDatadog, nodePool('a'), nodePool('b', { taints }), node]);
  expect(specs.datadog).toMatchObject({
    taintNewNodes: true,
    nodeSelector: only(requirement(POOL, 'NotIn', 'b'), requirement(GROUP, 'NotIn', 'db')),
  });
});

test('the GPU gate is for the GPU groups only', () => {
  const families = (...values) => ({
    requirements: [requirement('karpenter.k8s.aws/instance-family', 'In', ...values)],
  });
  const { specs } = proposed([
    ...agent('nvidia-gpu-operator'),
    nodePool('tainted', { taints: ['nvidia.com/gpu:NoSchedule'] }),
    nodePool('g5', families('g5', 'p4d')),
    nodePool('mixed', families('g5', 'm5')),
    nodePool('amd', families('g4ad')),
    nodeManifest('a', { labels: { [GROUP]: 'ml' }, status: { allocatable: { 'nvidia.com/gpu': '4' } } }),
    nodeManifest('b', { labels: { [GROUP]: 'web' }, status: { allocatable: { 'nvidia.com/gpu': '0' } } }),
  ]);
  expect(Object.values(specs).map((spec) => spec.nodeSelector)).toEqual([
    only(requirement(POOL, 'In', 'g5', 'tainted')),
    only(requirement(GROUP, 'In', 'ml')),
  ]);
  expect(proposed([...agent('nvidia-gpu-operator'), nodePool('a')])).toMatchObject({
    proposal: { drafts: [] },
    notes: expect.stringContaining('no group was seen to have only GPU nodes'),
  });
});

test('an unknown startup taint gets a gate only where one DaemonSet names it', () => {
  const pool = nodePool('a', { startupTaints: ['example.com/setup=yes:NoSchedule'] });
  const owner = (name) =>
    daemonSet(name, { spec: { tolerations: [{ key: 'example.com/setup', operator: 'Exists' }] } });
  const bystander = daemonSet('all', { spec: { tolerations: [{ operator: 'Exists' }] } });
  expect(proposed([pool, owner('setup'), bystander]).specs).toEqual({
    setup: {
      taint: { key: 'example.com/setup' },
      agents: [{ namespace: 'default', ...app('setup') }],
      onTimeout: 'Keep',
    },
  });
  const opened = nodeManifest('n', { labels: { [POOL]: 'a' } });
  expect(proposed([pool, owner('setup'), opened]).specs.setup.removal).toBe('External');
  for (const daemonSets of [[bystander], [owner('a'), owner('b')]])
    expect(proposed([pool, ...daemonSets])).toMatchObject({
      proposal: { drafts: [] },
      notes: expect.stringContaining('example.com/setup is set by a, and gets no gate'),
    });
});

test.each([`${DATADOG}=presence:NoSchedule`, 'team=a:NoSchedule', 'example.com/disk-not-ready:NoSchedule'])(
  "%s is not taken for a group's own where taintkeeper added it",
  (text) => {
    const record = {
      version: 1,
      taints: [{ ...taint(text), added: true, owners: [{ policy: 'NodeTaintRule/r' }] }],
    };
    const on = (more) =>
      proposed([
        ...linuxDatadog,
        ...agent('nvidia-gpu-operator'),
        nodeManifest('n', {
          labels: { [GROUP]: 'ml' },
          status: { allocatable: { 'nvidia.com/gpu': '4' } },
          ...more,
        }),
      ]);
    const { specs, notes } = on({
      taints: [taint(text)],
      annotations: { [RECORD_ANNOTATION]: JSON.stringify(record) },
    });
    expect(specs.datadog.taintNewNodes).toBe(true);
    expect(on({})).toMatchObject({ specs, notes });
  },
);

test.each([{}, { asDryRun: true }])('with %j no gate is proposed that would make a rule invalid', (stage) => {
  const key = 'example.com/disk-not-ready';
  const { specs, notes } = proposed(
    [
      ...agent('fluent-bit'),
      nodeManifest('m', { labels: { [GROUP]: 'web' } }),
      nodeManifest('n', { labels: { [GROUP]: 'db' }, taints: [taint(`${key}:NoSchedule`)] }),
      daemonSet('disk', { spec: { tolerations: [{ key, operator: 'Exists' }] } }),
      rule('disk', [`${key}:NoSchedule`]),
    ],
    stage,
  );
  expect(Object.keys(specs)).toEqual(['fluent-bit']);
  expect(notes).toContain('Not proposed: StartupGate/disk, since it would make NodeTaintRule/disk invalid');
});

test("the user's gates stay, and the untouched default is replaced only where a pool sets its taint", () => {
  const namesWith = (...policies) =>
    Object.keys(proposed([...agent('datadog'), ...agent('fluent-bit'), ...policies]).specs);
  const carrier = nodePool('a', { startupTaints: [`${DATADOG}=presence:NoSchedule`] });
  expect(namesWith(presetPolicy('datadog'), carrier)).toEqual(['datadog', 'fluent-bit']);
  expect(namesWith(presetPolicy('datadog', { spec: { settleTime: '5s' } }))).toEqual(['fluent-bit']);
  expect(namesWith(gate('logs', { agents: [{ namespace: 'logging' }] }))).toEqual(['datadog']);
  expect(namesWith(gate('fluent-bit', { agents: [app('other')] }))).toEqual(['datadog', 'fluent-bit-2']);
});

test('a stage narrows the new gates, and never the default one', () => {
  const objects = [
    ...agent('datadog'),
    ...agent('fluent-bit'),
    nodePool('a'),
    nodePool('b'),
    karpenter('1.12.0'),
  ];
  const dry = proposed(objects, { asDryRun: true });
  expect([Object.keys(dry.specs), dry.specs['fluent-bit'].dryRun, dry.proposal.advice.findings]).toEqual([
    ['fluent-bit'],
    true,
    [],
  ]);
  const one = proposed(objects, { group: ['b'] });
  expect(one.specs['fluent-bit'].nodeSelector.matchExpressions.at(-1)).toEqual(requirement(POOL, 'In', 'b'));
  expect(one.proposal.advice.findings).toMatchObject([{ pool: 'b' }]);
  expect(() => proposed(objects, { group: ['c'] })).toThrow('there is no group "c". There are: a, b');
});

test('Cluster Autoscaler is told only the keys that it does not know', () => {
  const objects = [...agent('cilium'), ...agent('istio-cni'), ...agent('fluent-bit'), nodeManifest('n')];
  const containers = [
    { name: 'a', image: 'cluster-autoscaler:v1.33.0', args: ['--startup-taint=cni.istio.io/not-ready'] },
  ];
  expect(
    proposed([...objects, workload('Deployment', 'ca', { spec: { containers } })]).proposal.advice.findings,
  ).toEqual([{ type: 'autoscaler-unaware', pod: 'default/ca', key: 'node.cilium.io/agent-not-ready' }]);
  expect(proposed(objects).notes).toContain('it needs --startup-taint=node.cilium.io/agent-not-ready\n');
});

const gpuPool = nodePool('gpu', { taints: ['nvidia.com/gpu:NoSchedule'] });

test('a GPU pool with no nodes is told of the shared taint by a Karpenter that needs it', () => {
  const { proposal } = proposed([
    ...agent('nvidia-gpu-operator'),
    nodePool('a'),
    gpuPool,
    karpenter('1.12.0'),
  ]);
  expect(proposal.advice.findings).toMatchObject([
    { pool: 'gpu', lists: { startupTaints: [KARPENTER_TAINT] } },
  ]);
});

test('--group leaves out a gate that is not for that group', () => {
  const objects = [...agent('nvidia-gpu-operator'), ...agent('fluent-bit'), nodePool('a'), gpuPool];
  const names = (group) => Object.keys(proposed(objects, { group: [group] }).specs);
  expect([names('a'), names('gpu')]).toEqual([['fluent-bit'], ['nvidia-gpu-operator']]);
});

test("Cilium's operator is told which taints would lock it out of a cold start", () => {
  const rest = [...agent('cilium'), ...agent('nvidia-gpu-operator'), nodePool('a'), gpuPool];
  expect(proposed(rest).notes).not.toContain('cold start');
  expect(proposed([...rest, ...linuxDatadog]).notes).toContain(
    `kube-system/cilium-operator may start before taintkeeper in a cold start, so add to its own tolerations: ${SHARED_KEYS.join(', ')}.`,
  );
});

test('a DaemonSet that is being deleted counts as gone in a file, as it does in a cluster', () => {
  const leaving = agent('cilium').map((each) => ({
    ...each,
    metadata: { ...each.metadata, deletionTimestamp: '2026-01-01T00:00:00Z' },
  }));
  expect(proposed([...agent('cilium'), nodePool('a')]).specs).toHaveProperty('cilium');
  expect(proposed([...leaving, nodePool('a')]).specs).toEqual({});
});
