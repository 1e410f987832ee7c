// From kubeconfigs to a client. client-node's loadFromDefault() is not used, because it falls back to localhost:8080.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { UsageError } from '../policy/usage-error.ts';
import { KubeClient } from './client.ts';
import { Connection } from './connection.ts';
import { messageOf } from './errors.ts';
import type { ProcessContext } from './exec-plugin.ts';
import { readContext, type UserEntry } from './kubeconfig-file.ts';
import { UserLogin } from './login.ts';
import { proxyFor } from './proxy.ts';

export interface Cluster {
  client: KubeClient;
  /** The context's namespace, or in a pod the pod's. */
  namespace: string | undefined;
}

function withoutCredentials(user: UserEntry): UserEntry {
  return {
    as: user.as,
    'as-uid': user['as-uid'],
    'as-groups': user['as-groups'],
    'as-user-extra': user['as-user-extra'],
  };
}

export function clusterFromFiles(
  files: readonly string[],
  context?: string,
  process: ProcessContext = { env: {}, hasTerminal: false },
): Cluster {
  const { cluster, user: named, namespace } = readContext(files, context);
  const server = new URL(cluster.server);
  // kubectl accepts plain HTTP, as `kubectl proxy` serves it, and sends no credentials there.
  const isPlain = server.protocol === 'http:';
  const user = isPlain ? withoutCredentials(named) : named;
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: server.href,
      caFile: cluster['certificate-authority'],
      caData: cluster['certificate-authority-data'],
      skipTLSVerify: isPlain || !!cluster['insecure-skip-tls-verify'],
      tlsServerName: cluster['tls-server-name'],
      proxyUrl: proxyFor(server, cluster['proxy-url'], process.env),
    },
    {
      name: 'user',
      certFile: user['client-certificate'],
      certData: user['client-certificate-data'],
      keyFile: user['client-key'],
      keyData: user['client-key-data'],
      username: user.username,
      password: user.password ?? '',
      authProvider: user['auth-provider'],
    },
  );
  return { client: new KubeClient(new Connection(config, new UserLogin(user, cluster, process))), namespace };
}

export function clusterFromPod(): Cluster {
  const config = new KubeConfig();
  config.loadFromCluster();
  try {
    const client = new KubeClient(new Connection(config));
    return { client, namespace: config.getContextObject(config.currentContext)?.namespace };
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}
