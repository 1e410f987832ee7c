import { describe, expect, test } from 'vitest';
import { presetPolicy } from '../../src/policy/presets.ts';
import { KARPENTER_TAINT } from '../../src/policy/shared-taint.ts';
import { asPolicy, propose } from '../../src/proposal/propose.ts';
import { withPolicies } from '../../src/rehearsal/inventory.ts';
import { passes, rehearse } from '../../src/rehearsal/rehearse.ts';
import { app, daemonSet, policy, requirement, taint, workload } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { inventoryOf, nodePool as poolWith } from '../rehearsal/inventories.ts';
import { agent, karpenter, nodePool, proposed, WINDOWS } from './proposals.ts';

const falco = daemonSet('falco', { namespace: 'falco' });
const spegel = daemonSet('spegel', { namespace: 'kube-system' });
const workers = nodeManifest('n', { labels: { 'eks.amazonaws.com/nodegroup': 'workers' } });
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });
const hook = annotated(daemonSet('puller', { namespace: 'falco' }), { 'helm.sh/hook': 'pre-install' });

function adopted(objects, choice) {
  const inventory = inventoryOf(objects);
  return withPolicies(inventory, propose(inventory, choice).drafts.map(asPolicy));
}

test('--agent gates a DaemonSet that no preset knows, and the others are listed with their flag', () => {
  const { specs, proposal } = proposed([falco, spegel, hook, workers], { agent: ['falco/falco'] });
  expect(specs).toEqual({
    falco: { agents: [{ namespace: 'falco', ...app('falco') }], taintNewNodes: true },
  });
  expect(proposal.ungated).toEqual(['--agent kube-system/spegel']);
});

test("--agent gives a preset's agent no second gate, and --skip gives it none", () => {
  const objects = [daemonSet('fb', { labels: { 'app.kubernetes.io/name': 'fluent-bit' } }), workers];
  expect(Object.keys(proposed(objects, { agent: ['default/fb'] }).specs)).toEqual(['fluent-bit']);
  expect(proposed(objects, { skip: ['default/fb'] }).proposal).toMatchObject({
    drafts: [],
    ungated: ['--agent default/fb (in place of --skip)'],
  });
});

test.each([
  [{ dryRun: true }, 'is a dry run'],
  [{ nodeSelector: { matchLabels: { pool: 'gpu' } } }, 'only on the nodes with pool=gpu'],
  [{ except: ['falco/other'] }, 'leaves out falco/other'],
])('an existing gate with %j is not passed off as covering everything', (spec, limit) => {
  const objects = [
    falco,
    workers,
    policy('StartupGate', 'old', { agents: [{ namespace: 'falco' }], ...spec }),
  ];
  expect(proposed(objects, { all: true }).proposal.notes.join(' ')).toContain(limit);
  expect(proposed(objects, { agent: ['falco/falco'] }).proposal.notes.join(' ')).toContain(limit);
});

test('--all is one gate, less what is skipped, a hook, or may not be repaired', () => {
  const fixed = annotated(daemonSet('fixed', { namespace: 'falco' }), { 'taintkeeper.dev/repair': 'false' });
  const objects = [falco, spegel, hook, fixed, daemonSet('slow', { namespace: 'falco' }), workers];
  const choice = { all: true, skip: ['falco/slow'] };
  const { specs, notes } = proposed(objects, choice);
  const namespaces = requirement('kubernetes.io/metadata.name', 'In', 'falco', 'kube-system');
  expect(specs).toEqual({
    'all-agents': {
      agents: [{ namespaceSelector: { matchExpressions: [namespaces] } }],
      except: ['falco/fixed', 'falco/puller', 'falco/slow'],
      taintNewNodes: true,
    },
  });
  expect(notes).toMatch(
    /Whoever can edit .* can hold new nodes[^]*waits for falco\/falco, kube-system\/spegel,/,
  );
  expect(passes(rehearse(adopted(objects, choice)))).toBe(true);
  expect(propose(adopted(objects, choice), { all: true }).drafts).toEqual([]);
});

