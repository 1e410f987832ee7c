import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';
import { paths } from '../../src/kube/paths.ts';
import { isMuted, isNarrow } from '../../src/registration/registration.ts';
import { MAX_SCOPES } from '../../src/registration/scopes.ts';
import { serviceNames } from '../../src/tls/in-cluster.ts';
import { issueCa, issueServing } from '../../src/tls/issue.ts';
import { app, DATADOG_AGENT, daemonSet, gate, pod, requirement } from '../builders.ts';
import { CHART, NAMESPACE, startCluster } from '../harness/cluster.ts';
import { atRest } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

const REGISTRATION = paths.webhooks({ name: 'taintkeeper' });
const WEBHOOK = {
  failurePolicy: 'Fail',
  namespaceSelector: { matchExpressions: [requirement('off', 'DoesNotExist')] },
  objectSelector: { matchExpressions: [requirement('skip', 'NotIn', 'yes')] },
};
const AGENT = pod('agent', { labels: DATADOG_AGENT });

let account, cluster, replica;
const allEntries = async () => (await cluster.api.get(REGISTRATION)).webhooks;
/** Without the narrow entries that are not in use. */
const entries = async () => (await allEntries()).filter(({ rules }) => rules);
const shape = async () => {
  const all = await entries();
  if (all.some(isMuted)) return 'narrow';
  return all.some(isNarrow) ? 'both' : 'wide';
};
const isPatched = async (each) => (await cluster.admit(each)).spec.tolerations.length > 2;
const tryPatch = (patch) =>
  account.patch(REGISTRATION, 'strategic', patch, { query: { dryRun: 'All' } }).then(() => 'allowed', String);
const cli = async (...args) => (await taintkeeper([...args, '--kubeconfig', cluster.kubeconfig])).stdout;
const helm = (command, ...args) => cluster.helm([command, 'taintkeeper', ...args, '-n', NAMESPACE]);
const upgrade = (...flags) => helm('upgrade', CHART, '--reuse-values', ...flags);
async function timesSent(each) {
  const reviews = () => replica.metric('taintkeeper_admission_reviews_total{kind="Pod"');
  const before = await reviews();
  await cluster.admit(each);
  return (await reviews()) - before;
}
const isSent = async (each) => (await timesSent(each)) > 0;
const expectNoWrites = () =>
  atRest(1500, async () => (await cluster.api.get(REGISTRATION)).metadata.resourceVersion);
/** Admits an agent's pod without pause while `during` runs. */
async function expectNoGap(during) {
  const load = { isDone: false, answers: new Set() };
  const admitting = (async () => {
    for (; !load.isDone; await sleep(5)) load.answers.add(await isPatched(AGENT).catch(String));
  })();
  await during().finally(() => (load.isDone = true));
  await admitting;
  expect([...load.answers]).toEqual([true]);
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ webhook: WEBHOOK });
  await cluster.addNamespace('off', { off: 'true' });
  account = clusterFromFiles([await cluster.accountKubeconfig()]).client;
});
afterAll(() => cluster?.stop());

const LEFT_OUT = [
  pod('agent', { labels: { ...DATADOG_AGENT, skip: 'yes' } }),
  pod('agent', { labels: { ...DATADOG_AGENT, 'taintkeeper.dev/ignore': 'true' } }),
  pod('agent', { labels: DATADOG_AGENT, namespace: 'off' }),
];

test("until a leader narrows it, all pods are sent but those that the user's selectors leave out", async () => {
  await expect(cluster.admit({ ...AGENT, metadata: { name: 'bare', namespace: 'default' } })).rejects.toThrow(
    'failed calling webhook',
  );
  expect(await Promise.all(LEFT_OUT.map(isPatched))).toEqual([false, false, false]);
});

