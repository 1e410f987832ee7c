// The one table that words every finding. Status, Events, metrics and the commands all read it.
import { distinctBy } from '../../scheduling/objects.ts';
import type { Finding, NodeFinding } from '../findings.ts';
import { oneLine } from '../text.ts';
import { AUTOSCALERS } from './autoscalers.ts';
import { CERTIFICATES } from './certificates.ts';
import type { Check, Entry, Severity, Table } from './entry.ts';
import { INSTALLATION } from './installation.ts';
import { MISPLACED } from './misplaced.ts';
import { NODES } from './nodes.ts';
import { PODS } from './pods.ts';
import { POLICIES } from './policies.ts';
import { REHEARSAL } from './rehearsal.ts';

const TABLE: Table<Finding> = {
  ...NODES,
  ...POLICIES,
  ...INSTALLATION,
  ...CERTIFICATES,
  ...AUTOSCALERS,
  ...PODS,
  ...MISPLACED,
  ...REHEARSAL,
};

function isOnNode(type: string): type is NodeFinding['type'] {
  return type in NODES;
}

/** The most serious first, as the table lists them. */
export const NODE_PROBLEMS = Object.keys(NODES)
  .filter(isOnNode)
  .filter((type) => NODES[type].severity === 'problem');

export interface Diagnosis {
  reason: string;
  severity: Severity;
  check: Check;
  message: string;
  fix: string;
}

export function entryOf(type: Finding['type']): Entry<Finding> {
  return TABLE[type];
}

/** Text from the cluster is escaped, so that it stays on one line. A dry run's findings are only notes. */
export function describe(finding: Finding): Diagnosis {
  const entry = entryOf(finding.type);
  const isDryRun = 'dryRun' in finding && finding.dryRun;
  return {
    reason: entry.reason,
    severity: isDryRun ? 'note' : entry.severity,
    check: entry.check,
    message: oneLine(`${isDryRun ? 'In a dry run: ' : ''}${entry.message(finding)}`),
    fix: entry.fix(finding).map(oneLine).join('\n'),
  };
}

export function problemsFirst<T extends { severity: Severity }>(findings: readonly T[]): T[] {
  return findings.toSorted((a, b) => Number(a.severity === 'note') - Number(b.severity === 'note'));
}

/** One fault can touch several policies, and is described once. */
export function describeAll(findings: readonly Finding[]): Diagnosis[] {
  return problemsFirst(distinctBy(findings.map(describe), ({ message }) => message));
}
