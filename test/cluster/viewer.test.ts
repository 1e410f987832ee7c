import { afterAll, beforeAll, expect, test } from 'vitest';
import { NAMESPACE, startCluster } from '../harness/cluster.ts';

let cluster;
const may = async (user, verb, group, resource) => {
  const spec = { user, resourceAttributes: { verb, group, resource } };
  return (await cluster.api.create('/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status
    .allowed;
};

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install();
});
afterAll(() => cluster?.stop());

test('the service account follows Events, which say why a DaemonSet has no pod', async () => {
  const account = `system:serviceaccount:${NAMESPACE}:taintkeeper`;
  for (const verb of ['list', 'watch']) await expect.poll(() => may(account, verb, '', 'events')).toBe(true);
});

test('the viewer role is bound to nobody, and once bound reads what the commands read', async () => {
  const { items } = JSON.parse(
    await cluster.kubectl(['get', 'clusterrolebindings,rolebindings', '-A', '-o', 'json']),
  );
  expect(items.map(({ roleRef }) => roleRef.name)).not.toContain('taintkeeper-viewer');

  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'on-call',
    '--clusterrole=taintkeeper-viewer',
    '--user=ada',
  ]);
  await expect.poll(() => may('ada', 'list', '', 'nodes')).toBe(true);
  const read = {
    '': ['nodes', 'pods', 'namespaces', 'events'],
    apps: ['daemonsets', 'deployments', 'replicasets', 'statefulsets'],
    'coordination.k8s.io': ['leases'],
    'storage.k8s.io': ['csinodes'],
    'resource.k8s.io': ['resourceslices'],
    'taintkeeper.dev': ['startupgates', 'placementpolicies', 'nodetaintrules', 'noderemediations'],
    'nfd.k8s-sigs.io': ['nodefeatures'],
    'karpenter.sh': ['nodepools'],
    'admissionregistration.k8s.io': ['mutatingwebhookconfigurations'],
  };
  for (const [group, resources] of Object.entries(read))
    for (const resource of resources)
      for (const verb of ['get', 'list'])
        expect(await may('ada', verb, group, resource), `${verb} ${resource}`).toBe(true);
});

test('the viewer role changes nothing, and reads no Secret', async () => {
  const { rules } = await cluster.api.get(
    '/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper-viewer',
  );
  expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
  expect(rules.flatMap(({ resources }) => resources).join()).not.toMatch(/secrets|\*/);
});