test('then only the pods that a policy can match are, and every DaemonSet', async () => {
  replica = await cluster.startReplica();
  await expect.poll(() => isSent(pod('unrelated'))).toBe(false);
  expect(await isSent(AGENT)).toBe(true);
  for (const each of LEFT_OUT) expect(await isSent(each)).toBe(false);
  await cluster.apply(daemonSet('agent', { labels: DATADOG_AGENT }));
  const { spec } = await cluster.api.get(paths.daemonSets({ namespace: 'default', name: 'agent' }));
  expect(spec.template.spec.tolerations).toHaveLength(1);
  expect(await cli('doctor')).toMatch(/^ok .*webhook/m);
});

test('a pod that both default policies pick is sent once', async () => {
  expect(
    await timesSent(pod('both', { labels: { ...DATADOG_AGENT, 'taintkeeper.dev/inherit': 'true' } })),
  ).toBe(1);
});

test('a policy that is added or changed holds from the moment it is Ready, in a new namespace too', async () => {
  await expectNoGap(async () => {
    for (const team of ['a', 'b']) {
      await cluster.applyPolicies(
        gate('team', { tolerate: [{ namespaceSelector: { matchLabels: { team } } }] }),
      );
      expect(await cluster.condition('StartupGate', 'team')).toMatchObject({ status: 'True' });
      await cluster.addNamespace(team, { team });
      expect(await isPatched(pod('first', { namespace: team }))).toBe(true);
    }
  });
  expect(await isSent(pod('second', { namespace: 'a' }))).toBe(false);
});

test('past the limit every pod is sent, and doctor says so', async () => {
  const agents = (length) =>
    Array.from({ length }, (_, at) => ({ podSelector: { matchLabels: { [`k${at}`]: 'x' } } }));
  const others = (await entries()).filter(({ name }) => name.startsWith('pods-')).length;
  await expectNoGap(async () => {
    await cluster.applyPolicies(gate('many', { agents: agents(MAX_SCOPES - others) }));
    expect((await entries()).filter(isNarrow)).toHaveLength(MAX_SCOPES + 1);
    await cluster.applyPolicies(gate('many', { agents: agents(MAX_SCOPES - others + 1) }));
    expect(await shape()).toBe('wide');
    expect(await cli('doctor')).toContain('every pod goes to the webhook');
    await cluster.kubectl(['delete', 'startupgate', 'many']);
    await expect.poll(shape).toBe('narrow');
  });
});

describe('the fence refuses', () => {
  const set = (path, value) => ({ op: 'add', path: `/webhooks/${path}`, value });
  const remove = (path) => ({ op: 'remove', path: `/webhooks/${path}` });
  test.each([
    set('3/rules/0/resources', ['*']),
    set('3/rules/0/operations', ['CREATE', 'UPDATE']),
    set('3/failurePolicy', 'Ignore'),
    set('3/timeoutSeconds', 30),
    set('3/clientConfig', { url: 'https://127.0.0.1:1' }),
    set('3/clientConfig/service/name', 'other'),
    set('3/matchConditions', [{ name: 'never', expression: 'false' }]),
    set('3/name', 'other.taintkeeper.dev'),
    set('3/namespaceSelector', {}),
    remove('3/objectSelector/matchExpressions/0'),
    remove('3/objectSelector/matchExpressions/1'),
    remove('0/matchConditions'),
    set('0/objectSelector/matchLabels', { a: 'b' }),
    set('1/objectSelector/matchExpressions/-', { key: 'taintkeeper.dev/narrowed', operator: 'Exists' }),
  ])('%j', async (operation) => {
    await expect(account.patch(REGISTRATION, 'json', [operation])).rejects.toThrow(
      'taintkeeper may change only',
    );
  });

  const never = { key: 'taintkeeper.dev/narrowed', operator: 'Exists' };
  const requiring = (entry, part, added) => ({
    ...entry,
    [part]: { matchExpressions: [...entry[part].matchExpressions, added] },
  });
  test.each<[string, string, (entry: any) => any]>([
    ['with every copy removed', '', () => []],
    ['with the copies for pods removed', 'pods-', () => []],
    ['with the copy for DaemonSets removed', 'daemonsets', () => []],
    ['with copies that have no rules', '', (entry) => ({ ...entry, rules: [] })],
    ['with the copies for pods muted too', 'pods-', (entry) => requiring(entry, 'objectSelector', never)],
    [
      'with only some DaemonSets sent',
      'daemonsets',
      (entry) => requiring(entry, 'objectSelector', requirement('a', 'Exists')),
    ],
    [
      "with only some namespaces' DaemonSets sent",
      'daemonsets',
      (entry) => requiring(entry, 'namespaceSelector', requirement('a', 'Exists')),
    ],
  ])('a muted wide entry %s', async (_, prefix, change) => {
    const webhooks = (await entries()).flatMap((entry) =>
      isNarrow(entry) && entry.name.startsWith(prefix) ? change(entry) : entry,
    );
    await expect(
      account.patch(REGISTRATION, 'merge', { webhooks }, { query: { dryRun: 'All' } }),
    ).rejects.toThrow('taintkeeper may change only');
  });
});

