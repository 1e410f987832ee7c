import { dirname } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { paths } from '../../src/kube/paths.ts';
import {
  daemonSet,
  DATADOG_AGENT,
  DATADOG_TAINT,
  gate,
  gateTaint,
  placement,
  pod,
  rule,
  taint,
} from '../builders.ts';
import { kubernetesTool } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { succeed } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { foreignCrd } from '../harness/foreign-crd.ts';

let cluster;
const run = (...args) => taintkeeper([...args, '--kubeconfig', cluster.kubeconfig]);
const findings = async () => JSON.parse((await run('doctor', '-o', 'json')).stdout).findings;
const finding = (check, message, fix) => ({
  check,
  reason: expect.stringMatching(/^[A-Z]\w+$/),
  message: expect.stringMatching(message),
  fix: expect.stringContaining(fix),
});
/** Pastes a check's fix into a shell. */
async function applyFix(name) {
  const { fix } = (await findings()).find(({ check }) => check === name);
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HOME: dirname(cluster.kubeconfig),
    PATH: dirname(kubernetesTool('kubectl')),
  };
  await succeed('/bin/sh', ['-c', fix.split('\n').find((line) => line.startsWith('kubectl'))], { env });
}

beforeAll(async () => {
  cluster = await startCluster();
});
afterEach(() => cluster.kubectl(['delete', 'pods', '--all', '--force']));
afterAll(() => cluster?.stop());

test('with nothing installed, it says how to install', async () => {
  expect(await findings()).toEqual([
    finding('webhook', /registered/, 'helm upgrade --install'),
    finding('leader', /No leader/, 'logs'),
  ]);
});

test('a fresh install exits 0, with a Datadog Agent that was there first', async () => {
  await cluster.apply(daemonSet('earlier', { labels: DATADOG_AGENT }));
  await cluster.install({ enableTaints: true });
  await cluster.startReplica();
  await cluster.apply(daemonSet('agent', { labels: DATADOG_AGENT }));
  await expect
    .poll(() => run('doctor'))
    .toEqual({
      code: 0,
      stdout: expect.stringMatching(
        /^(ok .*\n)+note .* names no namespace.*\n( .*\n)+# .* --kubeconfig .*\n$/,
      ),
      stderr: '',
    });
});

test('a webhook that is not reached, no leader, and an agent that was missed meanwhile', async () => {
  await cluster.kubectl(['delete', 'daemonset', 'earlier']);
  await cluster.applyPolicies(gate('missed', { taint: DATADOG_TAINT, agents: [{ namespace: 'default' }] }));
  await cluster.stopReplicas();
  await cluster.apply(daemonSet('missed'));
  const missed = finding('agent-tolerations', /default\/missed/, DATADOG_TAINT.key);
  expect(await findings()).toEqual([
    finding('webhook', /cannot reach the webhook/, 'hostNetwork'),
    finding('leader', /No leader/, 'logs'),
    missed,
  ]);
  expect((await run('doctor')).code).toBe(1);
  await cluster.startReplica();
  await expect.poll(findings).toEqual([]);
  expect((await run('doctor')).stdout).toMatch(/^note .*lack a toleration: default\/missed/m);
  await cluster.stopReplicas();
  await cluster.startReplica(['--no-repair']);
  await expect.poll(findings).toEqual([missed]);
  await applyFix('agent-tolerations');
  expect(await findings()).toEqual([]);
  await cluster.stopReplicas();
  await cluster.startReplica();
  await cluster.kubectl(['delete', 'daemonset,startupgate', 'missed']);
});

test('a certificate that is about to expire', async () => {
  await cluster.stopReplicas();
  await cluster.kubectl(['-n', 'taintkeeper', 'delete', 'secret', 'taintkeeper-tls']);
  await cluster.startReplica(['--cert-validity=24h']);
  await expect
    .poll(findings)
    .toEqual([finding('certificates', /serving certificate.*expires in 2/, 'delete secret')]);
  await cluster.stopReplicas();
  await applyFix('certificates');
  await cluster.startReplica();
  await expect.poll(findings).toEqual([]);
});

test('a policy that is not Ready, a gate with no agent, and taintkeeper not tolerating it', async () => {
  await cluster.applyPolicies(gate('loop', { after: ['loop'] }), gate('lonely', { taintNewNodes: true }));
  expect(await findings()).toEqual([
    finding('policies', /loop is not Ready.*cycle/, 'kubectl edit startupgate loop'),
    finding('agents', /app=lonely/, 'kubectl edit startupgate lonely'),
    finding(
      'own-tolerations',
      /example.com\/lonely/,
      '{key: example.com/lonely, operator: Exists, effect: NoSchedule}',
    ),
  ]);
  await cluster.kubectl(['delete', 'startupgate', 'loop', 'lonely']);
});

