// What the commands print.
import { styleText } from 'node:util';
import { oneLine, printable, shellCommand } from '../diagnosis/text.ts';
import type { Severity } from '../diagnosis/wording/entry.ts';
import type { Diagnosis } from '../diagnosis/wording/table.ts';
import { clusterArgs, type ClusterFlags } from './values.ts';

type Style = 'bold' | 'red' | 'green' | 'yellow' | 'cyan';

/** Printed commands are mixed with users' text, so it is not safe to insert flags. A false match only adds a line. */
const COMMAND = /\b(kubectl|helm|taintkeeper (audit|doctor|explain|init|plan|prune|status))\b/;
const textsWithCommands: string[] = [];

/** Prints text that may come from a file or a cluster. */
export function say(text = '', style?: Style): void {
  if (COMMAND.test(text)) textsWithCommands.push(text);
  const isColoured = style && process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  process.stdout.write(`${isColoured ? styleText(style, printable(text)) : printable(text)}\n`);
}

/** Adds a last line that names the flags, if a printed command lacks them. To a shell and to YAML it is a comment. */
export function sayClusterFlags(flags: ClusterFlags): void {
  const args = oneLine(shellCommand(...clusterArgs(flags)));
  if (!args || textsWithCommands.every((text) => text.includes(args))) return;
  const forHelm = flags.context ? ' For helm, --context is --kube-context.' : '';
  say(`# To act on this cluster, add ${args} to each command.${forHelm}`, 'yellow');
}

export function warn(text: string): void {
  process.stderr.write(`warning: ${oneLine(text)}\n`);
}

export function sayJson(value: unknown): void {
  process.stdout.write(`${printable(JSON.stringify(value, undefined, 2))}\n`);
}

export function sayTable(rows: readonly (readonly string[])[], indent = ''): void {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  for (const row of cells)
    say((indent + row.map((cell, column) => cell.padEnd((widths[column] ?? 0) + 2)).join('')).trimEnd());
}

export function sayFinding({
  severity,
  message,
  fix,
}: {
  severity?: Severity;
  message: string;
  fix: string;
}): void {
  say(`${severity === 'note' ? 'note' : 'FAIL'}  ${message}`, severity === 'note' ? 'yellow' : 'red');
  say(fix.replaceAll(/^/gm, '        '));
}

const MAX_OF_A_REASON = 3;

/** Keeps thousands of findings to one screen. `more` is the line that counts the rest. */
export function fewOfEachReason<T extends { reason: string }>(findings: readonly T[]) {
  const counts = new Map<string, number>();
  const shown = findings.filter(({ reason }) => {
    const before = counts.get(reason) ?? 0;
    counts.set(reason, before + 1);
    return before < MAX_OF_A_REASON;
  });
  const rest = [...counts]
    .filter(([, count]) => count > MAX_OF_A_REASON)
    .map(([reason, count]) => `${count - MAX_OF_A_REASON} more ${reason}`);
  return { shown, more: rest.length > 0 ? `And ${rest.join(', ')}; -o json lists them.` : undefined };
}

export function sayFindings(findings: readonly Diagnosis[]): void {
  const { shown, more } = fewOfEachReason(findings);
  for (const finding of shown) sayFinding(finding);
  if (more) say(more);
}

/** Shows a line on a terminal while the work runs. */
export async function withProgress<T>(work: (show: (text: string) => void) => Promise<T>): Promise<T> {
  const show = (text: string): void => {
    if (process.stderr.isTTY) process.stderr.write(`\r\u001B[K${text}`);
  };
  try {
    return await work(show);
  } finally {
    show('');
  }
}
