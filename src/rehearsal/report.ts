// Words a rehearsal's findings, each once however many groups it concerns.
import type { Finding } from '../diagnosis/findings.ts';
import { someOf } from '../diagnosis/text.ts';
import { describe, problemsFirst, type Diagnosis } from '../diagnosis/wording/table.ts';

export interface Found {
  finding: Finding;
  /** It is among the reasons for which the plan fails. */
  isFailure: boolean;
  /** For one from a rehearsal of what is not so, or is not known to be: a clause that says what. */
  supposing?: string;
  /** The groups that it holds for, where they are more than the one that it names. */
  alike?: string[];
}

export type Reported = Omit<Diagnosis, 'check'> & { groups: string[] };

function groupsIn(finding: Finding): string[] {
  if ('groups' in finding) return finding.groups;
  if ('lists' in finding) return [finding.pool];
  return 'node' in finding && finding.node ? [finding.node] : [];
}

function namesIn({ finding, alike = [] }: Found): string[] {
  const named = groupsIn(finding);
  return named.length > 0 && alike.length > 1 ? alike : named;
}

function forGroups(finding: Finding, groups: string[]): Finding {
  if ('groups' in finding) return { ...finding, groups };
  if ('lists' in finding) return { ...finding, pools: groups };
  return 'node' in finding ? { ...finding, node: `(new in ${someOf(groups)})` } : finding;
}

/** Only what fails the plan is a problem, and those come first. */
export function report(all: readonly Found[]): Reported[] {
  const merged = new Map<string, Found & { groups: Set<string> }>();
  for (const found of all) {
    const { finding, isFailure, supposing } = found;
    const words = describe(forGroups(finding, []));
    // Pools fold only where one patch serves them all.
    const key = 'lists' in finding ? `${words.message} ${words.fix} ${isFailure}` : words.message;
    const first = merged.get(key) ?? { ...found, groups: new Set<string>() };
    if (supposing && !first.supposing) continue;
    merged.set(key, { ...first, isFailure: first.isFailure || isFailure });
    for (const group of namesIn(found)) first.groups.add(group);
  }
  const reported = [...merged.values()].map(({ finding, isFailure, supposing, groups }): Reported => {
    const { reason, severity, message, fix } = describe(forGroups(finding, [...groups]));
    return {
      reason,
      severity: isFailure ? severity : 'note',
      message: supposing ? `If ${supposing}: ${message}` : message,
      fix,
      groups: [...groups],
    };
  });
  return problemsFirst(reported);
}
