import { expect, test } from 'vitest';
import { trimNodePool } from '../../src/autoscaler/node-pools.ts';
import { parseVersion } from '../../src/autoscaler/versions.ts';
import { diagnoseAutoscalers, haltedScaling } from '../../src/diagnosis/autoscalers.ts';
import { AUTOSCALERS } from '../../src/diagnosis/wording/autoscalers.ts';
import { trimNode } from '../../src/state/trim-node.ts';
import { affinity, gate, gateTaint, requirement, taint } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const OS = 'kubernetes.io/os';
const ARCH = 'kubernetes.io/arch';
const CNI = gateTaint('cni');
const OTHER = taint('other:NoSchedule');
const WINDOWS = { requirements: [requirement(OS, 'In', 'windows')] };
const pool = (spec = {}, name = 'p') => ({ metadata: { name }, spec: { template: { spec } } });

/** Each gate has an agent, which unless told otherwise runs on Linux. */
function diagnose(
  gates,
  pools,
  { agent = { nodeSelector: { [OS]: 'linux' } }, nodes = [], ...rest }: any = {},
) {
  const scene = newScene(...gates);
  for (const { metadata } of agent ? gates : []) scene.addAgent(metadata.name, { spec: agent });
  const cluster = scene.view();
  const findings = diagnoseAutoscalers({
    gates: cluster.policies.gates,
    cluster,
    nodes: nodes.map((labels) =>
      trimNode(scene.addNode('n', [], { 'karpenter.sh/nodepool': 'p', ...labels })),
    ),
    nodePools: pools.map(trimNodePool),
    autoscalers: [],
    ...rest,
  });
  return findings.map((finding) => {
    const entry: any = AUTOSCALERS[finding.type];
    const fix = entry.fix(finding).join('\n');
    const patch = JSON.parse(/-p '(.*)'/.exec(fix)?.[1] ?? '{}').spec;
    return { reason: entry.reason, message: entry.message(finding), fix, patch };
  });
}

test.each([
  [
    'a missing taint is added after the others',
    { startupTaints: [OTHER] },
    /does not declare example.com\/cni=wait/,
    { startupTaints: [OTHER, CNI] },
  ],
  [
    'a wrong value is corrected in place',
    { startupTaints: [{ ...CNI, value: 'yes' }, OTHER] },
    /cni=yes:NoSchedule, but/,
    { startupTaints: [CNI, OTHER] },
  ],
  [
    'a wrong effect is corrected',
    { startupTaints: [{ ...CNI, effect: 'NoExecute' }] },
    /NoExecute, but/,
    { startupTaints: [CNI] },
  ],
  ['a permanent taint is moved', { taints: [CNI] }, /permanent/, { taints: [], startupTaints: [CNI] }],
  [
    'a permanent taint with a wrong value is moved and corrected',
    { taints: [{ ...CNI, value: 'x' }] },
    /permanent.*cni=x/,
    { taints: [], startupTaints: [CNI] },
  ],
  [
    'a taint in both lists stays in one',
    { taints: [CNI], startupTaints: [CNI] },
    /permanent/,
    { taints: [] },
  ],
  [
    'a Windows pool loses the taint of a Linux agent',
    { ...WINDOWS, startupTaints: [CNI, OTHER] },
    /default\/cni: its nodeSelector/,
    { startupTaints: [OTHER] },
  ],
  [
    'a pool whose own taint keeps the agent off is told which',
    { taints: [OTHER], startupTaints: [CNI] },
    /not tolerate other/,
    { startupTaints: [] },
  ],
])('%s, and the fix leaves nothing to find', (_, spec, message, lists) => {
  const found = diagnose([gate('cni')], [pool(spec)]);
  expect(found.map(({ patch }) => patch)).toEqual([{ template: { spec: lists } }]);
  expect(found[0].message).toMatch(message);
  expect(diagnose([gate('cni')], [pool({ ...spec, ...lists })])).toEqual([]);
});

test('several faults of one pool have one patch', () => {
  const spec = { taints: [gateTaint('a')], startupTaints: [{ ...gateTaint('b'), value: 'x' }] };
  const startupTaints = ['b', 'a', 'c'].map(gateTaint);
  expect(diagnose([gate('a'), gate('b'), gate('c')], [pool(spec)])).toMatchObject([
    { patch: { template: { spec: { taints: [], startupTaints } } } },
  ]);
});

test('no taint is demanded where the agent cannot run, or is not installed', () => {
  expect(diagnose([gate('cni')], [pool(WINDOWS)])).toEqual([]);
  expect(diagnose([gate('cni')], [pool()], { agent: null })).toEqual([]);
});

test('a gate with no value accepts any', () => {
  expect(diagnose([gate('cni', { taint: { key: CNI.key } })], [pool({ startupTaints: [CNI] })])).toEqual([]);
});

test('a gate that taints Windows nodes is narrowed, in one patch that keeps its selector', () => {
  const mine = requirement('spare', 'DoesNotExist');
  const gated = (matchExpressions) => [
    gate('cni', { taintNewNodes: true, nodeSelector: { matchExpressions } }),
  ];
  const pools = [pool(WINDOWS, 'a'), pool(WINDOWS, 'b')];
  const matchExpressions = [mine, requirement('karpenter.sh/nodepool', 'NotIn', 'a', 'b')];
  expect(diagnose(gated([mine]), pools)).toMatchObject([{ patch: { nodeSelector: { matchExpressions } } }]);
  expect(diagnose(gated(matchExpressions), pools)).toEqual([]);
});

