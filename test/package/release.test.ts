import { createHash } from 'node:crypto';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { kubernetesTool } from '../harness/binaries.ts';
import { run, scratchFolder, succeed } from '../harness/processes.ts';

const { version } = manifest;

test('the release builds a chart that names its image, and a plugin that runs as krew links it', async () => {
  // In a copy, since packing rebuilds dist/ under the other tests.
  const { path: cwd, remove } = scratchFolder();
  for (const name of ['scripts', 'deploy', 'src', 'package.json', 'tsconfig.json', 'LICENSE'])
    cpSync(name, `${cwd}/${name}`, { recursive: true });
  symlinkSync(resolve('node_modules'), `${cwd}/node_modules`);
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:${dirname(kubernetesTool('helm'))}`,
    RELEASE_TAG: `v${version}`,
    RELEASE_DIR: cwd,
    REGISTRY: 'registry.example/team',
    PROJECT_URL: 'https://git.example/team/taintkeeper',
  };
  for (const step of ['chart', 'npm', 'krew'])
    await succeed(`${cwd}/scripts/release/${step}.sh`, [], { env });

  expect(await succeed('helm', ['template', `${cwd}/charts/taintkeeper-${version}.tgz`], { env })).toContain(
    `registry.example/team/taintkeeper:${version}`,
  );
  const [{ uri, sha256, bin }] = parse(readFileSync(`${cwd}/krew/taintkeeper.yaml`, 'utf8')).spec.platforms;
  const archive = `${cwd}/krew/${uri.split('/').at(-1)}`;
  expect(createHash('sha256').update(readFileSync(archive)).digest('hex')).toBe(sha256);
  await succeed('tar', ['-xzf', archive], { cwd: `${cwd}/krew` });
  symlinkSync(`${cwd}/krew/${bin}`, `${cwd}/kubectl-taintkeeper`);
  expect(await succeed(`${cwd}/kubectl-taintkeeper`, ['--version'])).toBe(`${version}\n`);

  const mistagged = await run(`${cwd}/scripts/release/npm.sh`, [], {
    env: { ...env, RELEASE_TAG: 'v99.0.0' },
  });
  expect(mistagged).toMatchObject({ code: 1, stderr: expect.stringContaining('the tag is v99.0.0') });
  remove();
});

/** Runs the check with stand-ins for the tools that log in, so that nothing leaves the machine. */
function checkCredentials({ refused = '', missing = '' }) {
  const { path, remove } = scratchFolder();
  onTestFinished(remove);
  for (const tool of ['buildah', 'helm', 'npm', 'gh'])
    writeFileSync(`${path}/${tool}`, `#!/bin/sh\nexit ${Number(tool === refused)}\n`, { mode: 0o755 });
  const names = ['REGISTRY', 'REGISTRY_USERNAME', 'REGISTRY_PASSWORD', 'NODE_AUTH_TOKEN', 'GH_TOKEN'];
  const secrets = Object.fromEntries(names.map((name) => [name, name === missing ? '' : 'value']));
  const env = { ...secrets, PATH: `${path}:${process.env.PATH}`, RELEASE_DIR: path };
  return run('scripts/release/credentials.sh', [], { env });
}

test('a release goes ahead only if every credential is set and accepted', async () => {
  expect((await checkCredentials({})).code).toBe(0);
  for (const refused of ['buildah', 'helm', 'npm', 'gh'])
    expect(await checkCredentials({ refused })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`error: ${refused} `),
    });
  expect((await checkCredentials({ missing: 'NODE_AUTH_TOKEN' })).stderr).toContain(
    'NODE_AUTH_TOKEN is not set',
  );

  const { steps } = parse(readFileSync('.github/workflows/release.yaml', 'utf8')).jobs.release;
  const stepOf = (pattern) => steps.findIndex((step) => pattern.test(step.run ?? ''));
  // The logins stay on disk, where the dependencies' install scripts must not find them.
  expect(stepOf(/credentials/)).toBeGreaterThan(stepOf(/npm ci/));
  expect(stepOf(/--publish/)).toBe(stepOf(/credentials/) + 1);
});
