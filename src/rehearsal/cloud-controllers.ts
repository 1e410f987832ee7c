// Which of a cluster's workloads initialise its new nodes. With none, the provider is assumed to do that from outside.
import { nameOf } from '../model/view.ts';
import { isCloudTaint, namesCloudTaint } from '../policy/cloud-taint.ts';
import { matches } from '../policy/matcher.ts';
import { OWN_LABELS } from '../policy/names.ts';
import { labelsOf } from '../scheduling/objects.ts';
import { hasLabels } from '../scheduling/selectors.ts';
import type { ClusterModel, Deployment } from './cluster-model.ts';
import type { Inventory, Workload } from './inventory.ts';
import { PRESET_GATES } from './removers.ts';

const CONTROLLER_NAME = /cloud-(controller|node-manager|provider)|(^|-)(ccm|cpi)(-|$)/;
const DNS_LABELS = { 'k8s-app': 'kube-dns' };
const PRESET_PODS = PRESET_GATES.flatMap(({ agents, spec }) => [...agents, ...spec.tolerate]);

/** These tolerate the taint only to start early. */
function hasAnotherJob({ metadata: { namespace }, spec }: Workload): boolean {
  const labels = labelsOf(spec.template);
  return (
    [OWN_LABELS, DNS_LABELS].some((each) => hasLabels(labels, each)) ||
    PRESET_PODS.some((each) => matches(each, { namespace, labels, namespaceLabels: undefined }))
  );
}

/**
 * Of the workloads that tolerate the taint by name, those that are named like a cloud controller. If none is, any of
 * them may be it, but only a node that has the taint shows that the cluster needs one.
 */
function controllersAmong({ daemonSets, deployments, nodes }: Inventory): Workload[] {
  const tolerating = [...daemonSets, ...deployments].filter(
    ({ spec }) => spec.replicas !== 0 && namesCloudTaint(spec.template.spec),
  );
  const named = tolerating.filter(({ metadata }) => CONTROLLER_NAME.test(metadata.name));
  if (named.length > 0) return named;
  const isTaintSeen = nodes.some(({ spec }) => spec?.taints?.some(isCloudTaint));
  return isTaintSeen ? tolerating.filter((each) => !hasAnotherJob(each)) : [];
}

export function cloudControllersIn(inventory: Inventory): Pick<Inventory, 'daemonSets' | 'deployments'> {
  const controllers = controllersAmong(inventory);
  return {
    daemonSets: controllers.filter((each) => inventory.daemonSets.includes(each)),
    deployments: controllers.filter((each) => inventory.deployments.includes(each)),
  };
}

export function cloudDeployments({ inventory, deployments }: ClusterModel): Deployment[] {
  const names = cloudControllersIn(inventory).deployments.map(({ metadata }) => nameOf(metadata));
  return deployments.filter((each) => names.includes(nameOf(each)));
}
