// The worst time and memory that reviews and policies under the limits can cause.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { parsePolicy } from '../src/policy/parse.ts';
import { compilePolicies } from '../src/policy/policy-set.ts';
import { AS_KUBELET, MISTYPED, OBJECTS, POLICIES, SPECS, times } from '../test/admission/large-objects.ts';
import { pod, review, rule, term } from '../test/builders.ts';
import { send } from '../test/harness/program.ts';
import { prepareContenders } from './contenders.ts';
import { report } from './figures.ts';

const BODY_LIMIT = 7 * 2 ** 20;
const bodyOf = (object) => JSON.stringify(review(object, AS_KUBELET));

/** Sizes on both sides of each limit. */
function* bodies() {
  for (const [name, make] of Object.entries<any>({ ...OBJECTS, ...MISTYPED })) {
    for (const n of [9000, 80_000, 240_000, 490_000]) {
      const body = bodyOf(make(n));
      if (body.length > BODY_LIMIT) break;
      yield { name: `${n} of ${name}`, body };
    }
  }
}

async function costOf(server, ca, body) {
  const [started, before] = [performance.now(), server.cpuMs()];
  const { status, text } = await send(server.port, { ca, body });
  if (status !== 200) throw new Error(`status ${status}: ${text}`);
  return { ms: performance.now() - started, cpu: server.cpuMs() - before };
}

async function slowestReviews(server, ca) {
  const results: any[] = [];
  for (const { name, body } of bodies()) results.push({ name, ...(await costOf(server, ca, body)) });
  for (const { name, cpu } of results.toSorted((a, b) => b.cpu - a.cpu).slice(0, 5))
    report(`CPU ms for ${name}`, [cpu]);
  report('Slowest review, ms', [Math.max(...results.map(({ ms }) => ms))]);
}

async function flood(server, ca, { name, ...options }: any) {
  const workerData = { port: server.port, ca, ...options };
  const worker = new Worker(new URL('peers/flood.mjs', import.meta.url), { workerData, execArgv: [] });
  const sent = once(worker, 'message').then(() => true);
  const waits: { ms: number; cpu: number }[] = [];
  do waits.push(await costOf(server, ca, bodyOf(pod('small'))));
  while (!(await Promise.race([sent, sleep(50, false)])));
  await worker.terminate();
  report(`Slowest small review among 100 ${name}, ms`, [Math.max(...waits.map(({ ms }) => ms))]);
  report('  Most CPU ms that the server spent during one', [Math.max(...waits.map(({ cpu }) => cpu))]);
}

function slowestPolicy() {
  const loads: number[] = [];
  for (const pattern of ['a', '[a-z]{900}', '(ab|cd){0,500}', '(?i)\\p{Ll}', '(?i)[B-\\x{1E942}]']) {
    for (const [rules, values] of [
      [1, 4],
      [1, 15],
      [1, 50],
      [1, 90],
      [17, 256],
      [32, 256],
    ]) {
      const patterns = times(values, () => pattern);
      const [entry] = rule('r', [], { matchFeatures: [term('f', 'e', 'InRegexp', ...patterns)] }).spec.rules;
      const spec = { rules: times(rules, (i) => ({ ...entry, name: `r${i}` })) };
      const before = process.cpuUsage();
      compilePolicies([parsePolicy('NodeTaintRule', 'r', spec)]);
      const { user, system } = process.cpuUsage(before);
      loads.push((user + system) / 1000);
    }
  }
  report('Slowest policy to load or refuse, CPU ms', [Math.max(...loads)]);
}

export async function limits() {
  const { ca, write, taintkeeper } = await prepareContenders();
  const source = { ...SPECS['keys and terms'](30, 'source'), ...SPECS.tolerations(2, 'source') };
  const server = await taintkeeper(
    '--request-timeout=1m',
    `--policy=${write('limits.json', { apiVersion: 'v1', kind: 'List', items: POLICIES })}`,
    `--operator-pod=${write('source.json', pod('source', { spec: source }))}`,
  );
  const filled = bodyOf(pod('large', { metadata: { annotations: { filler: 'x'.repeat(6.4 * 2 ** 20) } } }));
  await flood(server, ca, { name: 'of 6.4 MiB', body: filled });
  await flood(server, ca, { name: 'that stall', body: filled, stalls: true });
  await flood(server, ca, { name: 'chunked that stall', body: filled, stalls: true, isChunked: true });
  report('Peak memory so far, MiB', [server.peakRss()]);
  await flood(server, ca, { name: 'intricate ones', body: bodyOf(OBJECTS['unknown fields'](240_000)) });
  await flood(server, ca, { name: 'of 490,000 labels', body: bodyOf(OBJECTS.labels(490_000)) });
  await flood(server, ca, {
    name: 'intricate, of 120 KB',
    body: bodyOf(OBJECTS['empty tolerations'](40_000)),
  });
  await flood(server, ca, { name: 'intricate, of 15 KB', body: bodyOf(OBJECTS['empty tolerations'](5000)) });
  await slowestReviews(server, ca);
  report('Peak memory, MiB', [server.peakRss()]);
  await server.stop();
  slowestPolicy();
}
