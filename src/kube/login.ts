// A kubeconfig user's token, plugin and impersonation, as parts of a request.
import { readFile } from 'node:fs/promises';
import type { Login, LoginResult } from './connection.ts';
import { runPlugin, type ExecCredential, type ProcessContext } from './exec-plugin.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig-file.ts';

function impersonationHeaders(user: UserEntry): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  const add = (name: string, values: readonly (string | undefined)[] = []): void => {
    // Node.js writes a header as Latin-1, and the API server reads it as UTF-8.
    const encoded = values.flatMap((value) =>
      value === undefined ? [] : Buffer.from(value).toString('latin1'),
    );
    if (encoded.length > 0) headers[`Impersonate-${name}`] = encoded;
  };
  add('User', [user.as]);
  add('Uid', [user['as-uid']]);
  add('Group', user['as-groups']);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {}))
    add(`Extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`, values);
  return headers;
}

/** The token file takes precedence, as long as it can be read. */
async function tokenOf({ token, tokenFile }: UserEntry): Promise<string | undefined> {
  if (!tokenFile) return token;
  try {
    const stored = (await readFile(tokenFile, 'utf8')).trim();
    if (!stored) throw new Error(`the tokenFile ${tokenFile} is empty`);
    return stored;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

function expiryOf(credential: ExecCredential | undefined): number {
  return Date.parse(credential?.expirationTimestamp ?? '') || Infinity;
}

export class UserLogin implements Login {
  #issued?: ExecCredential;

  constructor(
    private readonly user: UserEntry,
    private readonly cluster: ClusterEntry,
    private readonly process: ProcessContext,
  ) {}

  async load(): Promise<LoginResult> {
    const { user } = this;
    const ownToken = await tokenOf(user);
    // As in kubectl, any other credential keeps the plugin from running.
    const hasOwn = ownToken ?? user.username ?? user['client-certificate'] ?? user['client-certificate-data'];
    if (user.exec && !hasOwn && (!this.#issued || expiryOf(this.#issued) <= Date.now()))
      this.#issued = await runPlugin(user.exec, this.cluster, this.process);
    const token = ownToken ?? this.#issued?.token;
    return {
      options: {
        headers: { ...impersonationHeaders(user), ...(token && { Authorization: `Bearer ${token}` }) },
        cert: this.#issued?.clientCertificateData || undefined,
        key: this.#issued?.clientKeyData || undefined,
      },
      validForMs: expiryOf(this.#issued) - Date.now(),
    };
  }

  forget(): void {
    this.#issued = undefined;
  }
}
