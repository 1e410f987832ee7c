import { expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { trimNode } from '../../src/state/trim-node.ts';
import { Budgets } from '../../src/taints/budgets.ts';
import { remediation, rule } from '../builders.ts';
import { newScene } from './scene.ts';

const RULE = 'NodeTaintRule/r';

test('a write counts while in flight, and for a while longer if it got no answer', () => {
  const budgets = new Budgets(0);
  for (const node of ['refused', 'unanswered']) budgets.reserve(node, [RULE]);
  expect(budgets.usedBy(RULE, 0).size).toBe(2);
  budgets.doubt('unanswered', [RULE], 0);
  for (const node of ['refused', 'unanswered']) budgets.release(node);
  expect([[...budgets.usedBy(RULE, 1000)], [...budgets.usedBy(RULE, 60_000)]]).toEqual([['unanswered'], []]);
});

test('the slot of a deleted node rests too', () => {
  const scene = newScene(rule('r', ['bad:NoExecute']));
  scene.addNode('n', [], { r: '' });
  const node = trimNode(scene.settle().nodes.n);
  const budgets = new Budgets(5000);
  budgets.observe(undefined, node, 0);
  budgets.observe(node, undefined, 1000);
  expect([budgets.usedBy(RULE, 5999).size, budgets.usedBy(RULE, 6000).size]).toEqual([1, 0]);
});

test.each([undefined, '{'])('taints whose record has become %s still use the budget', (text) => {
  const scene = newScene(rule('bad', ['bad:NoExecute'], { maxNoExecuteNodes: 1 }));
  scene.settings.maxRemediations = 1;
  const nodes = ['a', 'b'].map((name) => scene.addNode(name, [], { bad: '' }));
  scene.policies.push(...['a', 'b'].map((name) => scene.pinned(remediation(name))));
  expect(scene.settle().taints('a')).toHaveLength(2);
  nodes[0].metadata.annotations[RECORD_ANNOTATION] = text;
  expect(scene.settle().settle(3600).taints('b')).toEqual([]);
});
