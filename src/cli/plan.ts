// `plan`: each group's timeline, the cold start, what would roll, and the findings.
import { oneLine, someOf } from '../diagnosis/text.ts';
import { formatDuration } from '../policy/duration.ts';
import { UsageError } from '../policy/usage-error.ts';
import type { Step } from '../rehearsal/join.ts';
import { fails } from '../rehearsal/outcomes.ts';
import { passes, rehearse, type GroupResult, type Rehearsal } from '../rehearsal/rehearse.ts';
import { readInventory, type InventoryFlags } from './read-inventory.ts';
import { say, sayFinding, sayJson, sayTable, withProgress } from './terminal.ts';

export interface PlanFlags extends InventoryFlags {
  output: 'text' | 'json';
}

const VERBS: Record<Step['type'], string> = {
  registers: 'joins with',
  rolls: 'repaired',
  starts: 'starts',
  assumed: 'assumed',
  tainted: 'tainted',
  opens: 'gate opens',
  lifted: 'agent lifts',
  'times-out': 'times out',
  stays: 'stuck behind',
};

function rowsOf({ timeline, gates, heldBack, supposed, kind }: GroupResult): string[][] {
  const steps = timeline.flatMap(({ afterMs, type, names }, index) => {
    const time = afterMs === timeline[index - 1]?.afterMs ? '' : formatDuration(afterMs);
    if (type === 'registers' && names.length > 0)
      return names.map((name, line) => (line === 0 ? [time, VERBS[type], name] : ['', '', name]));
    const isSkipped = (name: string) =>
      gates.some((gate) => gate.name === name && gate.outcome === 'skipped');
    const shown =
      type === 'opens' ? names.map((name) => (isSkipped(name) ? `${name} (skipped)` : name)) : names;
    return [[time, VERBS[type], someOf(shown) || 'no taint']];
  });
  return [
    ...(kind.length > 0 ? [['', 'a node with', kind.join(', ')]] : []),
    ...steps,
    ...(heldBack.length > 0 ? [['', 'held back', someOf(heldBack)]] : []),
    ...supposed.map(({ name, outcome, dryRun }) => [
      '',
      'supposed',
      `${name}: ${outcome}, if ${dryRun ? 'it were not a dry run' : 'the pool sets its taint'}`,
    ]),
  ];
}

/** Groups whose nodes go the same way share a timeline. */
function sayGroups(groups: readonly GroupResult[]): void {
  const alike = new Map<string, { group: GroupResult; names: string[] }>();
  for (const group of groups) {
    const { name, ...way } = group;
    const entry = alike.get(JSON.stringify(way)) ?? { group, names: [] };
    alike.set(JSON.stringify(way), entry);
    entry.names.push(name);
  }
  for (const { group, names } of alike.values()) {
    const isDoubtful = !fails(group.outcome) && group.supposed.some(({ outcome }) => fails(outcome));
    const verdict = isDoubtful
      ? `${group.outcome}, but not as it should with the supposed gates`
      : group.outcome;
    say(
      oneLine(`${someOf(names, 10)}: ${verdict}`),
      fails(group.outcome) ? 'red' : isDoubtful ? 'yellow' : 'green',
    );
    sayTable(rowsOf(group), '  ');
    say();
  }
}

function sayColdStart({ coldStart, findings }: Rehearsal): void {
  const { outcome, hasTaintkeeper, placed, lockedOut } = coldStart;
  if (outcome === 'starts' && findings.some(({ reason }) => reason === 'ColdStartNeedsWebhook'))
    say('Cold start: starts, but not if pods are made while no replica answers', 'yellow');
  else say(`Cold start: ${outcome}`, outcome === 'starts' ? 'green' : 'red');
  sayTable(
    [
      ...(hasTaintkeeper
        ? []
        : [['taintkeeper', 'is taken to find a place: its Deployment is not in the input']]),
      ...placed.map(({ name, group }) => [name, `finds a place on ${group}`]),
      ...lockedOut.map((name) => [name, 'finds no place']),
    ],
    '  ',
  );
}

export async function plan(files: string[], flags: PlanFlags): Promise<void> {
  const inventory = await readInventory(files, { ...flags, others: ['NodeReadinessRule'] });
  if (inventory.nodes.length + inventory.nodePools.length === 0)
    throw new UsageError(
      `${files.length > 0 ? `${files.join(', ')}: there is` : 'the cluster has'} no Node and no NodePool, so no group to rehearse`,
    );
  const rehearsal = await withProgress(async (show) =>
    rehearse(inventory, (share) => show(`Rehearsing: ${Math.floor(100 * share)}%`)),
  );
  if (!passes(rehearsal)) process.exitCode = 1;
  if (flags.output === 'json') return sayJson(rehearsal);
  const { groups, rolls, findings } = rehearsal;
  sayGroups(groups);
  sayColdStart(rehearsal);
  say(
    rolls.length > 0
      ? '\nThese DaemonSets would roll, once, to gain tolerations:'
      : '\nNo DaemonSet would roll.',
  );
  sayTable(
    rolls.map((name) => [name]),
    '  ',
  );
  if (findings.length > 0) say();
  for (const finding of findings) sayFinding(finding);
}
