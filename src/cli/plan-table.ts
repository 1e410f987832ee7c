// The table that `plan` starts with: a column for each set of groups that fare alike, and a row for each DaemonSet.
import type { Coverage } from '../rehearsal/coverage.ts';
import type { GroupResult } from '../rehearsal/rehearse.ts';
import { say, sayTable } from './terminal.ts';

export interface Column {
  names: string[];
  group: GroupResult;
}

const ROLES: Record<Coverage['role'], string> = {
  awaited: 'awaited',
  ungated: 'runs ungated',
  absent: 'does not run',
};
/** Further columns start another table, so that a line fits a terminal. */
const MAX_COLUMNS = 4;

function headingOf({ names: [first = '', ...others] }: Column): string {
  return others.length > 0 ? `${first} +${others.length}` : first;
}

export function sayCoverage(columns: readonly Column[]): void {
  const cells = columns.map(({ group }) => new Map(group.agents.map((each) => [each.name, each])));
  const isAwaited = (name: string): boolean => cells.some((each) => each.get(name)?.role === 'awaited');
  const names = [...(cells[0]?.keys() ?? [])].toSorted((a, b) => Number(isAwaited(b)) - Number(isAwaited(a)));
  if (names.length === 0) return;

  const footnotes = new Map<string, string>();
  const cellOf = ({ role, why }: Coverage): string => {
    if (!why) return ROLES[role];
    footnotes.set(why, footnotes.get(why) ?? `[${footnotes.size + 1}]`);
    return `${ROLES[role]} ${footnotes.get(why)}`;
  };
  for (let from = 0; from < columns.length; from += MAX_COLUMNS) {
    const shown = cells.slice(from, from + MAX_COLUMNS);
    sayTable([
      ['DAEMONSET', ...columns.slice(from, from + MAX_COLUMNS).map(headingOf)],
      ...names.map((name) => [name, ...shown.flatMap((each) => each.get(name) ?? []).map(cellOf)]),
    ]);
    say();
  }
  sayTable([...footnotes].map(([why, mark]) => [mark, why]));
  if (footnotes.size > 0) say();
}
