// Machines with a real kubelet and containerd. Each is a set of namespaces on one bridge, with a folder for its disk.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kubernetesTool } from '../binaries.ts';
import { API_SERVICE_ADDRESS } from '../control-plane.ts';
import { scratchFolder, start, succeed } from '../processes.ts';
import { BUSYBOX, nodeFiles } from './node-files.ts';
import { RUNTIME_PATH } from './prerequisites.ts';

const GATEWAY = '10.200.0.254';
const ip = (commands, ...flags) => succeed('ip', [...flags, '-batch', '-'], { input: commands.join('\n') });

export const shell = (script) => ['/busybox', 'sh', '-c', script];

export async function startNetwork() {
  if (process.env.ISOLATED_NETWORK !== readlinkSync('/proc/self/ns/net'))
    throw new Error('Real nodes need namespaces of their own. Run them with `npm run test:nodes`.');
  await ip([
    `address add ${API_SERVICE_ADDRESS}/32 dev lo`,
    // A bridge otherwise takes its address from a port, and changes it when that node goes.
    'link add nodes address 02:00:00:00:00:01 type bridge',
    `address add ${GATEWAY}/24 dev nodes`,
    'link set nodes up',
  ]);
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
}

/**
 * A pod spec that is Ready on a node from `setReady(name)` until that node's next boot. Its container makes the files
 * `NAME.started` and `NAME.ready` for `timeOf`.
 */
export function readyOnSignal(name) {
  return {
    terminationGracePeriodSeconds: 0,
    volumes: [{ name: 'signals', hostPath: { path: '/var/lib/signals' } }],
    containers: [
      {
        name: 'main',
        image: BUSYBOX,
        imagePullPolicy: 'Never',
        command: shell(`: >>/signals/${name}.started; exec /busybox sleep 86400`),
        volumeMounts: [{ name: 'signals', mountPath: '/signals' }],
        readinessProbe: {
          exec: { command: shell(`/busybox test -e /signals/${name} && : >>/signals/${name}.ready`) },
          periodSeconds: 1,
          timeoutSeconds: 5,
          failureThreshold: 1,
        },
      },
    ],
  };
}

/** A machine that is off. `number`, from 1 to 253, gives it its addresses. */
export function machine(name, number, { kubeconfig, imageStore, kubeletFlags }) {
  const { path: home, remove } = scratchFolder();
  const [address, podRange] = [`10.200.0.${number}`, `10.244.${number}.0/24`];
  const signals = join(home, 'lib/signals');
  for (const folder of ['lib', 'log', 'cni', 'static-pods']) mkdirSync(join(home, folder));
  for (const [file, text] of Object.entries(nodeFiles(home, podRange)))
    writeFileSync(join(home, file), text, { mode: 0o700 });
  execFileSync('cp', ['-a', imageStore, join(home, 'lib/containerd')]);
  let running;

  const setReady = (signal, ready = true) =>
    ready ? writeFileSync(join(signals, signal), '') : rmSync(join(signals, signal), { force: true });

  /** Powers on with a new boot ID, which it returns. Only the signals in `ready` are set. */
  async function boot({ ready = [] as string[] } = {}) {
    const bootId = randomUUID();
    writeFileSync(join(home, 'boot-id'), `${bootId}\n`);
    rmSync(signals, { recursive: true, force: true });
    mkdirSync(signals);
    for (const signal of ready) setReady(signal);
    await ip([
      `netns add ${name}`,
      `link add ${name} type veth peer name eth0 netns ${name}`,
      `link set ${name} master nodes up`,
      `route replace ${podRange} via ${address}`,
    ]);
    await ip(
      [
        'link set lo up',
        'link set eth0 up',
        `address add ${address}/24 dev eth0`,
        `route add default via ${GATEWAY}`,
      ],
      '-netns',
      name,
    );
    const unshare = [
      'unshare',
      '--mount',
      '--uts',
      '--ipc',
      '--pid',
      '--fork',
      '--kill-child',
      '--mount-proc',
    ];
    const kubelet = [
      kubernetesTool('kubelet'),
      '--config=kubelet.json',
      `--kubeconfig=${kubeconfig}`,
      `--node-ip=${address}`,
    ];
    const init = ['sh', join(import.meta.dirname, 'boot.sh'), name, ...kubelet, ...kubeletFlags];
    running = start('nsenter', [`--net=/run/netns/${name}`, ...unshare, ...init], {
      cwd: home,
      env: { PATH: RUNTIME_PATH },
      keepOutput: 4000,
    });
    return bootId;
  }

  async function cutPower() {
    if (!running) return;
    // The cable goes first, so that no peer hears a connection close.
    await ip([`link delete ${name}`, `netns delete ${name}`]);
    await running.stop();
    running = undefined;
  }

  return {
    name,
    boot,
    cutPower,
    setReady,
    /** When a container first made this file in the present boot. */
    timeOf: (file) => statSync(join(signals, file), { throwIfNoEntry: false })?.mtimeMs,
    async reboot(options = {}) {
      await cutPower();
      return boot(options);
    },
    addStaticPod: (pod) =>
      writeFileSync(join(home, 'static-pods', `${pod.metadata.name}.json`), JSON.stringify(pod)),
    /** The end of what containerd and the kubelet have logged. */
    console: () => running?.output.stderr ?? 'It is off.',
    async destroy() {
      await cutPower();
      remove();
    },
  };
}
