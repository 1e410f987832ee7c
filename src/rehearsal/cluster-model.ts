// An inventory as the leader and the webhook would hold it: compiled policies, and workloads before and after admission.
import { mutate } from '../admission/mutate.ts';
import { applyOperations } from '../admission/patch.ts';
import { missedBy, type Missed } from '../admission/repair.ts';
import type { AdmissionContext, Request } from '../admission/types.ts';
import { whitelistsIn } from '../admission/whitelist.ts';
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import type { DaemonSetView, Settings } from '../model/view.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { picked } from '../policy/matcher.ts';
import { BACKSTOP_ANNOTATION, OWN_LABELS, REPAIR_MANAGER } from '../policy/names.ts';
import type { ParsedPolicy } from '../policy/parse.ts';
import { replicasOf, sourceFrom } from '../policy/placement.ts';
import { compilePolicies, type PolicySet } from '../policy/policy-set.ts';
import {
  compareText,
  labelsOf,
  podSchema,
  type Labels,
  type Pod,
  type PodSpec,
} from '../scheduling/objects.ts';
import { hasLabels } from '../scheduling/selectors.ts';
import {
  daemonSetFrom,
  namespaceLabelsIn,
  selectorsOf,
  workloadSchema,
  type Inventory,
  type Workload,
} from './inventory.ts';
import { otherRemoversIn, type OtherRemover } from './other-removers.ts';

export interface Deployment {
  namespace: string;
  name: string;
  /** The labels of its pod template. */
  labels: Labels;
  pod: Pod;
}

/** The tolerations that a DaemonSet lacks. `repaired` is undefined if it may not be repaired. */
export interface Repair extends Missed {
  repaired: DaemonSetView | undefined;
}

export interface ClusterModel {
  inventory: Inventory;
  policies: PolicySet;
  settings: Settings;
  admission: AdmissionContext;
  /** Before any repair. */
  daemonSets(matcher: PodMatcher): readonly DaemonSetView[];
  repairs: readonly Repair[];
  /** Without those that are scaled to zero. */
  deployments: readonly Deployment[];
  /** taintkeeper's own Deployment. */
  own: Deployment | undefined;
  /** Whether `taintNewNodes` holds while no replica answers. */
  hasBackstop: boolean;
  otherRemovers: readonly OtherRemover[];
}

export function admit(request: Request, admission: AdmissionContext): unknown {
  return applyOperations(request.object, mutate(request, admission).operations);
}

export function admittedSpec({ namespace, pod }: Deployment, { admission }: ClusterModel): PodSpec {
  const request = { group: '', kind: 'Pod', operation: 'CREATE', namespace, object: pod };
  return podSchema.parse(admit(request, admission)).spec;
}

function podOf({ metadata: { namespace, name }, spec: { template } }: Workload): Deployment {
  const pod = { metadata: { ...template.metadata, namespace, name }, spec: template.spec };
  return { namespace, name, labels: labelsOf(template), pod };
}

/** The DaemonSet after the repair loop's empty patch has sent it through admission. */
function readmitted(object: Workload, admission: AdmissionContext): DaemonSetView {
  const { namespace } = object.metadata;
  const update = { group: 'apps', kind: 'DaemonSet', operation: 'UPDATE', fieldManager: REPAIR_MANAGER };
  return daemonSetFrom(
    workloadSchema.parse(admit({ ...update, namespace, object, oldObject: object }, admission)),
    admission.selectors,
  );
}

function isOwn({ spec }: Workload): boolean {
  return hasLabels(labelsOf(spec.template), OWN_LABELS);
}

export function modelOf(inventory: Inventory, parsed: readonly ParsedPolicy[]): ClusterModel {
  const running = inventory.deployments.filter(({ spec }) => spec.replicas !== 0);
  const ownWorkload = running.find(isOwn);
  const own = ownWorkload && podOf(ownWorkload);
  const args = ownWorkload?.spec.template.spec.containers?.flatMap((each) => each.args ?? []) ?? [];
  const enableTaints = inventory.settings.enableTaints || args.includes('--enable-taints');
  const replaceNodes = inventory.settings.replaceNodes || args.includes('--replace-nodes');
  const repair = inventory.settings.repair && !args.includes('--no-repair');
  const policies = compilePolicies(parsed, { enableTaints });

  const deployments = running.map(podOf);
  const namespaceLabels = namespaceLabelsIn(inventory);
  const admission: AdmissionContext = {
    policies,
    ownPods: own && replicasOf(own.pod),
    namespaceLabels,
    selectors: selectorsOf(inventory),
    whitelistOf: whitelistsIn(inventory.namespaces),
    sourceOf({ spec }) {
      const source = spec.source ? picked(spec.source, deployments, admission)[0] : own;
      return source && sourceFrom(source.pod);
    },
  };

  const stored = inventory.daemonSets
    .map((workload) => ({ workload, view: daemonSetFrom(workload, admission.selectors) }))
    .toSorted((a, b) => compareText(a.view.uid, b.view.uid));
  const views = stored.map(({ view }) => view);
  return {
    inventory,
    policies,
    settings: { ...inventory.settings, enableTaints, replaceNodes, repair },
    admission,
    daemonSets: new DaemonSetIndex(() => views, admission).pickedBy,
    repairs: stored.flatMap(({ workload, view }) => {
      const missed = missedBy(view, admission);
      const isAllowed = repair && !view.isIgnored && !view.refusesRepair;
      return missed ? { ...missed, repaired: isAllowed ? readmitted(workload, admission) : undefined } : [];
    }),
    deployments,
    own,
    hasBackstop: ownWorkload?.metadata.annotations?.[BACKSTOP_ANNOTATION] === 'true',
    otherRemovers: inventory.others.flatMap(otherRemoversIn),
  };
}
