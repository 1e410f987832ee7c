// Builds the Dockerfile with buildah, as root, on a stand-in base: this machine's own Node.js and shell.
import { readdirSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { imageBuilder } from '../harness/image.ts';
import { succeed } from '../harness/processes.ts';
import { patchFrom } from './serves.ts';

test('the image holds only the bundle, and answers a review as non-root', async () => {
  const { buildah, storage, env, build, remove } = await imageBuilder();
  await build('.', 'taintkeeper');

  const container = await buildah('from', '--pull-never', 'taintkeeper');
  const root = await buildah('mount', container);
  expect(readdirSync(root)).not.toContain('build');
  expect(readdirSync(`${root}/app`)).not.toContain('node_modules');
  const { Entrypoint } = JSON.parse(await buildah('inspect', '--type=image', 'taintkeeper')).OCIv1.config;
  const command = ['buildah', ...storage, 'run', container, '--', ...Entrypoint];
  expect(await patchFrom(command, `${root}/tmp/certs`, { env })).toContain('agent.datadoghq.com/not-ready');
  expect(statSync(`${root}/tmp/certs/tls.key`).uid).toBe(65_532);
  console.log(
    `The image adds ${(await succeed('du', ['-sk', `${root}/app`])).split('\t')[0]} KiB to its base.`,
  );
  remove();
});
