// Starts contenders, and reads their use of the machine from Linux's /proc.
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePorts, scratchFolder, start, until } from '../test/harness/processes.ts';
import { PROGRAM } from '../test/harness/program.ts';

/** Logs go to a file, so that they cost what writing them costs and nothing reads them meanwhile. */
export function launch(command, args, env = {}) {
  const folder = scratchFolder();
  const log = openSync(join(folder.path, 'log'), 'w');
  const { child, stop } = start(command, args, {
    stdio: ['ignore', log, log],
    env: { KUBECONFIG: '/dev/null', HOME: folder.path, ...env },
  });
  closeSync(log);
  const proc = `/proc/${child.pid}`;
  const mebibytes = (field) =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`${proc}/status`, 'utf8'))![1]) / 1024;
  return {
    child,
    log: () => readFileSync(join(folder.path, 'log'), 'utf8'),
    rss: () => mebibytes('VmRSS'),
    peakRss: () => mebibytes('VmHWM'),
    cpuMs: () =>
      readdirSync(`${proc}/task`).reduce(
        (sum, task) => sum + Number.parseInt(readFileSync(`${proc}/task/${task}/schedstat`, 'utf8')) / 1e6,
        0,
      ),
    stop: (signal?) => stop(signal).then(folder.remove),
  };
}

const DOCKERFILE = readFileSync('Dockerfile', 'utf8');
export const IMAGE_ENV = Object.fromEntries(
  [...DOCKERFILE.matchAll(/^ENV (\w+)=(.*)/gm)].map((each) => each.slice(1)),
);

/** What the image passes to `node`, unless BENCH_NODE_FLAGS replaces it: `--cpu-prof` gives a profile. */
export const NODE_FLAGS =
  process.env.BENCH_NODE_FLAGS?.split(' ').filter(Boolean) ??
  JSON.parse(/^ENTRYPOINT (.*)/m.exec(DOCKERFILE)![1]!).slice(1, -1);

/** `serve` with its default logging and metrics. */
export async function launchTaintkeeper(args, env = {}, httpsPort?, program = PROGRAM) {
  const [port, metricsPort] = await freePorts(2);
  const flags = [
    '--host=127.0.0.1',
    `--port=${httpsPort ?? port}`,
    `--metrics-port=${metricsPort}`,
    '--shutdown-delay=0s',
  ];
  const served = launch(process.execPath, [...NODE_FLAGS, program, 'serve', ...args, ...flags], {
    ...IMAGE_ENV,
    ...env,
  });
  const get = async (path) => (await fetch(`http://127.0.0.1:${metricsPort}${path}`)).text();
  await until('taintkeeper', async () => (await get('/readyz')) === 'ok\n');
  return {
    ...served,
    port,
    path: '/mutate',
    metric: async (pattern) => sumOf(await get('/metrics'), pattern),
    stop: () => served.stop('SIGTERM'),
  };
}

export function sumOf(metrics, pattern) {
  return metrics
    .split('\n')
    .filter((line) => pattern.test(line))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
