import { describe, expect, test } from 'vitest';
import { AUTOSCALER_TAINT } from '../../src/policy/shared-taint.ts';
import { agent, agentPod, audited, logged, node, SENSOR, sensorGate, workload } from './dumps.ts';

const JOIN = { ready: { [SENSOR]: 30 }, join: { from: 0, to: 31, nodeReady: 10 } };
const period = (cause, from, to?) => ({ cause, from, to, agents: { [SENSOR]: { from, to } } });
/** The agent's first pod is long gone. */
const REPLACED = agentPod('n1', { created: 9000, ready: 9010, generation: 3 });
const afterRollout = (log, ...more) =>
  audited([node('n1', { record: logged(log) }), agent(), REPLACED, ...more]);

describe.each([
  ['with the gate', [sensorGate()]],
  ['from a dump without gates', []],
])('the record outlives the pod of the agent, %s', (_, gates) => {
  test('a healthy join has its times, and exposes nothing', () => {
    expect(afterRollout(JOIN, ...gates, workload('web', 33))).toMatchObject({
      sensor: { gates: ['sensor'], unknown: 0, readySeconds: { max: 30 } },
      groups: [{ estimated: 0, waitSeconds: { p50: 21, max: 21 } }],
      exposed: [],
      unseenGates: gates.length > 0 ? [] : ['sensor'],
    });
  });

  test.each(['TimedOut', 'OpenedByHand', 'HeldOpen'])('a node that opened early: %s', (cause) => {
    const log = {
      ready: { [SENSOR]: 2000 },
      join: { from: 0, to: 600, nodeReady: 10 },
      periods: [period(cause, 600, 2000)],
    };
    expect(afterRollout(log, ...gates, workload('before', 100), workload('after', 700)).found).toEqual([
      'before 1900 Bypassed',
      `after 1300 ${cause}`,
    ]);
  });

  test('a bad release leaves its trace after it is rolled back', () => {
    const pods = [4000, 4100, 4300].map((started) => workload(`at-${started}`, started));
    expect(
      afterRollout({ ...JOIN, periods: [period('AgentDown', 4000, 4300)] }, ...gates, ...pods).found,
    ).toEqual(['at-4100 200 AgentDown']);
  });

  test('a pod that starts on a node that closed for a reboot has bypassed the gate', () => {
    const closed = { from: 5000, to: 5060, ready: { [SENSOR]: 5059 } };
    expect(afterRollout({ ...JOIN, closed }, ...gates, workload('web', 5010)).found).toEqual([
      'web 49 Bypassed',
    ]);
  });

  test('a pod that got on before taintkeeper caught up with the node was missed, however late it started', () => {
    const log = {
      ready: { [SENSOR]: 90 },
      join: { from: 40, to: 91, nodeReady: 10 },
      periods: [period('Missed', 0, 90)],
    };
    expect(afterRollout(log, ...gates, workload('web', 60, { bound: 20 })).found).toEqual(['web 30 Missed']);
  });
});

test('a pod that started before the agent stays exposed once its period is dropped, with no cause', () => {
  const log = { ready: { [SENSOR]: 2000 }, join: { from: 0, to: 600, nodeReady: 10 }, dropped: 2000 };
  expect(afterRollout(log, sensorGate(), workload('web', 700)).found).toEqual(['web 1300 Unknown']);
});

test('a period that is still open ends when the agent is Ready', () => {
  const log = { ...JOIN, periods: [period('AgentDown', 8000)] };
  expect(afterRollout(log, sensorGate(), workload('during', 9005), workload('after', 9020)).found).toEqual([
    'during 5 AgentDown',
  ]);
});

test.each([
  ['in a period that has been dropped', { ...JOIN, dropped: 5000 }, 4000],
  [
    'in a period that does not name every agent',
    { ...JOIN, periods: [{ cause: 'AgentDown', from: 3000, to: 5000, agents: {}, more: true }] },
    4000,
  ],
  ['in a healthy rollout', JOIN, 9005],
])('a node is unknown if a pod may have started %s', (_, log, started) => {
  expect(afterRollout(log, sensorGate(), workload('web', started))).toMatchObject({
    sensor: { unknown: 1 },
    exposed: [],
  });
  expect(afterRollout(log, sensorGate(), workload('web', 6000)).sensor.unknown).toBe(0);
});

test("a node is unknown if the agent's pod is gone and the record has not noticed", () => {
  const items = [node('n1', { record: logged(JOIN) }), agent(), sensorGate(), workload('web', 6000)];
  expect(audited(items)).toMatchObject({ sensor: { unknown: 1 }, exposed: [] });
});

test('a node that was closed late waited only while it was closed', () => {
  const log = { ready: { [SENSOR]: 90 }, join: { from: 70, to: 91, nodeReady: 10 } };
  expect(afterRollout(log, sensorGate()).groups[0]!.waitSeconds?.max).toBe(21);
});

test('a node that still waits has no wait yet, and one that opened before it was Ready waited for nothing', () => {
  expect(afterRollout({ join: { from: 0 } }, sensorGate()).groups).toMatchObject([
    { unknown: 1, waitSeconds: null },
  ]);
  expect(afterRollout({ ...JOIN, join: { from: 0, to: 31 } }, sensorGate()).groups[0]!.waitSeconds?.max).toBe(
    0,
  );
});

describe('where no period gives the cause', () => {
  const tolerations = [{ operator: 'Exists' }];
  const uncovered = [{ policy: 'StartupGate/sensor', cause: 'timeout' }];
  test.each([
    ['the gate is younger than the node', { created: 5 }, {}, {}, 'NoGate'],
    [
      'the gate does not select the node',
      { nodeSelector: { matchLabels: { canary: 'yes' } } },
      {},
      {},
      'NoGate',
    ],
    [
      "the pool does not set the gate's taint",
      { taintNewNodes: false },
      { record: logged({}) },
      {},
      'Missed',
    ],
    [
      'the agent was added to the gate later',
      {},
      { record: logged({ join: { from: 0, to: 12 } }) },
      {},
      'NoGate',
    ],
    ['the gate never closed the node', {}, { record: logged({}) }, { spec: { tolerations } }, 'Missed'],
    ['taintkeeper never saw the node', {}, {}, {}, 'Missed'],
    ['the gate is held open', { holdOpen: true }, {}, {}, 'HeldOpen'],
    ['the node is still closed', {}, { taints: [AUTOSCALER_TAINT] }, {}, 'Bypassed'],
    ['the pod tolerates every taint', {}, {}, { spec: { tolerations } }, 'Bypassed'],
    ['a record of 0.1.0 has a timeout', {}, { record: { uncovered } }, {}, 'TimedOut'],
    ['a timeout may have come first', { readinessTimeout: '5s' }, {}, {}, 'Unknown'],
  ])('%s', (_, gate, ofNode, ofPod, cause) => {
    const items = [
      node('n1', ofNode),
      agent(),
      agentPod('n1', { ready: 30 }),
      sensorGate(gate),
      workload('web', 15, ofPod),
    ];
    expect(audited(items).found).toEqual([`web 15 ${cause}`]);
  });

  test('a gate that only a record of 0.1.0 names is not taken for no gate', () => {
    const items = [
      node('n1', { record: { uncovered } }),
      agent(),
      agentPod('n1', { ready: 30 }),
      workload('web', 15),
    ];
    expect(audited(items, { agents: [SENSOR] })).toMatchObject({
      found: ['web 15 Unknown'],
      groups: [{ waitSeconds: null }],
      unseenGates: ['sensor'],
    });
  });
});
