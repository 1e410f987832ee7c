// Running pods that a placement would put on other nodes. Admission decides, so a new pod really does go elsewhere.
import { mutate } from '../admission/mutate.ts';
import type { Action } from '../admission/actions.ts';
import type { AdmissionContext } from '../admission/types.ts';
import type { NodeView } from '../model/node.ts';
import { nameOf } from '../model/view.ts';
import { namespaceOf } from '../policy/placement.ts';
import { withDryRuns } from '../policy/policy-set.ts';
import { requiredTerms, whyNotSelected, type NodeConstraints } from '../scheduling/affinity.ts';
import { daemonTolerations } from '../scheduling/daemon-fit.ts';
import {
  compareText,
  type Metadata,
  type Pod,
  type PodSpec,
  type Toleration,
} from '../scheduling/objects.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { whyNotSent, type Webhook } from './pod.ts';

export interface Admission {
  context: AdmissionContext;
  webhooks: readonly Webhook[];
}

/** Where a placement sends a workload's new pods. */
export interface Destination {
  policy: string;
  dryRun: boolean;
  /** What the placement adds. */
  added: NodeConstraints;
  /** All that a new pod then has. */
  whole: NodeConstraints & { tolerations: Toleration[] };
}

/** How a workload's pods are moved. Only `Restart` has a command that is safe to paste. */
export type Remedy =
  'Restart' | 'OnDelete' | 'Partition' | 'Recreate' | 'Paused' | 'Operator' | 'Job' | 'Bare' | 'Other';

export interface PodOwner {
  kind: string;
  namespace: string;
  name: string;
  remedy: Remedy;
}

export interface MisplacedPod {
  name: string;
  owner: PodOwner;
  destination: Destination;
}

export interface MisplacedWorkload extends Omit<PodOwner, 'remedy'> {
  policy: string;
  dryRun: boolean;
  remedy: Remedy | 'NoNode';
  pods: number;
  /** The first by name. */
  pod: string;
}

export interface MisplacedFinding {
  type: 'pods-misplaced';
  policy: string;
  dryRun?: true;
  workloads: MisplacedWorkload[];
}

/** The namespaces whose pods a placement may send somewhere. An undefined one stands for all. */
export function placedNamespaces(context: AdmissionContext): (string | undefined)[] {
  const namespaces = withDryRuns(context.policies).placements.flatMap((policy) => {
    const { nodeSelector = {}, nodeAffinity } = context.sourceOf(policy)?.placement ?? {};
    const selectsNodes = Object.keys(nodeSelector).length > 0 || !!nodeAffinity;
    return selectsNodes ? policy.spec.targets.map(({ namespace }) => namespace) : [];
  });
  return namespaces.includes(undefined) ? [undefined] : [...new Set(namespaces)];
}

function destinationIn(actions: readonly Action[], spec: PodSpec, dryRun: boolean): Destination | undefined {
  const policy = actions.find(({ type }) => type === 'nodeSelector' || type === 'affinity')?.policy;
  if (!policy) return undefined;
  const nodeSelector = Object.fromEntries(
    actions.flatMap((each) => (each.type === 'nodeSelector' ? [[each.key, each.value] as const] : [])),
  );
  const terms = actions.find((each) => each.type === 'affinity')?.terms;
  const tolerations = actions.flatMap((each) => (each.type === 'toleration' ? each.toleration : []));
  return {
    policy,
    dryRun,
    added: { nodeSelector, terms },
    whole: {
      nodeSelector: { ...spec.nodeSelector, ...nodeSelector },
      terms: terms ?? requiredTerms(spec),
      tolerations: [...(spec.tolerations ?? []), ...tolerations],
    },
  };
}

/** Admits an object as if it were new. `spec` is its pods'. A dry run counts only where no other placement acts. */
function admit(
  kind: 'Pod' | 'DaemonSet',
  object: { metadata?: Metadata | null },
  spec: PodSpec,
  { context, webhooks }: Admission,
): Destination | undefined {
  const [group, resource] = kind === 'Pod' ? ['', 'pods'] : ['apps', 'daemonsets'];
  const pod = { metadata: object.metadata, spec };
  const request = { group, kind, operation: 'CREATE', namespace: namespaceOf(pod), object };
  const { actions } = mutate(request, context);
  const live = actions.filter(({ dryRun }) => !dryRun);
  const switchedOn = actions.filter(({ dryRun }) => dryRun !== 'stops');
  const destination = destinationIn(live, spec, false) ?? destinationIn(switchedOn, spec, true);
  return destination && !whyNotSent({ pod, webhooks, context }, resource, object.metadata)
    ? destination
    : undefined;
}

/** For a pod, or the template of one with its namespace filled in. */
export function destinationOfPod(pod: Pod, admission: Admission): Destination | undefined {
  return admit('Pod', pod, pod.spec, admission);
}

/** A DaemonSet's pods inherit no constraints. Its template does, when a restart changes it. */
export function destinationOfDaemonSet(
  daemonSet: { metadata: Metadata; spec: { template: Pod } },
  admission: Admission,
): Destination | undefined {
  const { spec } = daemonSet.spec.template;
  return admit('DaemonSet', daemonSet, { ...spec, tolerations: daemonTolerations(spec) }, admission);
}

export function isElsewhere({ added }: Destination, node: NodeView): boolean {
  return whyNotSelected(added, node) !== undefined;
}

/** Passing taints count too, such as a cordon's, because the user would restart the pods now. */
function fitsSomewhere({ whole }: Destination, nodes: readonly NodeView[]): boolean {
  return nodes.some(
    (node) => !whyNotSelected(whole, node) && !firstUntolerated(whole.tolerations, node.taints),
  );
}

/** Those that a restart moves come first, the largest leading. */
export function byWorkload(pods: readonly MisplacedPod[], nodes: readonly NodeView[]): MisplacedWorkload[] {
  const fits = new Map<Destination, boolean>();
  const workloads = new Map<string, MisplacedWorkload>();
  for (const { name: pod, owner, destination } of pods.toSorted((a, b) => compareText(a.name, b.name))) {
    const { policy, dryRun } = destination;
    if (!fits.has(destination)) fits.set(destination, fitsSomewhere(destination, nodes));
    const remedy = fits.get(destination) ? owner.remedy : 'NoNode';
    // A namespace's bare pods count as one workload, named after the first.
    const key = JSON.stringify([
      policy,
      remedy,
      owner.kind,
      owner.namespace,
      owner.remedy !== 'Bare' && owner.name,
    ]);
    const workload = workloads.get(key) ?? { ...owner, remedy, policy, dryRun, pods: 0, pod };
    workload.pods++;
    workloads.set(key, workload);
  }
  const isByHand = ({ remedy }: MisplacedWorkload): number => Number(remedy !== 'Restart');
  return [...workloads.values()].toSorted(
    (a, b) =>
      isByHand(a) - isByHand(b) ||
      b.pods - a.pods ||
      compareText(`${a.kind} ${nameOf(a)}`, `${b.kind} ${nameOf(b)}`),
  );
}

export function misplacedFindings(all: readonly MisplacedWorkload[]): MisplacedFinding[] {
  return [...new Set(all.map(({ policy }) => policy))].map((policy) => {
    const workloads = all.filter((each) => each.policy === policy);
    return { type: 'pods-misplaced', policy, workloads, ...(workloads[0]?.dryRun && { dryRun: true }) };
  });
}
