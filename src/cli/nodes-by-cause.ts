// Prints nodes by cause, in a bounded number of lines however many there are.
import type { ListedNode, CauseGroup, StateAtGate, Timeout } from '../diagnosis/gate-nodes.ts';
import { counted, someOf } from '../diagnosis/text.ts';
import { formatDuration } from '../policy/duration.ts';
import { say, sayTable } from './terminal.ts';

const MAX_CAUSES = 3;
const MAX_NODES = 3;

const STATES: Record<StateAtGate, string> = {
  timedOut: 'timed out',
  stranded: 'stranded',
  uncovered: 'uncovered',
  waiting: 'waiting',
  closedByOtherGate: 'closed',
  open: 'open',
  notApplicable: 'not applicable',
};

const CLOCKS = {
  expired: 'has timed out',
  paused: 'its timeouts are paused',
  queued: 'its timeouts have not started',
  none: '',
};

const AFTER_TIMEOUT = {
  Remove: 'this gate lets it open',
  Keep: 'it stays closed',
  Replace: 'it is replaced',
};

function describeTimeout(timeout: Timeout): string {
  if (timeout.clock !== 'running') return CLOCKS[timeout.clock];
  return `times out in ${formatDuration(timeout.secondsLeft * 1000)}, then ${AFTER_TIMEOUT[timeout.onTimeout]}`;
}

function rowOf({ name, ageSeconds, timeout }: ListedNode): string[] {
  const age = ageSeconds === undefined ? '' : `for ${formatDuration(ageSeconds * 1000)}`;
  return [name, age, timeout ? describeTimeout(timeout) : ''];
}

function sayNodes(nodes: readonly ListedNode[]): void {
  if (nodes.every(({ since }) => !since)) {
    const names = nodes.map(({ name }) => name);
    return say(`    ${someOf(names, MAX_NODES)}`);
  }
  sayTable(nodes.slice(0, MAX_NODES).map(rowOf), '    ');
  const rest = nodes.slice(MAX_NODES);
  if (rest.length === 0) return;
  const soonest = Math.min(
    ...rest.map(({ timeout }) => (timeout?.clock === 'running' ? timeout.secondsLeft : Infinity)),
  );
  const first =
    soonest < Infinity ? `, of which the first times out in ${formatDuration(soonest * 1000)}` : '';
  say(`    and ${rest.length} more${first}`);
}

function sayGroup({ gate, state, causes, nodes }: CauseGroup): void {
  say(`${counted(nodes.length, 'node')} ${STATES[state]} at gate/${gate}`, 'bold');
  for (const cause of causes.slice(0, MAX_CAUSES)) say(`  ${cause}`);
  if (causes.length > MAX_CAUSES) say(`  and ${counted(causes.length - MAX_CAUSES, 'more cause')}`);
  sayNodes(nodes);
}

/** The first few. The largest is always among them, since a few old nodes must not hide an outage. */
export function sayGroups(groups: readonly CauseGroup[], most: number): void {
  const largest = groups.toSorted((a, b) => b.nodes.length - a.nodes.length)[0];
  const chosen = new Set([groups[0], largest, ...groups].filter((each) => each !== undefined));
  const shown = new Set([...chosen].slice(0, most));
  for (const group of groups) if (shown.has(group)) sayGroup(group);
  const hidden = groups.filter((each) => !shown.has(each));
  const names = new Set(hidden.flatMap(({ nodes }) => nodes.map(({ name }) => name)));
  if (hidden.length > 0)
    say(
      `And ${counted(hidden.length, 'more group')}, with ${counted(names.size, 'node')}; -o json lists them.`,
    );
}
