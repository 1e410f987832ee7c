import { describe, expect, test } from 'vitest';
import { trimPod } from '../../src/audit/inputs.ts';
import { affinity, app } from '../builders.ts';
import { agent, agentPod, at, audited, node, running, SENSOR, sensorGate, START, workload } from './dumps.ts';

const asked = { agents: [SENSOR] };
/** One node, Ready at 10, whose sensor was Ready at 30. */
const withPods = (...more) => audited([node('n1'), agent(), agentPod('n1', { ready: 30 }), ...more], asked);

describe('which pods are exposed', () => {
  test('one that started before the agent was Ready is, and one in the same second is not', () => {
    const { exposed, sensor } = withPods(workload('early', 18), workload('tie', 30), workload('late', 31));
    expect(exposed).toMatchObject([
      { pod: 'default/early', node: 'n1', agent: SENSOR, seconds: 12, cause: 'NoGate' },
    ]);
    expect(sensor).toEqual({
      name: SENSOR,
      gates: [],
      nodes: 1,
      unknown: 0,
      readySeconds: { p50: 30, max: 30 },
      slowestOn: 1,
      exposedPods: 1,
    });
  });

  test('an init container, a finished pod and a pod on the host network count', () => {
    const finished = { state: { terminated: { startedAt: at(20), finishedAt: at(22) } } };
    expect(
      withPods(
        workload('init', 40, { status: { initContainerStatuses: [finished] } }),
        workload('job', 0, { status: { phase: 'Succeeded', containerStatuses: [finished] } }),
        workload('host', 5, { spec: { hostNetwork: true } }),
      ).found,
    ).toEqual(['host 25 NoGate', 'init 10 NoGate', 'job 10 NoGate']);
  });

  test('a pod whose containers never started is not', () => {
    const states = [
      { waiting: {} },
      { terminated: { startedAt: '1970-01-01T00:00:00Z' } },
      { terminated: { startedAt: null } },
    ];
    const pods = states.map((state, index) =>
      workload(`p${index}`, 15, { status: { containerStatuses: [{ state }] } }),
    );
    expect(withPods(...pods)).toMatchObject({ exposed: [], pods: { checked: 0, withoutNode: 0 } });
  });

  test("DaemonSet pods, mirror pods and taintkeeper's own do not count, but a copy of its label does", () => {
    const labels = { 'app.kubernetes.io/name': 'taintkeeper' };
    expect(
      withPods(
        workload('daemon', 15, { metadata: { ownerReferences: [{ kind: 'DaemonSet', name: 'other' }] } }),
        workload('mirror', 15, { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }),
        workload('own', 15, { labels, namespace: 'taintkeeper' }),
        workload('copy', 15, { labels, namespace: 'shop' }),
      ).found,
    ).toEqual(['copy 15 NoGate']);
  });

  const owned = (...ownerReferences) => ({ metadata: { ownerReferences } });
  const many = (length, make) => Array.from({ length }, (_, index) => make(`key-${index}`));
  test.each([
    [
      "names another API's DaemonSet as its owner",
      owned({ apiVersion: 'x.io/v1', kind: 'DaemonSet', name: 'x' }),
    ],
    ['names a version that does not exist', owned({ apiVersion: 'apps/v9', kind: 'DaemonSet', name: 'x' })],
    [
      'names a DaemonSet besides its controller',
      owned({ kind: 'DaemonSet', name: 'sensor' }, { kind: 'Job', name: 'job', controller: true }),
    ],
    ["has taintkeeper's label before an install", { labels: { 'app.kubernetes.io/name': 'taintkeeper' } }],
  ])("a tenant's pod is exposed though it %s", (_, options) => {
    expect(withPods(workload('web', 15, { namespace: 'shop', ...options })).found).toEqual(['web 15 NoGate']);
  });

  test.each([
    ['labels', { labels: Object.fromEntries(many(5000, (key) => [key, 'x'])) }],
    ['tolerations', { spec: { tolerations: many(5000, (key) => ({ key, operator: 'Exists' })) } }],
    ['owner', owned({ kind: 'K'.repeat(50_000), name: 'n'.repeat(50_000) })],
  ])('a pod with huge %s is kept small, so that no size limit leaves it out', (_, options) => {
    const bulky = workload('web', 15, options);
    expect(JSON.stringify(trimPod(bulky)).length).toBeLessThan(1000);
    expect(withPods(bulky).found).toEqual(['web 15 NoGate']);
  });

  test('the pods of a DaemonSet that was not read are counted as not checked', () => {
    expect(withPods(workload('web', 15, owned({ kind: 'DaemonSet', name: 'gone' })))).toMatchObject({
      exposed: [],
      pods: { checked: 0, withoutDaemonSet: 1 },
    });
  });

  test("a registration in the dump tells where taintkeeper's own pods are", () => {
    const labels = { 'app.kubernetes.io/name': 'taintkeeper' };
    const service = { namespace: 'platform', name: 'taintkeeper' };
    const registration = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: 'taintkeeper' },
      webhooks: [{ name: 'workloads.taintkeeper.dev', clientConfig: { service } }],
    };
    const pods = ['platform', 'taintkeeper'].map((namespace) => workload('own', 15, { labels, namespace }));
    expect(withPods(registration, ...pods).exposed.map(({ pod }) => pod)).toEqual(['taintkeeper/own']);
  });

  test('pods that started before an agent was installed on a young node are exposed', () => {
    const installed = [agent('sensor', { created: 600 }), agentPod('n1', { created: 600, ready: 610 })];
    expect(audited([node('n1'), ...installed, workload('web', 15)], asked)).toMatchObject({
      found: ['web 595 NoGate'],
      sensor: { unknown: 0 },
    });
  });

  test('a dump that was written by hand needs no template, and no status for a pod that is pending', () => {
    const [{ spec, ...bare }, { status, ...pending }] = [agent(), workload('pending', 0)];
    const items = [node('n1'), bare, agentPod('n1', { ready: 30 }), pending, workload('web', 15)];
    expect(audited(items, asked).found).toEqual(['web 15 NoGate']);
  });

  test('pods that restarted, or whose Node is gone or was replaced, are counted as not checked', () => {
    expect(
      withPods(
        workload('restarted', 15, { status: { containerStatuses: [running(15, { restartCount: 1 })] } }),
        workload('orphan', 15, { on: 'gone' }),
        workload('inherited', -100),
        workload('fine', 50),
      ),
    ).toMatchObject({ exposed: [], pods: { checked: 1, restarted: 1, withoutNode: 2 } });
  });

  test('pods that a gate lets through do not count', () => {
    const gate = sensorGate({
      tolerate: [app('helper')],
      waitFor: [{ pod: { namespace: 'default', ...app('awaited') } }],
    });
    const pods = ['helper', 'awaited', 'sensor', 'web'].map((name) => workload(name, 15));
    expect(withPods(gate, ...pods).exposed.map(({ pod }) => pod)).toEqual(['default/web']);
  });

  test("a tenant's pod that copies the agent's labels is exposed all the same", () => {
    const status = { trustedNamespaces: [{ podSelector: 'app=sensor', namespaces: ['default'] }] };
    const { exposed } = withPods({ ...sensorGate(), status }, workload('sensor', 15, { namespace: 'shop' }));
    expect(exposed.map(({ pod }) => pod)).toEqual(['shop/sensor']);
  });

  test.each([
    ['that no leader has seen', 'sensor'],
    ['whose agent is not installed', 'absent'],
  ])("a tenant's pod is exposed though it has the agent's labels of a gate %s", (_, name) => {
    const gate = sensorGate({ agents: [app(name)] });
    expect(withPods(gate, workload(name, 15, { namespace: 'shop' })).exposed).toMatchObject([
      { pod: `shop/${name}` },
    ]);
  });

  test('every agent has a count, but only gated and named agents have their pods listed', () => {
    const items = [node('n1'), agent(), agentPod('n1', { ready: 30 }), workload('web', 15)];
    expect(audited(items)).toMatchObject({ exposed: [], sensor: { exposedPods: 1 } });
    expect(audited([...items, sensorGate({ dryRun: true })])).toMatchObject({
      exposed: [],
      sensor: { gates: [] },
    });
    expect(audited([...items, sensorGate()])).toMatchObject({
      exposed: [{ seconds: 15 }],
      sensor: { gates: ['sensor'] },
    });
  });

  test('--since leaves out the pods that started earlier', () => {
    const items = [
      node('n1'),
      agent(),
      agentPod('n1', { ready: 30 }),
      workload('old', 19),
      workload('new', 20),
    ];
    expect(audited(items, { ...asked, since: START + 20 })).toMatchObject({
      found: ['new 10 NoGate'],
      sensor: { exposedPods: 1 },
    });
  });

  test('an agent that has never been Ready exposes every pod, up to the end of the dump', () => {
    const { exposed, sensor, groups } = audited(
      [node('n1'), agent(), agentPod('n1', {}), workload('web', 600)],
      asked,
    );
    expect(exposed).toMatchObject([{ seconds: 3000, ongoing: true }]);
    expect([sensor.unknown, sensor.readySeconds, groups[0]!.waitSeconds]).toEqual([0, null, null]);
  });

  test('an agent that is down now exposes only the pods that started after it fell', () => {
    const down = agentPod('n1', { unready: 900, restarts: 4 });
    const pods = [workload('before', 15), workload('tie', 900), workload('after', 1000)];
    expect(audited([node('n1'), agent(), down, sensorGate(), ...pods])).toMatchObject({
      found: ['after 2600 AgentDown'],
      sensor: { unknown: 1 },
    });
  });

  test('a surge pod that is still starting exposes nothing while the old one is Ready', () => {
    expect(withPods(agentPod('n1', { created: 500, generation: 2 }), workload('web', 510)).exposed).toEqual(
      [],
    );
  });
});

