// Runs a command in namespaces of its own: a network with no way out, read-only cgroups, and scratch files in memory.
// However the command or this process ends, the kernel ends every process in them and frees the rest.
import { spawnSync } from 'node:child_process';
import { installPrerequisites } from './prerequisites.ts';

const INSIDE = `
for cgroup in $(findmnt --list --noheadings --output TARGET --types cgroup,cgroup2); do
  mount -o remount,bind,ro "$cgroup"
done
mount -t tmpfs tmpfs /run
mkdir /run/scratch
# buildah keeps a cache there, whatever storage it is given.
mount -t tmpfs tmpfs /var/lib
ip link set lo up
TMPDIR=/run/scratch ISOLATED_NETWORK=$(readlink /proc/self/ns/net) "$@"
`;

try {
  installPrerequisites();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
const unshare = ['unshare', '--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
const command = ['--pdeathsig=KILL', ...unshare, 'sh', '-ec', INSIDE, 'sh', ...process.argv.slice(2)];
process.exit(spawnSync('setpriv', command, { stdio: 'inherit' }).status ?? 1);
