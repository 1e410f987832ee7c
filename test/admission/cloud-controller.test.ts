import { expect, test } from 'vitest';
import { REPAIR_MANAGER } from '../../src/policy/names.ts';
import { daemonSet, gate, placement, taint } from '../builders.ts';
import { admit, contextOf } from './admit.ts';

const UNINITIALIZED = taint('node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule');
const GATES = [gate('a', { agentsTolerate: ['NodeRemediation'] }), gate('b', { after: ['a'] })];

const controller = (name = 'ccm', spec = {}) =>
  daemonSet(name, { spec: { tolerations: [UNINITIALIZED], ...spec } });
const update = (object, oldObject, fieldManager = 'helm', policies = GATES) =>
  admit(object, contextOf(policies), { operation: 'UPDATE', oldObject, options: { fieldManager } });
const repair = (object, policies = GATES) => update(object, object, REPAIR_MANAGER, policies);
const gained = ({ spec }) => spec.tolerations.slice(1).map(({ key }) => key);

test("a repair gives a cloud controller the tolerations for the gates' taints, and nothing else", () => {
  const soft = gate('soft', { taint: taint('example.com/soft:PreferNoSchedule') });
  const repaired = repair(controller(), [
    ...GATES,
    soft,
    placement('p', { targets: [{ namespace: 'default' }] }),
  ]);
  expect([gained(repaired), repaired.spec.nodeSelector]).toEqual([
    ['example.com/a', 'example.com/b'],
    undefined,
  ]);
});

test('nothing but a repair changes it', () => {
  expect(admit(controller(), contextOf(GATES)).patch).toEqual([]);
  expect(update(controller('ccm', { hostNetwork: true }), controller()).patch).toEqual([]);
});

test('a DaemonSet that does not name the taint gains nothing', () => {
  expect(
    repair(controller('ccm', { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] })).patch,
  ).toEqual([]);
});

test('an agent that names the taint still waits for an earlier gate', () => {
  expect(gained(repair(controller('b')))).toEqual(['example.com/b']);
});

test('its manifest keeps the tolerations, whether it has changed or not, and gains none for a new gate', () => {
  const stored = repair(controller()).result;
  const policies = [gate('0'), ...GATES];
  expect(update(controller(), stored, 'helm', policies).result).toEqual(stored);
  const upgraded = update(controller('ccm', { hostNetwork: true }), stored, 'helm', policies);
  expect(gained(upgraded)).toEqual(['example.com/a', 'example.com/b']);
});

test('kubectl edit takes them away', () => {
  expect(update(controller(), repair(controller()).result, 'kubectl-edit').patch).toEqual([]);
});
