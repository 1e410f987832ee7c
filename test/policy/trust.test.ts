import { describe, expect, test } from 'vitest';
import { mutate } from '../../src/admission/mutate.ts';
import { missedBy } from '../../src/admission/repair.ts';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { rememberGates } from '../../src/diagnosis/removed-gates.ts';
import { fewestScopes, scopesByPolicy } from '../../src/registration/scopes.ts';
import { protectedPods } from '../../src/rules/plan-rule.ts';
import { podsOfGates } from '../../src/state/concerns.ts';
import { fileContext } from '../../src/state/file-context.ts';
import { Pins } from '../../src/state/pins.ts';
import { latestRefusals, refusalKey, trimRefusal } from '../../src/state/pod-refusals.ts';
import { toStoredPolicy } from '../../src/state/stored-policy.ts';
import { app, compile, daemonSet, gate, gateTaint, pod, requirement, rule, workload } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const pin = (name, ...namespaces) => ({ podSelector: `app=${name}`, namespaces });
const pinned = (policy, ...trustedNamespaces) => ({ ...policy, status: { trustedNamespaces } });
const copyOf = (name, namespace = 'team-a') => ({ namespace, labels: { app: name } });

describe("a DaemonSet that copies an agent's label", () => {
  function sceneWith(policy, namespace?) {
    const scene = newScene(policy);
    scene.addAgent('a');
    scene.addAgent('copy', copyOf('a', namespace));
    scene.addNode('n', [gateTaint('a')]);
    scene.settle(60).startPod('a', 'n', true);
    return scene.settle(2);
  }

  test('is not awaited, and its pods are not read', () => {
    const scene = sceneWith(pinned(gate('a'), pin('a', 'default')));
    expect(scene.taints()).toEqual([]);
    const cluster = scene.listed();
    expect(podsOfGates(cluster.policies, cluster).map(({ namespace }) => namespace)).toEqual(['default']);
  });

  test('counts in kube-system, and where the gate has no status', () => {
    expect(sceneWith(pinned(gate('a'), pin('a', 'default')), 'kube-system').taints()).toHaveLength(1);
    expect(sceneWith(gate('a')).taints()).toHaveLength(1);
  });

  test('is not repaired, whether it copies an entry of agents or of tolerate', () => {
    const scene = newScene(
      pinned(gate('a', { tolerate: [app('t')] }), pin('a', 'default'), pin('t', 'default')),
    );
    for (const name of ['a', 't']) {
      scene.addAgent(name);
      scene.addAgent(`copy-${name}`, copyOf(name));
    }
    const cluster = scene.listed();
    const missed = cluster
      .daemonSets({})!
      .filter((each) => missedBy(each, fileContext(cluster.policies, undefined)));
    expect(missed.map(({ name }) => name)).toEqual(['a', 't']);
  });

  test('is one short finding, however many there are', () => {
    const scene = sceneWith(pinned(gate('a'), pin('a', 'default')));
    for (let index = 0; index < 500; index++) scene.addAgent(`copy-${index}`, copyOf('a'));
    const { findings } = summarize(scene.snapshot());
    expect(findings.map(({ reason }) => reason)).toEqual(['UntrustedAgent']);
    expect(findings[0]!.message).toMatch(
      /team-a\/copy.* and 496 more as .* trusts only default, kube-system/,
    );
    expect(findings[0]!.fix).toContain('{"namespace":"default","podSelector":{"matchLabels":{"app":"a"}}}');
  });

  test('does not put a gate in use once its agent is uninstalled', () => {
    const scene = newScene(pinned(gate('a'), pin('a', 'default')));
    scene.addAgent('copy', copyOf('a'));
    scene.addNode('n');
    const { findings, nodes } = summarize(scene.settle(1000).snapshot());
    expect([findings.map(({ reason }) => reason), nodes]).toEqual([['UntrustedAgent'], []]);
  });

  test("does not pass for the agent that lifts a removed External gate's taint", () => {
    const { policies } = newScene(pinned(gate('a', { removal: 'External' }), pin('a', 'default'))).listed();
    expect(rememberGates([], policies)[0]!.agents).toEqual(
      ['default', 'kube-system'].map((namespace) => ({ namespace, ...app('a') })),
    );
  });
});

