import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { shellCommand } from '../../src/diagnosis/text.ts';
import { daemonSet, gate, gateTaint, remediation, rule, taint } from '../builders.ts';
import { kubernetesTool } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { succeed } from '../harness/processes.ts';
import { PROGRAM, taintkeeper } from '../harness/program.ts';

let cluster;
const prune = (...flags) => taintkeeper(['prune', '--kubeconfig', cluster.kubeconfig, ...flags]);
const THEIRS = ['admin=1:NoSchedule', 'example.com/pool=wait:NoSchedule'];

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.install({ enableTaints: true, nodeSelector: { pool: 'a' } });
  await cluster.startReplica();
  await cluster.applyPolicies(
    gate('born', { taintNewNodes: true }),
    gate('pool'),
    rule('r', ['r:NoSchedule', THEIRS[0]]),
  );
  await cluster.addNode('n', { labels: { r: '' }, taints: [taint(THEIRS[0]), gateTaint('pool')] });
  await cluster.apply(
    remediation('n', { forceAfter: '0s' }),
    daemonSet('follower', { labels: { 'taintkeeper.dev/inherit': 'true' } }),
  );
});
afterAll(() => cluster?.stop());

test('prune refuses while a controller leads, and a dry run only lists', async () => {
  await expect.poll(() => cluster.taintsOf('n')).toHaveLength(5);
  expect(await prune()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('holds the lease'),
  });
  const { removed } = JSON.parse((await prune('--dry-run', '-o', 'json')).stdout);
  expect(removed.map(({ object, removes }) => [object, removes.length])).toEqual([
    ['daemonset/default/follower', 1],
    ['node/n', 3],
    ['noderemediation/n', 1],
  ]);
  expect(await cluster.taintsOf('n')).toHaveLength(5);
});

test('prune warns of a template that a health check may depend on', async () => {
  await cluster.apply({ ...remediation('drain', { template: {} }), kind: 'NodeRemediationTemplate' });
  expect((await prune('--dry-run')).stderr).toContain('remove NodeRemediationTemplate/drain from');
});

test('prune names a node that would stay shut, each time, until its taint is gone', async () => {
  // Killed, it leaves its lease to run out.
  await cluster.stopReplicas('SIGKILL');
  const named = {
    code: 1,
    stdout: expect.stringMatching(/Node n is stuck: example.com\/pool.*\n +kubectl taint node n /),
  };
  expect(await prune('--wait')).toMatchObject(named);
  await cluster.kubectl(['delete', 'startupgate', 'pool']);
  await cluster.kubectl(['-n', 'taintkeeper', 'annotate', 'lease', 'taintkeeper', 'taintkeeper.dev/gates-']);
  expect(await prune()).toMatchObject(named);
  await cluster.removeTaint('n', gateTaint('pool').key);
});

test('after the documented uninstall, nodes carry only the taints that others put there, and nothing else is left', async () => {
  const [, script] = /## Uninstall\n.*?```sh\n(.*?)```/s.exec(readFileSync('docs/operations.md', 'utf8'))!;
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HOME: dirname(cluster.kubeconfig),
    PATH: dirname(kubernetesTool('kubectl')),
  };
  await succeed(
    '/bin/sh',
    ['-ec', `taintkeeper() { ${shellCommand(process.execPath, PROGRAM)} "$@"; }\n${script}`],
    { env },
  );

  expect(await cluster.taintsOf('n')).toEqual(
    THEIRS.filter((text) => !text.startsWith(gateTaint('pool').key)),
  );
  const kinds =
    'crds,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles,clusterrolebindings,priorityclasses,secrets,leases';
  expect(await cluster.kubectl(['get', kinds, '-A', '-o', 'name'])).not.toContain('taintkeeper');
  expect(await cluster.kubectl(['get', 'nodes,daemonsets', '-o', 'yaml'])).not.toMatch(
    /taintkeeper.dev\/(taints|inherited):/,
  );
  expect(await prune()).toMatchObject({ code: 0, stdout: 'Nothing to prune.\n' });
});
