// Each kubeconfig is given to kubectl and to taintkeeper, and the API server says who they are.
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { issueCa } from '../../src/tls/issue.ts';
import { kubernetesTool } from '../harness/binaries.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { listen, run, scratchFolder, succeed } from '../harness/processes.ts';
import { PROGRAM, taintkeeper } from '../harness/program.ts';

const V1 = 'client.authentication.k8s.io/v1';
const HOME = scratchFolder().path;
let plane, admin, token;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false, proxy: false });
  admin = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
  ({ token } = admin.users[0].user);
});
afterAll(() => plane?.stop());

const kubeconfig = (user, cluster = {}) =>
  plane.write('config', {
    ...admin,
    clusters: [{ name: 'local', cluster: { ...admin.clusters[0].cluster, ...cluster } }],
    users: [{ name: 'local', user }],
  });

async function kubectlUser(file, env = {}) {
  const args = ['auth', 'whoami', '-o', 'json', '--kubeconfig', file];
  return JSON.parse(await succeed(kubernetesTool('kubectl'), args, { env: { HOME, ...env } })).status
    .userInfo;
}

async function ownUser(file, env = {}) {
  const { client } = clusterFromFiles([file], undefined, { env, hasTerminal: false });
  const review: any = await client.create('/apis/authentication.k8s.io/v1/selfsubjectreviews', {});
  return review.status.userInfo;
}

function plugin(script) {
  chmodSync(plane.write('plugin', `#!/bin/sh\n${script}\n`), 0o700);
  return { apiVersion: V1, command: './plugin', interactiveMode: 'IfAvailable' };
}

const answer = (value) =>
  `echo '{"apiVersion":"${V1}","kind":"ExecCredential","status":{"token":"'${value}'"}}'`;

/** Each of these leads to the API server, whatever it is asked for, and notes what that was. */
async function startProxy(scheme) {
  const targets: string[] = [];
  const tunnel = (socket, target, greeting) => {
    targets.push(target);
    const upstream = connect(plane.port, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('error', () => upstream.destroy()).write(greeting);
    socket.pipe(upstream).pipe(socket);
  };
  const socks = async (socket) => {
    await once(socket, 'data');
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, 'data');
    tunnel(socket, request.subarray(4, 8).join('.'), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  };
  const server =
    scheme === 'socks5'
      ? createTcpServer((socket) => void socks(socket))
      : createServer().on('connect', ({ url }, socket) => tunnel(socket, url, 'HTTP/1.1 200 OK\r\n\r\n'));
  onTestFinished(() => void server.close());
  return { url: `${scheme}://127.0.0.1:${await listen(server)}`, targets };
}

test.each([
  ['a tokenFile beside the kubeconfig', () => ({ tokenFile: 'token' })],
  ['a tokenFile before a token', () => ({ token: 'stale', tokenFile: 'token' })],
  ['a token where the tokenFile is missing', () => ({ token, tokenFile: 'absent' })],
  ['a relative exec command', () => ({ exec: plugin(answer(token)) })],
  ['a token before a plugin', () => ({ token, exec: plugin('exit 1') })],
  [
    'impersonation',
    () => ({
      token,
      as: 'zoë',
      'as-uid': '7',
      'as-groups': ['on-call', 'a, b'],
      'as-user-extra': { 'example.com/Scopes (all)': ['view', 'list'] },
    }),
  ],
])('%s gives the same user as in kubectl', async (_, user) => {
  plane.write('token', `${token}\r\n`);
  const file = kubeconfig(user());
  expect(await ownUser(file)).toEqual(await kubectlUser(file));
});

test.each([true, false])(
  'a plugin is told what kubectl tells it, with provideClusterInfo: %s',
  async (provideClusterInfo) => {
    const note = plane.write('note', '');
    const exec = plugin(`echo "[$KUBERNETES_EXEC_INFO, \\"$1 $OUTER $INNER\\"]" > ${note}\n${answer(token)}`);
    const file = kubeconfig(
      { exec: { ...exec, provideClusterInfo, args: ['one'], env: [{ name: 'INNER', value: 'own' }] } },
      { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a', port: 1 } }] },
    );
    const told = async (ask) => {
      await ask(file, { OUTER: 'outer', INNER: 'outer' });
      return JSON.parse(readFileSync(note, 'utf8'));
    };
    expect(await told(ownUser)).toEqual(await told(kubectlUser));
  },
);

test('a plugin prompts on the terminal, once for a whole command', async () => {
  const file = kubeconfig({ exec: plugin(`echo 'Password?' >&2\nread -r typed\n${answer('$typed')}`) });
  const command = `'${process.execPath}' '${PROGRAM}' doctor --kubeconfig '${file}'`;
  const { stdout } = await run('script', ['-qec', command, '/dev/null'], {
    env: { HOME, PATH: process.env.PATH },
    input: `${token}\n`,
  });
  expect(stdout.match(/Password\?/g)).toHaveLength(1);
  expect(stdout).toContain('No MutatingWebhookConfiguration');
});

test.each(['http', 'socks5'])(
  'proxy-url is used even for loopback, and the CA still counts: %s',
  async (scheme) => {
    const { url, targets } = await startProxy(scheme);
    const file = kubeconfig({ token }, { 'proxy-url': url });
    const expected = await kubectlUser(file);
    const [target] = targets.splice(0);
    expect([await ownUser(file), targets]).toEqual([expected, [target]]);
    const other = plane.write('other.crt', (await issueCa(Date.now(), 60_000)).cert);
    await expect(
      ownUser(kubeconfig({ token }, { 'proxy-url': url, 'certificate-authority': other })),
    ).rejects.toThrow(/certificate/);
  },
);

// 0.0.0.0 reaches the same server, but does not count as loopback.
test.each([
  ['0.0.0.0', '', true],
  ['0.0.0.0', 'example.com, 0.0.0.0/8', false],
  ['0.0.0.0', '0.0.0.0:1', true],
  ['127.0.0.1', '', false],
])('HTTPS_PROXY for %s with NO_PROXY=%j is used as by kubectl', async (host, NO_PROXY, isProxied) => {
  const { url, targets } = await startProxy('http');
  const file = kubeconfig(
    { token },
    {
      server: `https://${host}:${plane.port}`,
      'certificate-authority': undefined,
      'insecure-skip-tls-verify': true,
    },
  );
  const env = { HTTPS_PROXY: url, NO_PROXY };
  await kubectlUser(file, env);
  expect(targets.splice(0).length > 0).toBe(isProxied);
  const { stdout } = await taintkeeper(['doctor', '--kubeconfig', file], { env });
  expect([stdout, targets.length > 0]).toEqual([
    expect.stringContaining('No MutatingWebhookConfiguration'),
    isProxied,
  ]);
});
