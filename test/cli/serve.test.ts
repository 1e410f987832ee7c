import { readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { gate, pod, review } from '../builders.ts';
import { scratchFolder } from '../harness/processes.ts';
import { patchOf, send, startServe, taintkeeper } from '../harness/program.ts';

const cwd = scratchFolder().path;
const HEAD = 'apiVersion: taintkeeper.dev/v1alpha1\nkind: StartupGate\nmetadata: {name: g}\n';
const GOOD = JSON.stringify(gate('agent'));

test.each([
  [
    `${GOOD}\n---\n${HEAD}spec:\n  taint: {key: k}\n  agent: []\n`,
    'policy.yaml:8: document 2: spec.agent: unknown field',
  ],
  [
    `${HEAD}spec:\n  taint: {key: k}\n  agents:\n    - podSelector:\n        matchLabels: {a: on}\n`,
    ':8: document 1: spec.agents[0].podSelector.matchLabels.a: must be a string',
  ],
  [`${HEAD}spec: [\n`, 'policy.yaml:5: document 1:'],
  [`${GOOD}\n---\n${GOOD}`, 'StartupGate/agent is defined twice'],
  ['# nothing\n', 'holds no policy'],
])('a bad policy file stops start-up with its place and cause: %#', async (text, expected) => {
  writeFileSync(`${cwd}/policy.yaml`, text);
  const { code, stderr } = await taintkeeper(['serve', '--policy=policy.yaml'], { cwd });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(expected) });
});

test.each([
  [['--port=http'], 'port from 0 to 65535'],
  [['--policy=absent.yaml'], 'cannot read absent.yaml'],
  [['--tls-cert=x'], 'give both --tls-cert and --tls-key'],
  [['--kubeconfig=absent'], 'cannot read the kubeconfig'],
])('serve %s is bad usage', async (flags, expected) => {
  expect(await taintkeeper(['serve', ...flags], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(expected),
  });
});

test('flags come from variables too, and KUBECONFIG is never looked at', async () => {
  writeFileSync(`${cwd}/good.yaml`, `\uFEFF---\r\n${GOOD}\r\n---\r\n`);
  const server = await startServe([], {
    cwd,
    env: { TAINTKEEPER_POLICY: 'good.yaml', KUBECONFIG: 'good.yaml' },
  });
  onTestFinished(() => server.stop());
  const answer = await send(server.port, {
    ca: readFileSync(`${cwd}/certs/ca.crt`),
    body: review(pod('agent')),
  });
  expect(patchOf(answer)[0].value[0].key).toBe('example.com/agent');
});
