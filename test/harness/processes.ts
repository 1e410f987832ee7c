import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const cleanUps = new Set<() => void>();
process.on('exit', () => [...cleanUps].toReversed().forEach((cleanUp) => cleanUp()));

/** A folder that goes when `remove` is called, or at the latest when this process ends. */
export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), 'taintkeeper-'));
  const remove = () => rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  cleanUps.add(remove);
  return { path, remove };
}

/** Starts a child that does not outlive this process. */
export function start(command, args, { input = '', keepOutput = 2 ** 26, ...options }: any = {}) {
  const child = spawn(command, args, options);
  const kill = () => child.kill('SIGKILL');
  cleanUps.add(kill);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      if (output[name].length > 2 * keepOutput) output[name] = output[name].slice(-keepOutput);
    });
  }
  child.stdin?.on('error', () => {}).end(input);
  const exited = once(child, 'close').then(([code]) => {
    cleanUps.delete(kill);
    return code;
  });
  const stop = (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  return { child, output, exited, stop };
}

export async function run(command, args, options = {}) {
  const { output, exited } = start(command, args, options);
  const code = await exited;
  return { code, ...output };
}

/** Returns the standard output, or throws with the error output. */
export async function succeed(command, args, options = {}) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} failed:\n${stderr}${stdout}`);
  return stdout;
}

/** Listens on a loopback port that the system picks. */
export async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** These lie below the ports that the system picks from, so no other test's server takes one before it is used. */
export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer());
  const ports = await Promise.all(
    servers.map((server) => until('a free port', () => listen(server, randomInt(12_000, 32_000)))),
  );
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** Retries until `check` gives something truthy, and returns that. */
export async function until(what, check, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  let failure;
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
    await sleep(50);
  }
  throw new Error(`Timed out waiting for ${what}`, { cause: failure });
}

/** Resolves with every distinct value that `read` gives over a stretch of time, for showing that nothing happens. */
export async function valuesDuring(ms, read) {
  const seen = new Map();
  for (const end = Date.now() + ms; ; await sleep(100)) {
    // However slow a read is, the last one starts after the stretch.
    const isLast = Date.now() >= end;
    const value = await read();
    seen.set(JSON.stringify(value), value);
    if (isLast) return [...seen.values()];
  }
}

/** Waits until `read` has given one value for a stretch of time. A writer that never rests makes it time out. */
export const atRest = (ms, read) =>
  until('the writes to end', async () => (await valuesDuring(ms, read)).length === 1);
