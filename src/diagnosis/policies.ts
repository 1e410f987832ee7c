// What is wrong with a policy as a whole, whichever node is looked at.
import { agentDaemonSets } from '../policy/agents.ts';
import { isUnaskedFor } from '../policy/defaults.ts';
import { isTaintOf, type Gate } from '../policy/gate-order.ts';
import { describeMatcher } from '../policy/matcher.ts';
import { setOf, type PolicySet } from '../policy/policy-set.ts';
import { formatProblem } from '../policy/problems.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import { isSatisfiable } from '../scheduling/satisfiability.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { firstUntolerated, tolerates } from '../scheduling/tolerations.ts';
import { absentAgents, awaitsNothing } from '../gates/checks/checks.ts';
import type { ClusterView, Remediation } from '../model/view.ts';
import type { NodeView } from '../model/node.ts';
import { isFinished, isMeant } from '../remediation/requests.ts';
import { named, type PolicyFinding } from './findings.ts';
import { untrustedAgents, untrustedBy } from './trust.ts';

export interface GateSetting {
  cluster: ClusterView;
  isOnSomeNode(taintKey: string): boolean;
}

/** A gate is unused if it closes no node, its taint is on none, and either it has no agent or it is only a default. */
export function isInUse(gate: Gate, setting: GateSetting): boolean {
  return (
    gate.spec.taintNewNodes ||
    !(isUnaskedFor(gate) || awaitsNothing(gate, setting.cluster)) ||
    taintsOf(gate).some(({ key }) => setting.isOnSomeNode(key))
  );
}

function disorder(gate: Gate, cluster: ClusterView): PolicyFinding[] {
  return agentDaemonSets(gate, cluster).flatMap((daemonSet): PolicyFinding[] => {
    for (const { id: earlier, spec, agents } of gate.earlier) {
      const toleration = daemonSet.spec.tolerations?.find((each) =>
        taintsOf({ spec }).some((taint) => tolerates(each, taint)),
      );
      const isLetThrough = [...agents, ...spec.tolerate].some((each) =>
        cluster.daemonSets(each)?.includes(daemonSet),
      );
      if (toleration && !isLetThrough)
        return [
          { type: 'order-not-kept', policy: gate.id, daemonSet: named(daemonSet), earlier, toleration },
        ];
    }
    return [];
  });
}

/** Of the gates that taint a new node with one key and effect, the first by name decides the value. */
function clashes(gate: Gate, { gatesByKey }: PolicySet): PolicyFinding[] {
  const { taint, taintNewNodes, nodeSelector } = gate.spec;
  const sharing = gatesByKey.get(taint.key) ?? [];
  const other = sharing.slice(0, sharing.indexOf(gate)).find(({ spec }) => {
    const matchExpressions = [nodeSelector, spec.nodeSelector].flatMap(requirementsOf);
    const overlaps = matchExpressions.length === 0 || isSatisfiable({ terms: [{ matchExpressions }] });
    return (
      spec.taintNewNodes &&
      !spec.holdOpen &&
      overlaps &&
      sameIdentity(spec.taint, taint) &&
      !isTaintOf(gate, spec.taint)
    );
  });
  return taintNewNodes && other
    ? [{ type: 'taint-clash', policy: gate.id, taint, other: other.id, otherTaint: other.spec.taint }]
    : [];
}

export function diagnoseGate(gate: Gate, setting: GateSetting): PolicyFinding[] {
  const { id: policy, spec, unknownAfter: names } = gate;
  const { cluster } = setting;
  const { ownTolerations } = cluster;
  const findings: PolicyFinding[] = spec.holdOpen
    ? [{ type: 'held-open', policy }]
    : clashes(gate, setOf(policy, cluster.policies));
  if (isInUse(gate, setting)) {
    for (const matcher of absentAgents(gate, cluster)) {
      const where = untrustedBy(matcher, cluster).length > 0 ? ' in a trusted namespace' : '';
      findings.push({ type: 'agent-absent', policy, matcher: describeMatcher(matcher) + where });
    }
    findings.push(...disorder(gate, cluster));
    const taint = ownTolerations && firstUntolerated(ownTolerations, taintsOf(gate));
    if (taint) findings.push({ type: 'controller-not-tolerating', policy, taint });
  }
  if (names.length > 0) findings.push({ type: 'unknown-after', policy, names });
  findings.push(...untrustedAgents(gate, cluster));
  return spec.dryRun ? findings.map((finding) => ({ ...finding, dryRun: true })) : findings;
}

export function invalidity(
  policy: string,
  policies: PolicySet,
): Extract<PolicyFinding, { type: 'invalid' }> | undefined {
  const problem = setOf(policy, policies).invalid.get(policy)?.problem;
  return problem && { type: 'invalid', policy, problem: formatProblem(problem) };
}

export function unknownFields(policy: string, policies: PolicySet): PolicyFinding[] {
  const fields = setOf(policy, policies).ignoredFields.get(policy);
  return fields ? [{ type: 'unknown-field', policy, fields }] : [];
}

export function diagnoseRemediation(
  request: Remediation,
  node: NodeView | undefined,
): PolicyFinding | undefined {
  const { id: policy, nodeName } = request;
  if (request.isDeleting || isFinished(request, node)) return undefined;
  if (!node) return { type: 'node-not-found', policy, nodeName };
  return isMeant(request, node) ? undefined : { type: 'node-replaced', policy, nodeName };
}
