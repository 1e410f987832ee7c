// What the commands read of the nodes that are being drained.
import { paths } from '../kube/paths.ts';
import { byNode } from '../model/cluster.ts';
import type { DrainPod, NodeContents } from '../model/contents.ts';
import type { NodeView } from '../model/node.ts';
import { needsContents } from '../remediation/requests.ts';
import { ifAllowed, type ClusterReader } from './cluster-reader.ts';
import { remediationsIn } from './remediation-list.ts';
import type { StoredPolicy } from './stored-policy.ts';
import { trimAttachment, trimBudget, trimDrainPod } from './trim-contents.ts';

export async function readContents(
  reader: ClusterReader,
  policies: readonly StoredPolicy[],
  nodes: readonly NodeView[],
): Promise<(node: string) => NodeContents> {
  const remediations = remediationsIn(policies);
  const pods = new Map<string, DrainPod[]>();
  for (const { name } of nodes.filter((node) => needsContents(remediations.on(node.name), node)))
    pods.set(name, await reader.list(paths.pods(), trimDrainPod, { fieldSelector: `spec.nodeName=${name}` }));
  const warn = (text: string): void => reader.warn(text);
  const [budgets, volumes] =
    pods.size > 0
      ? await Promise.all([
          ifAllowed('PodDisruptionBudgets', reader.list(paths.disruptionBudgets(), trimBudget), warn),
          ifAllowed('VolumeAttachments', reader.list(paths.volumeAttachments(), trimAttachment), warn),
        ])
      : [];
  const budgetsIn = budgets && byNode(budgets, ({ namespace }) => namespace);
  return (node) => ({
    pods: pods.get(node),
    volumes: volumes?.filter((each) => each.node === node),
    budgetsIn: (namespace) => budgetsIn?.(namespace),
  });
}
