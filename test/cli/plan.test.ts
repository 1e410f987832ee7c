import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { inventoryIn } from '../../src/manifests/inventory-files.ts';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';
import { daemonSet, gate, gateTaint } from '../builders.ts';
import { EXAMPLES } from '../harness/cluster.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { scratchFolder } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { FIXTURES, listOf, nodePool, outcomesOf } from '../rehearsal/inventories.ts';

const folder = scratchFolder();
afterAll(folder.remove);
function saved(name, text) {
  writeFileSync(join(folder.path, name), text);
  return join(folder.path, name);
}
const plan = (items, ...flags) => taintkeeper(['plan', '-', ...flags], { input: listOf(items) });
const POOL = nodePool('pool', { startupTaints: [gateTaint('a')] });

test('the example prints what the manual shows', async () => {
  const { code, stdout } = await taintkeeper(['plan', join(EXAMPLES, 'plan/cluster.yaml')]);
  expect(code).toBe(1);
  const manual = readFileSync(join(EXAMPLES, '../docs/planning.md'), 'utf8');
  expect(manual).toContain(`$ taintkeeper plan examples/plan/cluster.yaml\n${stdout}\`\`\``);
});

test('--policy replaces a policy by name, and adds another', async () => {
  const policies = saved(
    'policies.yaml',
    listOf([gate('a'), gate('b', { taint: undefined, taintNewNodes: true })]),
  );
  const items = [
    POOL,
    gate('a', { agents: [{ namespace: 'none' }] }),
    daemonSet('a'),
    daemonSet('b'),
    daemonSet('c'),
  ];
  const { code, stdout } = await plan(items, '--policy', policies, '-o', 'json');
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    groups: [
      {
        name: 'pool',
        outcome: 'opens',
        gates: ['a', 'b'].map((name) => ({ name, outcome: 'opens', waitsFor: [`default/${name}`] })),
        heldBack: ['default/c'],
      },
    ],
    rolls: ['default/a', 'default/b'],
  });
});

test('a --policy that forms a cycle with what is there is refused', async () => {
  const file = saved('cycle.yaml', stringify(gate('b', { after: ['a'] })));
  const { code, stdout, stderr } = await plan([POOL, gate('a', { after: ['b'] })], '--policy', file);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(/cycle.yaml:\d+: .*forms a cycle/);
});

test('groups that go the same way share a timeline, and --group-by names them', async () => {
  const nodes = ['n0\u001B', 'n1'].map((name) => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: { team: 'ops' } },
  }));
  expect((await plan(nodes)).stdout).toMatch(/^n0\\u001b, n1: opens\n/);
  expect(outcomesOf(JSON.parse((await plan(nodes, '--group-by=team', '-o', 'json')).stdout))).toEqual({
    ops: 'opens',
  });
});

test('groups that fare alike share a column, and a timeline needs --timelines unless its group fails', async () => {
  const items = [POOL, { ...POOL, metadata: { name: 'twin' } }, gate('a'), daemonSet('a')];
  const [short, long] = await Promise.all([plan(items), plan(items, '--timelines')]);
  expect(short.stdout).toMatch(
    /^DAEMONSET +pool \+1\ndefault\/a +awaited\n\npool, twin: opens\n\nCold start/,
  );
  expect(long.stdout).toMatch(/^pool, twin: opens\n +0s +joins with/m);
});

test("a group's line names a guess and a launch loop, and only the loop fails", async () => {
  const planned = async (spec) => {
    const { code, stdout } = await plan([
      nodePool('p'),
      gate('a', { taintNewNodes: true, ...spec }),
      daemonSet('a'),
    ]);
    return [code, /^p: .*/m.exec(stdout)?.[0]];
  };
  expect(await Promise.all([planned({ taint: undefined }), planned({})])).toEqual([
    [0, 'p: opens, assuming that Karpenter is 1.13 or later'],
    [1, 'p: opens, but Karpenter would launch node after node'],
  ]);
});

test('input with no group, an empty pipe and a misspelt gate are refused', async () => {
  const results = await Promise.all([
    plan([daemonSet('a')]),
    taintkeeper(['plan', '-', join(EXAMPLES, 'plan/cluster.yaml')]),
    taintkeeper(['plan', join(FIXTURES, 'plan/misspelt-gate.yaml')]),
  ]);
  expect(results.map(({ code, stdout }) => [code, stdout])).toEqual([
    [2, ''],
    [2, ''],
    [2, ''],
  ]);
  expect(results.map(({ stderr }) => stderr)).toEqual([
    expect.stringContaining('no Node and no NodePool'),
    expect.stringContaining('stdin: holds no object'),
    expect.stringMatching(/misspelt-gate.yaml:7: .*agents\[0\].name: unknown field/),
  ]);
});

const read = (object) => inventoryIn(manifestsOf([parseManifests('in.yaml', stringify(object))]), 0);
const tolerating = (toleration) => daemonSet('a', { spec: { tolerations: [toleration] } });

test.each([
  [nodeManifest('one', { taints: [{ key: 'a', effect: 'NoSchedul' }] }), 'effect: expected one of'],
  [nodeManifest('one', { taints: [{ key: 'a ', effect: 'NoSchedule' }] }), 'key: must be a valid key'],
  [nodePool('p', { startuptaints: [] }), 'must be spelt startupTaints'],
  [nodePool('p', { startupTaints: [{ key: 'a', value: true, effect: 'NoExecute' }] }), 'put it in quotes'],
  [{ ...nodePool('p'), kind: 'Nodepool' }, 'must be spelt NodePool'],
  [{ ...nodePool('p'), apiVersion: 'karpenter.sh/v1alpha5', kind: 'Provisioner' }, 'give a NodePool'],
  [{ ...daemonSet('a'), apiVersion: 'v1' }, 'must be apps/v1'],
  [daemonSet('a', { spec: { toleration: [] } }), 'must be spelt tolerations'],
  [tolerating({ operator: 'exists' }), 'operator: expected one of'],
  [tolerating({ keys: 'a', operator: 'Exists' }), 'keys: unknown field'],
])('a typo is refused with its line: %#', (object, message) => {
  expect(() => read(object)).toThrow(new RegExp(`^in.yaml:\\d+: .*${message}`));
});

test("another project's DaemonSet or NodePool passes, as does a field of a later release", () => {
  expect(read({ ...daemonSet('a'), apiVersion: 'apps.kruise.io/v1alpha1' }).daemonSets).toEqual([]);
  expect(read({ ...nodePool('p'), apiVersion: 'hypershift.openshift.io/v1beta1' }).nodePools).toEqual([]);
  expect(read(nodePool('p', { later: 1 })).nodePools).toHaveLength(1);
});

test("a group's first line says when a gate would fail there if the pool set its taint", async () => {
  const { code, stdout } = await plan([nodeManifest('n'), gate('a')]);
  expect([code, stdout.split('\n')[0]]).toEqual([
    0,
    'n: opens, but would time out if the pool set example.com/a',
  ]);
});
