// `explain NODE`.
import { diagnoseCluster } from '../diagnosis/cluster.ts';
import { explainNode, type TaintExplanation } from '../diagnosis/node-explanation.ts';
import { unlessMissing } from '../kube/errors.ts';
import { paths } from '../kube/paths.ts';
import { formatDuration } from '../policy/duration.ts';
import { UsageError } from '../policy/usage-error.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { trimNode, type RawNode } from '../state/trim-node.ts';
import { readSnapshot } from '../state/read-snapshot.ts';
import { readerFor, type ReportFlags } from './find-cluster.ts';
import { say, sayFinding, sayJson, sayTable } from './terminal.ts';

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
    ...taint.owners.flatMap(({ policy, since, because, waitsFor, deadline, outcome }) => [
      ['Held by', since ? `${policy}, since ${when(since)}` : policy],
      ...(because ? [['Because', because]] : []),
      ...waitsFor.map((reason, index) => [index === 0 ? 'Waits for' : '', reason]),
      ...(deadline ? [['Deadline', when(deadline)]] : []),
      ['Then', outcome],
    ]),
  ];
  say(formatTaint(taint), 'bold');
  sayTable(rows, '  ');
}

export async function explain(name: string, flags: ReportFlags): Promise<void> {
  const reader = readerFor(flags);
  const raw = await unlessMissing(reader.client.get<RawNode>(paths.nodes({ name })));
  if (!raw) throw new UsageError(`there is no node ${name}; see kubectl get nodes`);
  const node = trimNode(raw);
  const snapshot = await readSnapshot(reader, node);
  const { cluster, now } = snapshot;
  const explanation = explainNode(
    cluster.node(name) ?? node,
    cluster,
    diagnoseCluster(snapshot).general,
    now,
  );
  if (flags.output === 'json') return sayJson(explanation);
  const { taints, findings } = explanation;
  const notes = explanation.notes.filter((note) => !findings.some(({ message }) => message === note));
  if (taints.length === 0) say(`${name} has no taints.`);
  for (const [index, taint] of taints.entries()) {
    if (index > 0) say();
    sayTaint(taint, now);
  }
  if (notes.length + findings.length > 0) say();
  for (const note of notes) say(`note  ${note}`, 'yellow');
  for (const finding of findings) sayFinding(finding);
}
