// An audit on one screen, however large the cluster: the agents, the wait, the exposed pods, and what to do next.
import type { AgentRow, Audit, Exposure, GroupRow, Question, Spread } from '../audit/audit.ts';
import type { Cause } from '../audit/cause.ts';
import { counted, oneLine, shellCommand, someOf } from '../diagnosis/text.ts';
import { isoTime } from '../model/time.ts';
import { formatDuration } from '../policy/duration.ts';
import { say, sayTable } from './terminal.ts';

const MAX_AGENTS = 8;
const MAX_GROUPS = 4;
const MAX_WORKLOADS = 5;
const MAX_SUGGESTED = 3;
const BAR_WIDTH = 10;

interface Asked extends Question {
  agents: readonly string[];
  args: { audit: string[]; init: string[] };
}

const CAUSES: Record<Cause, string> = {
  NoGate: 'No gate held the node for this agent.',
  Missed: "The node joined without its gate's taint. Check with: taintkeeper doctor",
  TimedOut: 'The gate timed out, and opened the node without the agent.',
  OpenedByHand: "Someone removed the gate's taint before the agent was Ready.",
  HeldOpen: 'The gate had holdOpen: true.',
  AgentDown: 'The agent stopped being Ready on an open node.',
  Bypassed: "The node was closed, but the pod tolerates the gate's taint or names its node.",
  Unknown: "The node's record does not say why the node was open.",
};

const seconds = (amount: number): string => formatDuration(amount * 1000);
const median = ({ readySeconds }: AgentRow): number => readySeconds?.p50 ?? -1;
const spread = (each: Spread): string[] => (each ? [each.p50, each.max].map(seconds) : ['unknown', '']);

/** Names differ at their ends more than in their middle. */
function short(name: string, most = 36): string {
  const text = oneLine(name);
  const half = Math.floor((most - 1) / 2);
  return text.length > most ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
}

function sayRest(total: number, shown: number, noun: string): void {
  if (total > shown) say(`And ${counted(total - shown, `more ${noun}`)}. See -o json.`);
}

function isChecked({ name, gates }: AgentRow, { agents }: Asked): boolean {
  return gates.length > 0 || agents.includes(name);
}

function readyCells({ nodes, unknown, readySeconds }: AgentRow): string[] {
  if (nodes === 0) return ['-', ''];
  return !readySeconds && unknown < nodes ? ['not yet', ''] : spread(readySeconds);
}

/** If every node is unknown, a zero would wrongly suggest that no pod was exposed. */
function exposedCell({ nodes, unknown, exposedPods }: AgentRow): string {
  return nodes > 0 && unknown === nodes && exposedPods === 0 ? 'unknown' : String(exposedPods);
}

function sayAgents({ agents }: Audit, asked: Asked): void {
  const weight = (row: AgentRow): number =>
    4 * Number(asked.agents.includes(row.name)) +
    2 * Number(row.gates.length > 0) +
    Number(row.exposedPods > 0);
  const shown = agents
    .toSorted((a, b) => weight(b) - weight(a) || median(b) - median(a))
    .slice(0, MAX_AGENTS)
    .toSorted((a, b) => median(b) - median(a));
  const longest = Math.max(1, ...shown.map(median));
  const bar = (row: AgentRow): string =>
    '█'.repeat(Math.max(0, Math.ceil((BAR_WIDTH * median(row)) / longest)));
  say("Time from a node's creation until each agent is Ready", 'bold');
  sayTable([
    ['AGENT', 'GATE', 'NODES', 'UNKNOWN', 'MEDIAN', 'MAX', '', 'SLOWEST-ON', 'EXPOSED'],
    ...shown.map((row) => [
      short(row.name),
      short(row.gates.join(',') || 'none', 16),
      String(row.nodes),
      String(row.unknown),
      ...readyCells(row),
      bar(row),
      String(row.slowestOn),
      exposedCell(row),
    ]),
  ]);
  sayRest(agents.length, shown.length, 'agent');
}

function sayWaits({ groups, overall }: Audit, { agents }: Asked): void {
  const longest = ({ waitSeconds }: GroupRow): number => waitSeconds?.max ?? -1;
  const worst = groups.toSorted((a, b) => longest(b) - longest(a));
  const shown = worst.length > MAX_GROUPS ? [overall, ...worst.slice(0, MAX_GROUPS - 1)] : worst;
  const supposing = agents.length === 1 ? short(agents.join()) : counted(agents.length, 'agent');
  say(
    agents.length > 0
      ? `Time that gates would add to a node's start, with ${supposing} gated`
      : "Time that gates added to a node's start",
    'bold',
  );
  sayTable([
    ['GROUP', 'NODES', 'UNKNOWN', 'MEDIAN', 'MAX'],
    ...shown.map((row) => [
      short(row.name),
      String(row.nodes),
      String(row.unknown),
      ...spread(row.waitSeconds).map((cell) => (row.estimated > 0 ? `~${cell}` : cell)),
    ]),
  ]);
  sayRest(groups.length, shown.filter((row) => row !== overall).length, 'group');
}

