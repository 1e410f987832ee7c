import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { scratchFolder, succeed } from '../harness/processes.ts';
import { PROGRAM, taintkeeper } from '../harness/program.ts';
import { agent, agentPod, at, list, node, SENSOR, sensorGate, workload } from './dumps.ts';

const folder = scratchFolder().path;
const write = (name, text) => {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
};
const audit = (args, input?) => taintkeeper(['audit', ...args], { input });
const ITEMS = [node('n1'), agent(), agentPod('n1', { ready: 30 }), workload('web', 18)];
const EXPOSED = [{ pod: 'default/web', node: 'n1', agent: SENSOR, seconds: 12, cause: 'NoGate' }];
/** Over the size that is read whole. */
const BULK = Array.from({ length: 170 }, (_, index) =>
  workload(`bulk-${index}`, 100, { metadata: { annotations: { note: 'é'.repeat(100_000) } } }),
);

test('the manual shows what the example prints', async () => {
  const { code, stdout } = await audit(['examples/dump.yaml', '--agent', 'falco/falco']);
  expect([code, stdout]).toEqual([1, expect.stringContaining('3 pods started')]);
  expect(readFileSync('docs/audit.md', 'utf8')).toContain(stdout);
});

test('with no gate and no --agent it passes, and says how to see the exposed pods', async () => {
  expect(await audit(['-'], list(ITEMS))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`taintkeeper audit - --agent ${SENSOR}\n`),
    stderr: '',
  });
});

test('JSON, YAML, several files, a repeated file and a large List give the same answer', async () => {
  const [nodes, rest] = [
    write('nodes.json', list(ITEMS.slice(0, 1))),
    write('rest.yaml', stringify(JSON.parse(list(ITEMS.slice(1))))),
  ];
  for (const files of [
    [nodes, rest],
    [rest, nodes, rest],
    [write('large.json', list([...BULK, ...ITEMS]))],
  ]) {
    const { code, stdout } = await audit([...files, '--agent', SENSOR, '-o', 'json']);
    expect([code, JSON.parse(stdout).exposed]).toEqual([1, EXPOSED]);
  }
});

const asYaml = (items) => stringify(JSON.parse(list(items)), { indentSeq: false, lineWidth: 0 });
const typed = (kind, apiVersion, items) => ({
  kind: `${kind}List`,
  apiVersion,
  items: items.filter((each) => each.kind === kind).map(({ kind: _, apiVersion: __, ...item }) => item),
});
const utf16 = (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le');
const OTHERS = ITEMS.filter(({ kind }) => kind !== 'Pod');
test.each([
  ['a large YAML List', () => [asYaml([...BULK, ...ITEMS])]],
  ['many YAML documents', () => [[...BULK, ...ITEMS].map((each) => stringify(each)).join('---\n')]],
  [
    'two indented YAML Lists',
    () => [[BULK, ITEMS].map((each) => stringify(JSON.parse(list(each)))).join('---\n')],
  ],
  [
    'YAML whose items share anchors',
    () => [stringify({ apiVersion: 'v1', kind: 'List', items: [...BULK.slice(0, 20), ...ITEMS, ...ITEMS] })],
  ],
  [
    'a PodList in YAML',
    () => [list(OTHERS), stringify(typed('Pod', 'v1', [...BULK.slice(0, 20), ...ITEMS]))],
  ],
  ['a large PodList in JSON', () => [list(OTHERS), JSON.stringify(typed('Pod', 'v1', [...BULK, ...ITEMS]))]],
  ['an empty List among the files', () => [list(ITEMS), list([])]],
  ['JSON that PowerShell saved', () => [utf16(list(ITEMS))]],
  ['YAML that PowerShell saved', () => [utf16(asYaml([...BULK.slice(0, 20), ...ITEMS]))]],
  ['big-endian UTF-16', () => [utf16(list(ITEMS)).swap16()]],
])('it reads %s', async (_, contents) => {
  const files = contents().map((content, index) => write(`part-${index}`, content));
  const { stdout, stderr } = await audit([...files, '--agent', SENSOR, '-o', 'json']);
  expect([stderr, stdout && JSON.parse(stdout).exposed]).toEqual(['', EXPOSED]);
});

test.each([
  ['a bad value', 'yesterday', 'startedAt: must be a time'],
  ['bad syntax', 'a: b', 'Nested mappings'],
])('%s far into a large YAML List is named by its line', async (_, value, cause) => {
  const text = asYaml([...BULK, ...ITEMS]).replace(`startedAt: ${at(18)}`, `startedAt: ${value}`);
  const line = text.split('\n').findIndex((each) => each.endsWith(`startedAt: ${value}`)) + 1;
  const { code, stderr } = await audit(['-'], text);
  expect([code, stderr]).toEqual([2, expect.stringMatching(`^error: stdin:${line}: .*${cause}`)]);
});

test("an owner's name cannot widen the table or act on the terminal", async () => {
  const metadata = { ownerReferences: [{ kind: '\u001B[2J\n', name: '\u001B'.repeat(99) }] };
  const { stdout } = await audit(['-', '--agent', SENSOR], list([...ITEMS, workload('x', 18, { metadata })]));
  expect(stdout.split('\n').filter((line) => line.length > 120 || line.includes('\u001B'))).toEqual([]);
});

test('it suggests no gate for a DaemonSet that has never been Ready, which would hold every node', async () => {
  const { stdout } = await audit(['-'], list([...ITEMS, agent('broken'), agentPod('n1', { of: 'broken' })]));
  expect(stdout).toContain(`taintkeeper init --agent ${SENSOR}\n`);
});

test('the printed init command runs as it is, whatever the file is called', async () => {
  const { stdout } = await audit([write("it's $(a) dump.json", list(ITEMS)), '--agent', SENSOR]);
  const command = /^ {2}taintkeeper (init .*)/m.exec(stdout)![1];
  const proposal = await succeed('sh', ['-c', `"$0" "$1" ${command}`, process.execPath, PROGRAM], {
    env: {},
  });
  expect(parse(proposal)).toMatchObject({ kind: 'StartupGate', metadata: { name: 'sensor' } });
});

test('unknown nodes are never reported as all clear', async () => {
  const { code, stdout } = await audit(
    ['-', '--agent', SENSOR],
    list([node('n1'), agent(), workload('web', 18)]),
  );
  expect([code, stdout]).toEqual([0, expect.stringContaining('but some nodes are unknown')]);
  expect(stdout).toMatch(/^default\/sensor +none +1 +1 +unknown +0 +unknown$/m);
});

test('a wait that no gate recorded is marked as an estimate', async () => {
  const input = list([node('n1'), agent(), agentPod('n1', { ready: 30 }), sensorGate()]);
  const { stdout } = await audit(['-'], input);
  expect(stdout).toMatch(/^general +1 +0 +~20s +~20s$[^]*^~ marks an estimate/m);
  expect(JSON.parse((await audit(['-', '-o', 'json'], input)).stdout).groups).toMatchObject([
    { estimated: 1, waitSeconds: { max: 20 } },
  ]);
});

test('an agent that runs on no node is not reported as all clear', async () => {
  const nowhere = agent('sensor', { spec: { nodeSelector: { pool: 'none' } } });
  const { stdout } = await audit(['-', '--agent', SENSOR], list([node('n1'), nowhere, workload('web', 18)]));
  expect(stdout).toContain(`No pod was checked, because no node runs ${SENSOR}.`);
});

test('--since takes a time or a duration, and warns if the dump is older', async () => {
  const since = (value) => audit(['-', '--agent', SENSOR, '--since', value], list(ITEMS));
  expect((await since(at(18))).code).toBe(1);
  expect((await since('36500d')).code).toBe(1);
  expect(await since(at(19))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`No pod was checked, since ${at(19)}`),
    stderr: '',
  });
  expect(await since('1h')).toMatchObject({ code: 0, stderr: expect.stringContaining('the dump ends at') });
});