test.each(['true', 'false'])(
  'with Helm and --server-side=%s, neither an upgrade nor a rollback fights it or leaves a gap',
  async (mode) => {
    const flag = `--server-side=${mode}`;
    await expectNoGap(async () => {
      await upgrade(flag, `--set=webhook.timeoutSeconds=${mode.length}`);
      expect(await shape()).toBe('narrow');
      await expect
        .poll(async () => new Set((await entries()).map(({ timeoutSeconds }) => timeoutSeconds)))
        .toEqual(new Set([mode.length]));
      await upgrade(flag, '--set=webhook.scope=All');
      await expect.poll(shape).toBe('wide');
      await helm('rollback', flag);
      await expect.poll(shape).toBe('narrow');
    });
  },
);

test.each(['true', 'false'])(
  'with no replica and --server-side=%s, one upgrade or rollback to Ignore lifts Fail',
  async (mode) => {
    const flag = `--server-side=${mode}`;
    const answers = () =>
      Promise.all(
        [
          cluster.admit(AGENT),
          cluster.api.create(paths.daemonSets({ namespace: 'default' }), daemonSet('new'), {
            query: { dryRun: 'All' },
          }),
        ].map((request) =>
          request.then(
            () => 'admitted',
            () => 'refused',
          ),
        ),
      );
    const expectAll = (answer) => expect.poll(answers).toEqual([answer, answer]);
    await cluster.stopReplicas();
    await upgrade(flag, '--set=webhook.failurePolicy=Ignore');
    await expectAll('admitted');
    await helm('rollback', flag);
    await expectAll('refused');
    await helm('rollback', flag);
    await expectAll('admitted');
    await upgrade(flag, '--set=webhook.failurePolicy=Fail');
    await expectAll('refused');
    replica = await cluster.startReplica();
  },
);

test('applying the manifest again, as Argo CD does on either side, finds no difference', async () => {
  const manifest = await helm(
    'template',
    CHART,
    '--show-only=templates/webhook.yaml',
    '-f',
    cluster.write(
      'values',
      await cluster.helm(['get', 'values', 'taintkeeper', '-n', NAMESPACE, '-o', 'json']),
    ),
  );
  const before = await allEntries();
  for (const side of ['--server-side=true', '--server-side=false']) {
    const flags = [side, '--field-manager=argocd-controller', '--dry-run=server', '-o', 'json'];
    const { webhooks } = JSON.parse(await cluster.kubectl(['apply', ...flags, '-f', '-'], manifest));
    expect(webhooks).toEqual(before);
  }
});

test("a provider's additions to every entry are kept, and given to new ones", async () => {
  const added = requirement('kubernetes.azure.com/managedby', 'NotIn', 'aks');
  const webhooks = (await entries()).map((entry) => ({
    ...entry,
    namespaceSelector: { matchExpressions: [...(entry.namespaceSelector.matchExpressions ?? []), added] },
  }));
  const written = await cluster.api.patch(REGISTRATION, 'merge', { webhooks });
  await expectNoWrites();
  expect((await cluster.api.get(REGISTRATION)).metadata.resourceVersion).toBe(
    written.metadata.resourceVersion,
  );
  await cluster.applyPolicies(
    gate('later', { agents: [{ podSelector: { matchLabels: { later: 'yes' } } }] }),
  );
  expect(await entries()).toHaveLength(webhooks.length + 1);
  for (const entry of await entries()) expect(entry.namespaceSelector.matchExpressions).toContainEqual(added);
});

