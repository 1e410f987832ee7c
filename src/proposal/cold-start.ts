// What a Deployment that removes a taint, such as Cilium's operator, must tolerate without the webhook's help.
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { picked } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import { cloudControllersIn } from '../rehearsal/cloud-controllers.ts';
import { labelsOf } from '../scheduling/objects.ts';
import { requirementsOf, selects } from '../scheduling/selectors.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { labelSets, type Survey } from './survey.ts';

export function coldStartNotes(survey: Survey, policies: PolicySet): string[] {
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
      .filter(({ spec }) =>
        hosts
          .flatMap((group) => labelSets(group, requirementsOf(spec.nodeSelector)))
          .some((labels) => selects(spec.nodeSelector, labels)),
      )
      .flatMap((gate) => taintsOf(gate).map(({ key }) => key));
    return keys.length > 0
      ? `${nameOf(remover)} may start before taintkeeper in a cold start, so add to its own tolerations: ${[...new Set(keys)].join(', ')}.`
      : [];
  });
}
