// The API server answers, but late.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { startFaultyLink } from '../harness/faulty-link.ts';
import { setUpCase } from './gate-cases.ts';

let cluster, link;
const leaseSeconds = async () =>
  (await cluster.api.get(paths.leases({ namespace: NAMESPACE, name: 'taintkeeper' }))).spec
    .leaseDurationSeconds;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
  link = await startFaultyLink(cluster.port);
  await cluster.startReplica([], { apiPort: link.port });
});
afterAll(async () => {
  link?.close();
  await cluster?.stop();
});

test('a gate opens while the API server answers after 3 s, and the lease shrinks back afterwards', async () => {
  const { join, ready, taints } = await setUpCase(cluster, 'slow');
  await join();
  link.delay(3000);
  await expect.poll(leaseSeconds, { timeout: 60_000 }).toBeGreaterThanOrEqual(24);
  await ready();
  await expect.poll(taints, { timeout: 90_000 }).toEqual([]);
  link.delay(0);
  await expect.poll(leaseSeconds, { timeout: 60_000 }).toBeLessThan(24);
}, 240_000);
