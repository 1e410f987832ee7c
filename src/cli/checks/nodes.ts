// Nodes that stay behind a gate.
import { kubectl, shellCommand } from '../../diagnosis/text.ts';
import { durationMs } from '../../policy/duration.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { describeStranding } from '../../taints/explanation.ts';
import { whyShut } from '../../taints/gate-verdict.ts';
import type { GateOutcome } from '../../taints/gates.ts';
import { planNode } from '../../taints/plan.ts';
import type { NodeView } from '../../taints/cluster-view.ts';
import { type Check, type Patient, type Problem } from './check.ts';

const MAX_LISTED = 20;

/** An External gate keeps no clock, so the node's age stands in. */
function isOverdue({ gate: { spec }, owner, isReady }: GateOutcome, node: NodeView, now: number): boolean {
  if (spec.dryRun || isReady) return false;
  if (spec.removal === 'WhenReady') return !!owner.timedOut;
  return now - node.createdAt > durationMs(spec.schedulingTimeout) + durationMs(spec.readinessTimeout);
}

function problemsOf(node: NodeView, { cluster, now }: Patient): Problem[] {
  const { name } = node;
  const plan = planNode(node, cluster, now);
  const untaint = (taint: string): string => kubectl('taint', 'node', name, `${taint}-`);
  const problems = [
    ...plan.gates
      .filter((outcome) => isOverdue(outcome, node, now))
      .map((outcome) => ({
        message: `Node ${name} is stuck behind ${outcome.gate.id}: ${whyShut(outcome, node).join('; ')}.`,
        fix: `${shellCommand('taintkeeper', 'explain', name)}\n${untaint(formatTaint(outcome.taint))}  # opens it without the agent`,
      })),
    ...plan.findings.flatMap((finding) => {
      const why = describeStranding(finding, cluster);
      const fix = `${untaint(finding.detail ?? '')}  # and make the node pool and the gate agree`;
      return why ? [{ message: `Node ${name} is stuck: ${why}.`, fix }] : [];
    }),
  ];
  const fix = kubectl('annotate', 'node', name, `${RECORD_ANNOTATION}-`);
  return node.record
    ? problems
    : [...problems, { message: `Node ${name} has an unreadable ownership record.`, fix }];
}

export const noNodeIsStuck: Check = (patient) => {
  const problems = patient.nodes.flatMap((node) => problemsOf(node, patient));
  const more = {
    message: `${problems.length - MAX_LISTED} more like these.`,
    fix: kubectl('get', 'startupgates'),
  };
  return problems.length > MAX_LISTED ? [...problems.slice(0, MAX_LISTED), more] : problems;
};
