// The images that nodes load, as archives in the ignored cache. One is built again when what goes into it changes.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { imageBuilder } from '../image.ts';
import { scratchFolder, succeed } from '../processes.ts';
import { RELEASED_SOURCE, ROOT, RUNTIME, RUNTIME_PATH } from './prerequisites.ts';

export const SOURCES = { current: ROOT, released: RELEASED_SOURCE };
const ARCHIVES = join(ROOT, '.cache/node-images');

/** The context is what .dockerignore lets in. */
async function digestOfBuild(source) {
  const allowed = readFileSync(join(source, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm);
  const files = await succeed('find', ['Dockerfile', ...allowed, '-type', 'f'], { cwd: source });
  const hash = createHash('sha256').update(process.version);
  for (const file of files.trim().split('\n').toSorted())
    hash.update(file).update(readFileSync(join(source, file)));
  return hash.digest('hex').slice(0, 12);
}

/** Returns the archives of busybox, and of taintkeeper with each version as its tag. */
async function buildImages() {
  let builder: ReturnType<typeof imageBuilder> | undefined;
  async function archive(image, digest, make) {
    const name = image.replace(':', '-');
    const file = join(ARCHIVES, `${name}-${digest}`);
    if (existsSync(file)) return file;
    for (const stale of readdirSync(ARCHIVES)) if (stale.startsWith(name)) rmSync(join(ARCHIVES, stale));
    const tools = await (builder ??= imageBuilder());
    await make(tools);
    await tools.buildah('push', image, `docker-archive:${file}.partial:localhost/${image}`);
    renameSync(`${file}.partial`, file);
    return file;
  }

  mkdirSync(ARCHIVES, { recursive: true });
  const program = ['bin', 'usr/bin'].map((folder) => join(RUNTIME, folder, 'busybox')).find(existsSync);
  const [busybox, ...taintkeeper] = await Promise.all([
    archive('busybox:latest', 'static', ({ fromScratch }) =>
      fromScratch('busybox', 'CMD ["/busybox", "sleep", "86400"]', (root) =>
        cpSync(program, `${root}/busybox`),
      ),
    ),
    ...Object.entries(SOURCES).map(async ([version, source]) => {
      const image = `taintkeeper:${version}`;
      return archive(image, await digestOfBuild(source), ({ build }) => build(source, image));
    }),
  ]);
  (await builder)?.remove();
  return { busybox, taintkeeper };
}

const IMPORT = `
echo 'version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.grpc.v1.cri"]' >config.toml
containerd --config config.toml --root "$PWD/root" --state "$PWD/state" --address "$PWD/socket" &
until [ -S socket ]; do kill -0 $!; sleep 0.05; done
for image; do ctr --address "$PWD/socket" --namespace k8s.io images import "$image"; done
kill $!
wait
`;

/** A containerd root with these images in it. Copying one is much cheaper than importing on each node. */
async function imageStore(...archives) {
  const { path } = scratchFolder();
  const command = ['--mount', '--pid', '--fork', '--mount-proc', 'sh', '-ec', IMPORT, 'sh', ...archives];
  await succeed('unshare', command, { cwd: path, env: { PATH: RUNTIME_PATH } });
  return join(path, 'root');
}

export async function imageStores() {
  const { busybox, taintkeeper } = await buildImages();
  return { worker: await imageStore(busybox), system: await imageStore(busybox, ...taintkeeper) };
}
