// The commands on large input, from starting the program until it has printed and exited.
import { equal } from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { DATADOG_AGENT, DATADOG_TOLERATION, pod } from '../test/builders.ts';
import { scratchFolder } from '../test/harness/processes.ts';
import { taintkeeper } from '../test/harness/program.ts';
import { interleave, ratios, report, ROUNDS } from './figures.ts';
import { startFleet } from './fleet.ts';
import { benchNode } from './objects.ts';

const COMMAND_ROUNDS = Math.min(ROUNDS, 3);
const FLEET = 5000;
const NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, 'peers/usage.cjs'))}`;

const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });
const agents = (count) => range(count, (index) => pod(`agent-${index}`, { labels: DATADOG_AGENT }));
const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });
const configMap = (count, line) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: large\ndata:\n${range(count, line).join('')}`;
const column = (results, figure) => results.map((each) => each[figure]);

export async function timed(work) {
  const started = performance.now();
  return { result: await work(), seconds: (performance.now() - started) / 1000 };
}

export async function measure(args, check) {
  const { result, seconds } = await timed(() => taintkeeper(args, { env: { NODE_OPTIONS } }));
  if (!result.stdout) throw new Error(result.stderr);
  check(result.stdout);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(result.stderr.split('\n').at(-1));
  return { seconds, cpu: (userCPUTime + systemCPUTime) / 1e6, peak: maxRSS / 1024 };
}

export function reportUsage(name, results) {
  report(`${name}: s`, column(results, 'seconds'), 2);
  report(`${name}: CPU s`, column(results, 'cpu'), 2);
  report(`${name}: peak MiB`, column(results, 'peak'));
}

async function simulate(write) {
  const text = JSON.stringify(list(range(2000, (index) => benchNode(`node-${index}`, []))), undefined, 4);
  const args = ['simulate', write('nodes.json', text), '-o', 'json'];
  const check = (output) => equal(JSON.parse(output).groups[0].nodeCount, 2000);
  const { only } = await interleave(['only'], () => measure(args, check), COMMAND_ROUNDS);
  reportUsage(`simulate, 2,000 nodes in ${Math.round(text.length / 1e6)} MB of JSON`, only);
}

/** Each at its size, and at a quarter of it. Pods are patched, and a ConfigMap passes through. */
const SHAPES = {
  keys: { size: 40_000, make: (n) => configMap(n, (i) => `  key-${i}: value-${i}\n`) },
  aliases: { size: 20_000, make: (n) => configMap(n, (i) => `  a${i}: &v${i} x\n  b${i}: *v${i}\n`) },
  'pods in a List': { size: 2000, make: (n) => yaml(list(agents(n))), output: 'yaml' },
  'documents, -o diff': { size: 2000, make: (n) => agents(n).map(yaml).join('---\n'), output: 'diff' },
};

async function mutate(write) {
  for (const [name, { size, make, output }] of Object.entries<any>(SHAPES)) {
    const sizes = [size / 4, size];
    const texts = Object.fromEntries(sizes.map((n) => [n, make(n)]));
    const run = (n) =>
      measure(['mutate', write('input.yaml', texts[n]), '-o', output ?? 'yaml'], (printed) =>
        output ? equal(printed.split(DATADOG_TOLERATION.key).length - 1, n) : equal(printed, texts[n]),
      );
    const results = await interleave(sizes, run, COMMAND_ROUNDS);
    const [small, large] = sizes.map((n) => column(results[n], 'seconds'));
    report(`mutate, ${size} ${name}: s`, large, 2);
    report(`mutate, ${size} ${name}: time / time for a quarter`, ratios(large, small), 2);
  }
}

async function againstKubectl() {
  const fleet = await startFleet();
  await fleet.growTo(FLEET);
  const command = (name, check) => () =>
    measure([name, '--kubeconfig', fleet.kubeconfig, '-o', 'json'], (output) => check(JSON.parse(output)));
  const kinds = 'nodes,pods,daemonsets,namespaces,startupgates';
  const contenders = {
    status: command('status', ({ gates }) =>
      equal(gates.find(({ name }) => name === 'agents').waiting, FLEET),
    ),
    doctor: command('doctor', ({ passed }) => equal(passed.includes('agents'), true)),
    kubectl: async () => {
      const { result, seconds } = await timed(() => fleet.kubectl(['get', kinds, '--all-namespaces']));
      equal(result.match(/node\/node-/g).length, FLEET);
      return { seconds };
    },
  };
  const results = await interleave(Object.keys(contenders), (name) => contenders[name](), COMMAND_ROUNDS);
  const listing = column(results.kubectl, 'seconds');
  report('kubectl get, 5,000 nodes and their pods: s', listing, 2);
  for (const name of ['status', 'doctor']) {
    reportUsage(name, results[name]);
    report(`${name} / kubectl`, ratios(column(results[name], 'seconds'), listing), 2);
  }
  await fleet.stop();
}

export async function commands() {
  const folder = scratchFolder();
  const write = (name, text) => {
    writeFileSync(join(folder.path, name), text);
    return join(folder.path, name);
  };
  await simulate(write);
  await mutate(write);
  folder.remove();
  await againstKubectl();
}
