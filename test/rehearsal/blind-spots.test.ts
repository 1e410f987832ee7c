import { expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { presetPolicy } from '../../src/policy/presets.ts';
import { app, daemonSet, gate, gateTaint, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import {
  findingOf,
  fixture,
  nodePool,
  onOs,
  outcomesOf,
  reasonsOf,
  rehearsed,
  runningNode,
} from './inventories.ts';

const GPU_GATE: any = presetPolicy('nvidia-gpu-operator');
const GPU_CHAIN = fixture('agents/nvidia-gpu-operator');
const gpuPool = nodePool('gpu', {
  startupTaints: [GPU_GATE.spec.taint],
  taints: [taint('nvidia.com/gpu:NoSchedule')],
});
const gated = nodePool('pool', { startupTaints: [gateTaint('a')] });
const nfdWorker = daemonSet('nfd-worker');

test('a GPU pool opens, with a note on each thing that was assumed', () => {
  const result = rehearsed(gpuPool, GPU_GATE, ...GPU_CHAIN);
  expect(outcomesOf(result)).toEqual({ gpu: 'opens, nvidia-gpu-operator opens' });
  expect(reasonsOf(result, 'note')).toEqual(['LabelAssumed', 'EvidenceAssumed']);
  expect(result.groups[0]?.heldBack).toEqual([]);
});

test("a gate that holds NFD's worker back gets no label and no GPU", () => {
  const result = rehearsed(gpuPool, { ...GPU_GATE, spec: { ...GPU_GATE.spec, tolerate: [] } }, ...GPU_CHAIN);
  expect(outcomesOf(result)).toEqual({ gpu: 'times-out, nvidia-gpu-operator times-out' });
});

test("a running node's labels from NFD come only once its worker has started", () => {
  const labels = { 'feature.node.kubernetes.io/gpu': 'true' };
  const objects = [
    runningNode('n', 'gpu', { labels }),
    nfdWorker,
    daemonSet('a', { spec: { nodeSelector: labels } }),
  ];
  const outcome = (spec) =>
    rehearsed(...objects, gate('a', { taintNewNodes: true, ...spec })).groups[0]?.outcome;
  expect([outcome({}), outcome({ tolerate: [app('nfd-worker')] })]).toEqual(['times-out', 'opens']);
});

test("a gate that needs no label of NFD's may hold its worker back", () => {
  const node = runningNode('n', 'x', { labels: { 'feature.node.kubernetes.io/cpu': 'true' } });
  const waiting = gate('a', { taintNewNodes: true, waitFor: [{ csiDriver: 'disk' }] });
  expect(outcomesOf(rehearsed(node, nfdWorker, daemonSet('a'), waiting))).toEqual({ x: 'opens, a opens' });
});

test('a gate for every node gives no node a GPU', () => {
  const plugin = daemonSet('a', { spec: { nodeSelector: { 'nvidia.com/gpu.present': 'true' } } });
  const result = rehearsed(nodePool('general'), plugin, gate('a', { taintNewNodes: true }));
  expect(outcomesOf(result)).toEqual({ general: 'times-out, a times-out' });
  expect(findingOf(result, 'LabelUnseen').message).toContain('nvidia.com/gpu.present');
});

test("a gate that selects an operator's label is noted", () => {
  const labels = { 'nvidia.com/gpu.present': 'true' };
  const selecting = gate('a', { taintNewNodes: true, nodeSelector: { matchLabels: labels } });
  const notes = (group) => reasonsOf(rehearsed(group, daemonSet('a'), selecting), 'note');
  expect(notes(runningNode('n', 'gpu', { labels }))).toContain('GateSelectsLateLabel');
  expect(notes(nodePool('gpu', { labels }))).not.toContain('GateSelectsLateLabel');
});

test.each([
  { nodeCondition: { type: 'example.com/Up' } },
  { csiDriver: 'disk.example.com' },
  { resource: 'example.com/card' },
  { pod: { namespace: 'kube-system', ...app('proxy') } },
])('%j is assumed, and said to be', (evidence) => {
  const result = rehearsed(gated, gate('a', { agents: [], waitFor: [evidence] }));
  expect(outcomesOf(result)).toEqual({ pool: 'opens, a opens' });
  expect(reasonsOf(result, 'note')).toEqual(['EvidenceAssumed']);
});

test('evidence that no running node has is pointed out', () => {
  const waiting = gate('a', { agents: [], taintNewNodes: true, waitFor: [{ resource: 'example.com/card' }] });
  const note = (count) =>
    findingOf(
      rehearsed(runningNode('n', 'x', { status: { allocatable: { 'example.com/card': count } } }), waiting),
      'EvidenceAssumed',
    );
  expect(note('0').message).toContain('No running node there has it');
  expect(note('1').message).not.toContain('No running node');
});

test('an awaited pod that a DaemonSet makes is rehearsed, not assumed', () => {
  const waiting = gate('a', { agents: [], waitFor: [{ pod: { namespace: 'default', ...app('proxy') } }] });
  expect(rehearsed(gated, waiting, daemonSet('proxy'))).toMatchObject({
    groups: [{ outcome: 'opens' }],
    findings: [],
  });
  const elsewhere = daemonSet('proxy', { spec: { nodeSelector: { other: 'x' } } });
  expect(rehearsed(gated, waiting, elsewhere).groups[0]?.outcome).toBe('times-out');
});

test('an agent that names no OS is only taken to run on Windows', () => {
  const pool = nodePool('win', { ...onOs('windows'), startupTaints: [gateTaint('a')] });
  expect(reasonsOf(rehearsed(pool, gate('a'), daemonSet('a')), 'note')).toEqual(['WindowsAssumed']);
});

test('a NodeReadinessRule is taken to lift its taint', () => {
  const rule = {
    apiVersion: 'readiness.node.x-k8s.io/v1alpha1',
    kind: 'NodeReadinessRule',
    metadata: { name: 'net' },
    spec: { taint: gateTaint('a') },
  };
  const result = rehearsed(gated, rule);
  expect([outcomesOf(result), reasonsOf(result, 'note')]).toEqual([{ pool: 'opens' }, ['LifterAssumed']]);
});

test('a taint that any node of a group still has is on the next, unless taintkeeper added it', () => {
  const taints = [gateTaint('a'), taint('node.kubernetes.io/unschedulable:NoSchedule')];
  const record = {
    version: 1,
    taints: [{ ...gateTaint('a'), added: true, owners: [{ policy: 'StartupGate/a' }] }],
  };
  const outcomes = (annotations) =>
    outcomesOf(
      rehearsed(
        runningNode('m', 'x'),
        runningNode('n', 'x', { taints, annotations }),
        gate('a'),
        daemonSet('a'),
      ),
    );
  expect(outcomes({})).toEqual({ x: 'opens, a opens' });
  expect(outcomes({ [RECORD_ANNOTATION]: JSON.stringify(record) })).toEqual({ x: 'opens' });
});

test('a taint that an open node may have had is supposed, and fails nothing', () => {
  const taints = [taint('gpu:NoSchedule')];
  const result = rehearsed(
    runningNode('n', 'x', { taints }),
    nodeManifest('written', { taints }),
    nodeManifest('y', { taints: [gateTaint('a')] }),
    gate('a'),
    daemonSet('a'),
  );
  expect(result).toMatchObject({
    groups: [
      { name: 'written', supposed: [] },
      {
        name: 'x',
        outcome: 'opens',
        gates: [],
        supposed: [{ name: 'a', outcome: 'times-out', dryRun: false }],
      },
      { name: 'y', supposed: [] },
    ],
  });
  expect([reasonsOf(result), reasonsOf(result, 'note')]).toEqual([[], ['TaintUnseen', 'NoAgent']]);
});

test('a dry run is supposed to be on, and fails nothing', () => {
  const result = rehearsed(
    nodeManifest('n'),
    gate('a', { dryRun: true, taintNewNodes: true, onTimeout: 'Keep' }),
  );
  expect(result.groups).toMatchObject([
    { outcome: 'opens', gates: [], supposed: [{ name: 'a', outcome: 'stuck', dryRun: true }] },
  ]);
  expect(reasonsOf(result)).toEqual([]);
});
