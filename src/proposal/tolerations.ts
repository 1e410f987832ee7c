// The tolerations that the user must add, because taintkeeper cannot.
import { missedBy } from '../admission/repair.ts';
import { whereOwnerTakesTolerations } from '../diagnosis/wording/fixes.ts';
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { picked } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import { cloudControllersIn } from '../rehearsal/cloud-controllers.ts';
import { labelsOf } from '../scheduling/objects.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { selectedBy, type Survey } from './survey.ts';

/** A Deployment that removes a taint, such as Cilium's operator, may be made while the webhook is down. */
function coldStartNotes(survey: Survey, policies: PolicySet): string[] {
  const deployments = survey.inventory.deployments.map(({ metadata, spec: { template } }) => ({
    ...metadata,
    labels: labelsOf(template),
    tolerations: template.spec.tolerations ?? [],
  }));
  const removers = policies.gates
    .flatMap(({ spec }) => (spec.removal === 'External' ? spec.tolerate : []))
    .flatMap((matcher) => picked(matcher, deployments, survey));
  const cloud = cloudControllersIn(survey.inventory).deployments.map(({ metadata }) => nameOf(metadata));
  removers.push(...deployments.filter((each) => cloud.includes(nameOf(each))));
  return [...new Set(removers)].flatMap((remover) => {
    const hosts = survey.groups.filter(
      ({ taints }) => !firstUntolerated(remover.tolerations, lastingTaints(taints, policies)),
    );
    const keys = policies.gates
      .filter(({ spec }) => firstUntolerated(remover.tolerations, taintsOf({ spec })))
      .filter(({ spec }) => hosts.some((group) => selectedBy(spec, group).length > 0))
      .flatMap((gate) => taintsOf(gate).map(({ key }) => key));
    return keys.length > 0
      ? `${nameOf(remover)} may start before taintkeeper in a cold start, so add to its own tolerations: ${[...new Set(keys)].join(', ')}.`
      : [];
  });
}

/** The operator of such a DaemonSet would take a repair for an upgrade, and drain nodes. */
function ownedDaemonSetNotes({ daemonSets, namespaceLabels }: Survey, policies: PolicySet): string[] {
  return daemonSets.flatMap((daemonSet) => {
    const { owner } = daemonSet;
    const missed = owner && missedBy(daemonSet, { policies, namespaceLabels });
    if (!missed) return [];
    const tolerations = JSON.stringify(missed.missing.map(({ toleration }) => toleration));
    return `DaemonSet ${nameOf(daemonSet)} is not repaired, and needs ${tolerations} before you apply this. ${whereOwnerTakesTolerations(owner)}`;
  });
}

export function tolerationNotes(survey: Survey, policies: PolicySet): string[] {
  return [...ownedDaemonSetNotes(survey, policies), ...coldStartNotes(survey, policies)];
}
