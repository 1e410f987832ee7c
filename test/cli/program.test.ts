import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellCommand } from '../../src/diagnosis/text.ts';
import { freePorts, scratchFolder, succeed } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

test.each(['serve', 'mutate', 'audit', 'init', 'simulate', 'explain', 'doctor', 'prune'])(
  '%s --help has an example',
  async (command) => {
    expect((await taintkeeper([command, '--help'])).stdout).toMatch(
      new RegExp(`Examples:\n.*taintkeeper ${command}`),
    );
  },
);

test.each([
  [['doctor'], 'no cluster'],
  [['explain', 'a,b=c'], 'must be a name'],
  [['prune', '--kubeconfig', 'absent'], 'cannot read the kubeconfig absent'],
  [['mutate', '-o', 'xml'], 'Allowed choices'],
  [['simulate', 'examples/agent.yaml'], 'no Node found'],
  [['simulate', '--startup-taint=a=b:NoSchedule'], 'no value or effect'],
  [['serve', '--max-remediations', '120%'], 'a percentage from 0% to 100%'],
])('%j is a mistake, named in one line', async (args, cause) => {
  const { code, stderr } = await taintkeeper(args);
  expect([code, stderr.trim().split('\n')]).toEqual([2, [expect.stringContaining(cause)]]);
});

test('KUBECONFIG and --context choose the cluster, and an unreachable one is named', async () => {
  const [port] = await freePorts(1);
  const file = join(scratchFolder().path, 'config');
  const config = {
    clusters: [{ name: 'c', cluster: { server: `https://127.0.0.1:${port}` } }],
    users: [{ name: 'u', user: {} }],
    contexts: [{ name: 'mine', context: { cluster: 'c', user: 'u' } }],
  };
  writeFileSync(file, JSON.stringify(config));
  const env = { KUBECONFIG: `/absent:${file}` };
  expect(await taintkeeper(['doctor', '--context=mine'], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`cannot reach the API server at https://127.0.0.1:${port}`),
  });
  expect(await taintkeeper(['doctor', '--context=other'], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"other"'),
  });
});

test('a printed command keeps its words as text', async () => {
  const word = `it's $(echo no) "x"; *`;
  expect(await succeed('sh', ['-c', shellCommand('printf', '%s', word)])).toBe(word);
});
