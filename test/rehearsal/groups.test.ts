import { expect, test } from 'vitest';
import { presetPolicy } from '../../src/policy/presets.ts';
import { passes } from '../../src/rehearsal/rehearse.ts';
import { daemonSet, gate, gateTaint, requirement, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { findingOf, nodePool, outcomesOf, reasonsOf, rehearsed, runningNode } from './inventories.ts';

const ARCH = 'kubernetes.io/arch';
const HOSTNAME = 'kubernetes.io/hostname';
const tainting = gate('a', { taintNewNodes: true });
const agentOn = (nodeSelector, name = 'a') =>
  daemonSet(name, { labels: { app: 'a' }, spec: { nodeSelector } });
const onAmd64 = agentOn({ [ARCH]: 'amd64' });

test.each([
  ['amd64', 'arm64'],
  ['arm64', 'amd64'],
])('a group of %s and %s Nodes is rehearsed with both', (...arches) => {
  const nodes = arches.map((arch, index) => runningNode(`n${index}`, 'x', { labels: { [ARCH]: arch } }));
  expect(rehearsed(...nodes, onAmd64, tainting).groups).toMatchObject([
    { outcome: 'times-out', kind: [`${ARCH}=arm64`] },
  ]);
});

test.each(['a', 'z'])("a taint that only the running node %s has is not the pool's", (name) => {
  const tainted = runningNode(name, 'x', { taints: [taint('maintenance:NoSchedule')] });
  expect(outcomesOf(rehearsed(tainted, runningNode('m', 'x'), daemonSet('a'), tainting))).toEqual({
    x: 'opens, a opens',
  });
});

test("a Node's taint that ends in not-ready is a startup taint, as it is to init", () => {
  const result = rehearsed(
    runningNode('n', 'x', { taints: [taint('example.com/agent-not-ready:NoSchedule')] }),
  );
  expect([outcomesOf(result), reasonsOf(result)]).toEqual([{ x: 'stuck' }, ['TaintNeverLifted']]);
  const unready = runningNode('n', 'x', { taints: [taint('node.kubernetes.io/not-ready:NoSchedule')] });
  expect(outcomesOf(rehearsed(unready))).toEqual({ x: 'opens' });
});

test('a pool that may launch a node with no agent is noted', () => {
  const notes = (requirements, ...agents) =>
    reasonsOf(
      rehearsed(nodePool('p', { requirements, startupTaints: [gateTaint('a')] }), gate('a'), ...agents),
      'note',
    );
  expect(notes([], onAmd64)).toEqual(['ProviderLabelAssumed']);
  expect(notes([requirement(ARCH, 'In', 'amd64')], onAmd64)).toEqual([]);
  expect(notes([], onAmd64, agentOn({ [ARCH]: 'arm64' }, 'b'))).toEqual([]);
});

test.each([
  ['a running', runningNode('n', 'x', { labels: { [ARCH]: 'arm64' } })],
  ['a written', nodeManifest('n', { labels: { [ARCH]: 'arm64' } })],
])("%s Node that a gate's agent does not select is said to have no agent", (_, node) => {
  const result = rehearsed(node, onAmd64, gate('a'));
  expect(result.groups).toMatchObject([
    { outcome: 'opens', supposed: [{ name: 'a', outcome: 'times-out' }] },
  ]);
  expect(reasonsOf(result, 'note')).toContain('NoAgent');
  expect(passes(result)).toBe(true);
});

test('a gate whose agents match nothing is supposed too, unless it is the default one', () => {
  const reasons = (policy) => reasonsOf(rehearsed(nodeManifest('n'), policy), 'note');
  expect(reasons(gate('a'))).toContain('NoAgent');
  expect(reasons(presetPolicy('datadog'))).toEqual([]);
});

test('what would roll once a NodePool is patched as advised is said', () => {
  const result = rehearsed(nodePool('p'), daemonSet('a'), gate('a'));
  expect(result).toMatchObject({ groups: [{ supposed: [{ name: 'a', outcome: 'opens' }] }], rolls: [] });
  expect(findingOf(result, 'WouldAlsoRoll').message).toContain('default/a');
});

test('Nodes in no group are each a group, and are told apart by hostname where an agent is', () => {
  const nodes = ['l', 'm', 'n'].map((name) => nodeManifest(name, { labels: { [HOSTNAME]: name } }));
  const nowhere = rehearsed(...nodes, agentOn({ other: 'x' }), tainting);
  expect(nowhere.groups.map(({ name }) => name)).toEqual(['l', 'm', 'n']);
  expect(findingOf(nowhere, 'NoAgent').groups).toEqual(['l', 'm', 'n']);
  const pinned = rehearsed(...nodes, agentOn({ [HOSTNAME]: 'm' }), tainting);
  expect(pinned.groups.map(({ outcome }) => outcome)).toEqual(['times-out', 'opens', 'times-out']);
});
