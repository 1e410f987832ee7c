// Which credential plugins the user's kuberc allows, as kubectl 1.35 reads it.
import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { delimiter, join, normalize, sep } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { valueAt } from '../scheduling/objects.ts';
import { messageOf } from './errors.ts';
import type { Environment } from './proxy.ts';

/** kubectl 1.35 calls an entry's field `name`, and later versions `command`. */
const entrySchema = z
  .object({ name: z.string().nullish(), command: z.string().nullish() })
  .transform(({ name, command }) => command || name || '')
  .refine(Boolean, 'an entry of credentialPluginAllowlist names no command');

const preferenceSchema = z
  .object({
    credentialPluginPolicy: z
      .enum(
        ['', 'AllowAll', 'DenyAll', 'Allowlist'],
        'credentialPluginPolicy must be AllowAll, DenyAll or Allowlist',
      )
      .nullish(),
    credentialPluginAllowlist: z.array(entrySchema).nullish(),
  })
  .refine(
    ({ credentialPluginPolicy: policy, credentialPluginAllowlist: list }) =>
      policy === 'Allowlist' ? !!list?.length : !list,
    'credentialPluginPolicy: Allowlist needs entries in credentialPluginAllowlist, and entries need that policy',
  );

/** A file that cannot be read is an error, since it may have been meant to forbid the plugin. */
function readPreference(file: string, mayBeMissing: boolean): z.infer<typeof preferenceSchema> {
  try {
    const documents = parseAllDocuments(readFileSync(file, 'utf8')).map((document): unknown => {
      if (document.errors[0]) throw document.errors[0];
      return document.toJS();
    });
    const preferences = documents.filter((each) => valueAt(each, ['kind']) === 'Preference');
    const known = preferences.find((each) =>
      /^kubectl\.config\.k8s\.io\/v1(alpha|beta)1$/.test(String(valueAt(each, ['apiVersion']))),
    );
    if (!known && documents.some(Boolean))
      throw new Error('it has no Preference of kubectl.config.k8s.io/v1beta1');
    return preferenceSchema.parse(known ?? {});
  } catch (error) {
    if (mayBeMissing && valueAt(error, ['code']) === 'ENOENT') return {};
    const cause = error instanceof z.ZodError ? error.issues[0]?.message : messageOf(error);
    throw new Error(`cannot use the kuberc ${file}: ${cause}`, { cause: error });
  }
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** As Go's exec.LookPath, which follows no link. */
function lookPath(command: string, env: Environment): string | undefined {
  if (command.includes('/') || command.includes(sep)) return normalize(command);
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const endings = ['', ...(env.PATHEXT?.split(delimiter) ?? [])];
  return folders
    .flatMap((folder) => endings.map((ending) => join(folder, command + ending)))
    .find(isExecutable);
}

/**
 * The command to run for a plugin. Throws if the kuberc forbids it. Under an allowlist it is the path that was checked,
 * so that a kubeconfig cannot choose another program by giving the plugin a PATH of its own.
 */
export function allowedCommand(command: string, env: Environment): string {
  const home = env.HOME || env.USERPROFILE;
  const file = env.KUBERC || (home && join(home, '.kube', 'kuberc'));
  if (!file || file === 'off' || env.KUBECTL_KUBERC?.toLowerCase() === 'false') return command;
  const { credentialPluginPolicy: policy, credentialPluginAllowlist: list } = readPreference(
    file,
    !env.KUBERC,
  );
  if (!policy || policy === 'AllowAll') return command;
  const path = lookPath(command, env);
  if (path && list?.some((entry) => lookPath(entry, env) === path))
    return path.includes(sep) ? path : `.${sep}${path}`;
  const cause =
    policy === 'DenyAll'
      ? 'sets credentialPluginPolicy: DenyAll'
      : 'has no installed program of that name in its credentialPluginAllowlist';
  throw new Error(`the plugin ${command} is not allowed: ${file} ${cause}`);
}
