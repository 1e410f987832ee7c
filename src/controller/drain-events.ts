// One Event for each thing that gets in the way of a drain.
import { isDrainFinding, type DrainFinding } from '../diagnosis/wording/drains.ts';
import { eventOf } from '../diagnosis/wording/events.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import type { LeaderContext } from './context.ts';
import type { NodeLoop } from './nodes/loop.ts';
import { tell } from './nodes/writer.ts';

/** A budget is named once, however often it blocks while its pods leave one by one. */
function subjectsOf(finding: DrainFinding): string[] {
  if ('budgets' in finding) return finding.budgets;
  if ('volumes' in finding) return finding.volumes;
  return 'pods' in finding ? finding.pods : [''];
}

export function announceDrains(context: LeaderContext, cache: LeaderCache, nodes: NodeLoop): void {
  /** By remediation. */
  const told = new Map<string, Set<string>>();
  nodes.on('findings', (policy) => {
    const request = cache.remediations.find(({ id }) => id === policy);
    const node = request && cache.node(request.nodeName);
    if (!node || request.isDeleting) return void told.delete(policy);
    const known = told.get(policy) ?? new Set<string>();
    told.set(policy, known);
    for (const finding of nodes.index.on(node.name).filter(isDrainFinding)) {
      if (finding.policy !== policy || finding.dryRun) continue;
      const { size } = known;
      for (const subject of subjectsOf(finding)) known.add(`${finding.type} ${subject}`);
      if (known.size > size) tell(context, node, eventOf(finding));
    }
  });
}
