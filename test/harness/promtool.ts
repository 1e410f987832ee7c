// Finds or installs promtool. conda-forge's Prometheus leaves it out, so it comes from Debian.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';

const CACHED = resolve(import.meta.dirname, '../../.cache/promtool');

/** Unpacks the package rather than installing it, which would need root and start a server. */
function unpack(name) {
  const cwd = `${CACHED}-${process.pid}`;
  mkdirSync(cwd, { recursive: true });
  spawnSync('apt-get', ['download', name], { cwd });
  for (const archive of readdirSync(cwd)) spawnSync('dpkg-deb', ['--extract', archive, '.'], { cwd });
  const program = join(cwd, 'usr/bin/promtool');
  if (existsSync(program)) renameSync(program, CACHED);
  rmSync(cwd, { recursive: true });
}

export function promtoolPath() {
  if (spawnSync('promtool', ['--version']).status === 0) return 'promtool';
  // Debian 12 has it in `prometheus`; later releases give it a package of its own.
  for (const name of ['promtool', 'prometheus']) if (!existsSync(CACHED)) unpack(name);
  if (!existsSync(CACHED)) {
    throw new Error(
      'Missing: promtool. Put it on the PATH. Or run `apt-get update`, and it is unpacked into .cache/.',
    );
  }
  return CACHED;
}
