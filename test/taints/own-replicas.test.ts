import { expect, test } from 'vitest';
import { Budgets } from '../../src/taints/budgets.ts';
import { remediation, rule } from '../builders.ts';
import { newScene } from './scene.ts';

const replica = (node, isReady = true, spec = {}) => ({
  namespace: 'tk',
  name: `on-${node}`,
  node,
  isReady,
  spec,
});

function emptying(...replicas) {
  const scene = newScene(rule('bad', ['bad:NoExecute'], { maxNoExecuteNodes: '100%' }));
  for (const name of ['n', 'other']) scene.addNode(name, [], { bad: '' });
  return Object.assign(scene, { replicas });
}

test('a rule that matches every node leaves one replica', () => {
  const scene = emptying(replica('n'), replica('other')).settle();
  expect([scene.taints('n'), scene.taints('other'), scene.states('other')]).toEqual([
    ['bad:NoExecute'],
    [],
    ['matched', 'last-replica'],
  ]);
});

test('two writes in flight cannot take both replicas', () => {
  const scene = emptying(replica('n'), replica('other'));
  const budgets = new Budgets(0);
  budgets.reserve('n', scene.plan('n', { budgets }).slotsTaken);
  expect(scene.plan('other', { budgets }).isChange).toBe(false);
});

test('a successor counts once it is Ready, and a replica that tolerates the taint is in no danger', () => {
  expect(emptying(replica('n'), replica('other', false)).plan('n').isChange).toBe(false);
  expect(emptying(replica('n', true, { tolerations: [{ operator: 'Exists' }] })).plan('n').isChange).toBe(
    true,
  );
});

test('a remediation that is held back does not keep its slot from the next', () => {
  const scene = emptying(replica('n'));
  scene.settings.maxRemediations = 1;
  scene.policies = ['n', 'other'].map((name) => scene.pinned(remediation(name)));
  expect([scene.settle().taints('n'), scene.taints('other')]).toEqual([
    [],
    ['taintkeeper.dev/remediation:NoExecute'],
  ]);
});
