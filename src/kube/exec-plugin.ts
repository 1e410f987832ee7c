// Runs a kubeconfig's credential plugin. client-node's runner hides its prompts, passes it no exec info, and
// runs it again
// for each request when its answer has no expiry.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { valueAt } from '../scheduling/objects.ts';
import { messageOf } from './errors.ts';
import type { ClusterEntry, ExecEntry } from './kubeconfig-file.ts';
import { allowedCommand } from './kuberc.ts';
import type { Environment } from './proxy.ts';

/** What the process was started with. */
export interface ProcessContext {
  env: Environment;
  /** Whether standard input is a terminal. */
  hasTerminal: boolean;
}

const answerSchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine(
      ({ token, clientCertificateData, clientKeyData }) => token || (clientCertificateData && clientKeyData),
    ),
});

export type ExecCredential = z.infer<typeof answerSchema>['status'];

async function clusterInfo({
  extensions,
  'certificate-authority': caFile,
  ...fields
}: ClusterEntry): Promise<object> {
  return {
    ...fields,
    ...(caFile && { 'certificate-authority-data': await readFile(caFile, 'base64') }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}

export async function runPlugin(
  exec: ExecEntry,
  cluster: ClusterEntry,
  { env, hasTerminal }: ProcessContext,
): Promise<ExecCredential> {
  const failure = (cause: string): Error => new Error(`the plugin ${exec.command} ${cause}`);
  const command = allowedCommand(exec.command, env);
  if (exec.interactiveMode === 'Always' && !hasTerminal)
    throw failure('has interactiveMode: Always, but standard input is not a terminal');
  const interactive = hasTerminal && exec.interactiveMode !== 'Never';
  const spec = { interactive, cluster: exec.provideClusterInfo ? await clusterInfo(cluster) : undefined };
  const child = spawn(command, exec.args ?? [], {
    env: {
      ...env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ''])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }),
    },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  // The parser's message is dropped, because it quotes the output.
  const output = json(child.stdout).catch(() => {});
  await once(child, 'close').catch((error: unknown) => {
    if (valueAt(error, ['code']) !== 'ENOENT') throw failure(`cannot be run: ${messageOf(error)}`);
    throw failure(`is not installed${exec.installHint ? `. ${exec.installHint.trim()}` : ''}`);
  });
  if (child.exitCode !== 0)
    throw failure(`failed with ${child.signalCode ?? `exit status ${child.exitCode}`}`);
  const answer = answerSchema.safeParse(await output);
  if (!answer.success) throw failure('printed no ExecCredential with a token, or a certificate and its key');
  return answer.data.status;
}
