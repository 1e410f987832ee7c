import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { DATADOG_AGENT, DATADOG_TOLERATION, pod, review } from '../builders.ts';
import { scratchFolder } from '../harness/processes.ts';
import { patchOf, send, startServe } from '../harness/program.ts';

const certs = scratchFolder().path;
const agent = (options = {}) => review(pod('agent', { labels: DATADOG_AGENT, ...options }));
let server, ca;
const post = (body, options = {}) => send(server.port, { ca, body, ...options });

beforeAll(async () => {
  server = await startServe([
    `--cert-dir=${certs}`,
    '--operator-pod=examples/operator-pod.yaml',
    '--log-level=debug',
  ]);
  ca = readFileSync(`${certs}/ca.crt`);
});
afterAll(() => server?.stop());

test("the README's review gets the toleration and the inherited placement", async () => {
  const answer = await post(readFileSync('examples/review.json', 'utf8'), { path: '/mutate?timeout=10s' });
  expect(patchOf(answer).map(({ value }) => value)).toEqual([
    [DATADOG_TOLERATION, expect.objectContaining({ key: 'dedicated' })],
    { pool: 'platform' },
  ]);
  expect(JSON.parse(answer.text).response.auditAnnotations.applied).toContain(
    'StartupGate/datadog: tolerate',
  );
  expect(await server.metric('taintkeeper_admission_patches_total{policy="StartupGate/datadog"')).toBe(1);
  expect(await server.metric('taintkeeper_admission_reviews_total{kind="Pod",outcome="patched"}')).toBe(1);
});

test.each([
  ['', 400, 'empty'],
  ['{"kind":', 400, 'not JSON'],
  ['[]', 400, 'not an AdmissionReview'],
  [{ ...agent(), apiVersion: 'admission.k8s.io/v1beta1' }, 400, 'apiVersion'],
  [{ ...agent(), request: {} }, 400, 'request.uid'],
])('a body that is no review is refused with the cause: %#', async (body, status, cause) => {
  expect(await post(body)).toMatchObject({ status, text: expect.stringContaining(cause) });
});

test('a body of 6 MiB is answered, and one over 7 MiB is refused before it is sent', async () => {
  const large = agent({ metadata: { annotations: { filler: 'x'.repeat(6 * 2 ** 20) } } });
  expect(patchOf(await post(large))).toHaveLength(1);
  const headers = { 'content-type': 'application/json', 'content-length': 7 * 2 ** 20 + 1 };
  expect(await post('{', { headers })).toMatchObject({ status: 413, text: expect.stringContaining('7 MiB') });
});

test('keys such as __proto__ are data, and a mistyped object is admitted with a warning', async () => {
  const odd = JSON.stringify(agent()).replace('"app":', '"__proto__":"x","constructor":');
  expect(patchOf(await post(odd))).toHaveLength(1);
  const { response } = JSON.parse((await post(agent({ spec: { tolerations: 'all' } }))).text);
  expect(response).toEqual({
    uid: 'uid-1',
    allowed: true,
    warnings: [expect.stringContaining('spec.tolerations')],
  });
});

test("the log never holds a pod's environment or a key", async () => {
  const containers = [{ name: 'main', env: [{ name: 'TOKEN', value: 'hunter2' }] }];
  await post(JSON.stringify(agent({ spec: { containers } })).slice(0, -1));
  await post(agent({ spec: { containers }, metadata: { name: 'last\n{"forged":1}' } }));
  await expect.poll(() => server.logs().at(-1).object).toBe('last\n{"forged":1}');
  expect(server.output.stdout).not.toMatch(/hunter2|PRIVATE KEY/);
});

test("health answers on both ports, and keep-alive outlasts the API server's 90 seconds", async () => {
  const keepAlive = new https.Agent({ keepAlive: true });
  const answer = await post(undefined, { method: 'GET', path: '/readyz', agent: keepAlive });
  keepAlive.destroy();
  expect(answer).toMatchObject({ status: 200, headers: { 'keep-alive': 'timeout=120' } });
  expect((await server.plain('/healthz')).status).toBe(200);
});

test('clients that stall in the handshake, the headers or the body are cut off', async () => {
  const { port, stop } = await startServe([`--cert-dir=${certs}`, '--request-timeout=2s']);
  onTestFinished(() => stop());
  const stall = (sent) => {
    const socket = tls.connect({ host: '127.0.0.1', port, ca });
    socket.write(sent);
    return text(socket);
  };
  const answers = await Promise.all([
    stall('POST /mutate HTTP/1.1\r\n'),
    stall('POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{'),
    text(connect(port, '127.0.0.1')),
  ]);
  expect(answers).toEqual([expect.stringContaining('408'), expect.stringContaining('408'), '']);
});

test('on SIGTERM it turns unready, keeps serving, finishes what is in flight and exits 0', async () => {
  const other = await startServe([`--cert-dir=${certs}`, '--shutdown-delay=2s']);
  const body = JSON.stringify(agent());
  const slow = https.request({ host: '127.0.0.1', port: other.port, ca, method: 'POST', path: '/mutate' });
  slow.write(body.slice(0, 10));
  const exited = other.stop('SIGTERM');
  await expect.poll(other.isReady).toBe(false);
  expect((await send(other.port, { ca, body })).status).toBe(200);
  await expect.poll(() => send(other.port, { ca, body }).catch(({ code }) => code)).toBe('ECONNREFUSED');
  const [response] = await once(slow.end(body.slice(10)), 'response');
  expect(await text(response)).toContain('"patchType":"JSONPatch"');
  expect(await exited).toBe(0);
});
