import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { issueCa, issueServing } from '../../src/tls/issue.ts';
import { listen, scratchFolder } from '../harness/processes.ts';

const ca = await issueCa(Date.now(), 3_600_000);
const pair = await issueServing(ca, ['127.0.0.1'], Date.now(), 3_600_000);

/** A server that answers with each of `statuses` and then with 200, and tells what it was sent. */
async function setUp({ statuses = [] as number[], scheme = 'https' } = {}) {
  const folder = scratchFolder().path;
  const write = (name, content) => {
    const file = join(folder, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content.constructor === Object ? JSON.stringify(content) : content, { mode: 0o700 });
    return file;
  };
  const handle = ({ headers, socket }, response) =>
    response
      .writeHead(statuses.shift() ?? 200, { 'retry-after': '0.01' })
      .end(JSON.stringify({ ...headers, peer: socket.getPeerCertificate?.().subject?.CN }));
  const listener =
    scheme === 'http'
      ? http.createServer(handle)
      : https.createServer({ ...pair, requestCert: true, rejectUnauthorized: false }, handle);
  onTestFinished(() => listener.close().closeAllConnections());
  const server = `${scheme}://127.0.0.1:${await listen(listener)}`;
  const config = (user, cluster = {}) => ({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server, 'certificate-authority-data': btoa(ca.cert), ...cluster } }],
    users: user && [{ name: 'u', user }],
  });
  const runs = write('runs', '');
  return {
    write,
    config,
    connect: (user, cluster?): any => clusterFromFiles([write('config', config(user, cluster))]).client,
    plugin: (status, before = '') => {
      write('plugin', `#!/bin/sh\necho >> ${runs}\n${before}\nprintf %s '${JSON.stringify({ status })}'`);
      return { command: './plugin', env: [{ name: 'PATH', value: process.env.PATH }] };
    },
    runs: () => readFileSync(runs).length,
  };
}

function fakeClock() {
  vi.useFakeTimers({ toFake: ['performance', 'Date'] });
  onTestFinished(() => void vi.useRealTimers());
}

test("a slow plugin runs once for all requests, and uses up nobody's deadline", async () => {
  const { connect, plugin, runs } = await setUp({ statuses: [429] });
  fakeClock();
  const client = connect({ exec: plugin({ token: 't' }, 'sleep 0.2') });
  const first = [client.get('/'), client.get('/')];
  vi.advanceTimersByTime(60_000);
  await Promise.all([...first, client.get('/')]);
  vi.advanceTimersByTime(60_000);
  expect([(await client.get('/')).authorization, runs()]).toEqual(['Bearer t', 1]);
});

test('a plugin runs again when its credential expires, or is refused', async () => {
  const { connect, plugin, runs } = await setUp({ statuses: [200, 200, 401] });
  fakeClock();
  const client = connect({
    exec: plugin({ token: 'old', expirationTimestamp: new Date(Date.now() + 2000) }),
  });
  await client.get('/');
  plugin({ token: 'new' });
  vi.advanceTimersByTime(2000);
  expect((await client.get('/')).authorization).toBe('Bearer new');
  await expect(client.get('/')).rejects.toMatchObject({ status: 401 });
  await client.get('/');
  expect(runs()).toBe(3);
});

test('a client certificate comes from a plugin, or from beside the kubeconfig', async () => {
  const { connect, plugin, write } = await setUp();
  write('me.crt', pair.cert);
  write('me.key', pair.key);
  for (const user of [
    { exec: plugin({ clientCertificateData: pair.cert, clientKeyData: pair.key }) },
    { 'client-certificate': 'me.crt', 'client-key': 'me.key' },
  ])
    expect((await connect(user).get('/')).peer).toBe('taintkeeper');
});

test.each([
  [{ command: './absent', installHint: 'Get it.' }, '', /absent is not installed\. Get it\.$/],
  [{ interactiveMode: 'Always' }, '', /standard input is not a terminal$/],
  [{}, 'exit 3', /plugin failed with exit status 3$/],
  [{}, 'echo secret', /printed no ExecCredential with a token, or a certificate and its key$/],
])('a plugin that fails is named with the cause: %j %s', async (fields, script, message) => {
  const { connect, plugin } = await setUp();
  await expect(connect({ exec: { ...plugin({ token: 't' }, script), ...fields } }).get('/')).rejects.toThrow(
    message,
  );
});

test.each(['tokenFile', 'token-file'])('a %s is read again after it changes', async (field) => {
  const { connect, write } = await setUp();
  fakeClock();
  const client = connect({ [field]: write('token', 'old\n') });
  await client.get('/');
  write('token', 'new\n');
  vi.advanceTimersByTime(60_000);
  expect((await client.get('/')).authorization).toBe('Bearer new');
});

test('the first file wins, a path is relative to its own file, and an unused entry may be broken', async () => {
  const { write, config } = await setUp();
  write('a/token', 'first');
  const files = [
    write('a/config', {
      users: [{ name: 'u', user: { tokenFile: 'token', exec: null } }],
      clusters: [{ name: 'x' }],
    }),
    write('empty', '# nothing\n'),
    write('b/config', config({ token: 'second' })),
  ];
  expect(await clusterFromFiles(files).client.get('/')).toMatchObject({ authorization: 'Bearer first' });
});

test("a context with no user still trusts the cluster's CA", async () => {
  const { connect } = await setUp();
  expect(await connect(undefined).get('/')).not.toHaveProperty('authorization');
});

test('plain HTTP works, and gets no credentials', async () => {
  const { connect } = await setUp({ scheme: 'http' });
  const sent = await connect({ token: 'secret', as: 'me' }).get('/');
  expect([sent.authorization, sent['impersonate-user']]).toEqual([undefined, 'me']);
});

test('a proxy that stays silent is named at the deadline, and does not hold up an abort', async () => {
  const { connect } = await setUp();
  const silent = createServer();
  onTestFinished(() => void silent.close());
  const address = `127.0.0.1:${await listen(silent)}`;
  const client = connect({}, { 'proxy-url': `http://me:secret@${address}` });
  await expect(client.get('/', { timeoutMs: 100 })).rejects.toThrow(
    `through the proxy ${address}: no answer within 0.1s`,
  );
  await expect(client.get('/', { signal: AbortSignal.timeout(100) })).rejects.toThrow('aborted');
});

test('a mistake is named by its line or field, and the file is not quoted', async () => {
  const { connect, write } = await setUp();
  expect(() => clusterFromFiles([write('bad', 'users:\n- token: "secret"x\n')])).toThrow(
    /invalid YAML on line 2 \(\w+\)$/,
  );
  expect(() => connect({ 'as-groups': ['g'] })).toThrow('user "u": as-uid, as-groups and as-user-extra need');
  expect(() => connect({}, { server: 'api:6443' })).toThrow('cluster "c": server: expected a URL');
});
