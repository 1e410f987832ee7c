// Reviews a second, and memory, under wrk.
import { deepStrictEqual } from 'node:assert';
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { DATADOG_TOLERATION, review } from '../test/builders.ts';
import { condaBin } from '../test/harness/binaries.ts';
import { succeed, until } from '../test/harness/processes.ts';
import { patchOf, send } from '../test/harness/program.ts';
import { prepareContenders } from './contenders.ts';
import { interleave, median, ratios, report, ROUNDS } from './figures.ts';
import { benchPod, INHERITED } from './objects.ts';

/** Checks the server's answer, and returns a function that puts it under load for some seconds. */
async function loadFor({ ca, write }, server, size = 1) {
  const sent = benchPod('shop', size);
  const body = JSON.stringify(
    review(sent, { userInfo: { username: 'system:serviceaccount:kube-system:replicaset-controller' } }),
  );
  const answer = await until('an answer', async () => {
    const response = await send(server.port, { path: server.path, ca, body });
    return response.status === 200 && response;
  }).catch((error) => Promise.reject(new Error(server.log(), { cause: error })));
  const change = { nodeSelector: INHERITED, tolerations: [...sent.spec.tolerations, DATADOG_TOLERATION] };
  const { spec } = jsonPatch.applyPatch(sent, patchOf(answer), true, false).newDocument;
  deepStrictEqual(
    [JSON.parse(answer.text).response.allowed, spec],
    [true, { ...sent.spec, ...(!server.patchesNothing && change) }],
  );

  const script = write(
    `post-${size}.lua`,
    `wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\nwrk.body = [==[${body}]==]\n`,
  );
  const wrk = join(condaBin('wrk', ['wrk'], ['wrk']), 'wrk');
  return async (seconds) => {
    const output = await succeed(wrk, [
      '-t1',
      '-c16',
      `-d${seconds}s`,
      '-s',
      script,
      `https://127.0.0.1:${server.port}${server.path}`,
    ]);
    if (/Non-2xx|Socket errors/.test(output)) throw new Error(`Some requests failed:\n${output}`);
    return {
      rate: Number(/Requests\/sec:\s*(\S+)/.exec(output)![1]),
      count: Number(/(\d+) requests in/.exec(output)![1]),
      bytes: body.length,
    };
  };
}

/** A count, since V8 optimises a function after so many calls, however slow the machine. */
const WARM_UP_REVIEWS = 40_000;
const TURNS = 7;

/** Two builds differ by less than the machine's noise, so turns are short, and each round has new processes. */
async function againstBaseline(contenders, checkout) {
  const rounds: any[] = [];
  while (rounds.length < ROUNDS) {
    const servers = {
      baseline: await contenders.builtIn(checkout),
      taintkeeper: await contenders.taintkeeper(),
    };
    const loads = {};
    for (const [name, server] of Object.entries(servers)) {
      loads[name] = await loadFor(contenders, server);
      for (let sent = 0; sent < WARM_UP_REVIEWS;) sent += (await loads[name](2)).count;
    }
    const takeTurn = async (name) => {
      const before = servers[name].cpuMs();
      const { rate, count } = await loads[name](1);
      return { rate, cpu: (1000 * (servers[name].cpuMs() - before)) / count };
    };
    rounds.push(await interleave(Object.keys(servers), takeTurn, TURNS));
    for (const server of Object.values(servers)) await server.stop();
  }
  for (const [figure, label] of Object.entries({ rate: 'reviews a second', cpu: 'µs of CPU for a review' })) {
    const of = (turns) => turns.map((turn) => turn[figure]);
    for (const name of ['baseline', 'taintkeeper'])
      report(
        `${name}: ${label}`,
        rounds.map((round) => median(of(round[name]))),
      );
    const shares = rounds.map(({ taintkeeper, baseline }) => median(ratios(of(taintkeeper), of(baseline))));
    report(`taintkeeper / baseline: ${label}`, shares, 2);
  }
}

/** BENCH_BASELINE names a built checkout of another commit, which then takes the place of the peers. */
export async function reviews() {
  const contenders = await prepareContenders();
  const checkout = process.env.BENCH_BASELINE;
  await (checkout ? againstBaseline(contenders, checkout) : againstPeers(contenders));
}

async function againstPeers(contenders) {
  const servers = {
    'bare node:https': await contenders.bare(),
    'bare node:https, batched': await contenders.bare('batched'),
    taintkeeper: await contenders.taintkeeper(),
    'taintkeeper, 1,000 policies': await contenders.withManyPolicies(),
    'taintkeeper, ten times the size': await contenders.taintkeeper(),
    OPA: contenders.opa(),
    Pepr: await contenders.pepr(),
  };
  const loads = {};
  for (const [name, server] of Object.entries(servers)) {
    loads[name] = await loadFor(contenders, server, name.endsWith('size') ? 10 : 1);
    console.log(`${name}: answers rightly to ${(await loads[name](3)).bytes} bytes`);
  }
  const rates = await interleave(Object.keys(servers), async (name) => (await loads[name](5)).rate);
  for (const name in servers) report(`${name}: reviews a second`, rates[name]);
  for (const name of ['bare node:https', 'bare node:https, batched', 'OPA', 'Pepr'])
    report(`taintkeeper / ${name}`, ratios(rates.taintkeeper, rates[name]), 2);
  report('1,000 policies / two', ratios(rates['taintkeeper, 1,000 policies'], rates.taintkeeper), 2);
  report(
    'time for ten times the size / time',
    ratios(rates.taintkeeper, rates['taintkeeper, ten times the size']),
    2,
  );
  for (const [name, server] of Object.entries(servers)) {
    report(`${name}: peak MiB`, [server.peakRss()]);
    await server.stop();
  }
}

export async function memory() {
  const contenders = await prepareContenders();
  const server = await contenders.taintkeeper();
  const load = await loadFor(contenders, server);
  const samples: number[] = [];
  let total = 0;
  while (total < 1_000_000) {
    total += (await load(5)).count;
    samples.push(server.rss());
  }
  const third = Math.ceil(samples.length / 3);
  report('reviews', [total]);
  report('MiB in the first third', samples.slice(0, third));
  report('MiB in the last third', samples.slice(-third));
  report('peak MiB', [server.peakRss()]);
  await server.stop();
}
