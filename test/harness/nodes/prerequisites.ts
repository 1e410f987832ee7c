// Installs what real nodes need into the ignored cache, or says what is missing.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { kubernetesTool, setup as installControlPlane } from '../binaries.ts';

export const ROOT = resolve(import.meta.dirname, '../../..');
const RELEASED_COMMIT = 'adc2524';
export const RELEASED_SOURCE = join(ROOT, '.cache', `source-${RELEASED_COMMIT}`);
/** Debian's packages are unpacked here, because installing containerd would start it on the machine. */
export const RUNTIME = join(ROOT, '.cache/container-runtime');
export const RUNTIME_PATH = `${RUNTIME}/usr/bin:${RUNTIME}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin`;
const RUNTIME_PACKAGES = ['containerd', 'runc', 'containernetworking-plugins', 'busybox-static'];
const PACKAGE_OF = {
  buildah: 'buildah',
  ip: 'iproute2',
  git: 'git',
  unshare: 'util-linux',
  setpriv: 'util-linux',
};

/** Makes a folder once. It appears only when it is whole. */
function cached(folder, otherwise, fill) {
  if (existsSync(folder)) return;
  const cwd = `${folder}.partial`;
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  try {
    fill((command, ...args) => execFileSync(command, args, { cwd, stdio: 'pipe' }), cwd);
    renameSync(cwd, folder);
  } catch (error) {
    rmSync(cwd, { recursive: true });
    throw new Error(`${otherwise}\n${error.message}`, { cause: error });
  }
}

export function installPrerequisites() {
  if (process.platform !== 'linux' || process.getuid() !== 0)
    throw new Error('Real nodes need Linux and root.');
  if (/^\/(run|var\/lib|var\/log)\//.test(ROOT))
    throw new Error('Move the checkout: real nodes get a /run, /var/lib and /var/log of their own.');
  for (const [program, name] of Object.entries(PACKAGE_OF))
    if (spawnSync(program, ['--help']).error)
      throw new Error(`Missing: ${program}. Install the package ${name}.`);
  if (spawnSync('unshare', ['--net', '--mount', '--pid', '--fork', 'true']).status !== 0)
    throw new Error('Missing: the right to make namespaces. A container must be privileged.');
  if (
    !existsSync(RELEASED_SOURCE) &&
    spawnSync('git', ['-C', ROOT, 'cat-file', '-e', RELEASED_COMMIT]).status !== 0
  ) {
    throw new Error(
      `Missing: the released commit ${RELEASED_COMMIT}, which the upgrade starts from. Use a Git clone with its history: git fetch --unshallow.`,
    );
  }

  installControlPlane();
  if (!existsSync(kubernetesTool('kubelet'))) throw new Error('Missing: kubelet, beside kube-apiserver.');
  const noRuntime = `Missing: ${RUNTIME_PACKAGES.join(', ')}. On Debian, run \`apt-get update\`, and they are unpacked into .cache/.`;
  cached(RUNTIME, noRuntime, (run, folder) => {
    run('apt-get', 'download', ...RUNTIME_PACKAGES);
    for (const archive of readdirSync(folder)) {
      run('dpkg-deb', '--extract', archive, '.');
      rmSync(join(folder, archive));
    }
  });
  cached(RELEASED_SOURCE, `Could not prepare the source of ${RELEASED_COMMIT}.`, (run, folder) => {
    run('git', '-C', ROOT, 'archive', `--output=${folder}/source.tar`, RELEASED_COMMIT);
    run('tar', '-xf', 'source.tar');
    // Its image is built with no network, so npm's cache must hold its packages too.
    run('npm', 'ci', '--ignore-scripts', '--prefer-offline', '--no-audit');
    run('rm', '-r', 'source.tar', 'node_modules');
  });
}
