import { describe, expect, test } from 'vitest';
import { missingTolerations } from '../../src/diagnosis/tolerations.ts';
import { StateIndex } from '../../src/diagnosis/state-index.ts';
import { REPAIR_MANAGER } from '../../src/policy/names.ts';
import { app, daemonSet, gate, gateTaint, pod, rule, workload } from '../builders.ts';
import { newScene } from '../taints/scene.ts';
import { admit, contextOf } from './admit.ts';

const keysOf = ({ spec }) => spec.tolerations.map(({ key }) => key.replace('example.com/', ''));
const helped = gate('a', { tolerate: [app('helper')] });

test.each([
  { tolerate: [app('helper')] },
  { waitFor: [{ pod: { namespace: 'default', ...app('helper') } }] },
])("a pod of %j gets the agents' tolerations, and waits for earlier gates as they do", (spec) => {
  const context = contextOf([gate('a', { ...spec, after: ['first'] }), gate('b'), gate('first')]);
  expect(keysOf(admit(pod('helper'), context))).toEqual(['a', 'b']);
});

test.each([
  [[], []],
  [['NodeTaintRule'], ['bad:NoExecute']],
  [['NodeRemediation'], ['taintkeeper.dev/remediation:NoSchedule', 'taintkeeper.dev/remediation:NoExecute']],
])('agentsTolerate: %j', (agentsTolerate, expected) => {
  const rules = [rule('r', ['bad:NoExecute']), rule('dry', ['dry:NoSchedule'], { dryRun: true })];
  const { spec } = admit(pod('a'), contextOf([gate('a', { agentsTolerate }), ...rules]));
  expect(spec.tolerations.slice(1).map(({ key, effect }) => `${key}:${effect}`)).toEqual(expected);
});

test('an agent with {key, effect} comes to tolerate every value of a gate that has none, but not by an empty patch', () => {
  const taint = { key: 'k', effect: 'NoSchedule' };
  const [agent, context] = [
    daemonSet('a', { spec: { tolerations: [taint] } }),
    contextOf([gate('a', { taint })]),
  ];
  expect(admit(agent, context).spec.tolerations).toEqual([taint, { ...taint, operator: 'Exists' }]);
  expect(admit(agent, context, { operation: 'UPDATE', oldObject: agent }).patch).toEqual([]);
});

test("agents pass an External gate's key with any effect, unless they come after it, and not by an empty patch", () => {
  const taint = { key: 'k', effect: 'NoExecute' };
  const context = contextOf([
    gate('cni', { taint, removal: 'External' }),
    gate('a'),
    gate('b', { after: ['cni'] }),
  ]);
  const effects = (name) =>
    admit(pod(name), context).spec.tolerations.flatMap(({ key, effect }) => (key === 'k' ? effect : []));
  expect(['a', 'b'].map(effects)).toEqual([['NoExecute', 'NoSchedule'], []]);
  const stored = admit(daemonSet('a'), contextOf([gate('cni', { taint }), gate('a'), gate('b')])).result;
  expect(admit(stored, context, { operation: 'UPDATE', oldObject: stored }).patch).toEqual([]);
});

describe.each(['DaemonSet', 'Deployment'])('a stored %s', (kind) => {
  const manifest = workload(kind, 'helper');
  const stored = admit(manifest, contextOf([helped])).result;
  const update = (object, oldObject, fieldManager?) =>
    admit(object, contextOf([helped, gate('b')]), {
      operation: 'UPDATE',
      oldObject,
      options: { fieldManager },
    });

  test('gains no deferred toleration from an empty patch or the same manifest', () => {
    expect([update(stored, stored).result, update(manifest, stored).result]).toEqual([stored, stored]);
  });

  test('gains it as its template changes, and keeps it when the manifest comes again', () => {
    const changed = workload(kind, 'helper', { labels: { version: '2' } });
    const updated = update(changed, stored);
    expect(keysOf(updated)).toEqual(['a', 'b']);
    expect(update(changed, updated.result).result).toEqual(updated.result);
  });

  test('gains it in a repair', () => {
    expect(keysOf(update(stored, stored, REPAIR_MANAGER))).toEqual(['a', 'b']);
  });
});

test('doctor names a deferred toleration only while its taint blocks the DaemonSet', () => {
  const scene = newScene(helped, gate('b', { taintNewNodes: true }));
  scene.addAgent('helper', { spec: { tolerations: [gateTaint('a')] } });
  const found = (taints) => {
    scene.addNode('n', taints);
    const setting: any = { ...scene.snapshot(), isOnSomeNode: () => true };
    return missingTolerations({ snapshot: scene.snapshot(), index: new StateIndex(), setting }, () => ({}));
  };
  expect(found([])).toEqual([]);
  expect(found([gateTaint('b')])).toMatchObject([{ type: 'toleration-missing', policy: 'StartupGate/b' }]);
});
