// Whether the policies can do what they say.
import { missedBy } from '../../admission/repair.ts';
import { kubectl } from '../../diagnosis/text.ts';
import { describeMatcher } from '../../policy/matcher.ts';
import { inheritable } from '../../policy/placement.ts';
import { formatProblem } from '../../policy/problems.ts';
import { whyNotSelected } from '../../scheduling/affinity.ts';
import type { Toleration } from '../../scheduling/objects.ts';
import { formatSelector } from '../../scheduling/selectors.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { firstUntolerated, tolerationFor } from '../../scheduling/tolerations.ts';
import { heldInStatus } from '../../state/sources.ts';
import { conditionIn } from '../../state/stored-policy.ts';
import { absentAgents } from '../../taints/agents.ts';
import { toYaml } from '../../manifests/yaml-splice.ts';
import { gatesInUse, type Check } from './check.ts';

function tolerationsYaml(tolerations: readonly Toleration[]): string {
  return ['tolerations:', ...tolerations.map((each) => `  - ${toYaml(each, true).trimEnd()}`)].join('\n');
}

export const policiesAreReady: Check = ({ policies, cluster }) =>
  policies.flatMap(({ id, parsed: { kind, name }, status }) => {
    const invalid = cluster.policies.invalid.get(id);
    const ready = conditionIn(status, 'Ready');
    const isPassing = ready?.reason === 'Pending' || ready?.reason === 'Deleting';
    const cause = invalid
      ? formatProblem(invalid.problem)
      : ready?.status === 'False' && !isPassing && ready.message;
    const verb = ready?.reason === 'NodeNotFound' || ready?.reason === 'NodeReplaced' ? 'delete' : 'edit';
    const fix =
      ready?.reason === 'Waiting'
        ? "# Finish another remediation, or raise the chart's maxRemediations."
        : kubectl(verb, kind.toLowerCase(), name);
    return cause ? [{ message: `${id} is not Ready: ${cause}`, fix }] : [];
  });

export const agentsExist: Check = (patient) =>
  gatesInUse(patient).flatMap((gate) =>
    absentAgents(gate, patient.cluster).map((matcher) => ({
      message: `${gate.id} has no agent: no DaemonSet makes ${describeMatcher(matcher)}.`,
      fix: `${kubectl('edit', 'startupgate', gate.name)}  # or install the agent`,
    })),
  );

export const agentsTolerate: Check = ({ daemonSets, cluster: { policies }, namespaces }) => {
  // Placement is left out: a DaemonSet that has not inherited strands no node.
  const context = {
    policies,
    namespaceLabels: (name: string) => namespaces.get(name),
    ownPods: undefined,
    sourceOf: () => undefined,
  };
  return daemonSets.flatMap((daemonSet) => {
    const { namespace, name, isIgnored } = daemonSet;
    const missing = missedBy({ ...daemonSet, isIgnored: false }, context)?.missing;
    if (!missing) return [];
    const tolerations = missing.map(({ toleration }) => toleration);
    const again = kubectl('-n', namespace, 'patch', 'daemonset', name, '--type=merge', '-p', '{}');
    const byHand = `add to its pod template:\n${tolerationsYaml(tolerations)}`;
    return {
      message: `DaemonSet ${namespace}/${name} does not tolerate ${tolerations.map(({ key }) => key).join(', ')}.`,
      fix: isIgnored
        ? `# It has the ignore label, so ${byHand}`
        : `${again}\n# That rolls its pods. Or ${byHand}`,
    };
  });
};

export const controllerTolerates: Check = (patient) => {
  const newest = patient.ownPods.at(-1);
  return gatesInUse(patient)
    .filter(({ spec }) => newest && firstUntolerated(newest.spec.tolerations ?? [], [spec.taint]))
    .map(({ id, spec }) => ({
      message: `taintkeeper's own pods do not tolerate ${formatTaint(spec.taint)}, so they cannot start behind ${id}.`,
      fix: `# Add to the chart's values:\n${tolerationsYaml([tolerationFor({ ...spec.taint, value: undefined })])}`,
    }));
};

export const placementsFit: Check = ({ cluster, policies, nodes }) =>
  cluster.policies.placements.flatMap((policy) => {
    const source = heldInStatus(policy, policies.find(({ id }) => id === policy.id)?.status);
    if (!source || policy.spec.dryRun) return [];
    const { nodeSelector = {}, nodeAffinity: terms } = inheritable(
      source.placement,
      policy.spec,
      cluster.policies.guardedKeys,
    );
    const labels = Object.entries(nodeSelector).map(([key, value]) => `${key}=${value}`);
    if (
      (labels.length === 0 && !terms) ||
      nodes.some((node) => !whyNotSelected({ nodeSelector, terms }, node))
    )
      return [];
    const wanted = [formatSelector({ matchLabels: nodeSelector }), terms && 'node affinity']
      .filter(Boolean)
      .join(' and ');
    const move = `move ${source.pod} to nodes that exist`;
    return {
      message: `${policy.id} hands on ${wanted}, which no node satisfies, so its workloads stay Pending.`,
      fix:
        labels.length > 0
          ? `${kubectl('label', 'node', 'NODE', ...labels)}  # or ${move}`
          : `# Add such a node, or ${move}.`,
    };
  });

/** What degrades a gate has checks of its own. */
export const taintsAreApplied: Check = ({ policies }) =>
  policies.flatMap(({ id, parsed: { kind, name }, status }) => {
    const degraded = conditionIn(status, 'Degraded');
    if (degraded?.status !== 'True' || (kind !== 'NodeTaintRule' && kind !== 'NodeRemediation')) return [];
    return {
      message: `${id} is held back. ${degraded.message}`,
      fix: kubectl('edit', kind.toLowerCase(), name),
    };
  });
