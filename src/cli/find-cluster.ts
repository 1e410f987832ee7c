// Finds the cluster from the flags and the environment.
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { isatty } from 'node:tty';
import { clusterFromFiles, clusterFromPod, type Cluster } from '../kube/kubeconfig.ts';
import { UsageError } from '../policy/usage-error.ts';
import { ClusterReader } from '../state/cluster-reader.ts';
import { isInPod } from './in-pod.ts';
import { warn, withProgress } from './terminal.ts';
import type { ClusterFlags } from './values.ts';

/** Of a command that reads a cluster, and prints what it finds. */
export interface ReportFlags extends ClusterFlags {
  output: 'text' | 'json';
}

/** With this process's proxy settings, and its environment and terminal for a credential plugin. */
export function clusterInFiles(files: readonly string[], context?: string): Cluster {
  return clusterFromFiles(files, context, { env: process.env, hasTerminal: isatty(0) });
}

/** As kubectl finds it. */
function findCluster({ kubeconfig, context }: ClusterFlags): Cluster {
  if (kubeconfig) return clusterInFiles([kubeconfig], context);
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = listed
    .split(delimiter)
    .filter((file) => file && statSync(file, { throwIfNoEntry: false })?.size);
  if (files.length > 0) return clusterInFiles(files, context);
  if (!process.env.KUBECONFIG && isInPod()) return clusterFromPod();
  throw new UsageError(
    `no cluster: there is no kubeconfig at ${listed}. Give --kubeconfig, or set KUBECONFIG`,
  );
}

export function readerFor(flags: ClusterFlags): ClusterReader {
  return new ClusterReader(findCluster(flags).client, withProgress, warn);
}

/** With the context's namespace, or in a pod the pod's. */
export function readerAndNamespaceFor(flags: ClusterFlags): {
  reader: ClusterReader;
  namespace: string | undefined;
} {
  const { client, namespace } = findCluster(flags);
  return { reader: new ClusterReader(client, withProgress, warn), namespace };
}
