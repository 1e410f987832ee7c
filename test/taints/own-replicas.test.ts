import { describe, expect, test } from 'vitest';
import { replicasOf } from '../../src/policy/placement.ts';
import { Budgets } from '../../src/taints/budgets.ts';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { pod, remediation, rule } from '../builders.ts';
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

describe('NoSchedule', () => {
  const ALL = 'all:NoSchedule';
  function covering(names, spec = {}) {
    const scene = Object.assign(newScene(rule('all', [ALL])), { replicas: [replica('a', true, spec)] });
    for (const name of names) scene.addNode(name, [], { all: '', name });
    return scene;
  }
  const untainted = (scene) =>
    Object.keys(scene.settle().nodes).filter((name) => scene.taints(name).length === 0);

  test('a rule that matches every node leaves one, and names the toleration that frees it', () => {
    const scene = covering(['a', 'b', 'c']);
    expect(untainted(scene)).toEqual(['c']);
    expect(summarize(scene.snapshot()).nodes[0].findings).toMatchObject([
      { reason: 'LastReplica', message: expect.stringContaining('{"key":"all","operator":"Exists"') },
    ]);
    scene.replicas = [replica('a', true, { tolerations: [{ key: 'all', operator: 'Exists' }] })];
    expect(untainted(scene)).toEqual([]);
  });

  test.each(['NoSchedule', 'NoExecute'])(
    'so do two rules that cover every node together, one with %s',
    (effect) => {
      const scene = covering(['a']);
      scene.policies.push(rule('rest', [`rest:${effect}`]));
      scene.addNode('b', [], { rest: '' });
      expect(untainted(scene)).toEqual(['b']);
    },
  );

  test('16 writes in flight leave one', () => {
    const scene = covering(Array.from({ length: 16 }, (_, index) => `n${index}`));
    const { budgets } = scene.view();
    const written = Object.keys(scene.nodes).filter((name) => {
      const plan = scene.plan(name, { budgets });
      budgets.reserve(name, plan.slotsTaken);
      return plan.isChange;
    });
    expect(written).toHaveLength(15);
  });

  test("the node that is left fits the replicas' selector", () => {
    expect(untainted(covering(['a', 'b', 'c'], { nodeSelector: { name: 'b' } }))).toEqual(['b']);
  });

  test('a node that is cordoned or not Ready is not the one that is left', () => {
    const scene = covering(['a', 'b', 'c']).report('False', '', 'b');
    expect(untainted(scene.setTaints(['node.kubernetes.io/unschedulable:NoSchedule'], 'c'))).toEqual(['a']);
  });

  test('the node that is left stays so while it is not Ready, and under a new leader', () => {
    const scene = covering(['a', 'b']).settle();
    expect(untainted(scene.report('Unknown', '', 'b').changeLeader())).toEqual(['b']);
  });

  test.each([[[]], [undefined]])("while the list of replicas is %j, the leader's own pod counts", (list) => {
    expect(covering(['a']).plan('a', { replicas: () => list, ownSpec: {} }).isChange).toBe(false);
  });

  test('when that node is deleted no taint is removed, the rule says so, and the next to join is left', () => {
    const scene = covering(['a', 'b']).settle();
    delete scene.nodes.b;
    expect(untainted(scene)).toEqual([]);
    expect(summarize(scene.snapshot()).findings).toMatchObject([{ reason: 'LastReplica' }]);
    scene.addNode('c', ['node.kubernetes.io/not-ready:NoSchedule'], { all: '' });
    expect(scene.settle().taints('c')).not.toContain(ALL);
  });

  test("the leader's count of usable nodes follows their changes", () => {
    const scene = covering(['a', 'b']);
    const { budgets } = scene.view();
    const before = scene.node('b');
    expect(scene.plan('a', { budgets }).isChange).toBe(true);
    budgets.observe(before, undefined, scene.now);
    expect(scene.plan('a', { budgets }).isChange).toBe(false);
    budgets.observe(undefined, before, scene.now);
    expect(scene.plan('a', { budgets }).isChange).toBe(true);
  });
});

test('in an upgrade, the replicas of both versions count', () => {
  const release = { 'app.kubernetes.io/name': 'taintkeeper', 'app.kubernetes.io/instance': 'tk' };
  const own = pod('new', { labels: { ...release, 'app.kubernetes.io/version': '0.2.0' } });
  expect(replicasOf(own)?.podSelector).toEqual({ matchLabels: release });
});
