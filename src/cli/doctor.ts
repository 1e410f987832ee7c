// `doctor`: finds the silent failures, and prints the fix for each.
import { ApiError } from '../kube/errors.ts';
import { clusterAutoscalerKnows, karpenterKnows } from './checks/autoscalers.ts';
import type { Check, Patient, Problem } from './checks/check.ts';
import { certificatesAreValid, hasLeader, webhookIsReached } from './checks/installation.ts';
import { noNodeIsStuck } from './checks/nodes.ts';
import { examine } from './checks/patient.ts';
import {
  agentsExist,
  agentsTolerate,
  controllerTolerates,
  placementsFit,
  policiesAreReady,
  taintsAreApplied,
} from './checks/policies.ts';
import { describeFailure } from './errors.ts';
import { readerFor, type ClusterFlags } from './find-cluster.ts';
import { say, sayJson } from './terminal.ts';

export interface DoctorFlags extends ClusterFlags {
  output: 'text' | 'json';
}

const CHECKS: [name: string, title: string, check: Check][] = [
  ['webhook', 'The API server reaches the webhook', webhookIsReached],
  ['certificates', 'The certificates are valid for another week', certificatesAreValid],
  ['leader', 'A leader is at work', hasLeader],
  ['policies', 'Every policy is Ready', policiesAreReady],
  ['rules', 'No rule or remediation is held back', taintsAreApplied],
  ['agents', 'Every gate has its agents', agentsExist],
  ['agent-tolerations', 'Agents have their tolerations', agentsTolerate],
  ['own-tolerations', 'taintkeeper tolerates every gate', controllerTolerates],
  ['nodes', 'No node is stuck', noNodeIsStuck],
  ['placement', 'Inherited selectors match some node', placementsFit],
  ['cluster-autoscaler', 'No Cluster Autoscaler pod is misled', clusterAutoscalerKnows],
  ['karpenter', 'No Karpenter NodePool is misled', karpenterKnows],
];

/** A check that cannot be made has not passed, and does not stop the others. */
async function attempt(check: Check, patient: Patient): Promise<Problem[]> {
  try {
    return await check(patient);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return [
      {
        message: `Could not check: ${describeFailure(error)}`,
        fix: '# Run doctor as a user who may do that.',
      },
    ];
  }
}

export async function doctor(flags: DoctorFlags): Promise<void> {
  const patient = await examine(readerFor(flags));
  const results = await Promise.all(
    CHECKS.map(async ([name, title, check]) => ({ name, title, problems: await attempt(check, patient) })),
  );
  const findings = results.flatMap(({ name, problems }) =>
    problems.map((problem) => ({ check: name, ...problem })),
  );
  if (findings.length > 0) process.exitCode = 1;
  if (flags.output === 'json') {
    return sayJson({
      passed: results.filter(({ problems }) => problems.length === 0).map(({ name }) => name),
      findings,
    });
  }
  for (const { title, problems } of results) {
    if (problems.length === 0) say(`ok    ${title}`, 'green');
    for (const { message, fix } of problems) {
      say(`FAIL  ${message}`, 'red');
      say(fix.replaceAll(/^/gm, '        '));
    }
  }
}
