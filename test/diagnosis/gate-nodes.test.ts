import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { sayGate } from '../../src/cli/explain-gate.ts';
import { sayStatus } from '../../src/cli/status.ts';
import { explained } from '../../src/cli/values.ts';
import { diagnoseCluster, summarize } from '../../src/diagnosis/cluster.ts';
import { explainGate } from '../../src/diagnosis/gate-explanation.ts';
import { explainNode } from '../../src/diagnosis/node-explanation.ts';
import { dependsOnOtherNodes } from '../../src/diagnosis/other-nodes.ts';
import { affinity, app, gate, gateTaint, policy, remediation } from '../builders.ts';
import { newScene } from '../taints/scene.ts';
import { clusters } from './clusters.ts';

function printed(print) {
  let text = '';
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((chunk) => !!(text += String(chunk)));
  print();
  write.mockRestore();
  return text;
}

const status = (scene) => printed(() => sayStatus(summarize(scene.snapshot())));
const explain = (snapshot, name = 'a') => explainGate({ name, conditions: [] }, snapshot);
const waitingFor = (reason) => ({ state: { waiting: { reason } } });

function join(scene, name, reason?) {
  scene.addNode(name, [gateTaint('a')]);
  scene.startPod('a', name);
  if (reason) scene.setPod('a', name, false, waitingFor(reason));
  return scene;
}

function gated(spec = {}, ...others) {
  const scene = newScene(gate('a', spec), ...others);
  scene.addAgent('a', { spec: { tolerations: [{ operator: 'Exists' }] } });
  return scene;
}

test.each([
  ['a Fargate node', {}, [], { 'eks.amazonaws.com/compute-type': 'fargate', pool: 'x' }],
  ['a virtual-kubelet node', {}, ['virtual-kubelet.io/provider=azure:NoSchedule'], { pool: 'x' }],
  ['a node that skips its only agent', { whenNoAgent: 'Skip' }, [gateTaint('a')], {}],
  ['a node that no agent targets', {}, [], {}],
  ['a node of a gate whose agent is not installed', { agents: [{ namespace: 'absent' }] }, [], {}],
])('%s is not counted as open', (_, spec, taints, labels) => {
  const scene = newScene(gate('a', spec));
  scene.addAgent('a', { spec: { nodeSelector: { pool: 'x' } } });
  scene.addNode('n', taints, labels);
  expect(summarize(scene.run(3600).snapshot()).gates).toMatchObject([
    { open: 0, waiting: 0, uncovered: 0, notApplicable: 1 },
  ]);
});

test('status names the waiting nodes by cause, the oldest first, with the time left and the next command', () => {
  const scene = gated();
  join(scene, 'z-old', 'ImagePullBackOff').run(120);
  join(scene, 'new', 'ImagePullBackOff').run(60);
  join(scene, 'newest', 'ContainerCreating').run(10);
  expect(status(scene)).toMatchInlineSnapshot(`
    "GATE  OPEN  WAITING  TIMED-OUT  UNCOVERED  STRANDED  NOT-APPLICABLE
    a     0     3        0          0          0         0

    2 nodes waiting at gate/a
      default/a: its pod is not Ready (container main: ImagePullBackOff)
        z-old  for 3m10s  times out in 6m51s, then this gate lets it open
        new    for 1m10s  times out in 8m51s, then this gate lets it open
    1 node waiting at gate/a
      default/a: its pod is not Ready (container main: ContainerCreating)
        newest  for 10s  times out in 9m51s, then this gate lets it open

    No problems found.
    Next:  taintkeeper explain z-old
           taintkeeper explain gate/a
    "
  `);
  expect(summarize(scene.snapshot()).waiting[0].nodes[0]).toEqual({
    name: 'z-old',
    since: '2030-01-01T00:00:00.000Z',
    ageSeconds: 190,
    timeout: {
      clock: 'running',
      deadline: '2030-01-01T00:10:01.000Z',
      secondsLeft: 411,
      onTimeout: 'Remove',
    },
  });
});

