// Builds a Dockerfile with buildah, as root, on a stand-in base: this machine's own Node.js and shell.
import { chmodSync, cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { scratchFolder, succeed } from './processes.ts';

async function writeStandInBase(root) {
  const copy = (from, to = from) => cpSync(realpathSync(from), root + to, { recursive: true });
  for (const [from, to] of [[process.execPath, '/usr/local/bin/node'], ['/bin/sh'], ['/usr/bin/env']]) {
    copy(from, to);
    for (const [library] of (await succeed('ldd', [from])).matchAll(/\/\S+/g)) copy(library);
  }
  const npm = realpathSync((await succeed('sh', ['-c', 'command -v npm'])).trim());
  copy(dirname(dirname(npm)), '/usr/local/lib/npm');
  symlinkSync('../lib/npm/bin/npm-cli.js', `${root}/usr/local/bin/npm`);
  mkdirSync(`${root}/tmp`);
  chmodSync(`${root}/tmp`, 0o1777);
}

export async function imageBuilder() {
  const { path, remove } = scratchFolder();
  chmodSync(path, 0o755);
  const storage = ['--storage-driver=vfs', `--root=${path}/storage`, `--runroot=${path}/run`];
  // Otherwise buildah leaves a lock file in /etc/cni.
  writeFileSync(`${path}/containers.conf`, `[network]\nnetwork_config_dir = "${path}/networks"\n`);
  const env = {
    PATH: process.env.PATH,
    TMPDIR: path,
    CONTAINERS_CONF: `${path}/containers.conf`,
    BUILDAH_ISOLATION: 'chroot',
  };
  const buildah = async (...args) => (await succeed('buildah', [...storage, ...args], { env })).trim();

  /** An image of nothing but the files that `fill` puts in the folder it is given. */
  async function fromScratch(name, instructions, fill) {
    mkdirSync(`${path}/${name}/root`, { recursive: true });
    await fill(`${path}/${name}/root`);
    writeFileSync(`${path}/${name}/Dockerfile`, `FROM scratch\nCOPY root /\n${instructions}\n`);
    await buildah('build', '-t', name, `${path}/${name}`);
  }

  // The build installs from the cache that `npm ci` filled, so it needs no network.
  const cache = (await succeed('npm', ['config', 'get', 'cache'])).trim();
  const registry = (await succeed('npm', ['config', 'get', 'registry'])).trim();
  const variables = `PATH=/usr/local/bin:/usr/bin:/bin npm_config_cache=/cache npm_config_offline=true npm_config_registry=${registry}`;
  await fromScratch('stand-in', `ENV ${variables}`, writeStandInBase);
  const build = (context, tag) =>
    buildah(
      'build',
      '--pull-never',
      `--volume=${cache}:/cache`,
      '--build-arg=BASE_IMAGE=stand-in',
      '-t',
      tag,
      context,
    );

  return { buildah, storage, env, build, fromScratch, remove };
}