test('the text fits one screen however many agents, groups and workloads there are', async () => {
  const names = (prefix) => Array.from({ length: 20 }, (_, index) => `${prefix}-${'x'.repeat(40)}-${index}`);
  const items = [
    ...names('agent').map((name) => agent(name)),
    ...names('node').flatMap((on) => [
      node(on, { labels: { agentpool: on } }),
      workload(`web-${on}`, 15, { on }),
      ...names('agent').map((of) => agentPod(on, { of, ready: 1000 })),
    ]),
    sensorGate({ agents: [{ namespace: 'default' }] }),
  ];
  const lines = (await audit(['-'], list(items))).stdout.split('\n');
  expect(lines).toContain('And 395 more rows. See -o json.');
  expect(lines.length).toBeLessThanOrEqual(40);
  expect(lines.filter(({ length }) => length > 120)).toEqual([]);
});

const without = (kind) => list(ITEMS.filter((each) => each.kind !== kind));
const byLabel = sensorGate({ agents: [{ namespaceSelector: { matchLabels: { team: 'security' } } }] });
const badTime = (items) => list(items).replace(`"startedAt": "${at(18)}"`, '"startedAt": "yesterday"');
test.each([
  ['no Nodes', [], () => without('Node'), 'the dump has no Nodes'],
  ['no Pods', [], () => without('Pod'), 'the dump has no Pods'],
  ['no DaemonSets', [], () => without('DaemonSet'), 'the dump has no DaemonSets'],
  [
    'no Namespaces for a gate that needs them',
    [],
    () => list([...ITEMS, byLabel]),
    'the dump has no Namespaces',
  ],
  ['nothing', [], () => '', 'stdin: holds no object'],
  ['a bad time', [], () => badTime(ITEMS), /^error: stdin:\d+: .*items\[3\].*startedAt: must be a time/],
  [
    'a bad time in a large List',
    [],
    () => badTime([...BULK, ...ITEMS]),
    /stdin: items\[173\].*startedAt: must be a time/,
  ],
  [
    'a large List that is cut short',
    [],
    () => list([...ITEMS, ...BULK]).slice(0, -100),
    'must be one JSON List',
  ],
  ['too much YAML in one piece', [], () => `---\n${list(BULK)}`, 'stdin:1: over 16 MiB of YAML'],
  [
    'a large YAML List that is cut short',
    [],
    () => asYaml([...BULK, ...ITEMS]).replace(/kind: List\n$/, ''),
    'kind: is required',
  ],
  [
    'JSON that is cut short',
    [],
    () => list(ITEMS).slice(0, -100),
    /^error: stdin:\d+: the JSON ends too early/,
  ],
  ['an unknown agent', ['--agent', 'falco/sensor'], () => list(ITEMS), `Did you mean ${SENSOR}?`],
  ['a --since with no unit', ['--since', '5'], () => list(ITEMS), 'such as 2h or 7d'],
  ['a --since in the future', ['--since', '2999-01-01T00:00:00Z'], () => list(ITEMS), 'in the past'],
])('%s is a mistake, and no answer is printed', async (_, args, input, cause) => {
  expect(await audit(['-', ...args], input())).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.toSatisfy((text) => (typeof cause === 'string' ? text.includes(cause) : cause.test(text))),
  });
});
