// The groups whose own taints keep a gate's agents off, and the tolerations that would cover them.
import { UNNAMED } from '../autoscaler/node-pools.ts';
import { someOf } from '../diagnosis/text.ts';
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { requirementsOfPod } from '../scheduling/affinity.ts';
import { daemonObstacle, daemonTolerations } from '../scheduling/daemon-fit.ts';
import type { Taint } from '../scheduling/objects.ts';
import { meetsAll } from '../scheduling/selectors.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { NOT_WINDOWS, type GateDraft } from './draft.ts';
import { agentsOf, namesOf, ownTaints, selectedBy, type Survey, type SurveyedGroup } from './survey.ts';

/** None where a selector keeps it off as well, or on Windows, where an agent that names no OS is not meant to run. */
function taintsInTheWay(
  { spec }: DaemonSetView,
  group: SurveyedGroup,
  gate: GateDraft,
  policies: PolicySet,
): Taint[] {
  const tolerations = daemonTolerations(spec);
  const taints = lastingTaints(ownTaints(group), policies).filter((each) =>
    firstUntolerated(tolerations, [each]),
  );
  const isMeant =
    taints.length > 0 &&
    selectedBy(gate.spec, group, [NOT_WINDOWS, ...requirementsOfPod(spec)]).some(
      (labels) => meetsAll(labels, [NOT_WINDOWS]) && !daemonObstacle(spec, { name: UNNAMED, labels }, []),
    );
  return isMeant ? taints : [];
}

/** `gate` is as it was before its selector was fitted. There is one warning for each set of taints. */
export function reservedPoolWarnings(gate: GateDraft, survey: Survey, policies: PolicySet): string[] {
  const gaps = agentsOf(gate.spec, survey).flatMap((agent) =>
    survey.groups.flatMap((group) => {
      const taints = taintsInTheWay(agent, group, gate, policies);
      return taints.length > 0 ? { agent, group, taints, text: taints.map(formatTaint).join(', ') } : [];
    }),
  );
  return [...new Set(gaps.map(({ text }) => text))].map((taints) => {
    const alike = gaps.filter(({ text }) => text === taints);
    const agents = someOf([...new Set(alike.map(({ agent }) => nameOf(agent)))], 20);
    const tolerations = (alike[0]?.taints ?? []).map(
      ({ key, effect }) => `{key: ${JSON.stringify(key)}, operator: Exists, effect: ${effect}}`,
    );
    return `Nodes of ${namesOf(alike.map(({ group }) => group))} run without ${agents}, kept off by ${taints}. To cover them, make sure that StartupGate/${gate.name} selects them, and add extraTolerations: [${tolerations.join(', ')}]`;
  });
}