test('a rule that cannot tell whether a node matches', async () => {
  await cluster.addNode('bare');
  await cluster.applyExample('from-nfd');
  await expect
    .poll(findings)
    .toEqual([finding('rules', /dummy is held back.*no NodeFeature/, 'kubectl edit nodetaintrule dummy')]);
  await cluster.kubectl(['delete', 'nodetaintrule/dummy', 'node/bare']);
});

test('an inherited selector that no node satisfies', async () => {
  await cluster.apply(pod('operator', { spec: { nodeName: 'gone', nodeSelector: { pool: 'gone' } } }));
  await cluster.apply(
    placement('ops', {
      source: { podSelector: { matchLabels: { app: 'operator' } } },
      targets: [{ namespace: 'ops' }],
    }),
  );
  await expect
    .poll(findings)
    .toEqual([
      finding('placement', /ops gives its workloads pool=gone/, 'kubectl label node NODE pool=gone'),
    ]);
  await cluster.kubectl(['delete', 'placementpolicy', 'ops']);
});

test('a Cluster Autoscaler that lacks the flag', async () => {
  const autoscaler = (name, ...args) =>
    pod(name, {
      namespace: 'kube-system',
      spec: { containers: [{ name: 'ca', image: 'cluster-autoscaler:v1', args }] },
    });
  const flag = `--startup-taint=${DATADOG_TAINT.key}`;
  await cluster.apply(autoscaler('told', flag), autoscaler('untold'));
  expect(await findings()).toEqual([]);
  await cluster.applyPolicies(gate('asked', { taint: DATADOG_TAINT, agents: [{ namespace: 'default' }] }));
  expect(await findings()).toEqual([finding('cluster-autoscaler', /kube-system\/untold/, flag)]);
  await cluster.kubectl(['-n', 'kube-system', 'delete', 'pods', '--all', '--force']);
});

test('a Karpenter NodePool that does not declare the taint', async () => {
  await foreignCrd(cluster, 'karpenter.sh/v1', 'NodePool', 'Cluster');
  const template = { spec: { startupTaints: [gateTaint('other')] } };
  await cluster.apply({
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodePool',
    metadata: { name: 'general' },
    spec: { template },
  });
  expect(await findings()).toEqual([finding('karpenter', /NodePool general/, 'example.com/other')]);
  await applyFix('karpenter');
  expect(await findings()).toEqual([]);
  await cluster.kubectl(['delete', 'startupgate', 'asked']);
});

test('`explain` says who holds each taint, for what and until when; `doctor` finds the node once it is stuck', async () => {
  await cluster.applyPolicies(rule('hot', ['hot:PreferNoSchedule']));
  await cluster.addNode('held', {
    labels: { hot: '' },
    taints: [DATADOG_TAINT, taint('mine:PreferNoSchedule')],
  });
  const agent = await cluster.podOn('agent', 'held');
  const explained = async () => JSON.parse((await run('explain', 'node/held', '-o', 'json')).stdout).taints;
  await expect.poll(explained).toMatchObject([
    {
      key: DATADOG_TAINT.key,
      owners: [
        {
          policy: 'StartupGate/datadog',
          waitsFor: [`default/agent: pod ${agent.metadata.name} is not Ready`],
          deadline: expect.any(String),
          outcome: 'the readiness timeout fires, and the taint is removed',
        },
      ],
    },
    { key: 'mine', addedByTaintkeeper: false, owners: [] },
    {
      key: 'hot',
      addedByTaintkeeper: true,
      owners: [{ policy: 'NodeTaintRule/hot', waitsFor: ['the node to stop matching rule "hot"'] }],
    },
  ]);
  expect(await findings()).toEqual([]);

  await cluster.kubectl([
    'patch',
    'startupgate',
    'datadog',
    '--type=merge',
    '-p',
    '{"spec":{"readinessTimeout":"1s","onTimeout":"Keep"}}',
  ]);
  await cluster.addNode('mistyped', { taints: [{ ...DATADOG_TAINT, value: 'x' }] });
  await expect
    .poll(findings)
    .toEqual([
      finding('nodes', /held is stuck.*is not Ready/, 'taintkeeper explain held'),
      finding('nodes', /mistyped is stuck.*=x:NoSchedule, but.*=presence/, 'kubectl taint'),
    ]);
  await applyFix('nodes');
  expect(await cluster.taintsOf('held')).toHaveLength(2);
  expect(await run('explain', 'absent')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no node absent'),
  });
});

test('a missing permission is named', async () => {
  const { code, stderr } = await taintkeeper(['doctor', '--kubeconfig', cluster.kubeletKubeconfig]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: missing permission: .*cannot list/)]);
  expect(
    await cluster.api.list(paths.daemonSets(), { query: { labelSelector: 'taintkeeper.dev/probe' } }),
  ).toEqual([]);
});