test('2,000 nodes that wait or have timed out fit one screen, and older ones do not hide the largest group', () => {
  const scene = gated({ onTimeout: 'Keep' });
  for (let index = 0; index < 20; index++) join(scene, `old-${index}`, `Reason${index % 5}`);
  scene.run(1000);
  const { pods } = scene;
  for (let index = 0; index < 2000; index++) {
    scene.pods = [];
    pods.push(...join(scene, `new-${index}`, 'ImagePullBackOff').pods);
  }
  scene.pods = pods;
  const text = status(scene);
  expect(text).toMatch(/^2000 nodes waiting at gate\/a\n.*ImagePullBackOff/m);
  expect(text).toContain('17 more TimedOut');
  expect(text.split('\n').length).toBeLessThanOrEqual(32);
});

test("pods that the scheduler turns down for one reason share a group, whatever the cluster's size was", () => {
  const scene = gated();
  for (const size of [9, 10]) {
    const unbound = join(scene, `n${size}`).pods.at(-1);
    const matchFields = [{ key: 'metadata.name', operator: 'In', values: [`n${size}`] }];
    unbound.spec = { affinity: affinity({ matchFields }) };
    const message = `0/${size} nodes are available: 1 Insufficient cpu. preemption: 0/${size} nodes are available`;
    unbound.status.conditions = [{ type: 'PodScheduled', status: 'False', message }];
  }
  expect(summarize(scene.settle().snapshot()).waiting).toMatchObject([
    { causes: ['default/a: its pod is not scheduled (Insufficient cpu)'], nodes: [{}, {}] },
  ]);
});

test('on the shared taint, a node is listed only under the gate that holds it', () => {
  const scene = newScene(...['a', 'b'].map((name) => policy('StartupGate', name, { agents: [app(name)] })));
  for (const name of ['a', 'b']) scene.addAgent(name);
  scene.addNode('n', ['readiness.k8s.io/taintkeeper:NoSchedule']);
  scene.startPod('a', 'n', true);
  expect(summarize(scene.run(5).snapshot()).waiting).toMatchObject([{ gate: 'b' }]);
});

test('a node that is down, or behind an earlier gate, is given no deadline', () => {
  const scene = gated({}, gate('b', { after: ['a'] }));
  scene.addNode('n', [gateTaint('a'), gateTaint('b')]);
  expect(summarize(scene.run(5).report('Unknown').run(5).snapshot()).waiting).toMatchObject([
    { gate: 'a', causes: ['the node is down'], nodes: [{ timeout: { clock: 'paused' } }] },
    {
      gate: 'b',
      causes: [expect.stringContaining('example.com/a')],
      nodes: [{ timeout: { clock: 'queued' } }],
    },
  ]);
});

test('explain gate/NAME says which DaemonSets it awaits, and why it ignores the others', () => {
  const agents = [{ podSelector: { matchLabels: { role: 'agent' } } }];
  const pins = { trustedNamespaces: [{ podSelector: 'role=agent', namespaces: ['default'] }] };
  const scene = newScene({ ...gate('a', { agents, except: ['default/profiler'] }), status: pins });
  const [labels, tolerations] = [{ role: 'agent' }, [{ operator: 'Exists' }]];
  for (const name of ['a', 'profiler', 'copy']) scene.addAgent(name, { labels, spec: { tolerations } });
  scene.daemonSets.at(-1).metadata.namespace = 'tenant';
  scene.addAgent('gpu', { labels, spec: { tolerations, nodeSelector: { gpu: 'yes' } } });
  join(scene, 'waits', 'ImagePullBackOff');
  scene.addNode('open');
  scene.startPod('a', 'open', true);
  scene.addNode('fargate', [], { 'eks.amazonaws.com/compute-type': 'fargate' });
  const explanation = explain(scene.run(30).snapshot());
  expect(explanation.findings.map(({ reason }) => reason)).toEqual(['UntrustedAgent']);
  expect(printed(() => sayGate({ ...explanation, findings: [] }))).toMatchInlineSnapshot(`
    "StartupGate/a
      Taint       example.com/a=wait:NoSchedule
      Added by    someone else, usually the node pool
      Nodes       all
      Awaits      the DaemonSets of pods with role=agent:
                    default/a is awaited on 2 nodes
                    default/gpu is awaited on 0 nodes: it has the nodeSelector gpu=yes, which the node does not match (checked on node waits)
                    default/profiler is ignored: it is in the gate's \`except\`
                    tenant/copy is ignored: its labels match, but the entry does not trust its namespace
      Timeouts    5m for the agents' pods to be scheduled, then 10m to be Ready
      Then        this gate lets the node open without its agents (onTimeout: Remove)
      Conditions  none: no leader has seen this gate

    1 node waiting at gate/a
      default/a: its pod is not Ready (container main: ImagePullBackOff)
        waits  for 30s  times out in 9m31s, then this gate lets it open
    1 node open at gate/a
      all that the gate awaits is Ready
        open
    1 node not applicable at gate/a
      it is a virtual node, which runs no DaemonSet
        fargate

    No problems found.
    "
  `);
});

