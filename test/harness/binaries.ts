// Finds or installs the programs of a real control plane.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const KUBERNETES_VERSION = process.env.K8S_VERSION ?? '1.34.3';
const TOOLS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'helm'];
const CACHE = resolve(import.meta.dirname, '../../.cache');

/** Installs packages from conda-forge into the ignored cache, once, and returns their `bin` folder. */
export function condaBin(name, packages, programs, otherwise = '') {
  const bin = join(CACHE, name, 'bin');
  const missing = () => programs.filter((program) => !existsSync(join(bin, program)));
  if (missing().length > 0) {
    console.error(`Installing ${packages.join(', ')} from conda-forge into .cache/${name}`);
    const args = ['create', '-y', '-q', '-p', join(CACHE, name), '-c', 'conda-forge', ...packages];
    spawnSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] });
  }
  if (missing().length > 0) {
    throw new Error(
      `Missing: ${missing().join(', ')}. Put micromamba on the PATH, and they are installed from conda-forge.${otherwise}`,
    );
  }
  return bin;
}

export function kubernetesTool(name) {
  const folder = process.env.K8S_BIN;
  if (folder) {
    if (!existsSync(join(folder, name))) throw new Error(`K8S_BIN is ${folder}, which has no ${name}.`);
    return resolve(folder, name);
  }
  const packages = [
    `kubernetes-server=${KUBERNETES_VERSION}`,
    `kubernetes-client=${KUBERNETES_VERSION}`,
    'etcd',
    'kubernetes-helm',
  ];
  return join(
    condaBin(`k8s-${KUBERNETES_VERSION}`, packages, TOOLS, ' Or set K8S_BIN to a folder that holds them.'),
    name,
  );
}

/** 34 for Kubernetes 1.34. */
export function kubernetesMinor() {
  const version = execFileSync(kubernetesTool('kube-apiserver'), ['--version'], { encoding: 'utf8' });
  return Number(/v1\.(\d+)/.exec(version)![1]);
}

/** Runs before the cluster tests, so that they fail once and do not all install at the same time. */
export function setup() {
  for (const tool of TOOLS) kubernetesTool(tool);
}