function sayExposed(exposed: readonly Exposure[], since: string): void {
  // The longest exposure comes first, so it stands for its row.
  const rows = new Map<string, Exposure & { pods: number }>();
  for (const each of exposed) {
    const key = `${each.workload} ${each.agent} ${each.cause}`;
    rows.set(key, { ...(rows.get(key) ?? each), pods: (rows.get(key)?.pods ?? 0) + 1 });
  }
  const shown = [...rows.values()].slice(0, MAX_WORKLOADS);
  const pods = new Set(exposed.map(({ pod }) => pod)).size;
  say(`${counted(pods, 'pod')} started while an agent was not Ready${since}`, 'red');
  sayTable([
    ['WORKLOAD', 'PODS', 'AGENT', 'LONGEST', 'CAUSE'],
    ...shown.map((row) => [
      short(row.workload),
      String(row.pods),
      short(row.agent),
      seconds(row.seconds) + (row.ongoing ? ' so far' : ''),
      row.cause,
    ]),
  ]);
  sayRest(rows.size, shown.length, 'row');
  for (const cause of new Set(shown.map((row) => row.cause))) say(`${cause}: ${CAUSES[cause]}`);
}

function sayVerdict(audit: Audit, asked: Asked): void {
  const since = asked.since === undefined ? '' : `, since ${isoTime(asked.since * 1000).replace('.000', '')}`;
  if (audit.exposed.length > 0) return sayExposed(audit.exposed, since);
  const checked = audit.agents.filter((row) => isChecked(row, asked));
  const [only] = checked;
  if (!only)
    return say(
      `No gate ${audit.unseenGates.length > 0 ? 'is known to await' : 'awaits'} any of these agents.`,
    );
  const whom =
    checked.length === 1
      ? oneLine(only.name)
      : asked.agents.length > 0
        ? 'a gated or named agent'
        : 'a gated agent';
  if (checked.every(({ nodes }) => nodes === 0))
    say(`No pod was checked, because no node runs ${whom}.`, 'yellow');
  else if (checked.some(({ unknown }) => unknown > 0))
    say(`No pod is known to have started before ${whom}${since}, but some nodes are unknown.`, 'yellow');
  else if (audit.pods.checked === 0) say(`No pod was checked${since}.`, 'yellow');
  else
    say(`None of the ${counted(audit.pods.checked, 'pod')} checked started before ${whom}${since}.`, 'green');
}

/** What the figures leave out. */
export function notesOn({ agents, overall, pods, unseenGates }: Audit): string[] {
  const unchecked = [
    ...(pods.restarted > 0 ? [`${counted(pods.restarted, 'pod')} that restarted`] : []),
    ...(pods.withoutNode > 0 ? [`${counted(pods.withoutNode, 'pod')} whose Node is gone`] : []),
    ...(pods.withoutDaemonSet > 0
      ? [`${counted(pods.withoutDaemonSet, 'pod')} whose DaemonSet is gone or was not read`]
      : []),
  ];
  return [
    agents.some(({ unknown }) => unknown > 0) &&
      'Unknown nodes: audit cannot tell when the agent was Ready there, for example because its pod was replaced.',
    overall.estimated > 0 &&
      `~ marks an estimate: on ${counted(overall.estimated, 'node')} a gate did not record the wait, so it is inferred from the agents' pods.`,
    unchecked.length > 0 && `Not checked: ${unchecked.join(', and ')}.`,
    'Deleted pods leave no trace, and healthy rollouts of an agent are not recorded.',
    unseenGates.length > 0 &&
      `Nodes name gates that were not read (${short(someOf(unseenGates, 3))}), so pods that those let through may be listed.\nTo check them, audit must read startupgates too.`,
  ].filter((note) => note !== false);
}

function sayNextSteps({ agents }: Audit, asked: Asked): void {
  const lacking = agents.filter(({ gates, exposedPods }) => gates.length === 0 && exposedPods > 0);
  const named = lacking.filter(({ name }) => asked.agents.includes(name));
  // A gate for an agent that is never Ready would hold every node.
  const worst = lacking
    .filter(({ readySeconds }) => readySeconds)
    .toSorted((a, b) => b.exposedPods - a.exposedPods || median(b) - median(a))
    .slice(0, MAX_SUGGESTED);
  const flags = (named.length > 0 ? named : worst).flatMap(({ name }) => ['--agent', name]);
  if (flags.length === 0) return;
  const command = (name: 'audit' | 'init'): string =>
    `  ${oneLine(shellCommand('taintkeeper', name, ...asked.args[name], ...flags))}`;
  say();
  if (named.length === 0) {
    say('Pods started before agents that have no gate. To list them, and see what a gate would cost:');
    say(command('audit'), 'cyan');
  }
  say('To propose gates that hold new nodes until the agents are Ready:');
  say(command('init'), 'cyan');
}

export function sayAudit(audit: Audit, asked: Asked): void {
  if (audit.agents.length === 0) return say('There are no DaemonSets, so there is no agent to check.');
  sayAgents(audit, asked);
  say();
  if (audit.agents.some((row) => isChecked(row, asked)) || audit.overall.waitSeconds?.max !== 0) {
    sayWaits(audit, asked);
    say();
  }
  sayVerdict(audit, asked);
  say();
  for (const note of notesOn(audit)) say(note);
  sayNextSteps(audit, asked);
}
