import { expect, test } from 'vitest';
import { isValid, parsePolicy } from '../../src/policy/parse.ts';
import { presetPolicy, PRESETS, type PresetName, type PresetOverrides } from '../../src/policy/presets.ts';
import { app, gate } from '../builders.ts';
import { rendered, renderedAll } from './monitoring.ts';

function gatesOf(values) {
  const gates = renderedAll(values).filter(({ kind }) => kind === 'StartupGate');
  return Object.fromEntries(gates.map(({ metadata, spec }) => [metadata.name, spec]));
}

test.each<PresetOverrides | undefined>([
  undefined,
  { namespace: 'agents' },
  { spec: { taintNewNodes: false, nodeSelector: null, tolerate: [], taint: { key: 'example.com/mine' } } },
  { namespace: 'agents', spec: { agents: [app('a'), { ...app('b'), namespace: 'own' }] } },
  { namespace: 'agents', spec: { agents: null, waitFor: [{ csiDriver: 'example.com' }] } },
])("with the overrides %j, the chart's presets are the program's, and valid", (overrides) => {
  const gates = gatesOf({ presets: PRESETS.map(({ name }) => (overrides ? { name, ...overrides } : name)) });
  expect(gates).toEqual(
    Object.fromEntries(PRESETS.map(({ name }) => [name, presetPolicy(name, overrides).spec])),
  );
  const parsed = Object.entries(gates).map(([name, spec]) => parsePolicy('StartupGate', name, spec));
  expect(parsed.filter((each) => !isValid(each))).toEqual([]);
});

test('a namespace pins the agents that name none, and not what they need', () => {
  const { cilium } = gatesOf({ presets: [{ name: 'cilium', namespace: 'network' }] });
  expect([cilium.agents[0].namespace, cilium.tolerate[0].namespace]).toEqual(['network', undefined]);
});

test('a policy replaces the preset of its name', () => {
  const name: PresetName = 'cilium';
  expect(gatesOf({ presets: [name], policies: [gate(name)] })[name]).toEqual(gate(name).spec);
});

test("the replicas tolerate each preset's key, and an agent's own with any effect", () => {
  const presets = ['cilium', { name: 'fluent-bit', spec: { taint: { key: 'example.com/logs' } } }];
  expect(rendered('Deployment', { presets }).spec.template.spec.tolerations).toEqual(
    expect.arrayContaining([
      { key: 'node.cilium.io/agent-not-ready', operator: 'Exists' },
      { key: 'example.com/logs', operator: 'Exists', effect: 'NoSchedule' },
    ]),
  );
});

test.each([
  [['cillium'], /presets.0.*'cilium'/s],
  [[{ name: 'cillium' }], /presets.0.name.*'cilium'/s],
  [[{ name: 'cilium', namespaces: 'a' }], /namespaces/],
  [[{ name: 'cilium', spec: { onTimeOut: 'Keep' } }], /onTimeOut/],
  [[{ name: 'cilium', spec: { onTimeout: 'Stay' } }], /onTimeout/],
  [[{ name: 'cilium', spec: { taint: null } }], /taint/],
  [['cilium', { name: 'cilium', namespace: 'a' }], /cilium is listed twice/],
])('the presets %j are refused', (presets, message) => {
  expect(() => renderedAll({ presets })).toThrow(message);
});
