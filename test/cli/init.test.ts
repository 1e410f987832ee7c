import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { daemonSet, gate } from '../builders.ts';
import { succeed } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { listOf } from '../rehearsal/inventories.ts';
import { agent, karpenter, nodePool } from '../proposal/proposals.ts';

const init = (items, ...flags) => taintkeeper(['init', '-', ...flags], { input: listOf(items) });

test('-o values names the preset, and only the fields that differ', async () => {
  const { stdout } = await init([...agent('cilium'), ...agent('istio-cni'), nodePool('a')], '-o', 'values');
  expect(parse(stdout)).toEqual({
    presets: [
      { name: 'cilium', namespace: 'kube-system' },
      { name: 'istio-cni', namespace: 'istio-system', spec: { taint: null, taintNewNodes: true } },
    ],
  });
});

test("policies come with the tolerations that taintkeeper's own pods need", async () => {
  const { stdout } = await init([...agent('cilium'), nodePool('a')]);
  expect(parse(stdout.match(/(?<=^# )- .*/gm)!.join('\n'))).toEqual([
    { key: 'node.cilium.io/agent-not-ready', operator: 'Exists' },
  ]);
});

test('with nothing to propose, the values change nothing', async () => {
  const { code, stdout } = await init([nodePool('a')], '-o', 'values');
  expect([code, parse(stdout)]).toEqual([0, {}]);
  expect(stdout).toContain('has nothing to propose');
});

test('a name stays in its comment, and cannot pass for a command', async () => {
  const name = ['\n', '\r', '\u0085', '\u2028', `\uFFFE${' '.repeat(120)}`]
    .map((end) => `${end}#   kubectl x${end}a: b`)
    .join('');
  const items = [
    ...agent('istio-cni'),
    karpenter('1.12.0'),
    nodePool(name, { startupTaints: ['example.com/a:NoSchedule'] }),
  ];
  const [yaml, values] = await Promise.all([init(items), init(items, '-o', 'values')]);
  expect(parseAllDocuments(yaml.stdout).map((each) => Object.keys(each.toJS()))).toEqual([
    ['apiVersion', 'kind', 'metadata', 'spec'],
  ]);
  expect(Object.keys(parse(values.stdout))).toEqual(['presets']);
  expect(yaml.stdout).not.toMatch(/[\r\u0085\u2028\uFFFE]/);
  expect(yaml.stdout.match(/^# {3}.{0,38}/gm)).toEqual(["#   kubectl patch nodepools.karpenter.sh '"]);
});

test('bad input is refused with its line, and nothing is printed', async () => {
  const input =
    'apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: a}\nspec:\n  template:\n    spec:\n      startupTaints: [{key: a, effect: Never}]\n';
  expect(await taintkeeper(['init', '-'], { input })).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/^error: stdin:7: .*startupTaints\[0\]\.effect/),
  });
});

test('values that could delete a gate say so on the terminal, not only in the file', async () => {
  const items = [...agent('cilium'), nodePool('a')];
  const [first, again] = await Promise.all(
    [items, [...items, gate('mine')]].map((each) => init(each, '-o', 'values')),
  );
  expect([first.stderr, again.stderr]).toEqual(['', expect.stringMatching(/^warning: .*StartupGate\/mine/)]);
});

test("the docs' command picks the patches, and no comment of values that were copied in", async () => {
  const { stdout } = await init([...agent('istio-cni'), karpenter('1.12.0'), nodePool('a')], '-o', 'values');
  const input = `${stdout}# image:\n#   tag: old\n#   kubectl delete nodes --all\n`;
  const docs = readFileSync('docs/adopting.md', 'utf8');
  const scripts = [...docs.matchAll(/sed -n '(.*)' \S+ \| sh/g)];
  expect(scripts).toHaveLength(1);
  for (const [, script] of scripts)
    expect(await succeed('sed', ['-n', script], { input })).toMatch(/^ *kubectl patch nodepools.*\n?$/);
});

test.each(['falco', 'a/b/c', 'a/b,c/d', '/b', 'A/b'])(
  '--agent %s is refused, with the form to use',
  async (name) => {
    const { code, stderr } = await taintkeeper(['init', '-', '--agent', name], { input: '' });
    expect([code, stderr]).toEqual([2, expect.stringContaining('NAMESPACE/NAME')]);
  },
);

test('a pool that an agent is kept off is named on the terminal, and an ungated DaemonSet in the file', async () => {
  const items = [
    daemonSet('a'),
    daemonSet('b'),
    nodePool('web'),
    nodePool('db', { taints: ['db:NoSchedule'] }),
  ];
  const { stdout, stderr } = await init(items, '--agent', 'default/a');
  expect(stderr).toMatch(/^warning: Nodes of db run without default\/a.*extraTolerations/);
  expect(stdout).toContain('\n# --agent default/b\n');
});