test('--all asks nothing of an autoscaler, but one patch of a Karpenter before 1.13', () => {
  const objects = [falco, ...['datadog', 'aws-ebs-csi', 'fluent-bit'].flatMap(agent), workers, nodePool('a')];
  const advice = (...more) => proposed([...objects, ...more], { all: true }).proposal.advice;
  expect(advice(karpenter('1.13.0'))).toEqual({ findings: [], notes: [] });
  expect(advice(karpenter('1.12.2'))).toMatchObject({
    findings: [{ pool: 'a', lists: { startupTaints: [KARPENTER_TAINT] } }],
    notes: [],
  });
  expect(advice()).toEqual({ findings: [], notes: [expect.stringContaining('version was not seen')] });
});

test('with --all a taint that one pool sets keeps its gate, and no pool or flag has to change', () => {
  const pools = [
    nodePool('a'),
    nodePool('b', { startupTaints: ['ebs.csi.aws.com/agent-not-ready:NoExecute'] }),
  ];
  const { specs, proposal } = proposed([...agent('aws-ebs-csi'), ...pools, workers, karpenter('1.13.0')], {
    all: true,
  });
  expect([Object.keys(specs), proposal.advice]).toEqual([
    ['all-agents', 'aws-ebs-csi'],
    { findings: [], notes: [] },
  ]);
});

test.each([
  [{ agent: ['default/falco'] }, '--agent: there is no DaemonSet default/falco. Did you mean falco/falco?'],
  [{ skip: ['a/b'] }, '--skip: there is no DaemonSet a/b. There are: falco/falco'],
  [{ agent: ['default/web'] }, 'default/web is a Deployment'],
  [{ agent: ['falco/puller'] }, 'is a Helm hook'],
  [{ agent: ['falco/falco'], skip: ['falco/falco'] }, 'both --agent and --skip'],
])('%j is refused', (choice, message) => {
  expect(() => proposed([falco, hook, workload('Deployment', 'web')], choice)).toThrow(message);
});

test('the default gate keeps its key when its agent goes on the shared taint', () => {
  const { specs } = proposed([...agent('datadog'), presetPolicy('datadog'), workers]);
  expect([Object.keys(specs), specs['datadog-agent'].taint]).toEqual([['datadog-agent'], undefined]);
});

test.each([{ agent: ['falco/falco'] }, { all: true }])('with %j a reserved pool gets a warning', (choice) => {
  const pool = nodePool('db', { taints: ['team=db:NoSchedule'] });
  expect(proposed([falco, workers, pool], choice).proposal.warnings).toEqual([
    expect.stringMatching(
      /^Nodes of db run without falco\/falco.*extraTolerations: \[\{key: "team", operator: Exists, effect: NoSchedule\}\]$/,
    ),
  ]);
});

test.each([
  ['node-role.kubernetes.io/control-plane', '', { operator: 'DoesNotExist' }],
  ['dedicated', 'db', { operator: 'NotIn', values: ['db'] }],
])('a node that is in no pool is left out by %s, as its replacement will be', (key, value, rest) => {
  const node = nodeManifest('node-1', {
    labels: { 'kubernetes.io/hostname': 'node-1', [key]: value },
    taints: [taint(`${key}:NoSchedule`)],
  });
  const { specs } = proposed([falco, workers, node], { agent: ['falco/falco'] });
  expect(specs.falco.nodeSelector).toEqual({ matchExpressions: [{ key, ...rest }] });
});

test.each(['auto', 'general-purpose'])(
  "the Auto Mode pool %s is not given the EBS driver's taint",
  (name) => {
    const matchExpressions = [requirement('eks.amazonaws.com/compute-type', 'NotIn', 'fargate', 'auto')];
    const required = {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
    };
    const driver = daemonSet('ebs-csi-node', { spec: { affinity: { nodeAffinity: required } } });
    const pool = poolWith(name, { nodeClassRef: { group: 'eks.amazonaws.com' } });
    const { specs, proposal } = proposed([driver, workers, pool]);
    expect([Object.keys(specs), proposal.advice.findings]).toEqual([['aws-ebs-csi'], []]);
  },
);

