import { describe, expect, test } from 'vitest';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { untrustedAgents } from '../../src/diagnosis/trust.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { pinsFor } from '../../src/policy/trust.ts';
import { admit, contextOf } from '../admission/admit.ts';
import { app, compile, daemonSet, gate, gateTaint, pod, rule, workload } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const SHUT = 'example.com/a=wait:NoSchedule';
const EVERY = [{ namespace: 'default' }];
const TOLERANT = { spec: { tolerations: [{ operator: 'Exists' }] } };
const keysOf = (object, context) => admit(object, context).spec.tolerations?.map(({ key }) => key) ?? [];
const ownedBy = (name) => ({
  ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, controller: true }],
});

describe('except', () => {
  const except = ['default/b', 'other/a'];

  test.each([{ agents: EVERY }, { tolerate: EVERY }])(
    'with %j, neither the DaemonSet nor its pods are patched',
    (spec) => {
      const context = contextOf([gate('a', { ...spec, except })]);
      const both = (name) =>
        [daemonSet(name), pod(name, { metadata: ownedBy(name) })].map((each) => keysOf(each, context));
      expect(both('a')).toEqual([[gateTaint('a').key], [gateTaint('a').key]]);
      expect(both('b')).toEqual([[], []]);
    },
  );

  test('another gate still patches it', () => {
    const context = contextOf([gate('a', { agents: EVERY, except }), gate('b')]);
    expect(keysOf(daemonSet('b'), context)).toContain(gateTaint('b').key);
  });

  test("it earns its namespace no trust, and is not reported as someone's copy", () => {
    const [{ agents }] = compile(gate('a', { except: ['other/copy'] })).gates;
    const found = [
      { namespace: 'default', name: 'a', labels: { app: 'a' } },
      { namespace: 'other', name: 'copy', labels: { app: 'a' } },
    ];
    expect(pinsFor(agents, [], found)).toEqual([{ podSelector: 'app=a', namespaces: ['default'] }]);
    const pinned: any = {
      id: 'a',
      agents: [{ ...agents[0], pinnedTo: ['default'] }],
      spec: { tolerate: [] },
    };
    expect(untrustedAgents(pinned, { daemonSets: () => found as any })).toEqual([]);
  });

  test.each([
    ['no other DaemonSet', []],
    ['one more DaemonSet, for other nodes', ['elsewhere']],
  ])('an entry that has it and %s holds no node', (_, others) => {
    const scene = newScene(gate('a', { agents: EVERY, except }));
    scene.addAgent('b');
    for (const name of others) scene.addAgent(name, { spec: { nodeSelector: { pool: 'other' } } });
    scene.addNode('n', [SHUT]);
    expect(scene.settle().taints()).toEqual([]);
    expect(summarize(scene.snapshot())).toMatchObject({ findings: [], nodes: [] });
  });

  test('it does not open a node whose taint keeps another agent of the entry off', () => {
    const scene = newScene(gate('a', { agents: EVERY, except }));
    scene.addAgent('a');
    scene.addAgent('b', TOLERANT);
    scene.addNode('n', [SHUT, 'gpu:NoSchedule']);
    expect(scene.settle().taints()).toContain(SHUT);
  });

  test('an entry whose agent is not installed still holds a node', () => {
    const scene = newScene(gate('a', { except }));
    scene.addAgent('b');
    scene.addNode('n', [SHUT]);
    expect(scene.settle().taints()).toEqual([SHUT]);
  });

  test("a rule's NoExecute taint does not wait for its pods", () => {
    const taintsWith = (spec) => {
      const scene = newScene(
        gate('a', { agents: EVERY, agentsTolerate: ['NodeTaintRule'], ...spec }),
        rule('hot', ['hot:NoExecute']),
      );
      scene.addAgent('b');
      scene.addNode('n', [], { hot: '' });
      scene.addNode('spare');
      scene.startPod('b', 'n', true, ownedBy('b'));
      return scene.settle().taints();
    };
    expect([taintsWith({}), taintsWith({ except })]).toEqual([[], ['hot:NoExecute']]);
  });
});

describe('extraTolerations', () => {
  const extraTolerations = [{ key: 'gpu', value: 'yes', effect: '' }];

  test('only the agents get them, spelt in full, and once', () => {
    const context = contextOf([gate('a', { extraTolerations, tolerate: [app('b')] })]);
    const { result, spec } = admit(daemonSet('a'), context);
    expect(spec.tolerations).toContainEqual({ key: 'gpu', operator: 'Equal', value: 'yes' });
    expect(admit(result, context).patch).toEqual([]);
    for (const other of [daemonSet('b'), workload('Deployment', 'a'), pod('a')])
      expect(keysOf(other, context)).toEqual([gateTaint('a').key]);
  });

  test("a namespace's whitelist keeps them off, with a warning", () => {
    const whitelistOf = () => [{ key: gateTaint('a').key, operator: 'Exists' }];
    const context = { ...contextOf([gate('a', { extraTolerations })]), whitelistOf };
    expect(keysOf(daemonSet('a'), context)).toEqual([gateTaint('a').key]);
    expect(admit(daemonSet('a'), context).warnings).toEqual([
      expect.stringContaining('gpu is not tolerated'),
    ]);
  });

  test.each([
    ['its own', [gate('a', { agents: EVERY, extraTolerations })], [SHUT]],
    ["another gate's", [gate('a', { agents: EVERY }), gate('b', { extraTolerations })], [SHUT]],
    ['no', [gate('a', { agents: EVERY })], []],
  ])(
    'a gate on a reserved pool, with %s toleration for an agent that is not repaired yet',
    (_, gates, left) => {
      const scene = newScene(...gates);
      scene.addAgent('a', TOLERANT);
      scene.addAgent('b');
      scene.addNode('n', [SHUT, 'gpu=yes:NoSchedule']);
      scene.settle(5).startPod('a', 'n', true);
      expect(scene.settle(5).taints()).toEqual([...left, 'gpu=yes:NoSchedule']);
    },
  );
});

test.each([
  { except: ['profiler'] },
  { except: ['a/b/c'] },
  { extraTolerations: [{}] },
  { extraTolerations: [{ key: 'a b' }] },
  { extraTolerations: [{ key: `${'a'.repeat(254)}/b` }] },
  { extraTolerations: [{ key: 'a', operator: 'Exists', value: 'b' }] },
  { extraTolerations: [{ key: 'a', effect: 'NoSchedule', tolerationSeconds: 5 }] },
])('a file with %j is refused, naming the field', (spec) => {
  expect(parsePolicy('StartupGate', 'a', gate('a', spec).spec)).toMatchObject({
    problem: { path: expect.arrayContaining(Object.keys(spec)) },
  });
});
