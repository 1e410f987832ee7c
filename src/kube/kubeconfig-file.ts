// Reads and merges kubeconfig files as kubectl does. client-node's own reader drops fields that kubectl honours.
import { readFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { UsageError } from '../policy/usage-error.ts';
import { messageOf } from './errors.ts';

/** Go reads null, and an empty string, as a field that is not set. */
function optional<T extends z.ZodType>(schema: T) {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
}

const text = optional(z.string());
const texts = optional(z.array(z.string()));
const flag = optional(z.union([z.boolean(), z.stringbool()], 'expected true or false'));

const clusterSchema = z.object({
  server: z.url({ protocol: /^https?$/, error: 'expected a URL that starts with https:// or http://' }),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
});

const execSchema = z.object({
  apiVersion: text,
  command: z.string().min(1),
  args: texts,
  env: optional(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: optional(z.enum(['Never', 'IfAvailable', 'Always'])),
});

const userSchema = z
  .object({
    token: text,
    tokenFile: text,
    /** client-node's spelling of `tokenFile`. */
    'token-file': text,
    'client-certificate': text,
    'client-certificate-data': text,
    'client-key': text,
    'client-key-data': text,
    username: text,
    password: text,
    'auth-provider': z.unknown().optional(),
    exec: optional(execSchema),
    as: text,
    'as-uid': text,
    'as-groups': texts,
    'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  })
  .refine(
    (user) =>
      user.as ??
      !(user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length),
    'as-uid, as-groups and as-user-extra need a user in "as"',
  );

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

/** Only the entries in use are checked further, so a broken one does not spoil the others. */
const entries = optional(z.array(z.looseObject({ name: text })));
const fileSchema = z.object({
  'current-context': text,
  clusters: entries,
  users: entries,
  contexts: entries,
});

export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;
export type ExecEntry = z.infer<typeof execSchema>;
type Kubeconfig = z.infer<typeof fileSchema> & { file: string };

/** What one context names, with every path absolute. */
export interface KubeContext {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string | undefined;
}

function check<T>(schema: z.ZodType<T>, value: unknown, file: string, ...where: string[]): T {
  const result = schema.safeParse(value ?? {});
  if (result.success) return result.data;
  const causes = result.error.issues.map(({ path, message }) =>
    [...where, path.join('.'), message].filter(Boolean).join(': '),
  );
  throw new UsageError(`cannot read the kubeconfig ${file}: ${causes.join('; ')}`);
}

function readYaml(file: string): unknown {
  try {
    const source = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    const [document] = parseAllDocuments(source, { merge: true, uniqueKeys: false, logLevel: 'error' });
    const [fault] = document?.errors ?? [];
    // The parser's message is not shown, because it quotes the file, which may hold credentials.
    if (fault) throw new Error(`invalid YAML on line ${fault.linePos?.[0].line} (${fault.code})`);
    return document?.toJS();
  } catch (error) {
    throw new UsageError(`cannot read the kubeconfig ${file}: ${messageOf(error)}`);
  }
}

function find<T>(
  configs: readonly Kubeconfig[],
  kind: 'cluster' | 'user' | 'context',
  name: string | undefined,
  schema: z.ZodType<T>,
): { entry: T; folder: string } | undefined {
  for (const { file, [`${kind}s` as const]: list } of configs) {
    const found = list?.find((each) => name && each.name === name);
    if (found)
      return {
        entry: check(schema, found[kind], file, `${kind} ${JSON.stringify(name)}`),
        folder: dirname(file),
      };
  }
  return undefined;
}

function locateUser(user: UserEntry, folder: string): UserEntry {
  const locate = (path: string | undefined): string | undefined => path && resolve(folder, path);
  const { exec } = user;
  // A bare name is looked up in PATH.
  const isPath = exec && (exec.command.includes('/') || exec.command.includes(sep));
  return {
    ...user,
    tokenFile: locate(user.tokenFile ?? (user.token ? undefined : user['token-file'])),
    'client-certificate': locate(user['client-certificate']),
    'client-key': locate(user['client-key']),
    exec: isPath ? { ...exec, command: resolve(folder, exec.command) } : exec,
  };
}

/** For each name, and for the current context, the first file wins. A path is relative to the file that holds it. */
export function readContext(files: readonly string[], chosen?: string): KubeContext {
  const configs = files.map((file) => Object.assign(check(fileSchema, readYaml(file), file), { file }));
  const name = chosen || configs.map((config) => config['current-context']).find(Boolean);
  if (!name) throw new UsageError('the kubeconfig has no current-context. Set one, or give --context');
  const context = find(configs, 'context', name, contextSchema)?.entry;
  const cluster = find(configs, 'cluster', context?.cluster, clusterSchema);
  if (!cluster) throw new UsageError(`the kubeconfig has no cluster for context ${JSON.stringify(name)}`);
  const user = find(configs, 'user', context?.user, userSchema);
  const caFile = cluster.entry['certificate-authority'];
  return {
    cluster: { ...cluster.entry, 'certificate-authority': caFile && resolve(cluster.folder, caFile) },
    user: user ? locateUser(user.entry, user.folder) : {},
    namespace: context?.namespace,
  };
}
