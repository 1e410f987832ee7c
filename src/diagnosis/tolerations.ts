// DaemonSets that lack a toleration which the next new node, or their next pod, will ask of them.
import { missedBy } from '../admission/repair.ts';
import type { AdmissionContext } from '../admission/types.ts';
import type { Grant } from '../policy/policy-set.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { selects } from '../scheduling/selectors.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { agentsOn } from '../taints/agents.ts';
import type { DaemonSetView, NodeView } from '../taints/cluster-view.ts';
import { lastingTaints } from '../taints/known-taints.ts';
import type { Snapshot } from './cluster.ts';
import { named, type PolicyFinding } from './findings.ts';
import { EVERYTHING } from './observed.ts';
import { isInUse, type GateSetting } from './policies.ts';
import type { StateIndex } from './state-index.ts';

interface Question {
  snapshot: Snapshot;
  index: StateIndex;
  setting: GateSetting;
}

/** Whether the taint meets the DaemonSet on nodes like those it runs on. `hosts` are those nodes. */
function blocks(
  { policy, taint }: Grant,
  daemonSet: DaemonSetView,
  hosts: readonly NodeView[],
  question: Question,
): boolean {
  const { snapshot, index, setting } = question;
  const { cluster, nodes } = snapshot;
  if (taint.effect === 'PreferNoSchedule') return false;
  if (hosts.some(({ name }) => index.nodes(policy, 'matched').has(name))) return true;
  const gates = (cluster.policies.gatesByKey.get(taint.key) ?? []).filter(
    (gate) => sameIdentity(gate.spec.taint, taint) && isInUse(gate, setting),
  );
  return gates.some((gate) => {
    const { nodeSelector, taintNewNodes, agents } = gate.spec;
    const isAgent = agents.some((matcher) => cluster.daemonSets(matcher)?.includes(daemonSet));
    if (hosts.length === 0) return !nodeSelector && (isAgent || nodes.length === 0);
    const isGated = (node: NodeView): boolean =>
      taintNewNodes ||
      node.taints.some(({ key }) => key === taint.key) ||
      !!agentsOn(node, gate, cluster)?.some((agent) => agent.daemonSet);
    return hosts.some((node) => selects(nodeSelector, node.labels) && isGated(node));
  });
}

export function missingTolerations(
  question: Question,
  namespaceLabels: AdmissionContext['namespaceLabels'],
): PolicyFinding[] {
  const { cluster, nodes, published } = question.snapshot;
  const { policies } = cluster;
  return (cluster.daemonSets(EVERYTHING) ?? []).flatMap((daemonSet): PolicyFinding[] => {
    const { namespace, name, spec, isIgnored } = daemonSet;
    const missing = missedBy(daemonSet, { policies, namespaceLabels })?.missing ?? [];
    const isReported = published.some(
      (each) =>
        each.type === 'not-repaired' &&
        each.daemonSet.namespace === namespace &&
        each.daemonSet.name === name,
    );
    if (missing.length === 0 || isReported) return [];
    const tolerationsOf = (grants: readonly Grant[]) => grants.map(({ toleration }) => toleration);
    const all = tolerationsOf(missing);
    const repaired = { ...spec, tolerations: [...(spec.tolerations ?? []), ...all] };
    const hosts = nodes.filter(
      (node) => !daemonObstacle(repaired, node, lastingTaints(node.taints, policies)),
    );
    const needed = missing.filter((grant) => blocks(grant, daemonSet, hosts, question));
    const policy = needed[0]?.policy;
    return policy
      ? [
          {
            type: 'toleration-missing',
            policy,
            daemonSet: named(daemonSet),
            needed: tolerationsOf(needed),
            all,
            isIgnored,
          },
        ]
      : [];
  });
}
