// From kubeconfigs to a client. client-node's loadFromDefault() is not used, because it falls back to localhost:8080.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { UsageError } from '../policy/usage-error.ts';
import { KubeClient } from './client.ts';
import { Connection } from './connection.ts';
import { messageOf } from './errors.ts';

export interface Cluster {
  client: KubeClient;
  /** The context's namespace, or in a pod the pod's. */
  namespace: string | undefined;
}

function connect(config: KubeConfig): Cluster {
  try {
    const client = new KubeClient(new Connection(config));
    return { client, namespace: config.getContextObject(config.currentContext)?.namespace };
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

function readKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    // Only the first line: a YAML error goes on to quote the file, credentials and all.
    throw new UsageError(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  return config;
}

/** As kubectl merges them: for each name, and for the current context, the first file wins. */
export function clusterFromFiles(files: readonly string[], context?: string): Cluster {
  const configs = files.map(readKubeconfig);
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: context ?? configs.find(({ currentContext }) => currentContext)?.currentContext ?? '',
  });
  return connect(merged);
}

export function clusterFromPod(): Cluster {
  const config = new KubeConfig();
  config.loadFromCluster();
  return connect(config);
}
