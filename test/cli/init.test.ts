import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { gate } from '../builders.ts';
import { succeed } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { listOf } from '../rehearsal/inventories.ts';
import { agent, nodePool } from '../proposal/proposals.ts';

const init = (items, ...flags) => taintkeeper(['init', '-', ...flags], { input: listOf(items) });

test('-o values names the preset, and only the fields that differ', async () => {
  const { stdout } = await init([...agent('cilium'), ...agent('istio-cni'), nodePool('a')], '-o', 'values');
  expect(parse(stdout)).toEqual({
    presets: [
      { name: 'cilium', namespace: 'kube-system' },
      { name: 'istio-cni', namespace: 'istio-system', spec: { taintNewNodes: true } },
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
  const items = [...agent('istio-cni'), nodePool(name, { startupTaints: ['example.com/a:NoSchedule'] })];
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
  const { stdout } = await init([...agent('istio-cni'), nodePool('a')], '-o', 'values');
  const input = `${stdout}# image:\n#   tag: old\n#   kubectl delete nodes --all\n`;
  const docs = ['README.md', 'docs/adopting.md'].map((file) => readFileSync(file, 'utf8')).join('');
  const scripts = [...docs.matchAll(/sed -n '(.*)' \S+ \| sh/g)];
  expect(scripts).toHaveLength(3);
  for (const [, script] of scripts)
    expect(await succeed('sed', ['-n', script], { input })).toMatch(/^ *kubectl patch nodepools.*\n?$/);
});
