import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { runPlugin } from '../../src/kube/exec-plugin.ts';
import { scratchFolder } from '../harness/processes.ts';

const HEAD = 'apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n';
const DENY = `${HEAD}credentialPluginPolicy: DenyAll`;
const allow = (entry) => `${HEAD}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [${entry}]`;

/** The plugin `login` is in `~/bin`, which is on the PATH, and in `~/other`. Each gives its folder as the token. */
async function logIn(kuberc, { command = 'login', env = {}, pluginPath = '' } = {}) {
  const home = scratchFolder().path;
  const expand = (text) => text.replaceAll('~', home);
  const write = (name, text) => {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), expand(text), { mode: 0o700 });
  };
  for (const token of ['bin', 'other'])
    write(`${token}/login`, `#!/bin/sh\necho > ~/ran\necho '${JSON.stringify({ status: { token } })}'`);
  write('.kube/kuberc', kuberc);
  write('deny', DENY);
  const variables = Object.entries({ HOME: '~', PATH: '~/bin', ...env }).map(([name, text]) => [
    name,
    expand(text),
  ]);
  const exec: any = {
    command: expand(command),
    env: pluginPath ? [{ name: 'PATH', value: expand(pluginPath) }] : [],
  };
  try {
    return (await runPlugin(exec, { server: '' }, { env: Object.fromEntries(variables), hasTerminal: false }))
      .token;
  } catch (error) {
    return existsSync(join(home, 'ran')) ? 'it ran' : String(error);
  }
}

test.each([
  ['an empty kuberc', '', {}],
  ['AllowAll', `${HEAD}credentialPluginPolicy: AllowAll`, {}],
  ['KUBERC=off', DENY, { env: { KUBERC: 'off' } }],
  ['KUBECTL_KUBERC=false', DENY, { env: { KUBECTL_KUBERC: 'false' } }],
  ['its name on the allowlist', allow('{name: login}'), { command: '~/bin/login' }],
  ['its path on the allowlist', allow('{command: "~/bin/login"}'), {}],
  ['an allowlist, whatever PATH the kubeconfig gives it', allow('{name: login}'), { pluginPath: '~/other' }],
])('the plugin on the PATH runs with %s', async (_, kuberc, options) => {
  expect(await logIn(kuberc, options)).toBe('bin');
});

test.each([
  ['DenyAll', DENY, {}, /not allowed.*DenyAll/],
  ['DenyAll in the file that KUBERC names', '', { env: { KUBERC: '~/deny' } }, /DenyAll/],
  ['a KUBERC that is missing', '', { env: { KUBERC: '~/none' } }, /cannot use the kuberc/],
  ['a namesake on the allowlist', allow('{name: login}'), { command: '~/other/login' }, /not allowed/],
  ['an empty allowlist', allow(''), {}, /Allowlist needs entries/],
  ['a misspelt policy', `${HEAD}credentialPluginPolicy: denyall`, {}, /must be AllowAll/],
])('no plugin runs with %s', async (_, kuberc, options, message) => {
  expect(await logIn(kuberc, options)).toMatch(message);
});
