// `plan`: the table, each group's outcome, the cold start, who passes a gate, what would roll, and the findings.
import { oneLine, someOf } from '../diagnosis/text.ts';
import { formatDuration } from '../policy/duration.ts';
import { UsageError } from '../policy/usage-error.ts';
import type { Bypass } from '../rehearsal/bypasses.ts';
import type { Step } from '../rehearsal/join.ts';
import { kindsToList } from '../rehearsal/other-removers.ts';
import { fails } from '../rehearsal/outcomes.ts';
import { groupFails, passes, rehearse, type GroupResult, type Rehearsal } from '../rehearsal/rehearse.ts';
import type { Reported } from '../rehearsal/report.ts';
import { sayCoverage, type Column } from './plan-table.ts';
import { readInventory, type InventoryFlags } from './read-inventory.ts';
import { say, sayFinding, sayJson, sayTable, withProgress } from './terminal.ts';

export interface PlanFlags extends InventoryFlags {
  output: 'text' | 'json';
  timelines?: boolean;
}

const VERBS: Record<Step['type'], string> = {
  registers: 'joins with',
  rolls: 'repaired',
  starts: 'starts',
  assumed: 'assumed',
  tainted: 'tainted',
  opens: 'gate opens',
  lifted: 'agent removes',
  released: 'no gate needs',
  'times-out': 'times out',
  stays: 'stuck behind',
};

function rowsOf({ timeline, gates, heldBack, kind }: GroupResult): string[][] {
  const steps = timeline.flatMap(({ afterMs, type, names }, index) => {
    const time = afterMs === timeline[index - 1]?.afterMs ? '' : formatDuration(afterMs);
    if (type === 'registers' && names.length > 0)
      return names.map((name, line) => (line === 0 ? [time, VERBS[type], name] : ['', '', name]));
    const isSkipped = (name: string) =>
      gates.some((gate) => gate.name === name && gate.outcome === 'skipped');
    const shown =
      type === 'opens' ? names.map((name) => (isSkipped(name) ? `${name} (skipped)` : name)) : names;
    return [[time, VERBS[type], shown.join(', ') || 'no taint']];
  });
  return [
    ...(kind.length > 0 ? [['', 'a node with', kind.join(', ')]] : []),
    ...steps,
    ...(heldBack.length > 0 ? [['', 'held back', heldBack.join(', ')]] : []),
  ];
}

/** What would go wrong under the gates that a new node does not meet today. */
function risksOf({ supposed }: GroupResult): string[] {
  const risks = supposed
    .filter(({ outcome }) => fails(outcome))
    .map(({ name, outcome, dryRun, taint }) => {
      const condition = dryRun ? `${name} were not a dry run` : `the pool set ${taint}`;
      return `would ${outcome === 'stuck' ? 'be stuck' : 'time out'} if ${condition}`;
    });
  return [...new Set(risks)];
}

function verdictOf(group: GroupResult): string {
  const { outcome, guesses, launchLoop } = group;
  const loop = launchLoop.length > 0 ? ['Karpenter would launch node after node'] : [];
  if (fails(outcome)) return [outcome, ...loop].join(', and ');
  const drawbacks = [...loop, ...risksOf(group)];
  return [
    outcome,
    ...(guesses.length > 0 ? [`assuming that ${guesses.join(' and ')}`] : []),
    ...(drawbacks.length > 0 ? [`but ${drawbacks.join(', and ')}`] : []),
  ].join(', ');
}

/** Groups of which the same would be said are said once. */
function sayGroups(groups: readonly GroupResult[], { timelines }: PlanFlags): void {
  const timelineOf = (group: GroupResult): string[][] =>
    timelines || fails(group.outcome) ? rowsOf(group) : [];
  const columns = new Map<string, Column>();
  for (const group of groups) {
    const key = JSON.stringify([group.agents, verdictOf(group), timelineOf(group)]);
    const column = columns.get(key) ?? { group, names: [] };
    columns.set(key, column);
    column.names.push(group.name);
  }
  sayCoverage([...columns.values()]);
  for (const { group, names } of columns.values()) {
    const verdict = verdictOf(group);
    say(
      oneLine(`${someOf(names, 20)}: ${verdict}`),
      groupFails(group) ? 'red' : verdict === 'opens' ? 'green' : 'yellow',
    );
    sayTable(timelineOf(group), '  ');
  }
  say();
}

function sayColdStart({ coldStart, findings }: Rehearsal): void {
  const { outcome, hasTaintkeeper, placed, lockedOut } = coldStart;
  if (outcome === 'starts' && findings.some(({ reason }) => reason === 'ColdStartNeedsWebhook'))
    say('Cold start: starts, but not if pods are made while no replica answers', 'yellow');
  else say(`Cold start: ${outcome}`, outcome === 'starts' ? 'green' : 'red');
  sayTable(
    [
      ...(hasTaintkeeper ? [] : [['taintkeeper', 'is assumed to start: its Deployment is not in the input']]),
      ...placed.map(({ name, group }) => [name, `starts on ${group}`]),
      ...lockedOut.map((name) => [name, 'cannot be scheduled']),
    ],
    '  ',
  );
}

const BYPASSES: Record<Bypass['why'], string> = {
  'tolerates-all': 'They tolerate any key',
  'tolerates-key': "They tolerate the gate's key",
  granted: 'A policy lets them through',
  'other-agent': 'They are agents of another gate',
};

function sayBypasses(bypasses: readonly Bypass[]): void {
  if (bypasses.length > 0) say('\nThese can pass a gate without being its agents.');
  for (const [why, heading] of Object.entries(BYPASSES)) {
    const rows = bypasses
      .filter((each) => each.why === why)
      .map(({ kind, name, gates }) => [kind, name, `passes ${gates.join(', ')}`]);
    if (rows.length > 0) say(`  ${heading}:`);
    sayTable(rows, '    ');
  }
}

/** Several long patches that fail nothing would bury the rest. */
function sayFindings(findings: readonly Reported[]): void {
  const patches = findings.filter(
    ({ reason, severity }) => reason === 'NodePoolTaintsWrong' && severity === 'note',
  );
  if (findings.length > 0) say();
  for (const finding of findings) {
    const isFolded = patches.length > 1 && patches.includes(finding);
    sayFinding(isFolded ? { ...finding, fix: '# For the patch, run plan with -o json.' } : finding);
  }
}

export async function plan(files: string[], flags: PlanFlags): Promise<void> {
  const inventory = await readInventory(files, { ...flags, others: kindsToList });
  if (inventory.nodes.length + inventory.nodePools.length === 0)
    throw new UsageError(
      `${files.length > 0 ? `${files.join(', ')}: there is` : 'the cluster has'} no Node and no NodePool, so no group to rehearse`,
    );
  const rehearsal = await withProgress(async (show) =>
    rehearse(inventory, (share) => show(`Rehearsing: ${Math.floor(100 * share)}%`)),
  );
  if (!passes(rehearsal)) process.exitCode = 1;
  if (flags.output === 'json') return sayJson(rehearsal);
  const { groups, bypasses, rolls, findings } = rehearsal;
  sayGroups(groups, flags);
  sayColdStart(rehearsal);
  sayBypasses(bypasses);
  say(
    rolls.length > 0
      ? '\nThese DaemonSets would roll, once, to gain tolerations:'
      : '\nNo DaemonSet would roll.',
  );
  sayTable(
    rolls.map((name) => [name]),
    '  ',
  );
  sayFindings(findings);
}