test('a pool that the gate does not select loses the taint, unless the agent lifts it itself', () => {
  const nodeSelector = { matchLabels: { team: 'a' } };
  const pools = [pool({ startupTaints: [CNI] })];
  expect(diagnose([gate('cni', { nodeSelector })], pools)[0].message).toMatch(/does not select/);
  expect(diagnose([gate('cni', { nodeSelector, removal: 'External' })], pools)).toEqual([]);
});

test('a pool is not told to taint nodes of which only some would open', () => {
  const pools = [pool({ requirements: [requirement(ARCH, 'In', 'amd64', 'arm64')] })];
  const found = diagnose([gate('cni')], pools, { agent: { nodeSelector: { [ARCH]: 'amd64' } } });
  expect(found).toMatchObject([{ reason: 'NodePoolPartlyGated', patch: undefined }]);
});

test('an agent that shuns a few instance types still covers the pool', () => {
  const agent = {
    affinity: affinity([requirement('node.kubernetes.io/instance-type', 'NotIn', 'a1.large')]),
  };
  expect(diagnose([gate('cni')], [pool({ startupTaints: [CNI] })], { agent })).toEqual([]);
});

test("labels that only the pool's nodes show count", () => {
  const gates = [gate('cni', { nodeSelector: { matchLabels: { team: 'a' } } })];
  expect(diagnose(gates, [pool()])).toEqual([]);
  expect(diagnose(gates, [pool()], { nodes: [{ team: 'a', [OS]: 'linux' }] })[0].message).toMatch(
    /not declare/,
  );
});

test('an empty GPU pool keeps its taint, though the label that its agent needs comes later', () => {
  const agent = { nodeSelector: { 'nvidia.com/gpu.present': 'true' } };
  expect(diagnose([gate('cni')], [pool({ startupTaints: [CNI] })], { agent })).toEqual([]);
});

test.each([
  ['1.12', 1],
  ['latest', 1],
  ['1.13', 0],
])('a readiness.k8s.io/ taint under Karpenter %s gives %i findings', (version, count) => {
  const gates = [gate('cni', { taint: { key: 'readiness.k8s.io/cni' } })];
  expect(diagnose(gates, [pool()], { karpenterVersion: parseVersion(version) })).toHaveLength(count);
});

test.each([
  ['1.35', ['AutoscalerFlagUnknown', 'AutoscalerUnaware']],
  ['1.36', []],
  ['latest', []],
])('--startup-taint-prefix under Cluster Autoscaler %s gives %j', (version, reasons) => {
  const autoscalers = [
    { pod: 'a/ca', flags: { startupTaintPrefix: ['example.com/'] }, version: parseVersion(version) },
  ];
  expect(diagnose([gate('cni')], [], { autoscalers }).map(({ reason }) => reason)).toEqual(reasons);
});

test('Cluster Autoscaler is given the flag that every version has', () => {
  const [{ fix }] = diagnose([gate('cni')], [], { autoscalers: [{ pod: 'a/ca', flags: {} }] });
  expect(fix).toBe('# Add to its arguments:\n--startup-taint=example.com/cni');
});

test("a gate's key as a status taint is reported with its cost, unless it is a startup taint too", () => {
  const given = (flags) => diagnose([gate('cni')], [], { autoscalers: [{ pod: 'kube-system/ca', flags }] });
  expect(given({ statusTaint: [CNI.key] })).toMatchObject([
    {
      reason: 'GateIsStatusTaint',
      message: expect.stringContaining('10 nodes for one pod'),
      fix: expect.stringContaining(`--startup-taint=${CNI.key}`),
    },
  ]);
  expect(given({ statusTaint: [CNI.key], startupTaint: [CNI.key] })).toEqual([]);
});

test.each([
  ['4 closed nodes of 4 halt their group in a cluster of 78', 4, 0, 74, 16, ['gpu']],
  ['3 do not', 3, 0, 74, 16, []],
  ['nor do 4 of 9', 4, 5, 74, 16, []],
  ['nor nodes that are still starting', 4, 0, 74, 14, []],
  ['4 of 8 in all halt the cluster', 4, 0, 4, 16, [undefined]],
])('%s', (_, closed, open, others, minutes, groups) => {
  const nodes = (length, group, taints): any[] =>
    Array.from({ length }, () => ({
      name: group,
      createdAt: 0,
      labels: { agentpool: group },
      conditions: { Ready: 'True' },
      taints,
    }));
  const all = [...nodes(closed, 'gpu', [CNI]), ...nodes(open, 'gpu', []), ...nodes(others, 'general', [])];
  const autoscalers = [{ pod: 'kube-system/ca', flags: { startupTaint: [CNI.key] } }];
  expect(haltedScaling(autoscalers, all, minutes * 60_000).map(({ group }: any) => group)).toEqual(groups);
});

test("where Karpenter's version is unknown, another fault of the pool does not make the shared taint a certain one", () => {
  const [{ message }] = diagnose(
    [gate('cni'), gate('sensor', { taint: undefined, taintNewNodes: true })],
    [pool({ requirements: [requirement(OS, 'In', 'linux')] })],
  );
  expect(message).toMatch(
    /does not declare example.com\/cni=wait:NoSchedule in startupTaints\. If Karpenter is older than 1\.13, the pool also needs readiness\S+ in startupTaints\.$/,
  );
});
