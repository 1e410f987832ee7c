// `status`: the gates, the nodes that wait and the problems, on one screen.
import { summarize, type ClusterStatus } from '../diagnosis/cluster.ts';
import { shellCommand } from '../diagnosis/text.ts';
import { readSnapshot } from '../state/read-snapshot.ts';
import { readerFor, type ReportFlags } from './find-cluster.ts';
import { sayGroups } from './nodes-by-cause.ts';
import { fewOfEachReason, say, sayFinding, sayJson, sayTable } from './terminal.ts';

const MAX_GROUPS = 3;

function sayGates(gates: ClusterStatus['gates']): void {
  if (gates.length === 0) return say('There are no gates.');
  const rows = gates.map(({ name, dryRun, open, waiting, timedOut, uncovered, stranded, notApplicable }) => [
    dryRun ? `${name} (dry run)` : name,
    ...[open, waiting, timedOut, uncovered, stranded, notApplicable].map(String),
  ]);
  sayTable([['GATE', 'OPEN', 'WAITING', 'TIMED-OUT', 'UNCOVERED', 'STRANDED', 'NOT-APPLICABLE'], ...rows]);
}

function sayNodes(nodes: ClusterStatus['nodes']): void {
  const all = nodes.flatMap(({ name, findings }) => findings.map((finding) => ({ name, ...finding })));
  const { shown, more } = fewOfEachReason(all);
  const rows = shown.map(({ name, reason, message }, index) => [
    name === shown[index - 1]?.name ? '' : name,
    reason,
    message,
  ]);
  sayTable([['NODE', 'REASON', 'MESSAGE'], ...rows]);
  if (more) say(more);
}

/** Suggests `explain` for the node with the worst problem, or else for the one that has waited longest. */
function sayNextCommands({ nodes, waiting }: ClusterStatus): void {
  const [gravest, oldest] = [nodes[0], waiting[0]];
  const hasProblem = gravest?.findings[0]?.severity === 'problem';
  const node = (hasProblem ? gravest : (oldest?.nodes[0] ?? gravest))?.name;
  if (!node) return;
  const rows = [['Next:', shellCommand('taintkeeper', 'explain', node)]];
  if (oldest) rows.push(['', shellCommand('taintkeeper', 'explain', `gate/${oldest.gate}`)]);
  sayTable(rows);
}

function hasProblems({ nodes, findings }: ClusterStatus): boolean {
  return [...findings, ...nodes.flatMap((node) => node.findings)].some(
    ({ severity }) => severity === 'problem',
  );
}

export function sayStatus(summary: ClusterStatus): void {
  const { gates, waiting, nodes, findings } = summary;
  sayGates(gates);
  say();
  if (waiting.length > 0) {
    sayGroups(waiting, MAX_GROUPS);
    say();
  }
  if (nodes.length > 0) sayNodes(nodes);
  if (nodes.length > 0 && findings.length > 0) say();
  for (const finding of findings) sayFinding(finding);
  if (nodes.length + findings.length > 0) say();
  if (!hasProblems(summary)) say('No problems found.');
  sayNextCommands(summary);
}

export async function status(flags: ReportFlags): Promise<void> {
  const summary = summarize(await readSnapshot(readerFor(flags)));
  if (hasProblems(summary)) process.exitCode = 1;
  if (flags.output === 'json') sayJson(summary);
  else sayStatus(summary);
}