test('a policy whose pods it cannot add is not Ready, and the others stay so', async () => {
  const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/taintkeeper';
  const { rules } = await cluster.api.get(role);
  const readOnly = rules.map((each) =>
    each.resources.includes('mutatingwebhookconfigurations')
      ? { ...each, verbs: ['get', 'list', 'watch'] }
      : each,
  );
  await cluster.api.patch(role, 'merge', { rules: readOnly });
  await expect.poll(() => tryPatch({})).toContain('cannot patch');
  await cluster.applyPolicies(gate('unlucky', { agents: [app('unlucky')] }));
  expect(await cluster.condition('StartupGate', 'unlucky')).toMatchObject({
    status: 'False',
    reason: 'PodsNotSelected',
  });
  expect(await cluster.condition('StartupGate', 'later')).toMatchObject({ status: 'True' });
  await expect.poll(() => cli('status')).toContain('StartupGate/unlucky is not Ready');
  await cluster.api.patch(role, 'merge', { rules });
  await expect.poll(() => cluster.condition('StartupGate', 'unlucky')).toMatchObject({ status: 'True' });
});

test('while every replica is down, an unrelated pod is admitted even under Fail', async () => {
  await cluster.stopReplicas();
  expect(await isPatched(pod('unrelated'))).toBe(false);
  await expect(cluster.admit(AGENT)).rejects.toThrow('failed calling webhook');
});

test('doctor finds a policy that no leader has added to the muted registration', async () => {
  await cluster.apply(gate('unseen'));
  const report = await cli('doctor');
  expect(report.match(/\S+(?= is not Ready: the MutatingWebhookConfiguration)/g)).toEqual([
    'StartupGate/unseen',
  ]);
});

test.each([
  { matchLabels: { 'team name': 'a' } },
  { matchLabels: { team: 'a,b' } },
  { matchExpressions: [requirement('team name', 'Exists')] },
  { matchExpressions: [requirement('team', 'In', 'a,b')] },
  { matchExpressions: [requirement('team', 'Exists', 'a')] },
])('the chart refuses the objectSelector %j, which a matchCondition would take', async (objectSelector) => {
  const values = cluster.write('invalid', { webhook: { objectSelector } });
  await expect(helm('template', CHART, '-f', values)).rejects.toThrow('schema');
});

test("with a mounted certificate the narrow entries follow the bundle, which is not taintkeeper's to change", async () => {
  const ca = await issueCa(Date.now(), 3_600_000);
  const { cert, key } = await issueServing(ca, serviceNames('taintkeeper', NAMESPACE), Date.now(), 3_600_000);
  const values = cluster.write('mounted', { tls: { existingSecret: 'mine', caBundle: ca.cert } });
  await upgrade('--server-side=true', '--force-conflicts', '-f', values);
  await cluster.startReplica([
    `--tls-cert=${cluster.write('mine.crt', cert)}`,
    `--tls-key=${cluster.write('mine.key', key)}`,
  ]);
  await cluster.applyPolicies(gate('mounted'));
  expect(await shape()).toBe('narrow');
  // The API server takes up a new entry, and the upgraded fence, a moment after they are written.
  await expect.poll(() => isPatched(pod('mounted'))).toBe(true);
  const webhooks = (await entries()).map(({ name }) => ({ name, clientConfig: { caBundle: 'YQ==' } }));
  await expect.poll(() => tryPatch({ webhooks })).toContain('may change only');
  expect(await tryPatch({ webhooks: webhooks.filter(isNarrow) })).toContain('may change only');
  // As cert-manager's injector does.
  await cluster.api.patch(REGISTRATION, 'strategic', { webhooks });
  await expectNoWrites();
});