describe('the namespaces that a matcher trusts', () => {
  const stored = (policy) =>
    toStoredPolicy(policy.kind, { ...policy, metadata: { ...policy.metadata, uid: 'u' } });
  const after = (...steps) => {
    const pins = new Pins();
    for (const [policy, ...daemonSets] of steps) pins.update(stored(policy), daemonSets);
    return pins.of(stored(steps[0][0]));
  };
  const [real, copy] = [copyOf('a', 'agents'), copyOf('a')];

  test('are those of its first DaemonSets, before any status has been written', () => {
    expect(after([gate('a')], [gate('a'), real], [gate('a'), real, copy])).toEqual([pin('a', 'agents')]);
  });

  test.each([
    ['the status is erased', gate('a')],
    ['the gate is a dry run', gate('a', { dryRun: true })],
    ['the gate is invalid', gate('a', { settleTime: 'soon' })],
    ['another entry is added', gate('a', { agents: [app('b'), app('a')] })],
  ])('stay when %s', (_, meanwhile) => {
    const first = pinned(gate('a'), pin('a', 'agents'));
    expect(after([first], [meanwhile, copy], [gate('a'), copy])).toEqual([pin('a', 'agents')]);
  });

  test('are found afresh for an edited entry, and for no other', () => {
    const edited = pinned(
      gate('a', { agents: [app('a'), app('c')] }),
      pin('a', 'agents'),
      pin('b', 'agents'),
    );
    expect(after([edited, copy, copyOf('c', 'other')])).toEqual([pin('a', 'agents'), pin('c', 'other')]);
  });
});

describe("a rule's NoExecute taint", () => {
  const EVICT = 'bad:NoExecute';
  const taintsWithPodIn = (namespace, ...policies) => {
    const scene = newScene(...policies);
    scene.addNode('n', [], { r: '' });
    scene.startPod('keep', 'n', true, { namespace });
    return scene.settle().taints();
  };
  const keeping = rule('r', [EVICT], { tolerate: [app('keep')] });

  test('waits for a pod only in a trusted namespace, whatever owner the pod claims', () => {
    expect(taintsWithPodIn('team-a', keeping)).toEqual([EVICT]);
    expect(taintsWithPodIn('team-a', pinned(keeping, pin('keep', 'agents')))).toEqual([EVICT]);
    expect(taintsWithPodIn('agents', pinned(keeping, pin('keep', 'agents')))).toEqual([]);
    expect(taintsWithPodIn('kube-system', keeping)).toEqual([]);
  });

  test("does not wait for a pod that passes for a gate's agent", () => {
    const agents = pinned(gate('keep', { agentsTolerate: ['NodeTaintRule'] }), pin('keep', 'agents'));
    expect(taintsWithPodIn('team-a', rule('r', [EVICT]), agents)).toEqual([EVICT]);
    expect(taintsWithPodIn('agents', rule('r', [EVICT]), agents)).toEqual([]);
  });

  test('has pods read only in trusted namespaces', () => {
    const cluster = newScene(pinned(keeping, pin('keep', 'agents'))).listed();
    const namespaces = protectedPods(cluster.policies, cluster).map(({ namespace }) => namespace);
    expect(namespaces).toEqual(['agents', 'kube-system']);
  });
});

test("an Event in another namespace does not explain a DaemonSet's missing pod", () => {
  const event = (namespace): any => ({
    metadata: { namespace },
    involvedObject: { uid: 'u' },
    message: namespace,
  });
  const refusals = latestRefusals(['agents', 'team-a'].map((each) => trimRefusal(event(each))));
  expect(refusals.get(refusalKey({ namespace: 'agents', uid: 'u' }))?.message).toBe('agents');
});

describe.each([
  { namespace: 'default' },
  { podSelector: { matchExpressions: [requirement('app', 'Exists')] } },
  { podSelector: { matchExpressions: [requirement('app', 'NotIn', 'y'), requirement('z', 'DoesNotExist')] } },
])('the entry of agents %j', (matcher) => {
  const policies = compile(gate('a', { agents: [matcher] }));
  const isPatched = (object, user?) => {
    const group = object.kind === 'Pod' ? '' : 'apps';
    const request = { group, kind: object.kind, operation: 'CREATE', namespace: 'default', object, user };
    return mutate(request, fileContext(policies, undefined)).operations.length > 0;
  };
  const owned = pod('x', { metadata: { ownerReferences: [{ kind: 'DaemonSet', name: 'x', uid: 'u' }] } });

  test('lets only DaemonSets and their pods through', () => {
    expect(isPatched(daemonSet('x'))).toBe(true);
    expect(isPatched(owned)).toBe(true);
    expect(isPatched(owned, 'system:serviceaccount:kube-system:daemon-set-controller')).toBe(true);
    expect(isPatched(owned, 'tenant')).toBe(false);
    expect(isPatched(pod('x'))).toBe(false);
    expect(isPatched(workload('Deployment', 'x'))).toBe(false);
  });

  test("does not have a Deployment's pods sent to the webhook", () => {
    const [scope] = fewestScopes([...scopesByPolicy(policies).values()].flat())!;
    expect(scope!.object).toContainEqual(requirement('controller-revision-hash', 'Exists'));
  });
});
