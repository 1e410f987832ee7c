// `status`: the gates and the nodes that need a look, on one screen.
import { summarize, type ClusterStatus } from '../diagnosis/cluster.ts';
import { readSnapshot } from '../state/read-snapshot.ts';
import { readerFor, type ClusterFlags } from './find-cluster.ts';
import { say, sayFinding, sayJson, sayTable } from './terminal.ts';

export interface StatusFlags extends ClusterFlags {
  output: 'text' | 'json';
}

const MAX_LISTED = 15;

function sayNodes(nodes: ClusterStatus['nodes']): void {
  if (nodes.length === 0) return say('No node needs a look.');
  const rows = nodes
    .slice(0, MAX_LISTED)
    .flatMap(({ name, findings }) =>
      findings.map(({ reason, message }, index) => [index === 0 ? name : '', reason, message]),
    );
  sayTable([['NODE', 'REASON', 'MESSAGE'], ...rows]);
  if (nodes.length > MAX_LISTED) say(`And ${nodes.length - MAX_LISTED} more nodes; -o json lists them.`);
  say(`\nFor the fix: taintkeeper explain ${nodes[0]?.name}`);
}

export async function status(flags: StatusFlags): Promise<void> {
  const summary = summarize(await readSnapshot(readerFor(flags)));
  const { gates, nodes, findings } = summary;
  if ([...findings, ...nodes.flatMap((node) => node.findings)].some(({ severity }) => severity === 'problem'))
    process.exitCode = 1;
  if (flags.output === 'json') return sayJson(summary);
  const rows = gates.map(({ name, dryRun, open, waiting, timedOut, uncovered, stranded }) => [
    dryRun ? `${name} (dry run)` : name,
    ...[open, waiting, timedOut, uncovered, stranded].map(String),
  ]);
  if (rows.length > 0) sayTable([['GATE', 'OPEN', 'WAITING', 'TIMED-OUT', 'UNCOVERED', 'STRANDED'], ...rows]);
  else say('There are no gates.');
  say();
  sayNodes(nodes);
  if (findings.length > 0) say();
  for (const finding of findings) sayFinding(finding);
}
