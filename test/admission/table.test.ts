import { expect, test } from 'vitest';
import { app, gate, gateTaint, pod, workload } from '../builders.ts';
import { admit, contextOf } from './admit.ts';

const context = contextOf([gate('agent')]);
const object = (kind, options = {}) =>
  kind === 'Pod' ? pod('agent', options) : workload(kind, 'agent', options);
const tolerated = (name, policies) =>
  admit(pod(name), contextOf(policies)).spec.tolerations?.map(({ key }) => key.split('/')[1]);

test.each([
  ['Pod', true, false],
  ['DaemonSet', true, true],
  ['Deployment', true, true],
  ['StatefulSet', true, true],
  ['CronJob', true, true],
  ['Job', true, false],
  ['ReplicaSet', false, false],
])('a %s is patched on CREATE: %s, on UPDATE: %s', (kind, onCreate, onUpdate) => {
  const expected = (isPatched) => (isPatched ? [{ ...gateTaint('agent'), operator: 'Equal' }] : undefined);
  expect(admit(object(kind), context).spec.tolerations).toEqual(expected(onCreate));
  expect(admit(object(kind), context, { operation: 'UPDATE' }).spec.tolerations).toEqual(expected(onUpdate));
});

test.each([
  ['a subresource', object('Pod'), { subResource: 'binding' }],
  ['a mirror pod', object('Pod', { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }), {}],
  ['an ignored template', object('DaemonSet', { labels: { 'taintkeeper.dev/ignore': 'true' } }), {}],
  [
    'an ignored workload',
    object('DaemonSet', { metadata: { labels: { 'taintkeeper.dev/ignore': 'true' } } }),
    {},
  ],
  ["another group's DaemonSet", { ...object('DaemonSet'), apiVersion: 'apps.kruise.io/v1' }, {}],
  [
    'an agent that tolerates everything',
    object('Pod', { spec: { tolerations: [{ operator: 'Exists' }] } }),
    {},
  ],
])('%s is left alone', (_, each, request) => {
  expect(admit(each, context, request).patch).toEqual([]);
});

test('a gate with no value is tolerated with Exists', () => {
  const { spec } = admit(pod('agent'), contextOf([gate('agent', { taint: { key: 'k' } })]));
  expect(spec.tolerations).toEqual([{ key: 'k', operator: 'Exists', effect: 'NoSchedule' }]);
});

test('agents pass every gate but those they come after, and so do `tolerate` pods', () => {
  const gates = [
    gate('a', { tolerate: [app('proxy')] }),
    gate('b', { after: ['a'] }),
    gate('c', { after: ['b'] }),
    gate('d'),
  ];
  expect(tolerated('a', gates)).toEqual(['a', 'b', 'c', 'd']);
  expect(tolerated('c', gates)).toEqual(['c', 'd']);
  expect(tolerated('proxy', gates)).toEqual(['a', 'b', 'c', 'd']);
  expect(tolerated('other', gates)).toBeUndefined();
});

test('a dry run says what it would do, and injects nothing', () => {
  expect(admit(pod('agent'), contextOf([gate('agent', { dryRun: true })]))).toMatchObject({
    patch: [],
    actions: [{ policy: 'StartupGate/agent', toleration: { key: 'example.com/agent' }, dryRun: 'starts' }],
  });
});