test('a pool that cannot be changed gets no patch, even where the agent runs', () => {
  const pool = poolWith('system', { nodeClassRef: { group: 'eks.amazonaws.com' } });
  const { proposal, notes } = proposed([daemonSet('efs-csi-node'), workers, pool]);
  expect(proposal.advice.findings).toEqual([]);
  expect(notes).toContain('It leaves out system, which cannot be changed');
});

test('a GPU pool gets its gate before the operator has made any DaemonSet', () => {
  const operator = workload('Deployment', 'gpu-operator', {
    namespace: 'gpu',
    labels: { app: 'gpu-operator' },
  });
  const objects = [operator, workers, nodePool('gpu', { taints: ['nvidia.com/gpu:NoSchedule'] })];
  expect(proposed(objects).specs['nvidia-gpu-operator']).toMatchObject({
    waitFor: [{ resource: 'nvidia.com/gpu' }],
    nodeSelector: { matchExpressions: [requirement('karpenter.sh/nodepool', 'In', 'gpu')] },
  });
  expect(passes(rehearse(adopted(objects, {})))).toBe(true);
  expect(propose(adopted(objects, {})).drafts).toEqual([]);
});

describe('a cluster with Windows nodes', () => {
  const OS = 'kubernetes.io/os';
  const groups = [
    ['a NodePool', nodePool('win', { requirements: WINDOWS })],
    ['a node group', nodeManifest('w', { labels: { agentpool: 'win', [OS]: 'windows' } })],
  ] as const;
  const istio = daemonSet('istio', { labels: { 'k8s-app': 'istio-cni-node' } });
  const awaitedOn = (group, objects, choice) =>
    rehearse(adopted([workers, ...objects], choice))
      .groups.find(({ name }) => name === group)!
      .agents.flatMap(({ name, role }) => (role === 'awaited' ? name : []));

  test.each(groups)('%s does not wait for an agent that selects no OS', (_, windows) => {
    for (const [object, choice] of [
      [falco, { all: true }],
      [falco, { agent: ['falco/falco'] }],
      [istio, {}],
    ]) {
      expect(awaitedOn('win', [object, windows], choice)).toEqual([]);
      expect(awaitedOn('workers', [object, windows], choice)).toHaveLength(1);
      expect(proposed([object, workers, windows], choice).notes).toMatch(/Windows.*selects no OS/);
    }
  });

  test.each([{ [OS]: 'windows' }, { agentpool: 'win' }])(
    'an agent for %j is awaited there',
    (nodeSelector) => {
      const objects = [falco, daemonSet('sensor', { spec: { nodeSelector } }), groups[1][1]];
      expect(awaitedOn('win', objects, { all: true })).toEqual(['default/sensor']);
      expect(awaitedOn('workers', objects, { all: true })).toEqual(['falco/falco']);
    },
  );

  test("a pool that sets the agent's taint keeps the gate that removes it", () => {
    const sets = nodePool('sets', {
      requirements: WINDOWS,
      startupTaints: ['cni.istio.io/not-ready:NoSchedule'],
    });
    expect(awaitedOn('sets', [istio, sets], {})).toEqual(['default/istio']);
  });
});

test('--all asks Cluster Autoscaler for the same flag as doctor does, where a group sets a taint already', () => {
  const key = 'node.cilium.io/agent-not-ready';
  const node = nodeManifest('m', { labels: { agentpool: 'sets' }, taints: [taint(`${key}:NoExecute`)] });
  const autoscaler = workload('Deployment', 'ca', {
    spec: { containers: [{ name: 'a', image: 'cluster-autoscaler:v1.33.0' }] },
  });
  const advice = (...objects) =>
    proposed([...agent('cilium'), workers, ...objects], { all: true }).proposal.advice;
  expect(advice(node, autoscaler).findings).toEqual([{ type: 'autoscaler-unaware', pod: 'default/ca', key }]);
  expect(advice(node).notes).toEqual([`If Cluster Autoscaler scales sets, it needs --startup-taint=${key}`]);
  expect(advice(autoscaler)).toEqual({ findings: [], notes: [] });
});
