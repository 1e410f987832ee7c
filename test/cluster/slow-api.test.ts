// The API server answers, but late or not to everything.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';
import { startFaultyLink } from '../harness/faulty-link.ts';
import { taintkeeper } from '../harness/program.ts';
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

test('a leader that cannot read the cluster is reported by status and by a metric', async () => {
  await cluster.stopReplicas();
  const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper';
  const rules = (await cluster.api.get(role)).rules.filter(
    ({ resources }) => !resources.includes('daemonsets'),
  );
  await cluster.api.patch(role, 'merge', { rules });
  const replica = await cluster.startReplica();
  const stalled = () => replica.metric('taintkeeper_leader_stalled_seconds');
  await expect.poll(stalled, { timeout: 90_000, interval: 500 }).toBeGreaterThanOrEqual(30);
  await expect
    .poll(() => taintkeeper(['status', '--kubeconfig', cluster.kubeconfig]), { timeout: 60_000 })
    .toMatchObject({ code: 1, stdout: expect.stringContaining('has not been able to read the cluster') });
}, 240_000);