describe('it does not guess', () => {
  test.each([
    ['has restarted', [agent(), agentPod('n1', { ready: 30, restarts: 1 })]],
    ['was Ready over 30 minutes after the node was created', [agent(), agentPod('n1', { ready: 1801 })]],
    ['was Ready before the Node was created', [agent(), agentPod('n1', { created: -100, ready: -90 })]],
    [
      'came with a rollout soon after the node joined',
      [agent(), agentPod('n1', { created: 60, ready: 70, generation: 2 })],
    ],
    [
      'belongs to a DaemonSet that is over 30 minutes younger than the node',
      [agent('sensor', { created: 1900 }), agentPod('n1', { created: 1900, ready: 1910 })],
    ],
    ['is missing', [agent()]],
  ])("a node is unknown if the agent's pod %s", (_, items) => {
    expect(audited([node('n1'), ...items, workload('web', 15)], asked)).toMatchObject({
      sensor: { nodes: 1, unknown: 1, readySeconds: null, slowestOn: 0, exposedPods: 0 },
      groups: [{ unknown: 1, waitSeconds: null }],
      exposed: [],
    });
  });

  test('exactly 30 minutes is still known', () => {
    expect(audited([node('n1'), agent(), agentPod('n1', { ready: 1800 })]).sensor.readySeconds?.max).toBe(
      1800,
    );
  });

  test('a pod that came late is no rollout if its template is older than the node', () => {
    const items = [
      node('old', { created: -900 }),
      agentPod('old', { created: -890, ready: -880, generation: 2 }),
    ];
    const { sensor } = audited([
      ...items,
      node('n1'),
      agent(),
      agentPod('n1', { created: 90, ready: 100, generation: 2 }),
    ]);
    expect(sensor).toMatchObject({ unknown: 0, readySeconds: { max: 100 } });
  });

  test('no agent is the slowest where another is unknown, unless that one was installed later', () => {
    const other = (created) => [
      agent('logs', { created }),
      agentPod('n1', { of: 'logs', created: 5000, ready: 5010 }),
    ];
    expect(withPods(...other(-1000)).sensor.slowestOn).toBe(0);
    expect(withPods(...other(5000)).sensor.slowestOn).toBe(1);
  });

  test('a DaemonSet that has no pod on a node does not keep another from being the slowest there', () => {
    expect(withPods(agent('idle')).sensor.slowestOn).toBe(1);
  });

  test('nodes that an agent is not for are neither counted nor unknown', () => {
    const forN4 = affinity({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n4'] }] });
    const labels = { sensor: 'on' };
    const result = audited(
      [
        agent('sensor', { spec: { nodeSelector: labels } }),
        node('n1'),
        node('n2', { labels, taints: [{ key: 'gpu', effect: 'NoSchedule' }] }),
        node('n3', { labels: { ...labels, type: 'virtual-kubelet' } }),
        node('n4', { labels }),
        agentPod(undefined, { spec: { affinity: forN4, nodeSelector: { runtime: 'kata' } } }),
        ...['n1', 'n2', 'n3', 'n4'].map((on) => workload(`web-${on}`, 15, { on })),
      ],
      asked,
    );
    expect(result).toMatchObject({ sensor: { nodes: 0, unknown: 0 }, exposed: [] });
  });
});

describe('the wait', () => {
  const fleet = [
    agent(),
    agent('logs'),
    ...[30, 50, 8].flatMap((ready, index) => [
      node(`n${index}`, { labels: index === 2 ? { agentpool: 'quick' } : {} }),
      agentPod(`n${index}`, { created: 1, ready }),
      agentPod(`n${index}`, { of: 'logs', ready: 40 }),
    ]),
  ];
  const waits = (items, question = {}) =>
    audited(items, question).groups.map(
      ({ name, waitSeconds }) => `${name} ${waitSeconds?.p50} ${waitSeconds?.max}`,
    );

  test("runs from the node's being Ready until its last awaited agent is, and is nothing with no gate", () => {
    expect(waits(fleet)).toEqual(['general 0 0', 'quick 0 0']);
    expect(waits(fleet, asked)).toEqual(['general 20 40', 'quick 0 0']);
    expect(waits([...fleet, sensorGate()])).toEqual(['general 20 40', 'quick 0 0']);
    expect(waits([...fleet, sensorGate()], { agents: ['default/logs'] })).toEqual([
      'general 30 40',
      'quick 30 30',
    ]);
  });

  test('a gate whose taint the pool sets is not taken to have cost nothing', () => {
    expect(waits([...fleet, sensorGate({ taintNewNodes: false })])).toEqual(['general 20 40', 'quick 0 0']);
  });

  test('a gate that is younger than the nodes added nothing', () => {
    expect(waits([...fleet, sensorGate({ created: 100 })])).toEqual(['general 0 0', 'quick 0 0']);
  });

  test('each agent is the slowest where it was the last', () => {
    expect(audited(fleet).agents.map(({ slowestOn }) => slowestOn)).toEqual([2, 1]);
  });
});
