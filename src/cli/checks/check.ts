import type { AutoscalerFlags } from '../../autoscaler/recognised-taints.ts';
import { kubectl } from '../../diagnosis/text.ts';
import type { Gate } from '../../policy/gate-order.ts';
import type { Pod } from '../../scheduling/objects.ts';
import type { Registration } from '../../tls/in-cluster.ts';
import type { ClusterReader } from '../../state/cluster-reader.ts';
import type { Snapshot } from '../../state/read-snapshot.ts';

export interface Problem {
  message: string;
  /** A command, a flag or YAML. */
  fix: string;
}

/** What every check may look at. */
export interface Patient extends Snapshot {
  reader: ClusterReader;
  registration: Registration | undefined;
  /** Where taintkeeper is installed, and what its Deployment is called. */
  home: { namespace: string; name: string };
  ownPods: (Pod & { secretName: string | undefined })[];
  autoscalers: { pod: string; flags: AutoscalerFlags }[];
}

export type Check = (patient: Patient) => Problem[] | Promise<Problem[]>;

export function showLogs({ home }: Patient): string {
  return kubectl('-n', home.namespace, 'logs', `deployment/${home.name}`);
}

/** The gates in force. The default one counts only where something uses it, since most clusters have no Datadog. */
export function gatesInUse({ cluster, nodes }: Patient): Gate[] {
  const isUsed = ({ spec }: Gate): boolean =>
    spec.taintNewNodes ||
    spec.agents.some((matcher) => cluster.daemonSets(matcher)?.length) ||
    nodes.some(({ taints }) => taints.some(({ key }) => key === spec.taint.key));
  return cluster.policies.gates.filter(
    (gate) => !gate.spec.dryRun && (gate.name !== 'datadog' || isUsed(gate)),
  );
}
