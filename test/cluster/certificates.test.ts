import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { issueCa } from '../../src/tls/issue.ts';
import { splitBundle } from '../../src/tls/pem.ts';
import { fromBase64, toBase64 } from '../../src/tls/secret-format.ts';
import { DATADOG_AGENT, DATADOG_TOLERATION, pod, review } from '../builders.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { atRest, until } from '../harness/processes.ts';
import { patchOf, send } from '../harness/program.ts';

const VALUES = { webhook: { failurePolicy: 'Fail', timeoutSeconds: 10 } };
const SECRET = paths.secrets({ namespace: NAMESPACE, name: 'taintkeeper-tls' });
const REGISTRATION = paths.webhooks({ name: 'taintkeeper' });
const agent = pod('agent', { labels: DATADOG_AGENT });
let cluster, replicas;

const bundle = async () =>
  fromBase64((await cluster.api.get(REGISTRATION)).webhooks[0].clientConfig.caBundle);
const signingCa = async () => fromBase64((await cluster.api.get(SECRET)).data['ca.crt']);
const startReplicas = (count, flags = []) =>
  Promise.all(Array.from({ length: count }, () => cluster.startReplica(flags)));
/** A new TLS connection that trusts `ca` alone. */
const callDirectly = ({ port }, ca) =>
  send(port, { ca, servername: `taintkeeper.${NAMESPACE}.svc`, body: review(agent) });

/** Runs `during` while pods are admitted without pause, from before it starts until after it ends. */
async function underLoad(during, direct: any[] = []) {
  const result = { admitted: 0, failures: [] as string[], serials: new Set() };
  let isDone = false;
  const repeat = async (step) => {
    while (!isDone) await step().catch(({ message }) => result.failures.push(message));
  };
  const create = async () => {
    expect((await cluster.admit(agent)).spec.tolerations).toContainEqual(DATADOG_TOLERATION);
    result.admitted++;
    await sleep(10);
  };
  const connect = (replica) => async () => {
    const answer = await callDirectly(replica, await bundle());
    expect(patchOf(answer)).toHaveLength(1);
    result.serials.add(answer.certificate.serialNumber);
    await sleep(50);
  };
  const loops = [create, create, ...direct.map(connect)].map(repeat);
  const moreAnswers = () => {
    const wanted = result.admitted + 10;
    return until('pods to be admitted', () => result.admitted >= wanted || result.failures.length > 0);
  };
  await moreAnswers()
    .then(() => during(result))
    .then(moreAnswers)
    .finally(() => (isDone = true));
  await Promise.all(loops);
  return result;
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install(VALUES);
});
afterAll(() => cluster?.stop());

test('three replicas started at once with no Secret share one CA', async () => {
  replicas = await startReplicas(3, ['--shutdown-delay=5s']);
  const ca = await signingCa();
  await expect.poll(async () => splitBundle(await bundle())).toEqual(splitBundle(ca));
  for (const replica of replicas) expect((await callDirectly(replica, ca)).status).toBe(200);
});

test('stopping a replica under load loses no request', async () => {
  const { failures } = await underLoad(async () => {
    expect(await Promise.all(replicas.splice(0, 2).map((replica) => replica.stop('SIGTERM')))).toEqual([
      0, 0,
    ]);
  });
  expect(failures).toEqual([]);
});

test('helm upgrade neither conflicts nor interrupts admission', async () => {
  const before = await bundle();
  const { failures } = await underLoad(() =>
    cluster.install({ webhook: { ...VALUES.webhook, timeoutSeconds: 9 } }),
  );
  expect(failures).toEqual([]);
  expect(await bundle()).toBe(before);
});

test("a blanked caBundle heals; another writer's selector stays, and starts no write loop", async () => {
  const before = await bundle();
  const namespaceSelector = { matchExpressions: [{ key: 'control-plane', operator: 'DoesNotExist' }] };
  const webhooks = [
    { name: 'workloads.taintkeeper.dev', namespaceSelector, clientConfig: { caBundle: null } },
  ];
  await cluster.api.patch(REGISTRATION, 'strategic', { webhooks });
  await expect.poll(bundle).toBe(before);
  // The leader also copies the selector into the narrow entries, which takes writes of its own.
  await atRest(2000, async () => (await cluster.api.get(REGISTRATION)).metadata.resourceVersion);
  expect((await cluster.api.get(REGISTRATION)).webhooks[0].namespaceSelector).toEqual(namespaceSelector);
  expect(await bundle()).toBe(before);
});

test.each([
  ['deleted', () => cluster.api.delete(SECRET)],
  [
    'corrupt',
    () =>
      cluster.api.patch(SECRET, 'merge', {
        data: { 'ca.key': toBase64('junk'), 'tls.crt': toBase64('junk') },
      }),
  ],
  [
    'expired',
    async () => {
      const { cert, key } = await issueCa(Date.now() - 60_000, 1000);
      await cluster.api.patch(SECRET, 'merge', {
        data: { 'ca.crt': toBase64(cert), 'ca.key': toBase64(key) },
      });
    },
  ],
])('a %s Secret heals, and no request fails meanwhile', async (_, damage) => {
  await expect.poll(() => cluster.admit(agent)).toBeDefined();
  const before = await signingCa();
  const { failures } = await underLoad(async () => {
    await damage();
    await expect.poll(signingCa).not.toBe(before);
    await expect
      .poll(async () => callDirectly(replicas[0], await signingCa()))
      .toMatchObject({ status: 200 });
  }, replicas);
  expect(failures).toEqual([]);
});

test('a renewal and a full CA rotation fail no request, on kept and on fresh connections', async () => {
  await cluster.stopReplicas();
  // A CA that is part way through its life keeps the test short, and leaves a busy machine time for each step.
  const first = await issueCa(Date.now(), 40_000);
  await cluster.api.delete(SECRET);
  await cluster.api.create(paths.secrets({ namespace: NAMESPACE }), {
    metadata: { name: 'taintkeeper-tls' },
    data: { 'ca.crt': toBase64(first.cert), 'ca.key': toBase64(first.key) },
  });
  replicas = await startReplicas(2, ['--ca-validity=90s', '--cert-validity=27s']);
  expect(await bundle()).toContain(splitBundle(first.cert)[0]);
  const { failures } = await underLoad(async ({ serials }) => {
    await expect.poll(bundle, { timeout: 90_000 }).not.toContain(splitBundle(first.cert)[0]);
    await until('a renewal', () => serials.size > 2);
  }, replicas);
  expect(failures).toEqual([]);
  await expect
    .poll(async () => splitBundle(await bundle()).join(''))
    .toBe(splitBundle(await signingCa()).join(''));
});
