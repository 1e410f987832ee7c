// What a group's outcome rests on that a rehearsal cannot see. Each guess has a note too.
import { formatVersion, READINESS_PREFIX_SINCE } from '../autoscaler/versions.ts';
import type { GroupFinding } from '../diagnosis/rehearsal.ts';
import { blindSpots } from './blind-spots.ts';
import type { Join } from './join.ts';
import { needsRecentKarpenter } from './pool-limits.ts';

/** Clauses that follow "assuming that". */
function guessesBehind(finding: GroupFinding): string[] {
  if (finding.type === 'labels-assumed') return ['an operator labels it'];
  if (finding.type === 'left-to-provider') return finding.labels.map((key) => `its ${key} matches`);
  if (finding.type === 'selects-late-label') return finding.labels.map((key) => `it registers with ${key}`);
  if (finding.type === 'evidence-assumed') return [`it gets ${finding.evidence}`];
  if (finding.type === 'windows-assumed') return [`${finding.agent} runs on Windows`];
  if (finding.type === 'remover-assumed') return [`${finding.remover} removes ${finding.taint.key}`];
  return [];
}

export function guessesIn(kinds: readonly Join[]): string[] {
  const guesses = kinds.flatMap((join) => blindSpots(join, [])).flatMap(guessesBehind);
  if (kinds.some(needsRecentKarpenter))
    guesses.push(`Karpenter is ${formatVersion(READINESS_PREFIX_SINCE)} or later`);
  return [...new Set(guesses)];
}
