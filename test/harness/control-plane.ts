// etcd, the API server, the controller manager and the scheduler, on loopback. There is no kubelet.
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { issueCa, issueServing } from '../../src/tls/issue.ts';
import { kubernetesTool } from './binaries.ts';
import { freePorts, scratchFolder, start, succeed, until } from './processes.ts';
import { egressConfiguration, startServiceProxy } from './service-proxy.ts';

const DAY_MS = 86_400_000;
export const API_SERVICE_ADDRESS = '10.96.0.1';

/**
 * `controllers: false` leaves out the controller manager and scheduler; `proxy: false` the Service proxy.
 * `realNodes` names the nodes of real kubelets. Their health is monitored, and the API server takes its Service's address.
 */
export async function startControlPlane({
  controllers = true,
  proxy = true,
  apiServerFlags = [] as string[],
  realNodes = [] as string[],
} = {}) {
  const folder = scratchFolder();
  const write = (name, content) => {
    const file = join(folder.path, name);
    writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o600 });
    return file;
  };
  const [etcdPort, peerPort, freePort] = await freePorts(3);
  const real = realNodes.length > 0;
  const [address, port] = real ? [API_SERVICE_ADDRESS, 443] : ['127.0.0.1', freePort];
  const ca = await issueCa(Date.now(), 30 * DAY_MS);
  const serving = await issueServing(ca, [address], Date.now(), 30 * DAY_MS);
  const caFile = write('ca.crt', ca.cert);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const accountKey = write('sa.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const adminToken = randomBytes(16).toString('hex');
  const kubeletToken = randomBytes(16).toString('hex');
  const tokens = [
    `${adminToken},admin,admin,system:masters`,
    ...['gated', ...realNodes].map(
      (name) => `${kubeletToken}-${name},system:node:${name},${name},system:nodes`,
    ),
  ].join('\n');

  let kubeconfigs = 0;
  const kubeconfigFor = (token, serverPort = port) =>
    write(`kubeconfig-${kubeconfigs++}`, {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'local',
      clusters: [
        {
          name: 'local',
          cluster: { server: `https://${address}:${serverPort}`, 'certificate-authority': caFile },
        },
      ],
      users: [{ name: 'local', user: { token } }],
      contexts: [{ name: 'local', context: { cluster: 'local', user: 'local' } }],
    });
  const kubeconfig = kubeconfigFor(adminToken);
  const api: any = clusterFromFiles([kubeconfig]).client;

  const children: ReturnType<typeof start>[] = [];
  const launch = (name, args) => {
    const child = start(kubernetesTool(name), args, { cwd: folder.path, env: {}, keepOutput: 4000 });
    children.push(child);
    return child;
  };
  const socketPath = join(folder.path, 'services.sock');
  const services = startServiceProxy(socketPath);
  const stop = async () => {
    services.close();
    await Promise.all(children.map((child) => child.stop()));
    folder.remove();
  };
  const waitFor = (path) =>
    until(path, () => api.get(path), 120_000).catch(async (error) => {
      await stop();
      throw new Error(
        `The control plane did not start:\n${children.map(({ output }) => output.stderr).join('\n')}`,
        { cause: error },
      );
    });

  const etcd = `http://127.0.0.1:${etcdPort}`;
  const startEtcd = (data) =>
    launch('etcd', [
      `--data-dir=${data}`,
      '--unsafe-no-fsync',
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
    ]);
  let etcdServer = startEtcd('etcd');
  const flags = [
    `--etcd-servers=${etcd}`,
    `--bind-address=${address}`,
    `--advertise-address=${address}`,
    `--secure-port=${port}`,
    '--endpoint-reconciler-type=none',
    `--tls-cert-file=${write('tls.crt', serving.cert)}`,
    `--tls-private-key-file=${write('tls.key', serving.key)}`,
    `--token-auth-file=${write('tokens.csv', tokens)}`,
    '--authorization-mode=Node,RBAC',
    '--enable-admission-plugins=NodeRestriction',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${accountKey}`,
    `--service-account-signing-key-file=${accountKey}`,
    ...(proxy
      ? [`--egress-selector-config-file=${write('egress.json', egressConfiguration(socketPath))}`]
      : []),
    // Only the controller manager makes the service account that this plugin wants for each pod.
    ...(controllers ? [] : ['--disable-admission-plugins=ServiceAccount']),
    ...apiServerFlags,
  ];
  let apiServer;
  const startApiServer = async () => {
    apiServer = launch('kube-apiserver', flags);
    await waitFor('/apis/rbac.authorization.k8s.io/v1/clusterroles/system:node');
    await until('the API server', () => kubectl(['get', '--raw', '/readyz']));
  };
  const tool =
    (name) =>
    (args, input: any = '') =>
      succeed(kubernetesTool(name), args, {
        env: { KUBECONFIG: kubeconfig, HOME: folder.path },
        input: typeof input === 'string' ? input : JSON.stringify(input),
      });
  const kubectl = tool('kubectl');
  await startApiServer();

  if (controllers) {
    const common = [
      `--kubeconfig=${kubeconfig}`,
      '--secure-port=0',
      '--leader-elect=false',
      '--kube-api-qps=500',
      '--kube-api-burst=1000',
    ];
    // With no kubelet, health monitoring would mark every node unreachable. Its controller must run all the same,
    // because on Kubernetes 1.30 nothing is evicted without it.
    launch('kube-controller-manager', [
      ...common,
      ...(real
        ? []
        : [
            '--node-monitor-period=720h',
            '--node-monitor-grace-period=720h',
            '--node-startup-grace-period=720h',
          ]),
      `--root-ca-file=${caFile}`,
      // It makes this folder, by default under /usr.
      '--flex-volume-plugin-dir=volume-plugins',
    ]);
    launch('kube-scheduler', common);
    await waitFor('/api/v1/namespaces/default/serviceaccounts/default');
  }

  return {
    port,
    etcd,
    api,
    kubeconfig,
    kubeconfigFor,
    /** As the kubelet of the node `gated`. */
    kubeletKubeconfig: kubeconfigFor(`${kubeletToken}-gated`),
    kubeconfigOfNode: (name) => kubeconfigFor(`${kubeletToken}-${name}`),
    kubectl,
    helm: tool('helm'),
    write,
    services,
    children,
    startApiServer,
    /** Copies etcd's data. The result goes back to that copy, and restarts the API server. */
    backUp() {
      const copy = `etcd-${children.length}`;
      etcdServer.child.kill('SIGSTOP');
      cpSync(join(folder.path, 'etcd'), join(folder.path, copy), { recursive: true });
      etcdServer.child.kill('SIGCONT');
      return async () => {
        await Promise.all([apiServer.stop(), etcdServer.stop()]);
        etcdServer = startEtcd(copy);
        await startApiServer();
      };
    },
    stopApiServer: () => apiServer.stop(),
    stop,
  };
}
