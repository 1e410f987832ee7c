// `explain NODE`.
import { unlessMissing } from '../kube/errors.ts';
import { isHeld } from '../kube/lease.ts';
import { paths } from '../kube/paths.ts';
import { formatDuration } from '../policy/duration.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { UsageError } from '../policy/usage-error.ts';
import { daemonSetOwner } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { UNFINISHED_PODS } from '../state/pod-watches.ts';
import { trimNode, type RawNode } from '../state/trim-node.ts';
import type { RawPod } from '../state/trim-workload.ts';
import { explainPending, explainTaints, type TaintExplanation } from '../taints/explanation.ts';
import { planNode } from '../taints/plan.ts';
import { readSnapshot } from '../state/read-snapshot.ts';
import { readerFor, type ClusterFlags } from './find-cluster.ts';
import { say, sayJson, sayTable } from './terminal.ts';

export interface ExplainFlags extends ClusterFlags {
  output: 'text' | 'json';
}

function sayTaint(taint: TaintExplanation, now: number): void {
  const when = (time: string): string => {
    const ms = Date.parse(time) - now;
    return `${time.replace(/\.\d+/, '')} (${ms > 0 ? `in ${formatDuration(ms)}` : `${formatDuration(-ms)} ago`})`;
  };
  const isUnowned = taint.owners.length + taint.problems.length === 0;
  const rows = [
    [
      'Added by',
      taint.addedByTaintkeeper
        ? 'taintkeeper'
        : `someone else${isUnowned ? '; taintkeeper leaves it alone' : ''}`,
    ],
    ...taint.owners.flatMap(({ policy, since, waitsFor, deadline, outcome }) => [
      ['Held by', since ? `${policy}, since ${when(since)}` : policy],
      ...waitsFor.map((reason, index) => [index === 0 ? 'Waits for' : '', reason]),
      ...(deadline ? [['Deadline', when(deadline)]] : []),
      ['Then', outcome],
    ]),
    ...taint.problems.map((problem) => ['Problem', problem]),
  ];
  say(formatTaint(taint), 'bold');
  sayTable(rows, '  ');
}

export async function explain(name: string, flags: ExplainFlags): Promise<void> {
  const reader = readerFor(flags);
  const raw = await unlessMissing(reader.client.get<RawNode>(paths.nodes({ name })));
  if (!raw) throw new UsageError(`there is no node ${name}; see kubectl get nodes`);
  const node = trimNode(raw);
  const podsOn = (nodeName: string, keep: (pod: RawPod) => RawPod | undefined): Promise<RawPod[]> =>
    reader.list(paths.pods(), keep, { fieldSelector: `spec.nodeName=${nodeName},${UNFINISHED_PODS}` });
  const unscheduledAgents = await podsOn('', (pod) => daemonSetOwner(pod.metadata) && pod);
  const { cluster, lease, now } = await readSnapshot(
    reader,
    [...unscheduledAgents, ...(await podsOn(name, (pod) => pod))],
    node,
  );

  const plan = planNode(node, cluster, now);
  const taints = explainTaints(node, plan, cluster);
  const notes = explainPending(node, plan, cluster);
  if (!node.record)
    notes.push(`${RECORD_ANNOTATION} is unreadable, so no taint is known to be taintkeeper's`);
  if (!lease || !isHeld(lease, now))
    notes.push('taintkeeper has no leader, so nothing happens until it has one; run taintkeeper doctor');
  if (flags.output === 'json') return sayJson({ node: name, taints, notes });
  if (taints.length === 0) say(`${name} has no taints.`);
  for (const [index, taint] of taints.entries()) {
    if (index > 0) say();
    sayTaint(taint, now);
  }
  if (notes.length > 0) say();
  for (const note of notes) say(`Note: ${note}`, 'yellow');
}
