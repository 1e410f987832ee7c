// What `audit` reads of a cluster. Only Nodes, Pods and DaemonSets must be there, so it works before an install.
import { trimDaemonSet, trimNode, trimPod, type Inputs } from '../audit/inputs.ts';
import { paths, policyPath } from '../kube/paths.ts';
import { ifAllowed, type ClusterReader } from './cluster-reader.ts';
import { compileStored, toStoredPolicy, type RawPolicy } from './stored-policy.ts';

export async function readAuditInputs(reader: ClusterReader): Promise<Inputs> {
  const keepGate = (raw: RawPolicy) => toStoredPolicy('StartupGate', raw);
  const [nodes, pods, daemonSets, stored, home] = await Promise.all([
    reader.list(paths.nodes(), trimNode),
    // Finished pods too: a Job that ran before its agent was exposed all the same.
    reader.list(paths.pods(), trimPod),
    reader.list(paths.daemonSets(), trimDaemonSet),
    ifAllowed('StartupGates', reader.listIfInstalled(policyPath('StartupGate'), keepGate), reader.warn),
    ifAllowed('MutatingWebhookConfigurations', reader.home()),
  ]);
  const policies = stored && compileStored(stored, { enableTaints: false });
  const namespaces = policies?.usesNamespaceLabels ? await reader.namespaces() : [];
  const labels = new Map(namespaces.map((each) => [each.name, each.labels]));
  const createdAt = new Map(stored?.map((each) => [each.id, each.createdAt / 1000]));
  return {
    now: Math.floor(reader.client.now() / 1000),
    nodes,
    pods,
    daemonSets,
    gates: policies?.gates.map((gate) => ({ ...gate, createdAt: createdAt.get(gate.id) ?? 0 })),
    namespaceLabels: (name) => labels.get(name),
    ownNamespace: home?.namespace,
  };
}