test('explain gate/NAME says what is wrong with an invalid gate', () => {
  const explanation = explain(gated({ after: ['a'] }).snapshot());
  expect(explanation.findings).toMatchObject([{ reason: 'Invalid' }]);
  expect(printed(() => sayGate(explanation))).toMatch(/^StartupGate\/a\n[^]*^FAIL/m);
});

test.each(['gate', 'gates', 'startupgate', 'StartupGate', 'startupgates.taintkeeper.dev'])(
  'explain takes %s/NAME for a gate',
  (kind) => expect(explained(`${kind}/a.b`)).toEqual({ kind: 'gate', name: 'a.b' }),
);

test('explain refuses another kind, and says which it takes', () => {
  expect(() => explained('deployment/web')).toThrow('gate/NAME');
});

test('on any cluster, status names every waiting node, and explain gate/NAME has the same counts', () => {
  fc.assert(
    fc.property(clusters, (build) => {
      const snapshot = build().snapshot();
      const { gates, waiting } = summarize(snapshot);
      const named = waiting.flatMap(({ nodes }) => nodes.map(({ name }) => name));
      for (const counts of gates) {
        const { nodes: groups } = explain(snapshot, counts.name);
        const namesIn = (...states) =>
          new Set(
            groups.flatMap(({ state, nodes }) =>
              states.includes(state) ? nodes.map(({ name }) => name) : [],
            ),
          );
        expect(counts).toMatchObject({
          waiting: namesIn('waiting', 'timedOut').size,
          timedOut: namesIn('timedOut').size,
          uncovered: namesIn('uncovered').size,
          open: namesIn('open', 'uncovered').size,
        });
        expect(named).toEqual(expect.arrayContaining([...namesIn('waiting', 'timedOut')]));
      }
    }),
  );
});

test('a node that is explained without the others gets the same answer as with them', () => {
  const seen = new Set();
  fc.assert(
    fc.property(clusters, (build) => {
      const scene = build();
      const answer = (node, cluster) => {
        const { general } = diagnoseCluster({ ...scene.snapshot(), cluster, nodes: cluster.nodes() });
        return explainNode(node, cluster, general, scene.now);
      };
      for (const node of scene.listed().nodes()) {
        const alone = scene.listed([node]);
        const depends = dependsOnOtherNodes(node, alone, scene.now);
        seen.add(depends);
        if (depends) continue;
        expect(answer(node, alone)).toEqual(answer(node, scene.listed()));
      }
    }),
  );
  expect(seen.size).toBe(2);
});

test('a node that closeAgain may close, or that has a remediation, needs the other nodes counted', () => {
  const scene = gated({ closeAgain: { when: ['AgentUnready'], maxNodes: 1 } });
  for (const name of ['first', 'second', 'healthy', 'sick']) {
    scene.addNode(name);
    scene.startPod('a', name, true);
  }
  scene.run(120).crash('a', 'first').crash('a', 'second').run(120);
  scene.policies.push(scene.pinned(remediation('sick')));
  const depends = (name) =>
    dependsOnOtherNodes(scene.node(name), scene.listed([scene.node(name)]), scene.now);
  expect(['second', 'sick', 'healthy'].map(depends)).toEqual([true, true, false]);
});

test.each([
  ['selects', 'a', 1],
  ['does not select', 'other', 0],
])('a held-open gate is not blamed for a node that it %s, and that another gate holds', (_, pool, listed) => {
  const nodeSelector = { matchLabels: { pool } };
  const scene = gated({}, gate('held', { taint: gateTaint('a'), holdOpen: true, nodeSelector }));
  scene.addNode('n', [gateTaint('a')], { pool: 'a' });
  const snapshot = scene.settle().snapshot();
  const { gates, waiting } = summarize(snapshot);
  expect(gates).toMatchObject([{ waiting: 1 }, { waiting: 0 }]);
  expect(waiting.map((group) => group.gate)).toEqual(['a']);
  expect(explain(snapshot, 'held').nodes).toHaveLength(listed);
});
