// Lets a cloud controller that is a Deployment past the gates, which wait for it. A DaemonSet is repaired instead.
import { grantsFor } from '../admission/tolerations.ts';
import { nameOf } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { allGates, withDryRuns, type PolicySet } from '../policy/policy-set.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import { cloudControllersIn } from '../rehearsal/cloud-controllers.ts';
import type { Workload } from '../rehearsal/inventory.ts';
import { labelsOf } from '../scheduling/objects.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import type { Draft, Drafted, GateDraft } from './draft.ts';
import type { Survey } from './survey.ts';

function podsOf(workload: Workload): PodMatcher {
  const podSelector = workload.spec.selector ?? { matchLabels: labelsOf(workload.spec.template) };
  return { namespace: workload.metadata.namespace, podSelector };
}

/** An External gate does not wait for the controller, and its `tolerate` stands for what removes its taint. */
function waitsForController(draft: Draft): draft is GateDraft {
  return draft.kind === 'StartupGate' && draft.spec.removal !== 'External';
}

/** `policies` are the existing ones together with the drafts. */
export function withCloudControllers(drafts: Draft[], survey: Survey, policies: PolicySet): Drafted {
  const gates = allGates(policies).filter(({ spec }) => spec.removal !== 'External');
  const taints = gates.flatMap(taintsOf);
  const keptOff = cloudControllersIn(survey.inventory).deployments.filter((workload) => {
    const { namespace } = workload.metadata;
    const subject = {
      namespace,
      labels: labelsOf(workload.spec.template),
      namespaceLabels: survey.namespaceLabels(namespace),
    };
    const given = grantsFor(subject, withDryRuns(policies)).map(({ toleration }) => toleration);
    return firstUntolerated([...(workload.spec.template.spec.tolerations ?? []), ...given], taints);
  });
  if (keptOff.length === 0) return { drafts, notes: [] };

  const names = keptOff.map(({ metadata }) => nameOf(metadata)).join(', ');
  const why = `${names} may be the cloud controller, which must initialise a node before any gate can open it`;
  const entries = keptOff.map(podsOf);
  if (!drafts.some(waitsForController))
    return { drafts, notes: [`${why}. Add to tolerate in ${gates[0]?.id}: ${JSON.stringify(entries)}`] };
  const letThrough = (draft: GateDraft): GateDraft => ({
    ...draft,
    spec: { ...draft.spec, tolerate: [...(draft.spec.tolerate ?? []), ...entries] },
    notes: [...draft.notes, `${why}, so it is in tolerate.`],
  });
  return {
    drafts: drafts.map((draft) => (waitsForController(draft) ? letThrough(draft) : draft)),
    notes: [],
  };
}
